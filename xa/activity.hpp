// xa/activity.hpp: who holds and who waits for locks in one database.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "xa/time.hpp"

namespace tmd::xa {

// MySQL looks for cycles among these, and among all other locks, but not for those with both.
inline constexpr const char* kMetadataLock = "the metadata lock";

struct Lock {
  std::string schema;
  std::string table;
  std::string mode;

  friend bool operator==(const Lock&, const Lock&) = default;
};

// A transaction in the database, whoever runs it. xa/inspection.proto describes the fields.
struct Party {
  std::string key;
  std::string transaction;  // tells it from the others that its connection runs
  std::string branch;
  bool prepared = false;
  std::string connection;
  std::string account;
  std::string application;
  std::string host;
  std::string state;
  std::optional<Duration> age;
  std::vector<Lock> locks;
  bool more_locks = false;
  std::optional<Lock> wanted;
  std::optional<Duration> waited;
  std::string wait;  // tells this wait from the transaction's others
  std::vector<std::string> blocked_by;
};

enum class Depth {
  Waits,  // only as much as shows who waits for whom; nothing that a server's cache has kept
  Everything,
};

struct Activity {
  std::vector<Party> parties;
  std::vector<std::string> blind_spots;
};

}  // namespace tmd::xa
