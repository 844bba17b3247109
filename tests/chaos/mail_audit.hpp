// tests/chaos/mail_audit.hpp: holds the effects of a route's messages against what was published.
// mail_audit_test.cpp shows that each check can fail.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "tests/chaos/audit.hpp"

namespace tmd::test {

// A key's letters are committed in the order of their numbers.
struct Letter {
  std::string key;  // empty if it has none
  std::int64_t number = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the default
  friend auto operator<=>(const Letter&, const Letter&) = default;
};

// `effects` are in the order in which they were committed.
Findings audit_mail(const std::string& route, const std::vector<Letter>& published,
                    const std::vector<Letter>& effects);

}  // namespace tmd::test
