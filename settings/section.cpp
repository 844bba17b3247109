#include "settings/section.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>

namespace tmd::settings {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxFileSize = 1 << 20;

bool contains(Section::Words words, std::string_view word) {
  return std::ranges::find(words, word) != words.end();
}

// toml++ quotes what it stumbled over, which may be part of a password.
std::string_view without_input(std::string_view description) {
  if (description.find("cannot redefine") != std::string_view::npos) return description;
  const bool quotes_syntax = description.find(": expected ") != std::string_view::npos;
  return description.substr(0, description.find(quotes_syntax ? ", saw" : " '"));
}

toml::table parse(const fs::path& file) {
  try {
    return toml::parse(read_small_file(file));
  } catch (const toml::parse_error& error) {
    const toml::source_position& place = error.source().begin;
    throw xa::Problem(
        fmt::format("{}:{}:{}: invalid TOML", file.string(), place.line, place.column),
        std::string(without_input(error.description())));
  }
}

}  // namespace

std::string read_small_file(const fs::path& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string text(kMaxFileSize + 1, '\0');
  text.resize(stream.read(text.data(), std::ssize(text)).gcount());
  if (stream.eof()) return text;
  const std::string cause = std::generic_category().message(stream ? EFBIG : errno);
  throw xa::Problem(fmt::format("could not read \"{}\": {}", file.string(), cause));
}

std::vector<std::string_view> joined(std::initializer_list<Section::Words> lists) {
  std::vector<std::string_view> words;
  for (const Section::Words list : lists) words.insert(words.end(), list.begin(), list.end());
  return words;
}

struct Section::Table {
  fs::path file;
  std::shared_ptr<const toml::table> entries;  // keeps the whole document alive
  std::string prefix;
};

Section Section::read(const fs::path& file) {
  return Section(std::make_shared<Table>(Table{file, std::make_shared<toml::table>(parse(file))}));
}

void Section::refuse(std::string_view key, std::string_view complaint,
                     const std::string& hint) const {
  const toml::table& entries = *table_->entries;
  const auto entry = entries.find(key);
  const toml::source_region& place =
      entry != entries.end() ? entry->first.source() : entries.source();
  throw xa::Problem(fmt::format("{}:{}: {}{}: {}", table_->file.string(), place.begin.line,
                                table_->prefix, key, complaint),
                    "", hint);
}

template <class Type>
std::optional<Type> Section::value(std::string_view key, std::string_view rule) const {
  std::optional<Type> found = (*table_->entries)[key].value_exact<Type>();
  if (!found && table_->entries->contains(key)) refuse(key, rule);
  return found;
}

Section::Shape Section::shape(std::string_view key) const {
  const toml::node* node = table_->entries->get(key);
  if (node == nullptr) return Shape::Missing;
  if (node->is_table()) return Shape::Table;
  if (node->is_array()) return Shape::List;
  return node->is_boolean() ? Shape::Flag : Shape::Other;
}

std::vector<std::string> Section::keys() const {
  std::vector<std::string> keys;
  for (const auto& [key, value] : *table_->entries) keys.emplace_back(key.str());
  return keys;
}

void Section::allow_only(Words known) const {
  for (const std::string& key : keys()) {
    if (contains(known, key)) continue;
    refuse(key, "unknown key", fmt::format("The keys here are {}.", fmt::join(known, ", ")));
  }
}

std::optional<Section> Section::section(std::string_view key) const {
  if (!table_->entries->contains(key)) return std::nullopt;
  const std::string name = table_->prefix + std::string(key);
  const toml::table* inner = table_->entries->get_as<toml::table>(key);
  if (inner == nullptr) refuse(key, "must be a table", fmt::format("Write it as [{}].", name));
  return Section(
      std::make_shared<Table>(Table{table_->file, {table_->entries, inner}, name + '.'}));
}

