#include "tests/chaos/town.hpp"

#include <fmt/format.h>

#include <csignal>

#include "tests/chaos/customer.hpp"
#include "tests/support/group.hpp"
#include "xa/ids.hpp"

namespace tmd::test {
namespace {

constexpr int kCustomers = 8;
constexpr int kReplicas = 3;

std::uint32_t incarnation_of(const std::string& id) {
  return xa::TxId::parse(id).value_or(xa::TxId{}).incarnation;
}

}  // namespace

Town::Town(std::uint32_t seed, bool replicated, std::chrono::seconds retention,
           const std::vector<Workload::Maker>& makers)
    : customers(kCustomers), seeds_(seed), retention_(retention) {
  for (const Workload::Maker& make : makers) workloads.push_back(make(bank, seeds_.seed()));
  if (replicated) etcd.emplace(EtcdOptions{.members = kReplicas, .peers_by_proxy = true});
  while (std::ssize(offices) < (replicated ? kReplicas : 1)) {
    Office& office = offices.emplace_back(postgres, mysql);
    if (etcd) {
      for (const EtcdMember& member : etcd->members) office.to_etcd.emplace_back(member.port());
    }
    start_daemon(office);
  }
  leader();
  for (auto& customer : customers) replace(customer);
  for (const auto& workload : workloads) workload->start(addresses());
}

void Town::start_daemon(Office& office) {
  DaemonOptions& options = office.daemon.options;
  options = with_all_routes(bank.orders.via(office.to_postgres.port()),
                            bank.stock.via(office.to_mysql.port()), starts_++ % 2 == 0);
  options.settings +=
      fmt::format("retention_seconds = {0}\nsaga_retention_seconds = {0}\n", retention_.count());
  if (etcd) options.settings += etcd_settings_of(office);
  for (const auto& workload : workloads) options.settings += workload->settings();
  office.daemon.start();
}

// An incarnation that came and went unseen has few transactions, and they only label a table.
bool Town::overlapped(const std::string& id) const {
  const auto known = overlap_.find(incarnation_of(id));
  return known == overlap_.end() || known->second;
}

// A deposed leader may take sessions too, so the latest incarnation counts.
Office& Town::leader(std::uint32_t after) {
  Office* found = nullptr;
  const auto look = [&] {
    for (Office& office : offices) {
      if (!office.daemon.running() || office.daemon.paused()) continue;
      const std::optional<xa::Welcome> welcome = welcome_at(office.daemon.socket());
      if (!welcome || welcome->incarnation <= after || welcome->incarnation < incarnation_)
        continue;
      found = &office;
      incarnation_ = welcome->incarnation;
      overlap_[incarnation_] = welcome->overlap;
    }
    return found != nullptr;
  };
  if (!eventually(look)) throw std::runtime_error("no daemon took the lead");
  changes_ += leader_ != nullptr && leader_ != found;
  leader_ = found;
  return *found;
}

// The lease is as short as etcd allows, so that a busy machine adds changes of its own.
std::string Town::etcd_settings_of(const Office& office) const {
  etcd::Options place{.lease = std::chrono::seconds(1)};
  for (const Proxy& link : office.to_etcd) {
    place.endpoints.push_back(etcd.value().members[0].url_at(link.port()));
  }
  return etcd_settings(place) + "etcd_history_seconds = 2\n";
}

std::string Town::addresses() const {
  std::string list;
  for (const Office& office : offices) {
    list += (list.empty() ? "" : ",") + office.from_clients.socket().string();
  }
  return list;
}

// A program of its own and not a fork, since another thread may hold a driver's lock.
void Town::replace(std::unique_ptr<Process>& customer) {
  if (customer) debrief(*customer, kSignalled + SIGKILL);
  customer = std::make_unique<Process>(
      Command{.arguments = {built_program("chaos"), "--customer"},
              .input = written({seeds_.seed(), addresses(), closing_sign(),
                                bank.orders.via(clients_to_postgres.port()),
                                bank.stock.via(clients_to_mysql.port())})});
}

void Town::debrief(Process& customer, int expected_status) {
  customer.signal(SIGKILL);
  if (const int status = customer.wait(); status != expected_status) {
    findings_.push_back(
        fmt::format("a client hung or failed, with status {}: {}", status, customer.err()));
  }
  hear(testimony_, customer.out());
}

Findings Town::close() {
  write_file(closing_sign(), "");
  for (const auto& customer : customers) {
    std::ignore = eventually([&] { return !customer->running(); });
    debrief(*customer, 0);
  }
  const auto note = [this](const Findings& more) {
    findings_.insert(findings_.end(), more.begin(), more.end());
  };
  for (const auto& workload : workloads) note(workload->close());
  if (!eventually([this] { return leftovers(bank, addresses()).empty(); })) {
    note(leftovers(bank, addresses()));
  }
  inquire_about_all(testimony_, addresses());
  const auto now = std::chrono::ceil<xa::Duration>(std::chrono::system_clock::now());
  note(audit(testimony_, read_books(bank), now - retention_));
  for (const Office& office : offices) {
    if (office.daemon.crashed()) note({"tmd crashed"});
    if (office.daemon.log().find("mixed outcome") != std::string::npos) {
      note({"tmd logged a mixed outcome"});
    }
  }
  return findings_;
}

void Town::save_logs(const std::filesystem::path& folder) const {
  std::filesystem::create_directories(folder);
  for (std::size_t i = 0; i < offices.size(); ++i) {
    write_file(folder / fmt::format("tmd{}.log", i), offices[i].daemon.log());
    if (etcd) write_file(folder / fmt::format("etcd{}.log", i), etcd->members[i].log());
  }
  write_file(folder / "postgres.log", postgres.log());
  write_file(folder / "mysql.log", mysql.log());
}

}  // namespace tmd::test
