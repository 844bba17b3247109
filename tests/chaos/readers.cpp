#include "tests/chaos/readers.hpp"

#include <fmt/format.h>

#include <thread>

#include "tests/support/teller.hpp"

namespace tmd::test {
namespace {

using namespace std::chrono_literals;

// A lone writer moves an odd amount.
constexpr const char* kSumOfPairs =
    "SELECT COALESCE(SUM(amount), 0) FROM ledger WHERE amount % 2 = 0";

class Readers final : public Workload {
 public:
  Readers(const Bank& bank, std::uint32_t seed) : bank_(bank), dice_(seed) {}

  std::string settings() const override { return {}; }
  std::vector<Plague> plagues() override { return {}; }
  bool done() const override { return true; }

  void start(const std::string& addresses) override {
    thread_ = std::jthread([this, addresses](const std::stop_token& stop) {
      const Client client(addresses, {.connect_timeout = 200ms});
      for (; !stop.stop_requested(); std::this_thread::sleep_for(dice_.up_to(2s))) read(client);
    });
  }

  Findings close() override {
    thread_ = {};
    fmt::print("\n{} snapshots were read, and {} failed.\n", taken_, failed_);
    if (taken_ == 0) findings_.emplace_back("no snapshot was read");
    return findings_;
  }

 private:
  void read(const Client& client) try {
    Teller reader(bank_);
    Transaction snapshot = client.snapshot([&](Transaction& tx) { reader.enlist(tx); });
    const std::int64_t gap = reader.orders.number(kSumOfPairs) + reader.stock->number(kSumOfPairs);
    snapshot.commit();
    ++taken_;
    if (gap != 0) findings_.push_back(fmt::format("snapshot {} is off by {}", snapshot.id(), gap));
  } catch (const std::runtime_error&) {
    ++failed_;
  }

  const Bank& bank_;
  Dice dice_;
  int taken_ = 0;
  int failed_ = 0;
  Findings findings_;
  std::jthread thread_;
};

}  // namespace

Workload::Maker readers() {
  return [](const Bank& bank, std::uint32_t seed) { return std::make_unique<Readers>(bank, seed); };
}

}  // namespace tmd::test
