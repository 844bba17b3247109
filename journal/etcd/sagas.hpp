// journal/etcd/sagas.hpp: the sagas in etcd. Under PREFIX/log/sagas/:
//
//   open/NAME         one that has not finished
//   ended/TIME/NAME   one that has
//   done/NAME         its TIME
//   notes/NAME
#pragma once

#include "journal/etcd/store.hpp"

namespace tmd::etcd {

inline const std::string kSagas = "sagas/";

void load_sagas(Store& store, xa::LogState& state);
void add_sagas(const Store& store, const xa::SagaChanges& changes, Operations& operations);

// As xa::Log's.
std::vector<xa::SagaRecord> find_sagas(Store& store, std::span<const std::string> names);
std::vector<xa::SagaRecord> finished_sagas(Store& store, const xa::SagaMark& after, xa::Time before,
                                           std::size_t limit);

}  // namespace tmd::etcd
