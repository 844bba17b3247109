// tmd/api/leases.hpp: the transactions of HTTP callers, by their keys. A lease stands in for the
// socket of a native client, and the numbering of steps makes a repeated request harmless.
//
// Invariant: a request reaches an Agent at most once. Its repeats get the same answer.
//
// Invariant: a key means something only to the account that chose it.
//
// Invariant: however it is renewed, a lease ends one length after the caller's next call was due.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tmd/api/agent.hpp"
#include "tmd/api/exchange.hpp"

namespace tmd::daemon {

// All that take an ApiCall throw Rejection.
class Leases {
 public:
  using Deed = std::function<void(Agent&)>;

  Leases(Loop& loop, const Reception& reception) : loop_(loop), reception_(reception) {}

  bool knows(const ApiCall& call, const std::string& key) const;

  // With a key that is not known. It counts as step 0.
  void open(const ApiCall& call, const std::string& key, const api::Options& options,
            Switchboard& board, const Deed& deed);

  // A begin that comes late, after its lease has ended, binds the key to another transaction.
  void require_id(const ApiCall& call, const std::string& key, const std::string& id);

  void take_turn(const ApiCall& call, const std::string& key, std::uint32_t step, const Deed& deed);
  void renew(const ApiCall& call, const std::string& key);
  void leave(const ApiCall& call, const std::string& key);

  // Those that have ended keep their last answer.
  void revoke_all();

 private:
  using Key = std::pair<std::string, std::string>;  // the account, and its key

  struct Lease {
    std::shared_ptr<Agent> agent;  // until the end
    std::string id;                // from the first answer on
    xa::Duration length{};
    std::optional<Timer> timer;
    std::uint32_t next_step = 0;
    std::size_t last_request = 0;  // its hash
    std::string last_answer;       // empty while the agent is at work
    std::vector<std::weak_ptr<Exchange>> waiting;
  };

  Lease& find(const Key& key);
  void publish(const Key& key, api::Step step);
  void extend(const Key& key, Lease& lease);
  void revoke(const Key& key);
  void forget_ended();

  Loop& loop_;
  const Reception& reception_;
  std::map<Key, Lease> leases_;
  std::deque<std::pair<Steady::time_point, Key>> ended_;  // oldest first
};

}  // namespace tmd::daemon
