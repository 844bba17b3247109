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

// Most outages are brief, and some outlast the transactions' timeouts.
void endure(Dice& dice) {
  std::this_thread::sleep_for(dice.up_to(dice.percent(25) ? kUsualTimeout * 3 / 2 : 400ms));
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
  Office& office = dice.one_of(town.offices);
  const std::array<std::pair<std::string, Proxy*>, 5> links{
      {{"clients to PostgreSQL", &town.clients_to_postgres},
       {"clients to MySQL", &town.clients_to_mysql},
       {"clients to daemon", &office.from_clients},
       {"daemon to PostgreSQL", &office.to_postgres},
       {"daemon to MySQL", &office.to_mysql}}};
  const auto& [name, proxy] = dice.one_of(links);
  if (dice.percent(40)) {  // what is in flight vanishes, and for a while neither end knows
    proxy->hold();
    endure(dice);
  }
  proxy->cut();
  proxy->heal();
  return "connections cut, " + name;
}

std::string strike_lone_daemon(Town& town, Dice& dice) {
  Office& office = town.offices.front();
  return strike_service("daemon", office.daemon, dice, [&] {
    town.start_daemon(office);
    town.leader();
  });
}

// Each fault lasts until another daemon has taken over, and often beyond that.
std::string strike_leader(Town& town, Dice& dice) {
  Office& office = town.leader();
  Daemon& daemon = office.daemon;
  const auto await_successor = [&, deposed = town.incarnation()] {
    town.leader(deposed);
    std::this_thread::sleep_for(dice.up_to(300ms));
  };
  const auto cut_off = [&](std::vector<Proxy*> links) {
    for (Proxy& link : office.to_etcd) links.push_back(&link);
    for (Proxy* link : links) link->hold();
    await_successor();
    for (Proxy* link : links) link->heal();  // and all that was held arrives
  };

  switch (dice.between(1, 9)) {
    case 1:
    case 2:
      daemon.kill();
      await_successor();
      town.start_daemon(office);
      return "leader killed";
    case 3:
    case 4:
      daemon.pause();
      await_successor();
      daemon.resume();
      return "leader paused";
    case 5:
    case 6: cut_off({}); return "leader cut off from etcd";
    case 7:
      cut_off({&office.to_postgres, &office.to_mysql, &office.from_clients});
      return "leader cut off from everything";
    case 8:
      if (daemon.stop() != 0) throw std::runtime_error("a daemon failed to stop");
      town.start_daemon(office);
      return "leader stopped";
    default:
      daemon.tmctl({"handover", "--yes", "--reason", "chaos"});  // it may be refused
      return "leader asked to hand over";
  }
}

// A fault that takes two members leaves no quorum.
std::string strike_etcd(EtcdCluster& etcd, Dice& dice) {
  const int first = dice.between(0, 2);
  EtcdMember& member = etcd.members[first];
  if (dice.percent(30)) {
    Proxy& link = member.peer_link.value();
    link.hold();
    endure(dice);
    link.heal();
    return "etcd member cut off from its peers";
  }
  if (dice.percent(75)) return strike_service("etcd member", member, dice, [&] { member.start(); });
  EtcdMember& second = etcd.members[(first + 1) % 3];
  second.kill();
  strike_service("etcd member", member, dice, [&] { member.start(); });
  second.start();
  return "etcd without a quorum";
}

// With one daemon, the calms make about 40 faults a minute.
std::vector<Plague> plagues(Town& town, std::chrono::steady_clock::time_point truce) {
  std::vector<Plague> all{
      {4s, [&](Dice& dice) { return strike_customer(town, dice); }},
      {10s, [&](Dice& dice) { return strike_network(town, dice); }},
      {36s, [&](Dice& dice) { return strike_server("PostgreSQL", town.postgres, dice); }},
      {36s, [&](Dice& dice) { return strike_server("MySQL", town.mysql, dice); }}};
  if (town.etcd) {
    all.push_back({1500ms, [&](Dice& dice) { return strike_leader(town, dice); }, truce});
    all.push_back({10s, [&etcd = *town.etcd](Dice& dice) { return strike_etcd(etcd, dice); }});
  } else {
    all.push_back({14s, [&](Dice& dice) { return strike_lone_daemon(town, dice); }, truce});
  }
  for (const auto& workload : town.workloads) {
    std::ranges::move(workload->plagues(), std::back_inserter(all));
  }
  return all;
}

}  // namespace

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

FaultCounts storm(Town& town, std::uint32_t seed, const std::function<bool()>& over,
                  std::chrono::steady_clock::time_point truce) {
  std::atomic<bool> failed = false;
  const auto rage = [&](const Plague& plague, Dice dice) {
    FaultCounts counts;
    const auto ended = [&] {
      return failed || over() || std::chrono::steady_clock::now() >= plague.until;
    };
    try {
      while (!eventually(ended, dice.up_to(plague.longest_calm))) {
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
  for (const Plague& plague : plagues(town, truce)) {
    threads.push_back(std::async(std::launch::async, rage, plague, Dice(seeds.seed())));
  }
  FaultCounts counts;
  for (auto& thread : threads) counts.merge(thread.get());
  return counts;
}

}  // namespace tmd::test
