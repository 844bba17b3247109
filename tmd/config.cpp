#include "tmd/config.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <optional>
#include <span>
#include <system_error>

#include <fmt/format.h>
#include <sys/un.h>
#include <toml++/toml.h>

#include "adapters/mysql/url.hpp"
#include "adapters/postgres/url.hpp"

namespace tmd::daemon {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;
using Words = std::span<const std::string_view>;

constexpr std::array kDaemonKeys{
    "socket"sv,  "data_dir"sv,  "scan_interval_ms"sv, "retention_seconds"sv,
    "overlap"sv, "log_level"sv, "resources"sv};
constexpr std::array kResourceKeys{"url"sv, "password_file"sv, "witness"sv, "schema"sv,
                                   "prepare"sv};
constexpr std::array kLogLevels{"debug"sv, "info"sv, "warning"sv, "error"sv};

constexpr std::size_t kMaxFileSize = 1 << 20;
constexpr std::size_t kMaxSocketPath = sizeof(sockaddr_un::sun_path) - 1;
constexpr std::size_t kMaxPostgresName = 63;  // the server would cut a longer one short
constexpr std::int64_t kMaxScanIntervalMs = 5000;
constexpr std::int64_t kMaxRetentionSeconds = 10LL * 365 * 24 * 3600;

bool contains(Words words, std::string_view word) {
  return std::ranges::find(words, word) != words.end();
}

std::string read_file(const fs::path& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string text(kMaxFileSize + 1, '\0');
  text.resize(stream.read(text.data(), std::ssize(text)).gcount());
  if (stream.eof()) return text;
  const std::string cause = std::generic_category().message(stream ? EFBIG : errno);
  throw xa::Problem(fmt::format("could not read \"{}\": {}", file.string(), cause));
}

// One table of the file. Its errors name the place and the key, and never the value.
class Section {
 public:
  Section(const fs::path& file, const toml::table& table, std::string prefix = {})
      : file_(file), table_(table), prefix_(std::move(prefix)) {}

  [[noreturn]] void refuse(std::string_view key, std::string_view complaint,
                           const std::string& hint = {}) const {
    const auto entry = table_.find(key);
    const toml::source_region& place =
        entry != table_.end() ? entry->first.source() : table_.source();
    throw xa::Problem(
        fmt::format("{}:{}: {}{}: {}", file_.string(), place.begin.line, prefix_, key, complaint),
        "", hint);
  }

  // Blames the key for any Problem that `read` throws.
  template <class Read>
  auto blaming(std::string_view key, Read read) const {
    try {
      return read();
    } catch (const xa::Problem& problem) {
      refuse(key, problem.what(), problem.hint());
    }
  }

  std::vector<std::string> keys() const {
    std::vector<std::string> keys;
    for (const auto& [key, value] : table_) keys.emplace_back(key.str());
    return keys;
  }

  void allow_only(Words known) const {
    for (const std::string& key : keys()) {
      if (contains(known, key)) continue;
      refuse(key, "unknown key", fmt::format("The keys here are {}.", fmt::join(known, ", ")));
    }
  }

  std::optional<Section> section(std::string_view key) const {
    if (!table_.contains(key)) return std::nullopt;
    const toml::table* table = table_.get_as<toml::table>(key);
    if (table == nullptr) refuse(key, "must be a table", "Write it as [resources.NAME].");
    return Section(file_, *table, fmt::format("{}{}.", prefix_, key));
  }

  std::optional<std::string> text(std::string_view key) const {
    std::optional<std::string> text = value<std::string>(key, "must be a string");
    if (text && text->empty()) refuse(key, "must not be empty");
    if (text && xa::printable(*text) != *text) refuse(key, "must not contain control characters");
    return text;
  }

  std::optional<fs::path> path(std::string_view key) const {
    const std::optional<std::string> name = text(key);
    if (!name) return std::nullopt;
    return fs::absolute(file_).parent_path() / *name;
  }

  std::optional<bool> flag(std::string_view key) const {
    return value<bool>(key, "must be true or false");
  }

  std::optional<std::int64_t> count(std::string_view key, std::int64_t most) const {
    const std::string rule = fmt::format("must be a whole number from 1 to {}", most);
    const std::optional<std::int64_t> number = value<std::int64_t>(key, rule);
    if (number && (*number < 1 || *number > most)) refuse(key, rule);
    return number;
  }

 private:
  template <class Type>
  std::optional<Type> value(std::string_view key, std::string_view rule) const {
    std::optional<Type> found = table_[key].value_exact<Type>();
    if (!found && table_.contains(key)) refuse(key, rule);
    return found;
  }

