// settings/section.hpp: one table of a config file, and its values by type.
//
// Invariant: an error names the place and the key, and never the value, which may be a password.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "xa/problem.hpp"

namespace tmd::settings {

inline constexpr std::int64_t kTenYearsInSeconds = 10LL * 365 * 24 * 3600;

// Everything here throws xa::Problem. A key that is missing gives nothing.

std::string read_small_file(const std::filesystem::path& file);

class Section {
 public:
  using Words = std::span<const std::string_view>;

  // The file's top table.
  static Section read(const std::filesystem::path& file);

  [[noreturn]] void refuse(std::string_view key, std::string_view complaint,
                           const std::string& hint = {}) const;

  // Blames the key for any Problem that `use` throws.
  template <class Use>
  auto blaming(std::string_view key, Use use) const {
    try {
      return use();
    } catch (const xa::Problem& problem) {
      refuse(key, problem.what(), problem.hint());
    }
  }

  // For a key that may be written in several ways.
  enum class Shape { Missing, Table, List, Flag, Other };
  Shape shape(std::string_view key) const;

  std::vector<std::string> keys() const;
  void allow_only(Words known) const;

  std::optional<Section> section(std::string_view key) const;
  std::vector<Section> sections(std::string_view key) const;  // [[KEY]], or a list of tables
  std::optional<std::string> text(std::string_view key) const;
  std::string required_text(std::string_view key) const;
  std::optional<std::string> secret(std::string_view key) const;  // in the file that it names
  std::optional<std::string> script(std::string_view key) const;  // may have several lines
  std::optional<std::string> choice(std::string_view key, Words choices) const;
  std::optional<std::set<std::string>> names(std::string_view key) const;
  std::optional<std::filesystem::path> path(std::string_view key) const;
  std::optional<bool> flag(std::string_view key) const;
  std::optional<std::int64_t> number(std::string_view key, std::string_view rule) const;
  std::optional<std::int64_t> count(std::string_view key, std::int64_t most) const;
  std::optional<std::set<int>> numbers(std::string_view key, int least, int most) const;

 private:
  struct Table;

  explicit Section(std::shared_ptr<const Table> table) : table_(std::move(table)) {}

  template <class Type>
  std::optional<Type> value(std::string_view key, std::string_view rule) const;

  std::shared_ptr<const Table> table_;
};

std::vector<std::string_view> joined(std::initializer_list<Section::Words> lists);

}  // namespace tmd::settings
