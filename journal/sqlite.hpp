// journal/sqlite.hpp: the little of SQLite that the journal uses. Failures throw xa::LogError.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

#include "xa/log.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace tmd::journal {

struct Blob {
  std::string_view bytes;
};

using Value = std::variant<std::monostate, std::int64_t, std::string_view, Blob>;

class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

  bool is_null(int column) const;
  std::int64_t integer(int column) const;
  std::string bytes(int column) const;

 private:
  sqlite3_stmt* statement_;
};

class Sqlite {
 public:
  enum class Mode { Existing, Create, ReadOnly };

  Sqlite(std::filesystem::path file, Mode mode);

  // Runs one statement, which stays prepared for the next time.
  void run(std::string_view sql, std::initializer_list<Value> values = {},
           const std::function<void(const Row&)>& each_row = {});

  // The first column of a query that must return a row.
  std::int64_t integer(std::string_view sql);

  void run_script(const std::string& sql);

  // Commits what `body` does, or throws and leaves no transaction open.
  void transact(const std::function<void()>& body);

  // Copies all of the write-ahead log into the main file, syncs that, and empties the former.
  void checkpoint();

  // Fills an empty file with this database as it is at one moment. The read lasts no longer than
  // the copying: nothing is synced.
  void copy_to(const std::filesystem::path& file);

  xa::LogError damaged(const std::string& detail) const;

 private:
  struct Release {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  sqlite3_stmt* prepared(std::string_view sql);
  void check(int result) const;

  std::filesystem::path file_;
  std::unique_ptr<sqlite3, Release> connection_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, Release>, std::less<>> statements_;
};

}  // namespace tmd::journal
