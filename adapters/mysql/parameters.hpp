// adapters/mysql/parameters.hpp: lets a statement, and not a saga's caller, say what a value is.
//
// Why: where a number meets a string, the server makes doubles of both. So the number 0 equals
// nearly every key, and a sum with the string "0.01" is inexact.
#pragma once

#include <vector>

#include "xa/work.hpp"

namespace tmd::mysql {

// A value by which rows are looked up, in "WHERE column = ?" or "column IN (?, ?)", becomes text,
// which the server converts to the column's type. Digits beside an arithmetic operator become a
// number. Other values stay as they are.
std::vector<xa::SqlValue> parameters_as_meant(const xa::WorkStatement& statement);

}  // namespace tmd::mysql
