#include "tests/support/authority.hpp"

#include <vector>

#include "tests/support/process.hpp"

namespace tmd::test {
namespace {

void make_certificate(const std::string& name, const TlsOptions& files, int days,
                      std::vector<std::string> arguments) {
  arguments.insert(
      arguments.begin(),
      {"openssl", "req", "-x509", "-config", "/dev/null", "-newkey", "ec", "-pkeyopt",
       "ec_paramgen_curve:P-256", "-noenc", "-subj", "/O=tmd tests/CN=" + name, "-days",
       std::to_string(days), "-out", files.certificate, "-keyout", files.key});
  must_run({.arguments = arguments});
}

}  // namespace

Authority::Authority() {
  make_certificate(folder_.path().filename(), {"", certificate(), folder_ / "ca.key"}, 30,
                   {"-addext", "basicConstraints=critical,CA:TRUE"});
}

TlsOptions Authority::issue(const std::string& name, const std::string& host, int days) {
  const std::string stem = folder_ / std::to_string(++issued_);
  TlsOptions files{certificate(), stem + ".pem", stem + ".key"};
  make_certificate(
      name, files, days,
      {"-CA", certificate(), "-CAkey", folder_ / "ca.key", "-addext", "subjectAltName=" + host});
  return files;
}

}  // namespace tmd::test
