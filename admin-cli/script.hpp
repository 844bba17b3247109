// admin-cli/script.hpp: splits the script of "tmctl run" into statements. No I/O.
//
// Invariant: no statement that it returns begins or ends a transaction.
//
// Why: after a ROLLBACK, PostgreSQL would commit each later statement by itself. The check holds
// even where a server would split the text differently, because the statements are sent in a way
// that admits only one at a time.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <tmd/connection.hpp>

namespace tmd::cli {

struct Statement {
  std::string database;
  std::size_t line = 0;  // where it starts
  std::string sql;       // without its semicolon

  friend bool operator==(const Statement&, const Statement&) = default;
};

using Dialects = std::map<std::string, Dialect, std::less<>>;

// Returns at least one statement, or throws an xa::Problem that names `source` and the line.
// With only one database the script needs no \on. `databases` is not empty.
std::vector<Statement> read_script(std::string_view text, std::string_view source,
                                   const Dialects& databases);

}  // namespace tmd::cli
