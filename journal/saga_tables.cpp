#include "journal/saga_tables.hpp"

namespace tmd::journal {
namespace {

std::int64_t stored_time(xa::Time time) { return time.time_since_epoch().count(); }

auto collect_into(std::vector<xa::SagaRecord>& records) {
  return [&records](const Row& row) {
    records.push_back({row.bytes(0), row.bytes(1), xa::Time(xa::Duration(row.integer(2)))});
  };
}

}  // namespace

void load_sagas(Sqlite& database, xa::LogState& state) {
  database.run("SELECT name, body FROM sagas ORDER BY name", {}, [&](const Row& row) {
    state.sagas.push_back({row.bytes(0), row.bytes(1)});
  });
  database.run("SELECT name, body FROM saga_notes", {},
               [&](const Row& row) { state.saga_notes[row.bytes(0)] = row.bytes(1); });
}

void store_sagas(Sqlite& database, const xa::SagaChanges& changes) {
  for (const auto& [name, body] : changes.notes) {
    database.run("REPLACE INTO saga_notes VALUES (?, ?)", {name, Blob{body}});
  }
  for (const auto& [name, body, finished] : changes.records) {
    if (finished) {
      database.run("DELETE FROM sagas WHERE name = ?", {name});
      database.run("REPLACE INTO finished_sagas VALUES (?, ?, ?)",
                   {name, Blob{body}, stored_time(*finished)});
    } else {
      database.run("REPLACE INTO sagas VALUES (?, ?)", {name, Blob{body}});
    }
  }
  for (const xa::SagaMark& mark : changes.forgotten) {
    database.run("DELETE FROM finished_sagas WHERE name = ?", {mark.name});
  }
}

std::vector<xa::SagaRecord> find_sagas(Sqlite& database, std::span<const std::string> names) {
  std::vector<xa::SagaRecord> records;
  database.transact([&] {  // which takes the file's locks once for all
    for (const std::string& name : names) {
      database.run("SELECT * FROM finished_sagas WHERE name = ?", {name}, collect_into(records));
    }
  });
  return records;
}

std::vector<xa::SagaRecord> finished_sagas(Sqlite& database, const xa::SagaMark& after,
                                           xa::Time before, std::size_t limit) {
  std::vector<xa::SagaRecord> records;
  database.run(
      "SELECT * FROM finished_sagas WHERE (finished, name) > (?, ?) AND finished < ?"
      " ORDER BY finished, name LIMIT ?",
      {stored_time(after.finished), after.name, stored_time(before),
       static_cast<std::int64_t>(limit)},
      collect_into(records));
  return records;
}

}  // namespace tmd::journal