std::vector<Section> Section::sections(std::string_view key) const {
  if (!table_->entries->contains(key)) return {};
  const std::string name = table_->prefix + std::string(key);
  const toml::array* list = table_->entries->get_as<toml::array>(key);
  if (list == nullptr || !list->is_array_of_tables()) refuse(key, "must be a list of tables");
  std::vector<Section> sections;
  for (const toml::node& item : *list) {
    sections.push_back(
        Section(std::make_shared<Table>(Table{table_->file,
                                              {table_->entries, item.as_table()},
                                              fmt::format("{}[{}].", name, sections.size() + 1)})));
  }
  return sections;
}

std::string Section::required_text(std::string_view key) const {
  const std::optional<std::string> found = text(key);
  if (!found) refuse(key, "is missing");
  return *found;
}

std::optional<std::string> Section::secret(std::string_view key) const {
  const std::optional<fs::path> file = path(key);
  if (!file) return std::nullopt;
  std::string line(
      xa::without_byte_order_mark(blaming(key, [&] { return read_small_file(*file); })));
  line.erase(line.find_last_not_of("\r\n") + 1);
  line.erase(0, line.find_first_not_of("\r\n"));
  if (line.empty() || line.find_first_of(std::string_view("\r\n\0", 3)) != std::string::npos) {
    refuse(key, fmt::format("\"{}\" must hold one line, the password", file->string()));
  }
  return line;
}

std::optional<std::string> Section::script(std::string_view key) const {
  std::optional<std::string> text = value<std::string>(key, "must be a string");
  if (text && text->find('\0') != std::string::npos) refuse(key, "must not contain a NUL");
  return text;
}

std::optional<std::string> Section::text(std::string_view key) const {
  std::optional<std::string> text = value<std::string>(key, "must be a string");
  if (text && text->empty()) refuse(key, "must not be empty");
  if (text && xa::printable(*text) != *text) refuse(key, "must not contain control characters");
  return text;
}

std::optional<std::string> Section::choice(std::string_view key, Words choices) const {
  std::optional<std::string> word = text(key);
  if (word && !contains(choices, *word)) {
    refuse(key, fmt::format("must be one of {}", fmt::join(choices, ", ")));
  }
  return word;
}

std::optional<std::set<std::string>> Section::names(std::string_view key) const {
  constexpr std::string_view kRule = "must be a list of names, each in quotes";
  if (!table_->entries->contains(key)) return std::nullopt;
  const toml::array* list = table_->entries->get_as<toml::array>(key);
  if (list == nullptr) refuse(key, kRule);
  std::set<std::string> names;
  for (const toml::node& item : *list) {
    const std::string name = item.value_exact<std::string>().value_or("");
    if (name.empty() || xa::printable(name) != name) refuse(key, kRule);
    names.insert(name);
  }
  return names;
}

std::optional<fs::path> Section::path(std::string_view key) const {
  const std::optional<std::string> name = text(key);
  if (!name) return std::nullopt;
  return fs::absolute(table_->file).parent_path() / *name;
}

std::optional<bool> Section::flag(std::string_view key) const {
  return value<bool>(key, "must be true or false");
}

std::optional<std::int64_t> Section::number(std::string_view key, std::string_view rule) const {
  return value<std::int64_t>(key, rule);
}

std::optional<std::int64_t> Section::count(std::string_view key, std::int64_t most) const {
  const std::string rule = fmt::format("must be a whole number from 1 to {}", most);
  const std::optional<std::int64_t> found = number(key, rule);
  if (found && (*found < 1 || *found > most)) refuse(key, rule);
  return found;
}

std::optional<std::set<int>> Section::numbers(std::string_view key, int least, int most) const {
  if (!table_->entries->contains(key)) return std::nullopt;
  const std::string rule = fmt::format("must be a list of numbers from {} to {}", least, most);
  const toml::array* list = table_->entries->get_as<toml::array>(key);
  if (list == nullptr) refuse(key, rule);
  std::set<int> numbers;
  for (const toml::node& item : *list) {
    const std::optional<std::int64_t> number = item.value_exact<std::int64_t>();
    if (!number || *number < least || *number > most) refuse(key, rule);
    numbers.insert(static_cast<int>(*number));
  }
  return numbers;
}

}  // namespace tmd::settings
