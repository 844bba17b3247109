#include "adapters/mysql/parameters.hpp"

#include <strings.h>

#include <algorithm>
#include <span>

#include "adapters/common/sql_lexer.hpp"

namespace tmd::mysql {
namespace {

using adapters::Token;
using Tokens = std::span<const Token>;

bool is_word(const Token& token, std::string_view word) {
  return token.text.size() == word.size() &&
         ::strncasecmp(token.text.data(), word.data(), word.size()) == 0;
}

bool is_column(const Token& token) {
  return token.kind == Token::Kind::Word || token.text.starts_with('`');
}

bool is_arithmetic(const Token& token) {
  return token.kind == Token::Kind::Symbol && token.text.find_first_of("+-*/%") == 0;
}

bool is_plain_number(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  return text.find_first_not_of("0123456789.") == std::string_view::npos &&
         std::ranges::count(text, '.') < std::min<std::ptrdiff_t>(2, std::ssize(text));
}

// Whether a value that follows these tokens is compared with a column.
bool looks_up(Tokens before) {
  const auto ends_with = [&](std::string_view word) {
    const bool found = !before.empty() && is_word(before.back(), word);
    if (found) before = before.first(before.size() - 1);
    return found;
  };
  if (!ends_with("=")) {
    while (ends_with(",") && !before.empty()) before = before.first(before.size() - 1);
    if (!ends_with("(") || !ends_with("IN")) return false;
  }
  return !before.empty() && is_column(before.back());
}

}  // namespace

std::vector<xa::SqlValue> parameters_as_meant(const xa::WorkStatement& statement) {
  using Kind = xa::SqlValue::Kind;
  std::vector<Token> tokens;
  for (std::string_view rest = statement.sql; !rest.empty();) {
    const Token token = adapters::first_token(rest, Dialect::MySQL);
    if (token.kind != Token::Kind::Blank) tokens.push_back(token);
    rest.remove_prefix(token.text.size());
  }

  std::vector<xa::SqlValue> values = statement.parameters;
  auto value = values.begin();
  bool in_condition = false;  // elsewhere "=" assigns
  for (std::size_t i = 1; i < tokens.size() && value != values.end(); ++i) {
    if (is_word(tokens[i], "WHERE") || is_word(tokens[i], "ON")) in_condition = true;
    if (is_word(tokens[i], "SET") || is_word(tokens[i], "UPDATE")) in_condition = false;
    if (tokens[i].text != "?") continue;
    if (is_arithmetic(tokens[i - 1]) || (i + 1 < tokens.size() && is_arithmetic(tokens[i + 1]))) {
      if (value->kind == Kind::Text && is_plain_number(value->text)) value->kind = Kind::Number;
    } else if (in_condition && looks_up(Tokens(tokens).first(i))) {
      if (value->kind == Kind::Boolean) *value = {Kind::Text, value->text == "true" ? "1" : "0"};
      if (value->kind == Kind::Number) value->kind = Kind::Text;
    }
    ++value;
  }
  return values;
}

}  // namespace tmd::mysql
