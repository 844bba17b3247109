// tests/chaos/main.cpp: the chaos run. Clients make transfers on every commit path while everything
// around them fails. Then every answer that they got is held against both ledgers.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <atomic>
#include <csignal>
#include <iostream>

#include "tests/chaos/addressee.hpp"
#include "tests/chaos/customer.hpp"
#include "tests/chaos/gauges.hpp"
#include "tests/chaos/mail.hpp"
#include "tests/chaos/readers.hpp"
#include "tests/chaos/sagas.hpp"
#include "tests/chaos/storm.hpp"

namespace tmd::test {
namespace {

constexpr std::size_t kFindingsShown = 50;

std::atomic<bool> interrupted = false;

struct Tally {
  int committed = 0;
  int rolled_back = 0;
  int unknown = 0;
  int unanswered = 0;
  int mixed = 0;
  std::size_t inquiries = 0;

  void add(const History& history) {
    inquiries += history.inquiries.size();
    ++(history.answers.empty()                         ? unanswered
       : history.answers.back() == Outcome::Committed  ? committed
       : history.answers.back() == Outcome::RolledBack ? rolled_back
       : history.answers.back() == Outcome::Unknown    ? unknown
                                                       : mixed);
  }

  void print(std::string_view path) const {
    fmt::print("| {} | {} | {} | {} | {} | {} | {} |\n", path, committed, rolled_back, unknown,
               mixed, unanswered, inquiries);
  }
};

void print_faults(const FaultCounts& faults) {
  fmt::print("\n| Fault | Count |\n|---|--:|\n");
  int total = 0;
  for (const auto& [kind, count] : faults) {
    fmt::print("| {} | {} |\n", kind, count);
    total += count;
  }
  fmt::print("| all | {} |\n", total);
}

// A run proves nothing about a route that was often tried and never committed.
void require_commits(const Town& town, Findings& findings) {
  constexpr int kOften = 50;
  std::map<std::string_view, Tally> routes;
  for (const auto& [id, history] : town.testimony()) routes[history.route->name].add(history);
  for (const auto& [route, tally] : routes) {
    if (tally.committed > 0 || tally.rolled_back + tally.unknown < kOften) continue;
    findings.push_back(fmt::format("nothing was committed by the route \"{}\"", route));
  }
}

// Returns the total.
Tally print_answers(const Town& town) {
  std::map<std::string, Tally> paths;
  Tally total;
  for (const auto& [id, history] : town.testimony()) {
    std::string path(history.route->name);
    if (history.route == &kTwoPhase) path = town.overlapped(id) ? "overlapped" : "classic";
    if (history.until == Until::Durable) path += ", until durable";
    paths[path].add(history);
    total.add(history);
  }
  fmt::print(
      "\n| Path | Committed | Rolled back | Unknown | Mixed | Client died | Calls of outcome() |\n"
      "|---|--:|--:|--:|--:|--:|--:|\n");
  for (const auto& [path, tally] : paths) tally.print(path);
  total.print("all");
  return total;
}

struct Plan {
  int seconds = 60;
  int failovers = 0;  // if any, these count instead
  bool etcd = false;
  bool soak = false;
  int messages = 0;
  int sagas = 0;

  // A soak needs a steady load to its end. Otherwise the work gets time to end under faults, and
  // the audit can ask about all of it.
  Span span() const {
    const std::chrono::seconds time(failovers > 0 ? 5 * failovers : seconds);
    return soak ? Span{time, std::chrono::minutes(2)} : Span{time * 2 / 3, std::chrono::days(100)};
  }

