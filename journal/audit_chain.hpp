// journal/audit_chain.hpp: the hash that ties each audit entry to all those before it.
//
// Invariant: two different trails never have the same encoding, so the last hash stands for the
// whole trail. docs/audit.md gives the encoding to those who check it with tools of their own.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "xa/audit.hpp"

namespace tmd::journal {

// SHA-256, in lower-case hex. `previous` is empty for the first entry.
std::string chain_hash(std::string_view previous, const xa::AuditEntry& entry);

inline constexpr std::uint32_t kAuditPageSize = 1000;

// Gives the entries after a sequence: kAuditPageSize of them, or all that are left.
using AuditPages = std::function<xa::AuditPage(std::uint64_t after)>;

struct AuditHead {
  std::uint64_t length = 0;
  std::string hash;

  friend bool operator==(const AuditHead&, const AuditHead&) = default;
};

// Visits every entry in order. Returns the head that the log had stored when it gave the last one.
AuditHead walk_audit(const AuditPages& pages,
                     const std::function<void(const xa::AuditPage::Link&)>& visit);

// Throws an xa::Problem that names the first entry that is altered or missing. Anyone can compute
// a new chain, so only an `earlier` head that was kept elsewhere shows a trail that was rewritten.
AuditHead verify_audit(const AuditPages& pages, std::string_view earlier = {});

}  // namespace tmd::journal
