#include "xa/token.hpp"

#include <algorithm>

namespace tmd::xa {

bool is_secret(std::string_view text) {
  return text.size() == kSecretLength &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool same_secret(std::string_view left, std::string_view right) {
  if (left.size() != right.size()) return false;
  int difference = 0;
  for (std::size_t i = 0; i < left.size(); ++i) difference |= left[i] ^ right[i];
  return difference == 0;
}

std::string_view without_secret(std::string_view text) {
  return Token::parse(text) ? text.substr(0, text.find('_')) : text;
}

std::optional<Token> Token::parse(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  text = text.substr(0, text.find_last_not_of(kSpace) + 1);
  const std::size_t mark = text.find('_');
  if (mark == std::string_view::npos) return std::nullopt;
  const std::optional<TxId> id = TxId::parse(text.substr(0, mark));
  const std::string_view secret = text.substr(mark + 1);
  if (!id || !is_secret(secret)) return std::nullopt;
  return Token{*id, std::string(secret)};
}

}  // namespace tmd::xa
