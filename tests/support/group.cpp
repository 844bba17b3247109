// tests/support/group.cpp: configures a group, and finds its leader.
#include "tests/support/group.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <stdexcept>

#include "client/session.hpp"

namespace tmd::test {

std::string etcd_settings(const etcd::Options& place) {
  return fmt::format("etcd = ['{}']\netcd_prefix = '{}'\netcd_lease_seconds = {}\n",
                     fmt::join(place.endpoints, "', '"), place.prefix, place.lease.count());
}

std::optional<xa::Welcome> welcome_at(const std::string& address) try {
  return client::Session(address, {}, {}).welcome();
} catch (const Unavailable&) {
  return std::nullopt;
}

Group::Group(const DaemonOptions& options, const etcd::Options& place, int size) {
  for (int number = 0; number < size; ++number) {
    daemons.emplace_back(options).options.settings =
        fmt::format("name = 'tmd{}'\n{}{}", number, etcd_settings(place), options.settings);
  }
}

void Group::start() {
  daemons.front().start();
  leader();
  for (Daemon& daemon : daemons) daemon.start();
  const auto complete = [this] {
    const std::string status = daemons.front().tmctl({"status"}).out;
    for (std::size_t number = 0; number < daemons.size(); ++number) {
      if (status.find(fmt::format("\ntmd{} ", number)) == std::string::npos) return false;
    }
    return true;
  };
  if (!eventually(complete)) throw std::runtime_error("a daemon did not join:\n" + logs());
}

std::string Group::addresses() const {
  std::vector<std::string> sockets;
  for (const Daemon& daemon : daemons) sockets.push_back(daemon.socket());
  return fmt::format("{}", fmt::join(sockets, ","));
}

Finished Group::tmctl(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), {built_program("tmctl"), "--socket", addresses()});
  return run({.arguments = std::move(arguments)});
}

Daemon& Group::leader(const Daemon* other_than) {
  const auto leads = [&](const Daemon& daemon) {
    return &daemon != other_than && daemon.running() && !daemon.paused() &&
           welcome_at(daemon.socket());
  };
  auto found = daemons.end();
  if (eventually([&] { return (found = std::ranges::find_if(daemons, leads)) != daemons.end(); })) {
    return *found;
  }
  throw std::runtime_error("no daemon took the lead:\n" + logs());
}

std::string Group::logs() const {
  std::string text;
  for (std::size_t number = 0; number < daemons.size(); ++number) {
    text += fmt::format("--- tmd{}'s log\n{}", number, daemons[number].log());
  }
  return text;
}

}  // namespace tmd::test
