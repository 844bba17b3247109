// tmd/sagas/config_steps.hpp: reads a saga's steps.
//
// Invariant: each step before the pivot says how it is undone, and none from the pivot on does. A
// call refers only to results that are there by the time it runs.
#pragma once

#include <initializer_list>
#include <vector>

#include "tmd/sagas/config.hpp"

namespace tmd::sagas {

struct Places {
  const xa::WorkLogins& resources;
  const std::map<std::string, HttpService>& services;
};

// At least one. Throws xa::Problem.
std::vector<Step> read_steps(const settings::Section& saga, const Places& places);

}  // namespace tmd::sagas
