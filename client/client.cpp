// client/client.cpp: the public classes, which hand everything on to Work, Joiner and SessionPool.
#include <tmd/client.hpp>

#include <random>
#include <thread>
#include <utility>

#include "client/joiner.hpp"
#include "xa/token.hpp"

namespace tmd {
namespace {

constexpr xa::Duration kInquiryTimeout{10'000};

// Two transactions that collided must not start over in step.
void pause_before_rerun(int attempts) {
  const std::chrono::microseconds longest =
      xa::backoff(attempts, xa::Duration{1}, xa::Duration{200});
  std::this_thread::sleep_for(std::chrono::microseconds(std::random_device{}() % longest.count()));
}

}  // namespace

Transaction::Transaction(std::unique_ptr<client::Work> work)
    : id_(work->id()), work_(std::move(work)) {}

Transaction::Transaction(Transaction&&) noexcept = default;
Transaction& Transaction::operator=(Transaction&&) noexcept = default;
Transaction::~Transaction() = default;

std::string Transaction::token() { return work().token(); }

void Transaction::expect_joins(unsigned joins) { work().expect_joins(joins); }

void Transaction::enlist(std::string_view resource, std::unique_ptr<Participant> connection,
                         const BranchOptions& options) {
  work().enlist(resource, std::move(connection), options);
}

Receipt Transaction::commit(Until until) { return work().commit(until); }

Receipt Transaction::finish() { return work().finish(); }

void Transaction::rollback() { work().rollback(); }

client::Work& Transaction::work() {
  if (work_) return *work_;
  throw UsageError(Misuse::InvalidArgument, {.summary = "this Transaction was moved from"});
}

Part::Part(std::unique_ptr<client::Work> work)
    : id_(work->id()),
      token_(work->token()),
      joiner_(std::make_unique<client::Joiner>(std::move(work))) {}

Part::Part(Part&&) noexcept = default;
Part& Part::operator=(Part&&) noexcept = default;
Part::~Part() = default;

void Part::enlist(std::string_view resource, std::unique_ptr<Participant> connection,
                  const BranchOptions& options) {
  joiner().work("enlist in").enlist(resource, std::move(connection), options);
}

void Part::prepare() { joiner().prepare(); }

Outcome Part::wait() {
  while (true) {
    if (const std::optional<Outcome> outcome = wait_for(xa::kMaxTimeout)) return *outcome;
  }
}

std::optional<Outcome> Part::wait_for(std::chrono::milliseconds longest) {
  return joiner().wait_for(longest);
}

void Part::on_outcome(std::function<void(Outcome)> callback) {
  joiner().on_outcome(std::move(callback));
}

Outcome Part::leave() { return joiner().leave(); }

void Part::rollback() { joiner().rollback(); }

client::Joiner& Part::joiner() {
  if (joiner_) return *joiner_;
  throw UsageError(Misuse::InvalidArgument, {.summary = "this Part was moved from"});
}

Client::Client(std::string socket, ClientOptions options)
    : sessions_(std::make_shared<client::SessionPool>(std::move(socket), std::move(options))) {}

Transaction Client::begin(const TransactionOptions& options) const {
  return Transaction(
      std::make_unique<client::Work>(sessions_, client::begin(*sessions_, options), options));
}

Part Client::join(std::string_view token, const JoinOptions& options) const {
  const TransactionOptions own{
      .isolation = options.isolation, .read_only = options.read_only, .patience = options.patience};
  return Part(std::make_unique<client::Work>(sessions_,
                                             client::join(*sessions_, token, own.patience), own));
}

Receipt Client::run(const std::function<void(Transaction&)>& body,
                    const TransactionOptions& options, int attempts) const {
  TransactionOptions aged = options;
  for (int attempt = 1;; ++attempt) {
    Transaction tx = begin(aged);
    if (aged.rerun_of.empty()) aged.rerun_of = tx.id();
    try {
      body(tx);
      return tx.commit();
    } catch (...) {
      if (!tx.work().withdraw() || attempt >= attempts) throw;
    }
    pause_before_rerun(attempt);
  }
}

Outcome Client::outcome(std::string_view id_or_token) const {
  const std::string_view id = xa::without_secret(id_or_token);
  if (!xa::TxId::parse(id)) {
    throw UsageError(Misuse::InvalidArgument,
                     {.summary = '"' + xa::printable(id) + "\" is not a tmd transaction id"});
  }
  const xa::Duration wait = sessions_->options().connect_timeout;
  const std::optional<xa::Report> report =
      sessions_->inquire(std::string(id), wait, client::after(wait + kInquiryTimeout));
  if (!report) throw Unavailable({std::string(id), "tmd did not answer"});
  return report->outcome;
}

}  // namespace tmd
