#include "admin-cli/script.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <sstream>

#include <fmt/format.h>

#include "adapters/common/sql_lexer.hpp"
#include "admin-cli/utf8.hpp"
#include "xa/problem.hpp"

namespace tmd::cli {
namespace {

using adapters::first_token;
using adapters::Token;

using Kind = Token::Kind;

[[noreturn]] void refuse(std::string_view source, std::size_t line, std::string_view complaint,
                         const std::string& hint = {}) {
  throw xa::Problem(fmt::format("{}:{}: {}", source, line, complaint), "Nothing was run.", hint);
}

std::size_t line_breaks(std::string_view text) { return std::ranges::count(text, '\n'); }

// Without a byte order mark, and with LF for CRLF.
std::string plain_text(std::string_view bytes, std::string_view source) {
  bytes = xa::without_byte_order_mark(bytes);
  const auto line_at = [&](std::size_t at) { return 1 + line_breaks(bytes.substr(0, at)); };

  if (const auto end = std::min(valid_utf8_length(bytes), bytes.find('\0')); end < bytes.size()) {
    refuse(source, line_at(end), "the script is not UTF-8 text", "Save it as UTF-8.");
  }
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    if (bytes[at] != '\r') {
      text += bytes[at];
    } else if (!bytes.substr(at + 1).starts_with('\n') && at + 1 < bytes.size()) {
      refuse(source, line_at(at), "carriage return without a line feed",
             "End lines with LF or CRLF.");
    }
  }
  return text;
}

// What matters about a statement, gathered token by token.
class Outline {
 public:
  void add(const Token& token, Dialect dialect) {
    if (token.text == "(") ++parentheses_;
    if (token.text == ")" && parentheses_ > 0) --parentheses_;
    std::string word;
    if (token.kind == Kind::Word) word = token.text;
    for (char& letter : word) letter = static_cast<char>(std::toupper(letter & 0xff));

    if (!word.empty() && words_ < opening_.size()) opening_[words_++] = word;
    if (dialect == Dialect::PostgreSQL && parentheses_ == 0) add_postgres_word(word);
    previous_ = std::move(word);
  }

  // Rules and function bodies hold semicolons of their own.
  bool nested() const { return parentheses_ > 0 || blocks_ > 0; }

  bool controls_transaction() const {
    const auto& [first, second, third] = opening_;
    if (first == "ROLLBACK") return second != "TO" && third != "TO";
    if (first == "PREPARE") return second == "TRANSACTION";
    return first == "BEGIN" || first == "START" || first == "COMMIT" || first == "END" ||
           first == "ABORT" || first == "XA";
  }

  bool copies_through_client() const { return copies_through_client_; }
  const std::string& keyword() const { return opening_[0]; }

 private:
  void add_postgres_word(const std::string& word) {
    if (keyword() == "COPY" && (previous_ == "FROM" || previous_ == "TO")) {
      copies_through_client_ |= word == "STDIN" || word == "STDOUT";
    }
    if (keyword() == "CREATE" && previous_ == "BEGIN" && word == "ATOMIC") ++blocks_;
    if (blocks_ > 0 && word == "CASE") ++blocks_;
    if (blocks_ > 0 && word == "END") --blocks_;
  }

  std::array<std::string, 3> opening_;
  std::size_t words_ = 0;
  std::string previous_;
  std::size_t parentheses_ = 0;
  std::size_t blocks_ = 0;
  bool copies_through_client_ = false;
};

class Reader {
 public:
  Reader(std::string_view source, const Dialects& databases)
      : source_(source),
        databases_(databases),
        database_(databases.size() == 1 ? databases.begin() : databases.end()) {}

  std::vector<Statement> read(std::string_view text) {
    while (!text.empty()) {
      const Token token = first_token(text, dialect(text));
      take(token);
      line_ += line_breaks(token.text);
      text.remove_prefix(token.text.size());
    }
    end_statement();
    if (statements_.empty()) refuse(source_, 1, "the script has no statements");
    return std::move(statements_);
  }

 private:
  // Before the first \on, a comment may be of either dialect.
  Dialect dialect(std::string_view rest) const {
    if (database_ != databases_.end()) return database_->second;
    return rest.starts_with('#') ? Dialect::MySQL : Dialect::PostgreSQL;
  }

  void take(const Token& token) {
    if (token.kind == Kind::Blank) return;
    if (token.kind == Kind::Command) return switch_database(token.text);
    if (token.kind == Kind::Unclosed) {
      refuse(
          source_, line_,
          fmt::format("unterminated {}", token.text.starts_with("/*") ? "comment" : "quotation"));
    }
    if (token.text == ";" && !outline_.nested()) return end_statement();
    if (database_ == databases_.end()) {
      refuse(source_, line_, "no database is chosen for this statement",
             "Put a line \"\\on NAME\" before it.");
    }
    if (sql_.empty()) first_line_ = line_;
    sql_ = {sql_.empty() ? token.text.begin() : sql_.begin(), token.text.end()};
    outline_.add(token, database_->second);
  }

  void end_statement() {
    if (sql_.empty()) return;
    if (outline_.controls_transaction()) {
      refuse(source_, first_line_, fmt::format("{} is not allowed in a script", outline_.keyword()),
             "The whole script is one transaction, which tmctl begins and commits.");
    }
    if (outline_.copies_through_client()) {
      refuse(source_, first_line_, "COPY with STDIN or STDOUT is not supported",
             "Use INSERT or SELECT.");
    }
    if (outline_.nested()) {
      refuse(source_, first_line_, "unclosed parenthesis or BEGIN ATOMIC in this statement");
    }
    statements_.push_back({database_->first, first_line_, std::string(std::exchange(sql_, {}))});
    outline_ = {};
  }

  void switch_database(std::string_view line) {
    end_statement();
    std::string command;
    std::string name;
    std::string rest;
    std::istringstream(std::string(line)) >> command >> name >> rest;
    if (name.ends_with(';')) name.pop_back();
    if (command != "\\on") {
      refuse(source_, line_, fmt::format("unknown command \"{}\"", command),
             "The only command is \"\\on NAME\".");
    }
    if (name.empty() || !(rest.empty() || rest.starts_with("--"))) {
      refuse(source_, line_, "\\on takes one name, on a line of its own");
    }
    database_ = databases_.find(name);
    if (database_ == databases_.end()) {
      refuse(source_, line_, fmt::format("unknown database \"{}\"", name),
             fmt::format("Give its URL with --db {}=URL.", name));
    }
  }

  std::string_view source_;
  const Dialects& databases_;
  Dialects::const_iterator database_;
  std::size_t line_ = 1;
  std::vector<Statement> statements_;

  // The statement so far.
  std::string_view sql_;
  std::size_t first_line_ = 0;
  Outline outline_;
};

}  // namespace

std::vector<Statement> read_script(std::string_view text, std::string_view source,
                                   const Dialects& databases) {
  return Reader(source, databases).read(plain_text(text, source));
}

}  // namespace tmd::cli