  const fs::path& file_;
  const toml::table& table_;
  std::string prefix_;
};

// toml++ quotes what it stumbled over, which may be part of a password.
std::string_view without_input(std::string_view description) {
  if (description.find("cannot redefine") != std::string_view::npos) return description;
  const bool quotes_syntax = description.find(": expected ") != std::string_view::npos;
  return description.substr(0, description.find(quotes_syntax ? ", saw" : " '"));
}

toml::table parse(const fs::path& file) {
  try {
    return toml::parse(read_file(file));
  } catch (const toml::parse_error& error) {
    const toml::source_position& place = error.source().begin;
    throw xa::Problem(
        fmt::format("{}:{}:{}: invalid TOML", file.string(), place.line, place.column),
        std::string(without_input(error.description())));
  }
}

std::string read_password(const fs::path& file) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::string password = read_file(file);
  if (password.starts_with(kByteOrderMark)) password.erase(0, kByteOrderMark.size());
  password.erase(password.find_last_not_of("\r\n") + 1);
  password.erase(0, password.find_first_not_of("\r\n"));
  if (password.empty() || password.find_first_of("\r\n\0"sv) != std::string::npos) {
    throw xa::Problem(fmt::format("\"{}\" must hold one line, the password", file.string()));
  }
  return password;
}

xa::ResourceConfig read_resource(const std::string& name, const Section& section) {
  section.allow_only(kResourceKeys);
  const std::optional<std::string> url = section.text("url");
  if (!url) section.refuse("url", "is missing");

  xa::ResourceConfig resource{.info = {.name = name}, .url = *url};
  xa::ResourceInfo& info = resource.info;
  if (postgres::is_url(*url)) {
    section.blaming("url", [&] { postgres::check_url(*url); });
    info.dialect = Dialect::PostgreSQL;
    info.schema = section.text("schema").value_or("public");
    if (info.schema.size() > kMaxPostgresName) {
      section.refuse("schema", fmt::format("must not be longer than {} bytes", kMaxPostgresName));
    }
  } else if (mysql::is_url(*url)) {
    const mysql::Endpoint endpoint = section.blaming("url", [&] { return mysql::parse_url(*url); });
    info.dialect = Dialect::MySQL;
    info.schema = section.text("schema").value_or(endpoint.database);
  } else {
    section.refuse("url", "must start with postgresql://, mysql:// or mariadb://");
  }

  if (!section.flag("witness").value_or(true)) {
    info.schema.clear();
  } else if (info.schema.empty()) {
    section.refuse("url", "names no database for tmd's tables",
                   "Add one to the URL, or set \"schema\".");
  }
  info.prepares = section.flag("prepare").value_or(true);
  if (!info.prepares && !info.has_tables()) {
    section.refuse("prepare", "is false, which needs a witness",
                   "Only the witness tells whether a last resource has committed.");
  }
  if (const std::optional<fs::path> file = section.path("password_file")) {
    resource.password = section.blaming("password_file", [&] { return read_password(*file); });
  }
  return resource;
}

std::vector<xa::ResourceConfig> read_resources(const Section& top) {
  const std::optional<Section> all = top.section("resources");
  if (!all || all->keys().empty()) {
    top.refuse("resources", "there are none", "Add a table [resources.NAME] with a url.");
  }
  std::vector<xa::ResourceConfig> resources;
  for (const std::string& name : all->keys()) {
    if (!xa::is_resource_name(name)) {
      all->refuse(name, "invalid resource name",
                  fmt::format("A name has 1 to {} ASCII letters, digits, underscores and hyphens.",
                              xa::kMaxResourceName));
    }
    resources.push_back(read_resource(name, *all->section(name)));
  }
  return resources;
}

}  // namespace

Config load_config(const fs::path& file) {
  const toml::table table = parse(file);
  const Section top(file, table);
  top.allow_only(kDaemonKeys);

  Config config;
  config.socket = top.path("socket").value_or(config.socket);
  if (config.socket.size() > kMaxSocketPath) {
    top.refuse("socket", fmt::format("the full path has {} bytes, and a socket's has at most {}",
                                     config.socket.size(), kMaxSocketPath));
  }
  config.data_dir = top.path("data_dir").value_or(config.data_dir);
  if (const auto milliseconds = top.count("scan_interval_ms", kMaxScanIntervalMs)) {
    config.scan_interval = std::chrono::milliseconds(*milliseconds);
  }
  if (const auto seconds = top.count("retention_seconds", kMaxRetentionSeconds)) {
    config.retention = std::chrono::seconds(*seconds);
  }
  config.overlap = top.flag("overlap").value_or(config.overlap);
  config.log_level = top.text("log_level").value_or(config.log_level);
  if (!contains(kLogLevels, config.log_level)) {
    top.refuse("log_level", fmt::format("must be one of {}", fmt::join(kLogLevels, ", ")));
  }
  config.resources = read_resources(top);
  return config;
}

}  // namespace tmd::daemon
