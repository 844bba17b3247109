#include "journal/etcd/client.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <thread>

namespace tmd::etcd {
namespace {

// A member that hangs must leave time to renew the lease through another.
constexpr int kAttemptsPerLease = 4;

constexpr std::chrono::seconds kElectionTimeout{1};  // etcd's default
constexpr xa::Duration kPauseBetweenRounds{50};

// etcd hashes the password slowly, on purpose.
constexpr xa::Duration kLoginTimeout{2000};

bool another_member_may_help(const Answer& answer) {
  const Code code = answer.code;
  return answer.complaint.ends_with("too many requests") || code == Code::Unavailable ||
         code == Code::DeadlineExceeded || code == Code::Cancelled || code == Code::Unknown ||
         code == Code::Internal;
}

// A token expires, and also goes stale with any change to etcd's users.
bool token_is_stale(const Answer& answer) {
  return answer.code == Code::Unauthenticated ||
         answer.complaint.find("revision of auth store is old") != std::string::npos ||
         answer.complaint.find("revision in header is old") != std::string::npos;
}

std::string request_with(std::int64_t value) {
  api::Number number;
  number.set_value(value);
  return number.SerializeAsString();
}

template <class Reply>
Reply reply_from(const std::string& bytes) {
  Reply reply;
  if (!reply.ParseFromString(bytes)) throw xa::LogError("an answer from etcd is unreadable");
  return reply;
}

}  // namespace

Client::Client(Cluster& cluster) : cluster_(cluster) {
  for (const std::string& endpoint : options().endpoints) links_.emplace_back(options(), endpoint);
}

Steady::duration Client::patience() const { return options().lease + kElectionTimeout; }

api::TxnReply Client::run(const api::Txn& txn) {
  auto reply = reply_from<api::TxnReply>(call("KV/Txn", txn.SerializeAsString()));
  if (reply.results_size() != (reply.held() ? txn.then_size() : txn.otherwise_size())) {
    throw xa::LogError("an answer from etcd does not fit its request");
  }
  return reply;
}

Lease Client::grant() {
  const std::string request = request_with(options().lease.count());
  return reply_from<api::LeaseReply>(call("Lease/LeaseGrant", request)).lease();
}

bool Client::renew(Lease lease) {
  const std::string request = request_with(lease);
  return reply_from<api::LeaseReply>(call("Lease/LeaseKeepAlive", request)).seconds() > 0;
}

void Client::revoke(Lease lease) try {
  call("Lease/LeaseRevoke", request_with(lease));
} catch (const Refusal& refusal) {
  if (refusal.code != Code::NotFound) throw;
}

void Client::compact(std::int64_t revision) try {
  call("KV/Compact", request_with(revision));
} catch (const Refusal& refusal) {
  if (refusal.code != Code::OutOfRange) throw;  // somebody has compacted further
}

void Client::favor_leader() {
  const std::size_t first = cluster_.favorite_;
  for (std::size_t tried = 0; tried < links_.size() && links_.size() > 1; ++tried) {
    const std::size_t member = (first + tried) % links_.size();
    const Answer answer = ask(links_[member], "Maintenance/Status", "");
    api::StatusReply status;
    if (answer.code == Code::Ok && status.ParseFromString(answer.message) &&
        status.leader() == status.header().member()) {
      cluster_.favorite_ = member;
      return;
    }
  }
}

std::string Client::call(std::string_view method, const std::string& request) {
  const Steady::time_point deadline = deadline_.value_or(Steady::now() + patience());
  std::vector<std::string> troubles(links_.size());
  const std::size_t first = cluster_.favorite_;
  for (std::size_t tried = 0; tried == 0 || Steady::now() < deadline; ++tried) {
    const std::size_t member = (first + tried) % links_.size();
    if (tried > 0 && member == first) std::this_thread::sleep_for(kPauseBetweenRounds);
    Answer answer = ask(links_[member], method, request);
    if (another_member_may_help(answer)) {
      troubles[member] = fmt::format("{}: {}", options().endpoints[member], answer.complaint);
      continue;
    }
    if (answer.code != Code::Ok) throw Refusal(answer);
    if (tried > 0) cluster_.favorite_ = member;
    return std::move(answer.message);
  }
  std::erase(troubles, "");
  throw xa::LogError(
      fmt::format("etcd has no quorum, or is out of reach ({})", fmt::join(troubles, "; ")));
}

Answer Client::ask(Link& link, std::string_view method, const std::string& request) {
  std::unique_lock lock(cluster_.mutex_);
  std::string token = cluster_.token_;
  lock.unlock();
  if (options().user.empty() || !token.empty()) {
    Answer answer = link.call(method, request, token, attempt_timeout());
    if (options().user.empty() || !token_is_stale(answer)) return answer;
  }

  api::Login login;
  login.set_user(options().user);
  login.set_password(options().password);
  Answer answer = link.call("Auth/Authenticate", login.SerializeAsString(), "",
                            std::max(kLoginTimeout, attempt_timeout()));
  api::LoginReply granted;
  if (answer.code != Code::Ok || !granted.ParseFromString(answer.message)) return answer;
  lock.lock();
  token = cluster_.token_ = granted.token();
  lock.unlock();
  return link.call(method, request, token, attempt_timeout());
}

xa::Duration Client::attempt_timeout() const {
  return xa::Duration(options().lease) / kAttemptsPerLease;
}

std::string end_of(std::string prefix) {
  ++prefix.back();
  return prefix;
}

api::Operation get(const std::string& key, const std::string& end, std::int64_t limit) {
  api::Operation operation;
  operation.mutable_get()->set_key(key);
  operation.mutable_get()->set_end(end);
  operation.mutable_get()->set_limit(limit);
  return operation;
}

api::Operation put(const std::string& key, std::string value, Lease lease) {
  api::Operation operation;
  operation.mutable_put()->set_key(key);
  operation.mutable_put()->set_value(std::move(value));
  operation.mutable_put()->set_lease(lease);
  return operation;
}

api::Operation erase(const std::string& key, const std::string& end) {
  api::Operation operation;
  operation.mutable_erase()->set_key(key);
  operation.mutable_erase()->set_end(end);
  return operation;
}

api::Condition modified_at(const std::string& key, std::int64_t revision) {
  api::Condition condition;
  condition.set_subject(api::Condition::MODIFIED);
  condition.set_key(key);
  condition.set_modified(revision);
  return condition;
}

api::Condition leased_by(const std::string& key, Lease lease) {
  api::Condition condition;
  condition.set_subject(api::Condition::LEASE);
  condition.set_key(key);
  condition.set_lease(lease);
  return condition;
}

}  // namespace tmd::etcd
