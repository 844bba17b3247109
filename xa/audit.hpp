// xa/audit.hpp: one entry of the audit trail. The log chains the entries by hash, and never prunes
// them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "xa/time.hpp"

namespace tmd::xa {

// The actor of what the daemon does by itself.
inline constexpr const char* kDaemonActor = "tmd";

struct AuditEntry {
  std::uint64_t sequence = 0;  // from 1, without gaps
  Time time;
  std::string actor;    // from the connection's credentials, never from what a client says
  std::string action;   // "commit", "abort", "forget", "accept", "drain", "evict", "damage", ...
  std::string subject;  // a transaction, a branch or a resource
  std::string reason;
  std::string result;  // starts with "accepted", "forced", "refused", "done", "failed" or "found"

  friend bool operator==(const AuditEntry&, const AuditEntry&) = default;
};

struct AuditPage {
  struct Link {
    AuditEntry entry;
    std::string hash;  // of the entry and of the hash before it
  };

  std::vector<Link> links;

  // The end of the whole trail, which the log keeps apart from the entries.
  std::uint64_t length = 0;
  std::string head;
};

}  // namespace tmd::xa
