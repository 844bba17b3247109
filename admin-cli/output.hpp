// admin-cli/output.hpp: tables for people and JSON for scripts.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "xa/json.hpp"
#include "xa/time.hpp"

namespace google::protobuf {
class EnumDescriptor;
}  // namespace google::protobuf

namespace tmd::cli {

using Table = std::vector<std::vector<std::string>>;

// One line a row, in aligned columns, safe for a terminal.
std::string to_text(const Table& table);

using xa::to_json;

// An enum's value as words: "rolled back" for ROLLED_BACK.
std::string words(const google::protobuf::EnumDescriptor* type, int value);

// "350 ms", "12 s", "5 min", "3 h" or "12 d", rounded down.
std::string age(xa::Duration duration);

inline xa::Time wall_time() {
  return std::chrono::floor<xa::Duration>(std::chrono::system_clock::now());
}

// "2031-04-05 06:07:08 UTC"
std::string timestamp(xa::Time time);

// To standard output. Throws xa::Problem.
void print(const std::string& text);

}  // namespace tmd::cli
