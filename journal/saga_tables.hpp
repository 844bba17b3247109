// journal/saga_tables.hpp: the sagas in the SQLite file. Writes belong in a transaction.
#pragma once

#include "journal/sqlite.hpp"

namespace tmd::journal {

void load_sagas(Sqlite& database, xa::LogState& state);
void store_sagas(Sqlite& database, const xa::SagaChanges& changes);

// As xa::Log's.
std::vector<xa::SagaRecord> find_sagas(Sqlite& database, std::span<const std::string> names);
std::vector<xa::SagaRecord> finished_sagas(Sqlite& database, const xa::SagaMark& after,
                                           xa::Time before, std::size_t limit);

}  // namespace tmd::journal
