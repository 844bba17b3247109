#include "journal/audit_table.hpp"

#include <algorithm>
#include <cassert>

namespace tmd::journal {
namespace {

// The columns of the table `audit`.
enum AuditColumn { kSequence, kTime, kActor, kAction, kSubject, kAuditReason, kResult, kHash };

std::int64_t clamped(std::uint64_t number) {
  return static_cast<std::int64_t>(std::min<std::uint64_t>(number, INT64_MAX));
}

xa::AuditPage::Link load(const Row& row) {
  return {.entry = {.sequence = static_cast<std::uint64_t>(row.integer(kSequence)),
                    .time = xa::Time(xa::Duration(row.integer(kTime))),
                    .actor = row.bytes(kActor),
                    .action = row.bytes(kAction),
                    .subject = row.bytes(kSubject),
                    .reason = row.bytes(kAuditReason),
                    .result = row.bytes(kResult)},
          .hash = row.bytes(kHash)};
}

}  // namespace

// A row that someone has put past the head is evidence: it is neither replaced nor in the way.
std::uint64_t audit_length(Sqlite& database) {
  return database.integer(
      "SELECT max(audit_length, (SELECT coalesce(max(sequence), 0) FROM audit)) FROM log");
}

void append_audit(Sqlite& database, std::span<const xa::AuditEntry> entries) {
  if (entries.empty()) return;
  std::uint64_t length = audit_length(database);
  std::string head;
  database.run("SELECT audit_head FROM log", {}, [&](const Row& row) { head = row.bytes(0); });
  for (const xa::AuditEntry& entry : entries) {
    assert(entry.sequence > 0);
    if (entry.sequence <= length) continue;
    length = entry.sequence;
    head = chain_hash(head, entry);
    database.run("INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                 {clamped(length), entry.time.time_since_epoch().count(), entry.actor, entry.action,
                  entry.subject, entry.reason, entry.result, head});
  }
  database.run("UPDATE log SET audit_length = ?, audit_head = ?", {clamped(length), head});
}

xa::AuditPage read_audit(Sqlite& database, std::uint64_t after, std::size_t limit) {
  xa::AuditPage page;
  // The transaction that reads the head lasts as long as its row does.
  database.run("SELECT audit_length, audit_head FROM log", {}, [&](const Row& head) {
    page.length = head.integer(0);
    page.head = head.bytes(1);
    database.run("SELECT * FROM audit WHERE sequence > ? ORDER BY sequence LIMIT ?",
                 {clamped(after), clamped(limit)},
                 [&](const Row& row) { page.links.push_back(load(row)); });
  });
  return page;
}

AuditPages audit_pages(Sqlite& database) {
  return [&database](std::uint64_t after) { return read_audit(database, after, kAuditPageSize); };
}

}  // namespace tmd::journal
