// xa/token.hpp: what lets another process join a transaction. It is the id, "_" and a secret.
//
// Invariant: a secret appears in no report, record, log line or error.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "xa/ids.hpp"

namespace tmd::xa {

// In lowercase hexadecimal digits.
inline constexpr std::size_t kSecretLength = 32;

bool is_secret(std::string_view text);

// Takes the same time wherever the two differ.
bool same_secret(std::string_view left, std::string_view right);

struct Token {
  TxId id;
  std::string secret;

  // Ignores white space around it.
  static std::optional<Token> parse(std::string_view text);
  std::string str() const { return id.str() + '_' + secret; }
};

// For text that should be an id: the id of a token, and anything else as it is.
std::string_view without_secret(std::string_view text);

inline constexpr const char* kNotAToken = "that is not a tmd token";

}  // namespace tmd::xa
