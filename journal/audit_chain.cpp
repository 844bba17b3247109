#include "journal/audit_chain.hpp"

#include <array>
#include <initializer_list>

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <boost/algorithm/hex.hpp>

#include "xa/log.hpp"

namespace tmd::journal {
namespace {

constexpr std::string_view kEncodingVersion = "tmd-audit-1";

std::string netstrings(std::initializer_list<std::string_view> fields) {
  std::string encoded;
  for (const std::string_view field : fields) {
    encoded.append(std::to_string(field.size())).append(":").append(field).append(",");
  }
  return encoded;
}

}  // namespace

std::string chain_hash(std::string_view previous, const xa::AuditEntry& entry) {
  const std::string encoded =
      netstrings({kEncodingVersion, previous, std::to_string(entry.sequence),
                  std::to_string(entry.time.time_since_epoch().count()), entry.actor, entry.action,
                  entry.subject, entry.reason, entry.result});
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  if (EVP_Digest(encoded.data(), encoded.size(), digest.data(), nullptr, EVP_sha256(), nullptr) ==
      0) {
    throw xa::LogError("OpenSSL could not compute the hash of an audit entry");
  }
  std::string hash;
  boost::algorithm::hex_lower(digest, std::back_inserter(hash));
  return hash;
}

}  // namespace tmd::journal
