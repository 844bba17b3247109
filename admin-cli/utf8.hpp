// admin-cli/utf8.hpp: scripts and JSON are UTF-8, while files and databases may hold any bytes.
#pragma once

#include <string>
#include <string_view>

namespace tmd::cli {

// The length of the longest prefix that is valid UTF-8.
std::size_t valid_utf8_length(std::string_view text);

// Spells each byte that is not part of a character as \xNN.
std::string as_utf8(std::string_view text);

}  // namespace tmd::cli
