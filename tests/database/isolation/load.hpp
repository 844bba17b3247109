// tests/database/isolation/load.hpp: transfers on every commit path, whatever befalls the daemon.
#pragma once

#include <atomic>
#include <thread>
#include <vector>

#include "tests/chaos/routes.hpp"
#include "tests/fixtures/checks.hpp"

namespace tmd::test {

inline constexpr const char* kLongGate = "gate_ms = 2000";  // for a busy machine
inline constexpr std::int64_t kAllMoney = kOpeningBalance * kAccounts * 2;

inline std::int64_t money_in(Session& orders, Session& stock) {
  constexpr const char* kSum = "SELECT SUM(balance) FROM accounts";
  return orders.number(kSum) + stock.number(kSum);
}

// The daemon needs with_all_routes().
class Load {
 public:
  Load(const Bank& bank, const Client& client) {
    for (const Route* route : kRoutes) {
      for (const Until until : {Until::Visible, Until::Durable}) {
        threads_.emplace_back([=, this, &bank, account = static_cast<int>(threads_.size()) + 1](
                                  const std::stop_token& stop) {
          while (!stop.stop_requested()) work(bank, client, *route, until, account, stop);
        });
      }
    }
  }

  [[nodiscard]] bool commits(int more) const {
    return eventually([this, goal = commits_ + more] { return commits_ >= goal; });
  }

 private:
  static constexpr std::chrono::milliseconds kPause{20};

  // Until an error, which may have cost a connection.
  void work(const Bank& bank, const Client& client, const Route& route, Until until, int account,
            const std::stop_token& stop) try {
    Teller teller(bank);
    while (!stop.stop_requested()) {
      Transaction tx = client.begin();
      tx.enlist(route.orders.resource, borrow(teller.orders), {.read_only = !route.orders.writes});
      tx.enlist(route.stock.resource, borrow(*teller.stock), {.read_only = !route.stock.writes});
      if (route.orders.writes && route.stock.writes) {
        book(teller.orders, tx.id(), {account, -1});
        book(*teller.stock, tx.id(), {account, 1});
      } else {
        std::this_thread::sleep_for(kPause);  // these pass the gate, and would take all the CPU
      }
      tx.commit(until);
      ++commits_;
    }
  } catch (const std::runtime_error&) {
    std::this_thread::sleep_for(kPause);
  }

  std::atomic<int> commits_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace tmd::test
