// journal/audit_table.hpp: the audit trail in the log's file.
//
// Invariant: an entry is never changed or deleted, and the head moves in the transaction that adds
// an entry. So entries that someone cuts off the end are missed, and stay missed as the trail
// grows.
#pragma once

#include <cstdint>
#include <span>

#include "journal/audit_chain.hpp"
#include "journal/sqlite.hpp"

namespace tmd::journal {

// The sequence that the next entry follows.
std::uint64_t audit_length(Sqlite& database);

// Needs a transaction around it. Skips the entries that the trail has already.
void append_audit(Sqlite& database, std::span<const xa::AuditEntry> entries);

// Reads the entries and the head at one moment, also while another process writes.
xa::AuditPage read_audit(Sqlite& database, std::uint64_t after, std::size_t limit);

// Each page is a short read of its own, so that a slow reader keeps no checkpoint waiting.
AuditPages audit_pages(Sqlite& database);

}  // namespace tmd::journal
