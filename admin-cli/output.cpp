#include "admin-cli/output.hpp"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <iostream>
#include <system_error>

#include <fmt/chrono.h>
#include <google/protobuf/descriptor.h>

#include "xa/problem.hpp"

namespace tmd::cli {
namespace {

constexpr std::size_t kGap = 2;

// In characters: every byte but UTF-8's continuation bytes starts one.
std::size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

std::string to_text(const Table& table) {
  std::vector<std::size_t> widths;
  for (const auto& row : table) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], width_of(xa::printable(row[column])));
    }
  }
  std::string text;
  for (const auto& row : table) {
    std::size_t padding = 0;  // held back, so that no line ends in it
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string cell = xa::printable(row[column]);
      if (!cell.empty()) text.append(std::exchange(padding, 0), ' ') += cell;
      padding += widths[column] - width_of(cell) + kGap;
    }
    text += '\n';
  }
  return text;
}

std::string words(const google::protobuf::EnumDescriptor* type, int value) {
  const auto* known = type->FindValueByNumber(value);
  if (known == nullptr) return std::to_string(value);  // from a newer daemon
  std::string name(known->name());
  for (char& letter : name) letter = letter == '_' ? ' ' : static_cast<char>(std::tolower(letter));
  return name;
}

std::string age(xa::Duration duration) {
  using namespace std::chrono_literals;
  if (duration < 2s) return fmt::format("{} ms", std::max(duration, 0ms) / 1ms);
  if (duration < 2min) return fmt::format("{} s", duration / 1s);
  if (duration < 2h) return fmt::format("{} min", duration / 1min);
  if (duration < 48h) return fmt::format("{} h", duration / 1h);
  return fmt::format("{} d", duration / 24h);
}

std::string timestamp(xa::Time time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time.time_since_epoch());
  return fmt::format("{:%Y-%m-%d %H:%M:%S} UTC", fmt::gmtime(std::time_t{seconds.count()}));
}

void print(const std::string& text) {
  if (std::cout << text << std::flush) return;
  throw xa::Problem("could not write to standard output: " +
                    std::generic_category().message(errno));
}

}  // namespace tmd::cli
