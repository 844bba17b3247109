#include "journal/sqlite_log.hpp"

#include <fmt/format.h>

#include "journal/audit_table.hpp"
#include "journal/branches.hpp"
#include "journal/log_file.hpp"
#include "journal/saga_tables.hpp"

namespace tmd::journal {
namespace {

// Few enough that a commit waiting behind a prune hardly notices.
constexpr std::int64_t kPruneBatch = 1000;

constexpr std::string_view kCommit = "commit";
constexpr std::string_view kAbort = "abort";
constexpr std::string_view kIntent = "intent";

// The columns of the view `decisions`, and of its tables.
enum Column { kId, kResolution, kBegun, kFinished, kReason, kClient, kBranches };

std::int64_t to_stored(xa::Time time) { return time.time_since_epoch().count(); }
xa::Time to_time(std::int64_t stored) { return xa::Time(xa::Duration(stored)); }

}  // namespace

SqliteLog::SqliteLog(const std::filesystem::path& data_dir)
    : directory_(data_dir), database_(open_log_file(directory_)) {}

xa::LogState SqliteLog::start() {
  xa::LogState state;
  state.id = database_.integer("SELECT id FROM log");  // a read opens the WAL
  database_.checkpoint();
  database_.transact(
      [&] { database_.run("INSERT INTO incarnations (token) VALUES (?)", {random_number()}); });
  directory_.sync();  // SQLite syncs the WAL's name too, but ignores a failure

  state.horizon = horizon();
  database_.run("SELECT distrust FROM log", {},
                [&](const Row& row) { state.distrust = row.bytes(0); });
  database_.run("SELECT number, token, position FROM incarnations ORDER BY number", {},
                [&](const Row& row) {
                  state.lineage.push_back({.number = static_cast<std::uint32_t>(row.integer(0)),
                                           .token = static_cast<std::uint64_t>(row.integer(1)),
                                           .position = static_cast<std::uint64_t>(row.integer(2))});
                });
  database_.run("SELECT resource, identity, pardoned FROM databases", {}, [&](const Row& row) {
    state.databases[row.bytes(0)] = {row.bytes(1), row.integer(2) != 0};
  });
  database_.run("SELECT resource, draining FROM drains", {},
                [&](const Row& row) { state.draining[row.bytes(0)] = row.integer(1) != 0; });
  state.audit_length = audit_length(database_);
  database_.run("SELECT * FROM unfinished ORDER BY id", {},
                [&](const Row& row) { state.unfinished.push_back(load(row)); });
  load_sagas(database_, state);
  return state;
}

void SqliteLog::write(const xa::LogBatch& batch) {
  database_.transact([&] {
    for (const xa::Decision& decision : batch.decisions) store(decision);
    for (const auto& [resource, binding] : batch.databases) {
      database_.run("REPLACE INTO databases VALUES (?, ?, ?)",
                    {resource, binding.database, std::int64_t{binding.pardoned}});
    }
    if (batch.position) {
      database_.run(
          "UPDATE incarnations SET position = ?"
          " WHERE number = (SELECT max(number) FROM incarnations)",
          {static_cast<std::int64_t>(*batch.position)});
    }
    if (batch.distrust) database_.run("UPDATE log SET distrust = ?", {*batch.distrust});
    if (batch.horizon) raise_horizon(to_stored(*batch.horizon));
    for (const auto& [resource, draining] : batch.draining) {
      database_.run("REPLACE INTO drains VALUES (?, ?)", {resource, std::int64_t{draining}});
    }
    append_audit(database_, batch.audit);
    store_sagas(database_, batch.sagas);
  });
}

// Nobody else writes, so these reads see one state without a transaction around them.
xa::Lookup SqliteLog::find(std::span<const xa::TxId> ids) {
  xa::Lookup lookup;
  for (const xa::TxId& id : ids) {
    database_.run("SELECT * FROM decisions WHERE id = ?", {id.str()},
                  [&](const Row& row) { lookup.found.push_back(load(row)); });
  }
  lookup.horizon = horizon();
  return lookup;
}

xa::AuditPage SqliteLog::audit_page(std::uint64_t after, std::size_t limit) {
  return read_audit(database_, after, limit);
}

bool SqliteLog::prune(xa::Time cutoff) {
  std::int64_t deleted = 0;
  database_.transact([&] {
    std::int64_t latest = 0;
    database_.run(
        "DELETE FROM finished WHERE id IN (SELECT id FROM finished INDEXED BY finished_by_age"
        " WHERE max(begun, finished) < ? AND id NOT IN (SELECT id FROM unfinished) LIMIT ?)"
        " RETURNING begun",
        {to_stored(cutoff), kPruneBatch}, [&](const Row& row) {
          latest = std::max(latest, row.integer(0));
          ++deleted;
        });
    raise_horizon(latest);
  });
  return deleted == kPruneBatch;
}

std::vector<xa::SagaRecord> SqliteLog::find_sagas(std::span<const std::string> names) {
  return journal::find_sagas(database_, names);
}

std::vector<xa::SagaRecord> SqliteLog::finished_sagas(const xa::SagaMark& after, xa::Time before,
                                                      std::size_t limit) {
  return journal::finished_sagas(database_, after, before, limit);
}

std::vector<xa::Decision> SqliteLog::finished_after(const std::string& after, std::size_t limit) {
  std::vector<xa::Decision> decisions;
  database_.run(
      "SELECT * FROM finished WHERE id > ? AND id NOT IN (SELECT id FROM unfinished)"
      " ORDER BY id LIMIT ?",
      {after, static_cast<std::int64_t>(limit)},
      [&](const Row& row) { decisions.push_back(load(row)); });
  return decisions;
}

void SqliteLog::reset(xa::LogId id, const std::vector<xa::Incarnation>& lineage,
                      const std::string& distrust) {
  database_.transact([&] {
    for (const char* table : {"log", "incarnations", "databases", "drains", "audit", "unfinished",
                              "finished", "sagas", "finished_sagas", "saga_notes"}) {
      database_.run(fmt::format("DELETE FROM {}", table));
    }
    database_.run("INSERT INTO log (id, distrust) VALUES (?, ?)",
                  {static_cast<std::int64_t>(id), distrust});
    for (const auto& [number, token, position] : lineage) {
      database_.run("INSERT INTO incarnations VALUES (?, ?, ?)",
                    {std::int64_t{number}, static_cast<std::int64_t>(token),
                     static_cast<std::int64_t>(position)});
    }
  });
}

void SqliteLog::store(const xa::Decision& decision) {
  const std::string id = decision.id.str();
  if (decision.finished) database_.run("DELETE FROM unfinished WHERE id = ?", {id});
  database_.run(
      decision.finished ? "REPLACE INTO finished VALUES (?, ?, ?, ?, ?, ?, ?)"
                        : "REPLACE INTO unfinished VALUES (?, ?, ?, ?, ?, ?, ?)",
      {id,
       decision.intent      ? kIntent
       : decision.commits() ? kCommit
                            : kAbort,
       to_stored(decision.id.begun), decision.finished ? to_stored(*decision.finished) : Value(),
       decision.reason, decision.client, Blob{encode_branches(decision.branches)}});
}

xa::Decision SqliteLog::load(const Row& row) const {
  const std::optional<xa::TxId> id = xa::TxId::parse(row.bytes(kId));
  const std::string resolution = row.bytes(kResolution);
  std::optional<std::vector<xa::Branch>> branches = decode_branches(row.bytes(kBranches));
  if (!id || !branches ||
      (resolution != kCommit && resolution != kAbort && resolution != kIntent)) {
    throw database_.damaged(fmt::format("The decision on \"{}\" is unreadable.", row.bytes(kId)));
  }
  xa::Decision decision{
      .id = *id,
      .resolution = resolution == kCommit ? xa::Resolution::Commit : xa::Resolution::Abort,
      .intent = resolution == kIntent,
      .reason = row.bytes(kReason),
      .client = row.bytes(kClient),
      .branches = std::move(*branches)};
  if (!row.is_null(kFinished)) decision.finished = to_time(row.integer(kFinished));
  return decision;
}

xa::Time SqliteLog::horizon() { return to_time(database_.integer("SELECT horizon FROM log")); }

void SqliteLog::raise_horizon(std::int64_t begun) {
  database_.run("UPDATE log SET horizon = ?1 WHERE horizon < ?1", {begun});
}

}  // namespace tmd::journal
