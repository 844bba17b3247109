#include "adapters/http/signature.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <array>
#include <cctype>
#include <new>

#include "adapters/http/caller.hpp"

namespace tmd::http {
namespace {

std::string hmac(const std::string& secret, const std::string& text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  if (!HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()),
            reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data(),
            nullptr)) {
    throw std::bad_alloc();
  }
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace

Headers signed_headers(const workflows::HttpRequest& request, const std::string& secret,
                       std::chrono::sys_seconds now) {
  const auto seconds = now.time_since_epoch().count();
  Headers headers{{"Idempotency-Key", percent_encoded(request.idempotency_key)}};
  std::string text = fmt::format("{}\n{}\n", seconds, headers.back().second);
  for (const auto& [name, value] : request.labels) {
    const auto initial = static_cast<char>(std::toupper(name.at(0)));
    headers.emplace_back(fmt::format("Tmd-{}{}", initial, name.substr(1)), percent_encoded(value));
    text += fmt::format("tmd-{}:{}\n", name, headers.back().second);
  }
  if (secret.empty()) return headers;
  text.append("\n").append(request.body);
  headers.emplace_back("Tmd-Signature", fmt::format("t={},v1={}", seconds, hmac(secret, text)));
  return headers;
}

}  // namespace tmd::http