  std::vector<Workload::Maker> workloads() const {
    std::vector<Workload::Maker> all{readers()};
    if (messages > 0) all.push_back(mail(messages, span()));
    if (sagas > 0) all.push_back(saga_workload(sagas, span()));
    return all;
  }
};

Findings weather(Town& town, const Plan& plan, std::uint32_t seed) try {
  using Steady = std::chrono::steady_clock;
  const auto end = Steady::now() + std::chrono::seconds(plan.seconds);
  const auto truce =
      plan.soak ? end - std::chrono::seconds(plan.seconds / 2) : Steady::time_point::max();
  const auto over = [&] {
    const bool long_enough =
        plan.failovers > 0 ? town.changes_of_leader() >= plan.failovers : Steady::now() >= end;
    return interrupted || (long_enough && std::ranges::all_of(town.workloads, &Workload::done));
  };
  Gauges gauges(town, truce);
  const FaultCounts faults = storm(town, seed, over, truce);
  if (interrupted) return {"the run was interrupted"};
  print_faults(faults);
  if (town.etcd) fmt::print("\nThe leader changed {} times.\n", town.changes_of_leader());
  Findings findings = plan.soak ? gauges.close() : Findings{};
  std::ranges::move(town.close(), std::back_inserter(findings));
  if (print_answers(town).committed == 0) findings.emplace_back("nothing was committed");
  require_commits(town, findings);
  return findings;
} catch (const std::exception& error) {
  return {error.what()};
}

int run_chaos(const Plan& plan, std::uint32_t seed) {
  // Dying at once could leave a server paused for good.
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { interrupted = true; });

  Dice seeds(seed);
  Town town(seeds.seed(), plan.etcd || plan.failovers > 0, plan.span().retention, plan.workloads());
  std::cout << "Seed " << seed << ", on\n  " << town.postgres.version() << "\n  "
            << town.mysql.version() << std::endl;
  Findings findings = weather(town, plan, seeds.seed());
  if (findings.empty()) {
    fmt::print("\nNo split transaction, no false answer, and nothing prepared or locked.\n");
    return 0;
  }

  const auto folder = build_dir() / fmt::format("chaos-{}", seed);
  town.save_logs(folder);
  write_file(folder / "findings.txt", fmt::format("{}\n", fmt::join(findings, "\n")));
  fmt::print("\nFAILED. The findings, {} in all, and the servers' logs are in {}\n",
             findings.size(), folder.string());
  findings.resize(std::min(findings.size(), kFindingsShown));
  fmt::print("{}\n", fmt::join(findings, "\n"));
  return 1;
}

}  // namespace
}  // namespace tmd::test

int main(int argc, char** argv) try {
  tmd::test::Plan plan;
  std::uint32_t seed = std::random_device{}();
  bool customer = false;
  bool addressee = false;
  CLI::App app("Makes transfers under random faults, and checks every answer.", "scripts/chaos");
  app.add_option("--seconds", plan.seconds, "How long the faults go on")
      ->check(CLI::Range(1, 1'000'000))
      ->capture_default_str();
  app.add_option("--failovers", plan.failovers, "As --etcd, until so many changes of leader")
      ->check(CLI::Range(1, 1'000'000))
      ->excludes("--seconds");
  app.add_flag("--etcd", plan.etcd, "Run three daemons on three etcd members");
  app.add_flag("--soak", plan.soak,
               "Let the daemons live after half the time, and require that memory, descriptors, "
               "the log and tmd's tables level off")
      ->excludes("--failovers");
  app.add_option("--messages", plan.messages,
                 "Also relay so many to each kind of destination; the faults go on until then")
      ->check(CLI::Range(1, 100'000'000));
  app.add_option("--sagas", plan.sagas, "Also run so many; the faults go on until all have started")
      ->check(CLI::Range(100, 1'000'000));
  app.add_option("--seed", seed, "Fixes the choice of faults and transfers, but not their timing");
  app.add_flag("--customer", customer)->group("");
  app.add_flag("--addressee", addressee)->group("");
  CLI11_PARSE(app, argc, argv);

  if (addressee) tmd::test::be_addressee(std::cin);
  if (!customer) return tmd::test::run_chaos(plan, seed);
  tmd::test::be_customer(std::cin);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "ERROR:  " << error.what() << '\n';
  return 1;
}
