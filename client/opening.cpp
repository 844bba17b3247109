#include "client/opening.hpp"

#include <utility>

#include "xa/token.hpp"

namespace tmd::client {
namespace {

// A session can end between being taken and being used, if the daemon stops just then.
constexpr int kBeginAttempts = 10;
constexpr int kJoinAttempts = 2;

void require_sensible(xa::Duration duration, const char* summary) {
  if (duration > xa::Duration::zero() && duration <= xa::kMaxTimeout) return;
  throw UsageError(Misuse::InvalidArgument,
                   {.summary = summary,
                    .detail = "timeout and patience must be between a millisecond and a day"});
}

}  // namespace

Opening begin(SessionPool& pool, const TransactionOptions& options) {
  constexpr const char* kSummary = "cannot begin a transaction";
  require_sensible(options.timeout, kSummary);
  require_sensible(options.patience, kSummary);
  std::optional<xa::Time> first_begun;
  if (!options.rerun_of.empty()) {
    const std::optional<xa::TxId> first = xa::TxId::parse(options.rerun_of);
    if (!first) {
      throw UsageError(Misuse::InvalidArgument,
                       {.summary = kSummary, .detail = "rerun_of is not a tmd transaction id"});
    }
    first_begun = first->begun;
  }
  for (int attempts = 0; attempts < kBeginAttempts; ++attempts) {
    std::unique_ptr<Session> session = pool.take(pool.options().connect_timeout);
    const xa::TxId id = session->next_id();
    if (!session->begin({id.sequence, id.begun, options.timeout, first_begun})) continue;
    const bool overlap = session->welcome().overlap;
    return {
        std::move(session), id, {id.begun, id.begun + options.timeout, options.patience, overlap}};
  }
  throw Unavailable({.summary = kSummary, .detail = xa::kDaemonLost.reason});
}

// If an unanswered Join was read after all, the end of its session rolls the transaction back.
Opening join(SessionPool& pool, std::string_view token, xa::Duration patience) {
  constexpr const char* kSummary = "cannot join a transaction";
  require_sensible(patience, kSummary);
  const std::optional<xa::Token> parsed = xa::Token::parse(token);
  if (!parsed) {
    throw JoinRefused({"", kSummary, xa::kNotAToken, "Pass on what Transaction::token() gives."});
  }
  const std::string id = parsed->id.str();
  const std::string summary = "cannot join transaction " + id;
  const Deadline give_up = after(pool.options().connect_timeout + patience);
  for (int attempts = 0; attempts < kJoinAttempts && Deadline::clock::now() < give_up; ++attempts) {
    std::unique_ptr<Session> session = pool.take(pool.options().connect_timeout, Purpose::Join);
    const std::optional<xa::Joined> joined =
        session->ask<xa::Joined>(xa::Join{parsed->str()}, give_up);
    if (!joined) continue;
    if (joined->refusal.empty()) {
      return {std::move(session), parsed->id,
              xa::Committer::of_joiner(parsed->id.begun, *joined, patience), parsed->str()};
    }
    pool.give_back(std::move(session));
    throw JoinRefused({id, summary, joined->refusal});
  }
  throw Unavailable({id, summary, xa::kDaemonLost.reason});
}

}  // namespace tmd::client
