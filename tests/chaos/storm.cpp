#include "tests/chaos/storm.hpp"

#include <array>
#include <atomic>
#include <future>
#include <stdexcept>
#include <thread>

#include "tests/chaos/customer.hpp"

namespace tmd::test {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

struct Plague {
  milliseconds longest_calm;
  std::function<std::string(Dice&)> strike;  // breaks something, mends it, and names the fault
};

// Most outages are brief, and some outlast the transactions' timeouts.
void endure(Dice& dice) {
  std::this_thread::sleep_for(dice.up_to(dice.percent(25) ? kUsualTimeout * 3 / 2 : 400ms));
}

std::string strike_service(const std::string& name, Service& service, Dice& dice,
                           const std::function<void()>& start) {
  if (!service.running()) throw std::runtime_error(name + " ended by itself");
  if (dice.percent(40)) {
    service.pause();
    endure(dice);
    service.resume();
    return name + " paused";
  }
  service.kill();
  endure(dice);
  start();
  return name + " killed";
}

std::string strike_server(const std::string& name, Server& server, Dice& dice) {
  return strike_service(name, server, dice, [&] { server.start(); });
}

std::string strike_customer(Town& town, Dice& dice) {
  std::unique_ptr<Process>& customer = dice.one_of(town.customers);
  if (dice.percent(60)) {
    town.replace(customer);
    return "client killed";
  }
  customer->pause();
  endure(dice);
  customer->resume();
  return "client paused";
}

std::string strike_network(Town& town, Dice& dice) {
  const std::array<std::pair<std::string, Proxy*>, 5> links{
      {{"clients to PostgreSQL", &town.clients_to_postgres},
       {"clients to MySQL", &town.clients_to_mysql},
       {"clients to daemon", &town.clients_to_daemon},
       {"daemon to PostgreSQL", &town.daemon_to_postgres},
       {"daemon to MySQL", &town.daemon_to_mysql}}};
  const auto& [name, proxy] = dice.one_of(links);
  if (dice.percent(40)) {  // what is in flight vanishes, and for a while neither end knows
    proxy->hold();
    endure(dice);
  }
  proxy->cut();
  proxy->heal();
  return "connections cut, " + name;
}

// The calms make about 40 faults a minute.
std::vector<Plague> plagues(Town& town) {
  return {{4s, [&](Dice& dice) { return strike_customer(town, dice); }},
          {10s, [&](Dice& dice) { return strike_network(town, dice); }},
          {14s,
           [&](Dice& dice) {
             return strike_service("daemon", town.daemon, dice, [&] { town.start_daemon(); });
           }},
          {36s, [&](Dice& dice) { return strike_server("PostgreSQL", town.postgres, dice); }},
          {36s, [&](Dice& dice) { return strike_server("MySQL", town.mysql, dice); }}};
}

}  // namespace

FaultCounts storm(Town& town, std::uint32_t seed, const std::function<bool()>& over) {
  std::atomic<bool> failed = false;
  const auto rage = [&](const Plague& plague, Dice dice) {
    FaultCounts counts;
    try {
      while (!eventually([&] { return failed || over(); }, dice.up_to(plague.longest_calm))) {
        ++counts[plague.strike(dice)];
      }
    } catch (...) {
      failed = true;
      throw;
    }
    return counts;
  };

  Dice seeds(seed);
  std::vector<std::future<FaultCounts>> threads;
  for (const Plague& plague : plagues(town)) {
    threads.push_back(std::async(std::launch::async, rage, plague, Dice(seeds.seed())));
  }
  FaultCounts counts;
  for (auto& thread : threads) counts.merge(thread.get());
  return counts;
}

}  // namespace tmd::test
