// tests/chaos/customer.hpp: one client process of the chaos run, which makes random transfers.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <istream>
#include <string>

#include "tests/support/sessions.hpp"

namespace tmd::test {

inline constexpr std::chrono::milliseconds kUsualTimeout{2000};

struct Assignment {
  std::uint32_t seed = 0;
  std::filesystem::path socket;
  std::filesystem::path closing_sign;  // the customer leaves once this file exists
  Address orders{Dialect::PostgreSQL};
  Address stock{Dialect::MySQL};
};

// A customer reads its assignment from standard input, because it holds passwords.
std::string written(const Assignment& assignment);
void be_customer(std::istream& input);

}  // namespace tmd::test
