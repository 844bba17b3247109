// tmd/outbox/depot.hpp: the outbox's chores in one database: it provides the tables, passes on the
// engine's clearance, counts the backlog, prunes the inbox's claims, and runs operators' jobs.
//
// It belongs to the engine's thread, and never makes that wait. Its jobs have connections of their
// own, so a slow count delays no delivery.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "adapters/outbox/backlog.hpp"
#include "tmd/outbox/courier.hpp"
#include "tmd/workflows/pool.hpp"

namespace tmd::outbox {

struct Surroundings {
  const recovery::Engine& engine;
  std::function<void(recovery::Continuation)> post;  // from any thread to the engine's
  Say say;
};

class Depot {
 public:
  struct Census {
    xa::Time begun;
    std::vector<TopicCount> topics;
  };

  Depot(const Surroundings& surroundings, xa::WorkLogin login, const std::vector<Route>& routes);

  void adopt(const xa::WorkLogin& login) { login_ = login; }
  void poll(xa::Time now);
  xa::Time alarm() const;

  void count_anew() { hurried_ = true; }

  // Whether a count that began at that time or later has ended, well or not.
  bool has_counted_since(xa::Time time) const { return last_round_ >= time; }

  void push(recovery::Job<Link> job) { pool_.push(std::move(job)); }

  const Permit& permit() const { return permit_; }
  const std::optional<Census>& census() const { return census_; }
  bool routes(const std::string& topic) const;

  // Why the table cannot be used, with the SQL that mends it; empty if nothing is known against it.
  std::string gap_in(const std::string& table) const;

 private:
  struct Findings {
    std::optional<std::map<std::string, std::string>> gaps;
    std::optional<std::vector<TopicCount>> topics;
    std::string failure;
  };

  void renew_permit();
  void start_round(xa::Time now);
  void end_round(Findings findings, xa::Time begun, xa::Time now);
  void report_unrouted(const std::vector<TopicCount>& topics);

  Surroundings around_;
  xa::WorkLogin login_;
  std::vector<xa::WorkTable> tables_;
  std::vector<std::string> topics_;
  std::optional<std::chrono::seconds> shortest_memory_;  // of the routes into its inbox

  workflows::Clearance clearance_;
  std::optional<std::map<std::string, std::string>> gaps_;  // by table; none before the first look
  bool doubts_tables_ = true;
  std::optional<Census> census_;
  std::set<std::string> unrouted_;
  std::string last_failure_;
  bool busy_ = false;
  bool hurried_ = false;
  xa::Time renew_at_;
  xa::Time round_at_;
  xa::Time prune_at_;
  xa::Time last_round_;

  Permit permit_;
  workflows::Pool<Link> pool_;
};

}  // namespace tmd::outbox
