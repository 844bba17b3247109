#include "adapters/common/sql_lexer.hpp"

#include <algorithm>
#include <cctype>
#include <optional>

namespace tmd::adapters {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
constexpr std::string_view kSpace = " \t\n\f\v";

bool is_letter(unsigned char c) { return c >= 0x80 || c == '_' || std::isalpha(c) != 0; }
bool is_digit(unsigned char c) { return std::isdigit(c) != 0; }
bool is_tag_part(unsigned char c) { return is_letter(c) || is_digit(c); }
bool is_word_part(unsigned char c) { return is_tag_part(c) || c == '$'; }

std::size_t end_of_run(std::string_view text, std::size_t from, bool (*belongs)(unsigned char)) {
  return std::find_if_not(text.begin() + from, text.end(), belongs) - text.begin();
}

Token to_end_of_line(Token::Kind kind, std::string_view text) {
  return {kind, text.substr(0, text.find('\n'))};
}

Token closed_by(Token::Kind kind, std::string_view text, std::size_t from,
                std::string_view closer) {
  const std::size_t end = text.find(closer, from);
  return end == kNone ? Token{Token::Kind::Unclosed, text}
                      : Token{kind, text.substr(0, end + closer.size())};
}

// The quotation mark is at `start`, and stands for itself when doubled.
Token quoted(std::string_view text, std::size_t start, bool backslash_escapes) {
  const char mark = text[start];
  for (std::size_t at = start + 1; at < text.size(); ++at) {
    const bool doubled = text[at] == mark && text.substr(at + 1).starts_with(mark);
    if (doubled || (backslash_escapes && text[at] == '\\')) {
      ++at;
    } else if (text[at] == mark) {
      return {Token::Kind::Quoted, text.substr(0, at + 1)};
    }
  }
  return {Token::Kind::Unclosed, text};
}

Token nested_comment(std::string_view text) {
  std::size_t depth = 0;
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view pair = text.substr(at, 2);
    at += pair == "/*" || pair == "*/" ? 2 : 1;
    if (pair == "/*") ++depth;
    if (pair == "*/" && --depth == 0) return {Token::Kind::Blank, text.substr(0, at)};
  }
  return {Token::Kind::Unclosed, text};
}

// $$text$$ or $tag$text$tag$, but not the parameter $1.
std::optional<Token> dollar_quoted(std::string_view text) {
  if (text.size() < 2 || is_digit(text[1])) return std::nullopt;
  const std::size_t tag_end = end_of_run(text, 1, is_tag_part);
  if (!text.substr(tag_end).starts_with('$')) return std::nullopt;
  return closed_by(Token::Kind::Quoted, text, tag_end + 1, text.substr(0, tag_end + 1));
}

std::optional<Token> postgres_token(std::string_view text) {
  if (text.starts_with("--")) return to_end_of_line(Token::Kind::Blank, text);
  if (text.starts_with("/*")) return nested_comment(text);
  if (text.starts_with("E'") || text.starts_with("e'")) return quoted(text, 1, true);
  if (text[0] == '\'' || text[0] == '"') return quoted(text, 0, false);
  if (text[0] == '$') return dollar_quoted(text);
  return std::nullopt;
}

std::optional<Token> mysql_token(std::string_view text) {
  const bool dashes = text.starts_with("--") && (text.size() == 2 || kSpace.find(text[2]) != kNone);
  if (dashes || text[0] == '#') return to_end_of_line(Token::Kind::Blank, text);
  if (text.starts_with("/*!") || text.starts_with("/*M!")) {  // the server runs what follows
    return Token{Token::Kind::Symbol,
                 text.substr(0, end_of_run(text, text.find('!') + 1, is_digit))};
  }
  if (text.starts_with("/*")) return closed_by(Token::Kind::Blank, text, 2, "*/");
  if (text[0] == '\'' || text[0] == '"') return quoted(text, 0, true);
  if (text[0] == '`') return quoted(text, 0, false);
  if (text.starts_with("\\N")) return Token{Token::Kind::Symbol, text.substr(0, 2)};  // NULL
  return std::nullopt;
}

}  // namespace

Token first_token(std::string_view text, Dialect dialect) {
  if (const std::size_t end = text.find_first_not_of(kSpace); end != 0) {
    return {Token::Kind::Blank, text.substr(0, end)};
  }
  if (const auto token = dialect == Dialect::MySQL ? mysql_token(text) : postgres_token(text)) {
    return *token;
  }
  if (text[0] == '\\') return to_end_of_line(Token::Kind::Command, text);
  if (is_tag_part(text[0]))
    return {Token::Kind::Word, text.substr(0, end_of_run(text, 0, is_word_part))};
  return {Token::Kind::Symbol, text.substr(0, 1)};
}

}  // namespace tmd::adapters
