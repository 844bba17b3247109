#include "transport/secret.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "xa/token.hpp"

namespace tmd::transport {

std::string new_secret() {
  std::array<unsigned char, xa::kSecretLength / 2> bytes{};
  if (::getentropy(bytes.data(), bytes.size()) != 0) {
    throw std::system_error(errno, std::generic_category(), "getentropy");
  }
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

}  // namespace tmd::transport
