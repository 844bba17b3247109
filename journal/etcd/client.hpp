// journal/etcd/client.hpp: calls to etcd as a whole. It logs in, and goes from member to member
// until one answers.
//
// A request that got no answer is sent again, and may yet take effect at any later time. So each
// must be harmless to repeat, or carry a condition that lets it happen only once.
#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "journal/etcd/api.pb.h"
#include "journal/etcd/cluster.hpp"
#include "journal/etcd/link.hpp"
#include "xa/log.hpp"

namespace tmd::etcd {

using Steady = std::chrono::steady_clock;

// etcd has answered, and asking again would not help.
class Refusal : public xa::LogError {
 public:
  explicit Refusal(const Answer& answer)
      : LogError("etcd refused the request: " + answer.complaint), code(answer.code) {}

  Code code;
};

// Blocking, and used by one thread at a time. Calls throw xa::LogError.
class Client {
 public:
  explicit Client(Cluster& cluster);

  const Options& options() const { return cluster_.options; }

  // How long a call goes on trying: enough for etcd to elect a leader of its own.
  Steady::duration patience() const;

  // Later calls give up at this time instead, though each makes one attempt.
  void give_up_at(Steady::time_point deadline) { deadline_ = deadline; }

  // Reads are linearizable.
  api::TxnReply run(const api::Txn& txn);

  Lease grant();
  bool renew(Lease lease);  // false if it has expired
  void revoke(Lease lease);

  void compact(std::int64_t revision);

  // A write that goes to etcd's leader saves a round trip. It never throws.
  void favor_leader();

 private:
  std::string call(std::string_view method, const std::string& request);
  Answer ask(Link& link, std::string_view method, const std::string& request);
  xa::Duration attempt_timeout() const;

  Cluster& cluster_;
  std::vector<Link> links_;
  std::optional<Steady::time_point> deadline_;
};

// The parts of a transaction.

// The first key after all those that start with `prefix`, which ends in a slash.
std::string end_of(std::string prefix);

api::Operation get(const std::string& key, const std::string& end = {}, std::int64_t limit = 0);
api::Operation put(const std::string& key, std::string value, Lease lease = 0);
api::Operation erase(const std::string& key, const std::string& end = {});

api::Condition modified_at(const std::string& key, std::int64_t revision);  // 0 if it is missing
api::Condition leased_by(const std::string& key, Lease lease);

}  // namespace tmd::etcd
