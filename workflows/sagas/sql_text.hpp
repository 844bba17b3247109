// workflows/sagas/sql_text.hpp: reads an operator's SQL into statements with placeholders.
//
// Invariant: none of them can end the step's transaction, which would part the work from its guard
// row. So only the kinds of statement that are known not to are let through.
#pragma once

#include <string_view>
#include <vector>

#include <tmd/connection.hpp>

#include "workflows/sagas/definition.hpp"

namespace tmd::sagas {

// At least one. Throws xa::Problem.
std::vector<Query> read_queries(std::string_view text, Dialect dialect);

}  // namespace tmd::sagas
