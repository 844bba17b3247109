#include "tests/chaos/town.hpp"

#include <fmt/core.h>

#include <csignal>

#include "tests/chaos/customer.hpp"
#include "xa/ids.hpp"

namespace tmd::test {
namespace {

constexpr int kCustomers = 8;

std::uint32_t incarnation_of(const std::string& id) {
  return xa::TxId::parse(id).value_or(xa::TxId{}).incarnation;
}

}  // namespace

Town::Town(std::uint32_t seed) : customers(kCustomers), seeds_(seed) {
  start_daemon();
  for (auto& customer : customers) replace(customer);
}

void Town::start_daemon() {
  const bool overlap = overlap_.size() % 2 == 0;
  daemon.options = with_all_routes(bank.orders.via(daemon_to_postgres.port()),
                                   bank.stock.via(daemon_to_mysql.port()), overlap);
  daemon.options.settings += "retention_seconds = 10000000";  // the audit asks about everything
  daemon.start();
  const Client client(daemon.socket(), {.connect_timeout = kPatience});
  overlap_[incarnation_of(client.begin().id())] = overlap;
}

bool Town::overlapped(const std::string& id) const { return overlap_.at(incarnation_of(id)); }

// A program of its own and not a fork, since another thread may hold a driver's lock.
void Town::replace(std::unique_ptr<Process>& customer) {
  if (customer) debrief(*customer, kSignalled + SIGKILL);
  customer = std::make_unique<Process>(
      Command{.arguments = {built_program("chaos"), "--customer"},
              .input = written({seeds_.seed(), clients_to_daemon.socket(), closing_sign(),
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
  if (!eventually([this] { return leftovers(bank, daemon).empty(); })) {
    note(leftovers(bank, daemon));
  }
  inquire_about_all(testimony_, daemon);
  note(audit(testimony_, read_books(bank)));
  if (daemon.log().find("mixed outcome") != std::string::npos) note({"tmd logged a mixed outcome"});
  return findings_;
}

void Town::save_logs(const std::filesystem::path& folder) const {
  std::filesystem::create_directories(folder);
  write_file(folder / "tmd.log", daemon.log());
  write_file(folder / "postgres.log", postgres.log());
  write_file(folder / "mysql.log", mysql.log());
}

}  // namespace tmd::test
