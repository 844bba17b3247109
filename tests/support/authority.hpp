// tests/support/authority.hpp: signs certificates, whose files last as long as it does.
#pragma once

#include <string>

#include <tmd/client.hpp>

#include "tests/support/files.hpp"

namespace tmd::test {

class Authority {
 public:
  Authority();

  std::string certificate() const { return folder_ / "ca.pem"; }

  // With this authority as the one to trust. `host` is a subjectAltName.
  TlsOptions issue(const std::string& name, const std::string& host = "IP:127.0.0.1", int days = 2);

 private:
  TempDir folder_;
  int issued_ = 0;
};

}  // namespace tmd::test
