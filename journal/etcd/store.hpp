// journal/etcd/store.hpp: a leader's sole, atomic access to the keys under PREFIX/log/.
//
// Invariant: every request, read or write, holds only if the leader's key still has this leader's
// lease, and the key `head` is as this leader last saw it. Every write changes `head`. So a deposed
// leader writes and learns nothing, and a request that was given up for lost can land only until
// the next one has.
//
// Invariant: a change is atomic at any size. One that is too large for a request is first staged
// under staged/N, and then made part of the log by one write of `head`. Whoever comes next, in this
// process or another, puts the pieces in place before anything else.
//
// Tested by tests/database/etcd/.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "journal/etcd/client.hpp"
#include "journal/etcd/records.pb.h"

namespace tmd::etcd {

inline constexpr std::uint32_t kFormat = 1;

// etcd's default --max-txn-ops.
inline constexpr std::size_t kMaxOperations = 128;

// Few enough that a commit waiting behind a read or a prune hardly notices.
inline constexpr std::size_t kPageSize = 1000;

using Operations = std::vector<api::Operation>;

// Blocking, and used by one thread at a time. Calls throw xa::LogError.
class Store {
 public:
  Store(Cluster& cluster, Lease mandate);

  // The whole key of a name under PREFIX/log/.
  std::string key(std::string_view name) const { return root_ + std::string(name); }

  // As of the last call. It is empty if there is no log.
  const stored::Head& head() const { return head_; }
  std::uint64_t cluster_id() const { return cluster_id_; }

  // At most kMaxOperations gets.
  api::TxnReply read(const Operations& gets);

  // The entries of a folder whose names lie between the two. An empty name is no bound.
  api::Entries page_of(const std::string& folder, const std::string& after, std::size_t limit,
                       const std::string& before = {});
  std::string name_in(const std::string& folder, const api::Entry& entry) const {
    return entry.key().substr(root_.size() + folder.size());
  }

  // In as many reads as it takes.
  using Visit = std::function<void(const api::Entry&)>;
  void for_each_in(const std::string& folder, const Visit& visit);
  void for_each_of(std::span<const api::Operation> gets, const Visit& visit);

  // `plan` amends the head, and returns operations that each touch other keys. It is called again
  // if an earlier write turns out to have landed.
  using Plan = std::function<Operations(stored::Head&)>;
  void change(const Plan& plan);

  // The same, but it returns false instead of calling `plan` again.
  bool try_change(const Plan& plan);

  xa::LogError damaged(const std::string& key) const;

 private:
  bool try_write(api::Txn txn, stored::Head next);
  std::optional<api::TxnReply> try_run(api::Txn& txn);
  void catch_up(const api::TxnReply& refused);
  void place_staged();
  std::string staged_key(std::size_t piece) const;

  Client client_;
  Lease mandate_;
  std::string root_;
  stored::Head head_;
  std::int64_t revision_ = 0;  // of the head
  std::uint64_t cluster_id_ = 0;
  std::uint64_t serial_ = 0;
  std::set<std::uint64_t> tokens_;  // of the incarnations that it has written as
};

}  // namespace tmd::etcd
