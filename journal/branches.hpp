// journal/branches.hpp: a decision's branches as the bytes that a log stores.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "xa/states.hpp"

namespace tmd::journal {

std::string encode_branches(const std::vector<xa::Branch>& branches);

// Nothing, if the bytes are damaged.
std::optional<std::vector<xa::Branch>> decode_branches(const std::string& bytes);

}  // namespace tmd::journal
