// xa/ids.hpp: the names of transactions and branches, as they appear in the databases.
//
//   tmd1-0k3v9d2m1x7qa-0mxk3p2a1-7-c-38m.0.orders
//   |    log           begun     | | |   | resource
//   format           incarnation | |     branch number
//                          session sequence
//
// Invariant: a name has exactly one spelling, and needs no escaping in SQL. Names of one log sort
// by begin time, so that old rows are a range of keys.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "xa/time.hpp"

namespace tmd::xa {

using LogId = std::uint64_t;
using SessionId = std::uint32_t;
using BranchNumber = std::uint16_t;

inline constexpr std::size_t kMaxResourceName = 48;
inline constexpr std::size_t kMaxBranches = 1000;  // of the process that began the transaction
inline constexpr std::size_t kMaxJoins = 100;
inline constexpr std::size_t kMaxJoinedBranches = 20;  // of each join

// Every branch's number is below it.
inline constexpr std::size_t kBranchNumbers = kMaxBranches + kMaxJoins * kMaxJoinedBranches;

// The latest begin time that an id can hold.
inline constexpr Time kLatestBegin{Duration{101'559'956'668'415}};

// One to kMaxResourceName ASCII letters, digits, underscores and hyphens.
bool is_resource_name(std::string_view name);

std::string log_name(LogId log);

// Sorts after every id of `log` that began before `time`, and before all its others.
std::string id_boundary(LogId log, Time time);

// The same on every platform and in every release: databases keep locks under it.
std::uint64_t stable_hash(std::string_view text);

struct TxId {
  LogId log = 0;
  Time begun;
  std::uint32_t incarnation = 0;
  SessionId session = 0;
  std::uint32_t sequence = 0;

  static std::optional<TxId> parse(std::string_view text);
  std::string str() const;

  friend bool operator==(const TxId&, const TxId&) = default;
  friend bool operator<(const TxId& left, const TxId& right);
};

struct BranchId {
  TxId tx;
  BranchNumber number = 0;
  std::string resource;

  static std::optional<BranchId> parse(std::string_view text);
  std::string str() const { return tx.str() + qualifier(); }

  // What follows the transaction's id: ".0.orders".
  std::string qualifier() const;

  // Unique too, and short enough for a lock name or an identifier.
  std::string short_name() const;

  friend bool operator==(const BranchId&, const BranchId&) = default;
  friend bool operator<(const BranchId& left, const BranchId& right);
};

}  // namespace tmd::xa
