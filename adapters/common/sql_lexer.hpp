// adapters/common/sql_lexer.hpp: just enough of each dialect's tokens to see where a statement
// ends.
//
// It assumes the servers' default quoting: standard_conforming_strings on PostgreSQL, and no
// NO_BACKSLASH_ESCAPES or ANSI_QUOTES on MySQL.
#pragma once

#include <string_view>

#include <tmd/connection.hpp>

namespace tmd::adapters {

struct Token {
  enum class Kind {
    Blank,     // white space or a comment
    Word,      // a keyword, a name or a number
    Quoted,    // a string or a quoted name
    Command,   // from a backslash to the end of its line
    Symbol,    // anything else
    Unclosed,  // a quotation or a comment that never ends
  };

  Kind kind;
  std::string_view text;  // never empty
};

// `text` is not empty. Takes time in proportion to the token's length.
Token first_token(std::string_view text, Dialect dialect);

}  // namespace tmd::adapters
