// client/guard.cpp: runs adapters/guard/ on an application's connection.
#include <tmd/guard.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "client/guard_transaction.hpp"
#include "xa/problem.hpp"
#include "xa/wire.hpp"

namespace tmd {
namespace {

using client::guard_misuse;
using client::GuardTransaction;
using guard::Call;

constexpr int kMostLockAttempts = 20;
constexpr std::size_t kMaxGuardedResult = 1 << 20;

// Those who wait for a new row can still deadlock if its writer rolls back. No work has run yet.
guard::Row lock_row(GuardTransaction& tx, std::string_view id, const GuardOptions& options) {
  for (int attempt = 1;; ++attempt) {
    try {
      tx.begin(options.isolation);
      tx.run(tx.sql.lock(id, options.keep));
      const std::vector<std::string> columns = tx.run(tx.sql.read(id)).at(0);
      if (auto row = guard::Sql::row_of(columns.at(0), columns.at(1))) return std::move(*row);
      throw Error({.summary = "a later release of tmd has written this id's row in tmd_guard"});
    } catch (const RolledBack& error) {
      if (!error.retryable() || attempt == kMostLockAttempts) throw;
      tx.rollback();
    }
  }
}

// A refusal of an action stays, because a copy of the request may still be on its way.
Guarded run_work(GuardTransaction& tx, std::string_view id, Call call, const Guard::Work& work) {
  Guarded guarded;
  tx.start_work();
  try {
    guarded.result = work();
  } catch (const Refusal& refusal) {
    guarded = {Guarded::Verdict::Refused, refusal.what()};
  }
  const bool refused = guarded.verdict == Guarded::Verdict::Refused;
  if (refused && call != Call::Action) return guarded;
  if (guarded.result.size() > kMaxGuardedResult) {
    throw guard_misuse(Misuse::InvalidArgument,
                       fmt::format("a guarded result has at most {} bytes", kMaxGuardedResult));
  }
  tx.end_work(refused);
  if (call == Call::Action && (refused || !guarded.result.empty())) {
    tx.run(tx.sql.write(id, {refused ? guard::State::Fenced : guard::State::Done, guarded.result}));
  }
  tx.commit();
  return guarded;
}

}  // namespace

Guarded client::guarded_call(GuardTransaction& tx, const GuardOptions& options, std::string_view id,
                             Call call, const Guard::Work& work) {
  if (id.empty() || id.size() > guard::kMaxId || id.find('\0') != std::string_view::npos ||
      xa::utf8(std::string(id)) != id) {
    throw guard_misuse(Misuse::InvalidArgument,
                       fmt::format("a guarded id is 1 to {} bytes of UTF-8", guard::kMaxId));
  }
  const guard::Row row = lock_row(tx, id, options);
  const auto [verdict, next] = guard::rule(call, row.state);
  if (next != row.state) tx.run(tx.sql.write(id, {next, row.result}));
  if (verdict == guard::Verdict::Run) return run_work(tx, id, call, work);
  if (next != guard::State::New) tx.commit();

  if (verdict == guard::Verdict::Repeated) return {Guarded::Verdict::Repeated, row.result};
  if (verdict == guard::Verdict::Needless) return {Guarded::Verdict::Needless, ""};
  if (row.state == guard::State::Fenced && !row.result.empty()) {
    return {Guarded::Verdict::Refused, row.result};
  }
  return {Guarded::Verdict::Refused, row.state == guard::State::New ? "the action has not run"
                                     : row.state == guard::State::Confirmed
                                         ? "the step is confirmed"
                                         : "the step is compensated"};
}

Guard::Guard(Borrow borrow, GuardOptions options)
    : borrow_(std::move(borrow)), options_(std::move(options)) {
  if (options_.keep < std::chrono::seconds(1) || options_.keep > std::chrono::years(1000)) {
    throw guard_misuse(Misuse::InvalidArgument, "keep must be from a second to 1000 years");
  }
}

void Guard::create_table() const {
  GuardTransaction tx(borrow_, options_);
  tx.begin(Isolation::Default);
  tx.run(tx.sql.definition());
  tx.commit();
}

Guarded Guard::step(std::string_view idempotency_key, const Work& work) const {
  const std::size_t dot = idempotency_key.rfind('.');
  for (const Call call : {Call::Action, Call::Compensation, Call::Confirmation}) {
    if (dot != std::string_view::npos && idempotency_key.substr(dot + 1) == guard::name_of(call)) {
      GuardTransaction tx(borrow_, options_);
      return guarded_call(tx, options_, idempotency_key.substr(0, dot), call, work);
    }
  }
  throw guard_misuse(Misuse::InvalidArgument,
                     fmt::format("\"{}\" is not the Idempotency-Key of a saga's step",
                                 xa::printable(idempotency_key.substr(0, guard::kMaxId))),
                     "It ends in .action, .compensation or .confirm. For other ids, use once().");
}

Guarded Guard::once(std::string_view id, const Work& work) const {
  GuardTransaction tx(borrow_, options_);
  return guarded_call(tx, options_, id, Call::Action, work);
}

std::size_t Guard::prune() const {
  GuardTransaction tx(borrow_, options_);
  std::size_t pruned = 0;
  for (std::string after;;) {
    tx.begin(Isolation::ReadCommitted);
    std::vector<std::string> ids;
    for (const auto& row : tx.run(tx.sql.expired(after))) {
      ids.push_back(guard::Sql::decode(row.at(0)));
    }
    if (!ids.empty()) tx.run(tx.sql.erase(ids, true));
    tx.commit();
    pruned += ids.size();
    if (ids.size() < guard::kPruneBatch) return pruned;
    after = ids.back();
  }
}

}  // namespace tmd
