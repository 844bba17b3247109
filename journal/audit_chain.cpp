#include "journal/audit_chain.hpp"

#include <array>
#include <initializer_list>

#include <fmt/format.h>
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

xa::Problem broken(std::uint64_t sequence, const char* fault, const std::string& detail) {
  return xa::Problem(fmt::format("audit entry {} {}", sequence, fault), detail,
                     "Something other than tmd changed the log. Compare it with a backup.");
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

AuditHead walk_audit(const AuditPages& pages,
                     const std::function<void(const xa::AuditPage::Link&)>& visit) {
  for (std::uint64_t after = 0;;) {
    const xa::AuditPage page = pages(after);
    for (const xa::AuditPage::Link& link : page.links) visit(link);
    if (page.links.size() < kAuditPageSize) return {page.length, page.head};
    after = page.links.back().entry.sequence;
  }
}

AuditHead verify_audit(const AuditPages& pages, std::string_view earlier) {
  AuditHead reached;
  bool met_earlier = earlier.empty();
  const AuditHead stored = walk_audit(pages, [&](const xa::AuditPage::Link& link) {
    if (link.entry.sequence != ++reached.length) {
      throw broken(reached.length, "is missing",
                   fmt::format("The trail goes on with entry {}.", link.entry.sequence));
    }
    reached.hash = chain_hash(reached.hash, link.entry);
    if (link.hash != reached.hash) {
      throw broken(reached.length, "was altered",
                   "Its hash does not follow from its content and the entries before it.");
    }
    met_earlier = met_earlier || link.hash == earlier;
  });

  const std::string ending = fmt::format("The log's head is at entry {}.", stored.length);
  if (reached.length < stored.length) throw broken(reached.length + 1, "is missing", ending);
  if (reached.length > stored.length) throw broken(stored.length + 1, "was added", ending);
  if (reached != stored) {
    throw broken(reached.length, "was altered", "Its hash is not the log's head.");
  }
  if (!met_earlier) {
    throw xa::Problem("the audit trail does not include that head",
                      fmt::format("Its {} entries form a chain, but none has that hash. It was cut "
                                  "short, rewritten or restored, or the head is another log's.",
                                  reached.length));
  }
  return reached;
}

}  // namespace tmd::journal
