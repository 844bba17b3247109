#include "transport/tls.hpp"

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <ctime>
#include <new>
#include <system_error>

#include "xa/problem.hpp"

namespace tmd::transport {
namespace {

template <auto kFree>
struct Freeing {
  void operator()(auto* object) const { kFree(object); }
};

void require(bool loaded, std::string_view what, const std::string& file) {
  if (loaded) return;
  throw xa::Problem(fmt::format("could not use {} \"{}\": {}", what, file, take_tls_error()), "",
                    "It must be a readable PEM file. A key must match its certificate, and have "
                    "no passphrase.");
}

std::string text_of(const ASN1_STRING* string) {
  unsigned char* bytes = nullptr;
  const int size = ASN1_STRING_to_UTF8(&bytes, string);
  std::string text(bytes, bytes + std::max(size, 0));
  OPENSSL_free(bytes);
  return text;
}

}  // namespace

TlsContext::TlsContext() : context_(SSL_CTX_new(TLS_method()), SSL_CTX_free) {
  if (!context_) throw std::bad_alloc();
  SSL_CTX_set_min_proto_version(get(), TLS1_3_VERSION);
  SSL_CTX_set_verify(get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  SSL_CTX_set_num_tickets(get(), 0);  // every connection shows a certificate
  SSL_CTX_set_mode(get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                              SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_options(get(), SSL_OP_IGNORE_UNEXPECTED_EOF);  // frames show what is cut short
  SSL_CTX_set_default_passwd_cb(get(), [](char*, int, int, void*) { return -1; });  // no prompt
}

void TlsContext::trust(const std::string& authorities) {
  require(SSL_CTX_load_verify_file(get(), authorities.c_str()) == 1, "authorities", authorities);
}

void TlsContext::use_certificate(const std::string& chain) {
  require(SSL_CTX_use_certificate_chain_file(get(), chain.c_str()) == 1, "certificate", chain);
}

void TlsContext::use_key(const std::string& key) {
  require(SSL_CTX_use_PrivateKey_file(get(), key.c_str(), SSL_FILETYPE_PEM) == 1 &&
              SSL_CTX_check_private_key(get()) == 1,
          "key", key);
}

std::chrono::sys_seconds first_expiry(const std::string& file) {
  constexpr auto kNone = std::chrono::sys_seconds::max();
  const std::unique_ptr<BIO, Freeing<BIO_free>> input(BIO_new_file(file.c_str(), "r"));
  auto first = kNone;
  while (input) {
    const std::unique_ptr<X509, Freeing<X509_free>> certificate(
        PEM_read_bio_X509_AUX(input.get(), nullptr, nullptr, nullptr));
    std::tm end{};
    if (!certificate || ASN1_TIME_to_tm(X509_get0_notAfter(certificate.get()), &end) != 1) break;
    first = std::min(first, std::chrono::sys_seconds(std::chrono::seconds(::timegm(&end))));
  }
  require(first != kNone, "certificate", file);
  ERR_clear_error();  // the end of the file
  return first;
}

std::string name_of(const X509* certificate) {
  const X509_NAME* subject = X509_get_subject_name(certificate);
  if (const int at = X509_NAME_get_index_by_NID(subject, NID_commonName, -1); at >= 0) {
    if (X509_NAME_get_index_by_NID(subject, NID_commonName, at) >= 0) return {};
    return text_of(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)));
  }
  const std::unique_ptr<GENERAL_NAMES, Freeing<GENERAL_NAMES_free>> names(
      static_cast<GENERAL_NAMES*>(
          X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(names.get(), i);
    if (name->type == GEN_DNS) return text_of(name->d.dNSName);
  }
  return {};
}

std::string take_tls_error() {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return code != 0 && reason != nullptr ? reason : "";
}

}  // namespace tmd::transport
