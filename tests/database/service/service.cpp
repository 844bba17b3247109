#include "tests/database/service/service.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <cmath>
#include <csignal>

#include "transport/socket_wait.hpp"

namespace tmd::test {

std::string error_of(const std::function<void()>& action) try {
  action();
  return {};
} catch (const Error& error) {
  return error.what();
}

std::string read_to_end(const Descriptor& socket) {
  std::string all;
  while (transport::wait_for_socket(socket.get(), POLLIN, client::after(kPatience))) {
    const std::string more = receive_some(socket);
    if (more.empty()) return all;
    all += more;
  }
  throw std::runtime_error("a connection did not end");
}

void ServiceTest::start(const std::string& settings) {
  daemon.options.settings =
      fmt::format("{}\n[metrics]\nlisten = '127.0.0.1:{}'\n", settings, metrics_port_.number());
  daemon.start();
  ASSERT_TRUE(metric_becomes("tmd_ready", 1));
}

bool ServiceTest::reload() {
  const auto reloads = [this] {
    return metric("tmd_reloads_total{result=\"done\"}") +
           metric("tmd_reloads_total{result=\"refused\"}");
  };
  const double before = reloads();
  daemon.process().signal(SIGHUP);
  EXPECT_TRUE(eventually([&] { return reloads() > before; }));
  return metric("tmd_last_reload_successful") == 1;
}

void ServiceTest::edit_config(const std::string& from, const std::string& to) const {
  std::string text = read_file(daemon.config_file());
  write_file(daemon.config_file(), text.replace(text.find(from), from.size(), to));
}

std::string ServiceTest::tcp_settings() const {
  return fmt::format("[tcp]\nlisten = '127.0.0.1:{}'\n", tcp_port_.number());
}

std::string ServiceTest::tls_settings(const TlsOptions& identity) const {
  return fmt::format("{}certificate = '{}'\nkey = '{}'\nclient_ca = '{}'\n", tcp_settings(),
                     identity.certificate, identity.key, identity.ca);
}

std::string ServiceTest::address(const std::string& scheme) const {
  return fmt::format("{}://127.0.0.1:{}", scheme, tcp_port_.number());
}

std::string ServiceTest::http(const std::string& request) const {
  const Descriptor socket = connect_to(metrics_port_.number());
  return socket && send_all(socket, request) ? read_to_end(socket) : "";
}

std::string ServiceTest::get(const std::string& path) const {
  return http("GET " + path + " HTTP/1.1\r\nHost: localhost\r\n\r\n");
}

double ServiceTest::metric(const std::string& series) const {
  const std::string page = get("/metrics");
  const std::size_t at = page.find('\n' + series + ' ');
  return at == std::string::npos ? NAN : std::stod(page.substr(at + series.size() + 2));
}

bool ServiceTest::metric_becomes(const std::string& series, double value) const {
  return eventually([&] { return metric(series) == value; });
}

}  // namespace tmd::test
