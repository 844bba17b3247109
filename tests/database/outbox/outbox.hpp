// What the tests of this folder share: a daemon with one route, "bills", for the topic "bill".
#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "tests/database/tmctl/tmctl.hpp"
#include "tests/fixtures/sides.hpp"
#include "xa/outbox.pb.h"

namespace tmd::test {

using namespace std::chrono_literals;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::UnorderedElementsAre;
using Texts = std::vector<std::string>;

inline const std::string kHasty = "attempts = 3\nbackoff_ms = 5\nmax_backoff_ms = 20\n";

// As a literal.
std::string bytes_literal(Dialect dialect, const std::string& bytes);

// Without a key if that is empty. The payload is SQL's own text.
void publish(Session& session, const std::string& key, const std::string& payload,
             const std::string& topic = "bill");

// Empty, with each byte, with what SQL would escape, and too large to come with its row.
Texts awkward_payloads();
void publish_bytes(const Address& database, const Texts& payloads);

std::int64_t rows_in(const Address& database, const std::string& table);
[[nodiscard]] bool drains(const Address& database, std::int64_t left = 0);

// In the order of their arrival.
Texts inbox_payloads(const Address& database);
[[nodiscard]] testing::AssertionResult inbox_becomes(const Address& database,
                                                     const Texts& payloads);

class OutboxTest : public BankTest {
 protected:
  void SetUp() override {}  // each test starts the daemon itself

  static std::string route(const std::string& from, const std::string& to,
                           const std::string& settings = {});

  // Returns once the route's tables are there.
  void start(const std::string& from, const std::string& to, const std::string& settings = {});
  void await_tables() const;

  wire::OutboxStatus::Route status() const;

  // Waits until there are that many.
  std::vector<wire::ParkedMessages::Message> parked(std::size_t count) const;

  // Waits until the route has failed that many more times.
  void await_failures(std::uint64_t count) const;

  // Retries or discards.
  Finished release(const std::string& verb, const std::string& id) const;

  std::string metrics() const;
  [[nodiscard]] bool metrics_show(const std::string& line) const;

  Port metrics_port_;
};

}  // namespace tmd::test
