// tests/chaos/routes.hpp: the ways in which a transfer can reach the bank.
//
// The daemon knows each database under three names, with different settings, so that the names
// that a client enlists choose its commit path.
#pragma once

#include <array>
#include <string_view>

#include "tests/support/bank.hpp"

namespace tmd::test {

struct Route {
  struct Side {
    std::string_view resource;
    bool writes = true;  // or else it is enlisted read-only
    bool joins = false;  // through a Part, and not the Transaction
  };

  std::string_view name;
  Side orders;
  Side stock;
};

// Overlapped, or classic if the daemon has `overlap = false`.
inline constexpr Route kTwoPhase{"two-phase", {"orders"}, {"stock"}};
inline constexpr Route kUnwitnessed{"classic without witnesses", {"orders_bare"}, {"stock_bare"}};
inline constexpr Route kOrdersLast{"PostgreSQL as last resource", {"orders_last"}, {"stock"}};
inline constexpr Route kStockLast{"MySQL as last resource", {"orders"}, {"stock_last"}};
inline constexpr Route kOrdersAlone{"one-phase on PostgreSQL", {"orders"}, {"stock", false}};
inline constexpr Route kStockAlone{"one-phase on MySQL", {"orders", false}, {"stock"}};

inline constexpr Route kOrdersJoin{"PostgreSQL joins", {"orders", true, true}, {"stock"}};
inline constexpr Route kStockJoins{"MySQL joins", {"orders"}, {"stock", true, true}};
inline constexpr Route kBothJoin{"both join", {"orders", true, true}, {"stock_bare", true, true}};
inline constexpr Route kJoinsLast{
    "MySQL joins a last resource", {"orders_last"}, {"stock", true, true}};
inline constexpr Route kReaderJoins{"a reader joins", {"orders", false, true}, {"stock"}};

inline constexpr std::array kRoutes{&kTwoPhase,    &kUnwitnessed, &kOrdersLast, &kStockLast,
                                    &kOrdersAlone, &kStockAlone,  &kOrdersJoin, &kStockJoins,
                                    &kBothJoin,    &kJoinsLast,   &kReaderJoins};

inline DaemonOptions with_all_routes(const Address& orders, const Address& stock, bool overlap) {
  return {.resources = {{"orders", orders.url()},
                        {"stock", stock.url()},
                        {"orders_bare", orders.url(), "witness = false"},
                        {"stock_bare", stock.url(), "witness = false"},
                        {"orders_last", orders.url(), "prepare = false"},
                        {"stock_last", stock.url(), "prepare = false"}},
          .settings = overlap ? "" : "overlap = false\n"};
}

}  // namespace tmd::test
