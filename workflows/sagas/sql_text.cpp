#include "workflows/sagas/sql_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "adapters/common/sql_lexer.hpp"
#include "workflows/sagas/values.hpp"
#include "xa/problem.hpp"

namespace tmd::sagas {
namespace {

using adapters::Token;

// Inside a transaction, PostgreSQL lets no routine commit. MySQL lets a procedure.
const std::vector<std::string_view> kPostgresVerbs{
    "SELECT", "INSERT", "UPDATE", "DELETE", "MERGE", "WITH", "CALL", "DO", "LOCK", "NOTIFY"};
const std::vector<std::string_view> kMysqlVerbs{"SELECT",  "INSERT", "UPDATE", "DELETE",
                                                "REPLACE", "WITH",   "DO"};

class QueryReader {
 public:
  explicit QueryReader(Dialect dialect) : dialect_(dialect) {}

  std::vector<Query> read(std::string_view text) {
    while (!text.empty()) text.remove_prefix(take(text));
    end_statement();
    if (queries_.empty()) throw xa::Problem("has no statement");
    return std::move(queries_);
  }

 private:
  // Returns how much of the text it has taken.
  std::size_t take(std::string_view text) {
    const Token token = adapters::first_token(text, dialect_);
    const bool blank = token.kind == Token::Kind::Blank || token.text == "\r";
    const bool in_slice = std::exchange(joined_, token.kind == Token::Kind::Word) && brackets_ > 0;
    if (token.text == ";") {
      end_statement();
      return 1;
    }
    if (blank && query_.sql.empty()) return token.text.size();
    if (!blank) check(token, text);
    if (token.text == "[") ++brackets_;
    if (token.text == "]") --brackets_;

    const std::size_t length = text[0] == ':' && !in_slice ? reference_length(text.substr(1)) : 0;
    if (length > 0) {
      query_.parameters.emplace_back(text.substr(1, length));
      query_.sql += postgres() ? fmt::format(" ${}", query_.parameters.size()) : "?";
      joined_ = true;
      return 1 + length;
    }
    const std::string_view taken = text.starts_with("::") ? "::" : token.text;
    query_.sql += taken;
    return taken.size();
  }

  void check(const Token& token, std::string_view text) const {
    if (token.kind == Token::Kind::Unclosed) {
      throw xa::Problem("has a quotation or a comment that never ends");
    }
    if (token.kind == Token::Kind::Command) throw xa::Problem("has a backslash outside a string");
    const bool numbered = text[0] == '$' && text.size() > 1 && std::isdigit(text[1] & 0xff) != 0;
    if (postgres() ? numbered : token.text == "?") {
      throw xa::Problem("has a parameter without a name", "", "Write it as :name.");
    }
    if (!query_.sql.empty() || token.text == "(") return;

    std::string verb(token.text.substr(0, 20));
    for (char& letter : verb) letter = static_cast<char>(std::toupper(letter & 0xff));
    const std::vector<std::string_view>& allowed = postgres() ? kPostgresVerbs : kMysqlVerbs;
    if (std::ranges::count(allowed, verb) > 0) return;
    throw xa::Problem(
        fmt::format("a statement may not start with {}",
                    token.kind == Token::Kind::Quoted ? "a quotation" : verb),
        "",
        fmt::format("A step is one transaction, which tmd begins and commits. Here it may use {}.",
                    fmt::join(allowed, ", ")));
  }

  void end_statement() {
    if (!query_.sql.empty()) queries_.push_back(std::exchange(query_, {}));
    brackets_ = 0;
  }

  bool postgres() const { return dialect_ == Dialect::PostgreSQL; }

  Dialect dialect_;
  std::vector<Query> queries_;
  Query query_;

  // In a[low:high], the colon starts no parameter.
  int brackets_ = 0;
  bool joined_ = false;
};

}  // namespace

std::vector<Query> read_queries(std::string_view text, Dialect dialect) {
  return QueryReader(dialect).read(text);
}

}  // namespace tmd::sagas
