// journal/etcd/options.hpp: how to reach etcd, and which part of it is this group's.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tmd::etcd {

inline constexpr std::string_view kSecureScheme = "https://";
inline constexpr std::string_view kPlainScheme = "http://";

// Whatever is under it is taken to be some tmd's.
inline constexpr std::string_view kRoot = "/tmd/";

// Compaction discards the history of every key in the cluster, not only of tmd's.
enum class Compaction {
  Auto,  // while etcd holds nothing but tmd's keys
  Always,
  Never,
};

struct Options {
  std::vector<std::string> endpoints;  // each is a scheme, and then HOST:PORT
  std::string prefix = "/tmd/main/";

  // PEM files, which are read for each new connection. Without a CA, the system's are trusted.
  std::string ca;
  std::string certificate;
  std::string key;

  std::string user;
  std::string password;

  std::chrono::seconds lease{2};
  Compaction compaction = Compaction::Auto;
  std::chrono::seconds history{60};  // what a compaction leaves

  friend bool operator==(const Options&, const Options&) = default;
};

using Lease = std::int64_t;

}  // namespace tmd::etcd
