// journal/audit_chain.hpp: the hash that ties each audit entry to all those before it.
//
// Invariant: two different trails never have the same encoding, so the last hash stands for the
// whole trail. docs/audit.md gives the encoding to those who check it with tools of their own.
#pragma once

#include <string>
#include <string_view>

#include "xa/audit.hpp"

namespace tmd::journal {

// SHA-256, in lower-case hex. `previous` is empty for the first entry.
std::string chain_hash(std::string_view previous, const xa::AuditEntry& entry);

}  // namespace tmd::journal
