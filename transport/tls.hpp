// transport/tls.hpp: one side's certificate, and whom it trusts. Both sides always verify.
#pragma once

#include <chrono>
#include <memory>
#include <string>

struct ssl_ctx_st;
struct x509_st;

namespace tmd::transport {

// Each call that reads a PEM file throws xa::Problem, which names it.
class TlsContext {
 public:
  TlsContext();

  void trust(const std::string& authorities);
  void use_certificate(const std::string& chain);
  void use_key(const std::string& key);  // after the certificate, which it must match

  ssl_ctx_st* get() const { return context_.get(); }

 private:
  std::shared_ptr<ssl_ctx_st> context_;
};

// Of the certificates in a PEM file. Throws xa::Problem.
std::chrono::sys_seconds first_expiry(const std::string& file);

// The common name or else the first DNS name. Empty if there is none, or several common names.
std::string name_of(const x509_st* certificate);

// Why OpenSSL's last call on this thread failed, if it said. Leaves its error queue empty.
std::string take_tls_error();

}  // namespace tmd::transport
