// bench/transfer.cpp: each commit path, beside another manager and the databases' own limit.
#include "bench/benchmarks.hpp"
#include "bench/bitronix.hpp"
#include "bench/methods.hpp"

namespace tmd::bench {

void transfer(const Rules& rules) {
  tournament(rules, {kLatency, kHotRow, kThroughput}, [](Arena& arena) {
    const auto by_default = [&](const Route& route) {
      return [&arena, route] { return through_tmd(arena, Client(arena.daemon().socket()), route); };
    };
    const auto last_resource = [&](const test::Address& database, const Route& route) {
      return [=, &arena] {
        const test::DaemonResource last{"last", database.url(), "prepare = false"};
        return through_tmd(arena, Client(arena.start_daemon("", {last}).socket()), route);
      };
    };
    const auto classic = [&] {
      return through_tmd(arena, Client(arena.start_daemon("overlap = false").socket()));
    };
    std::vector<Contender> field{
        {"two plain commits", [&] { return two_plain_commits(arena); }},
        {"the limit", [&] { return the_limit(arena); }, true},
        {"tmd's statements alone", [&] { return statements_alone(arena); }},
        {"tmd", by_default({})},
        {"tmd, until durable", by_default({.until = Until::Durable})},
        {"tmd, classic", classic},
        {"tmd, PostgreSQL last", last_resource(arena.orders, {.orders = "last"})},
        {"tmd, MySQL last", last_resource(arena.stock, {.stock = "last"})}};
    std::ranges::move(bitronix(arena, Resources::Databases), std::back_inserter(field));
    return field;
  });
}

void one_database(const Rules& rules) {
  const Contest whole{"1 client, begin to end", Figure::PerSecond, 1};
  tournament(rules, {kLatency, whole, kThroughput}, [](Arena& arena) -> std::vector<Contender> {
    return {{"a plain commit", [&] { return one_plain_commit(arena); }, true},
            {"tmd",
             [&] { return through_tmd(arena, Client(arena.daemon().socket()), {.stock = ""}); }}};
  });
}

}  // namespace tmd::bench
