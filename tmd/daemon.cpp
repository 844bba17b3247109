#include "tmd/daemon.hpp"

#include <fmt/core.h>

#include <csignal>
#include <map>

#include "adapters/mysql/resource.hpp"
#include "adapters/postgres/resource.hpp"
#include "journal/sqlite_log.hpp"
#include "tmd/lane.hpp"
#include "tmd/logging.hpp"
#include "tmd/server.hpp"

namespace tmd::daemon {
namespace {

using xa::Severity;
using xa::Time;

// A client may have begun a transaction just before it could read the goodbye.
constexpr xa::Duration kShortestDrain{50};
constexpr xa::Duration kLongestDrain{5000};

recovery::Settings settings_of(const Config& config) {
  recovery::Settings settings{config.scan_interval, config.retention, {}, config.overlap};
  for (const xa::ResourceConfig& resource : config.resources) {
    settings.resources.push_back(resource.info);
  }
  return settings;
}

std::unique_ptr<xa::Resource> make_resource(const xa::ResourceConfig& config) {
  return config.info.dialect == Dialect::PostgreSQL ? postgres::make_resource(config)
                                                    : mysql::make_resource(config);
}

class Daemon final : private recovery::Runtime {
 public:
  Daemon(const Config& config, std::unique_ptr<xa::Log> decisions, xa::LogState state)
      : clock_(state.horizon),
        engine_(*this, settings_of(config), std::move(state), clock_.now()),
        admin_({config, clock_, engine_, *this, deliverer(), [this] { server_.renew_sessions(); }}),
        server_(io_, config.socket, engine_, admin_, clock_, [this] { stir(); }),
        log_lane_(std::move(decisions), deliverer()) {
    for (const xa::ResourceConfig& resource : config.resources) {
      resource_lanes_.try_emplace(resource.info.name, make_resource(resource), deliverer());
    }
  }

  void run() {
    signals_.async_wait([this](ErrorCode, int) { drain(); });
    stir();
    io_.run();
  }

 private:
  void on_log(recovery::Job<xa::Log> job) override { log_lane_.push(std::move(job)); }

  void on_resource(const std::string& name, recovery::Job<xa::Resource> job) override {
    resource_lanes_.at(name).push(std::move(job));
  }

  void reply(xa::SessionId session, const xa::Response& response) override {
    server_.reply(session, response);
  }

  void say(Severity severity, const std::string& text) override { log(severity, text); }

  std::function<void(recovery::Continuation)> deliverer() {
    return [this](recovery::Continuation continuation) {
      asio::post(io_, [this, continuation = std::move(continuation)] {
        continuation(clock_.now());
        stir();
      });
    };
  }

  // The timer is only ever moved forward in time by firing, which saves a system call per event.
  void stir() {
    const Time now = clock_.now();
    engine_.poll(now);
    Time alarm = engine_.alarm();
    if (draining_since_) {
      if (drained(now - *draining_since_)) return io_.stop();
      alarm = std::min(alarm, now + kShortestDrain);
    }
    if (alarm >= timer_at_) return;
    timer_at_ = alarm;
    timer_.expires_at(clock_.steady(alarm));
    timer_.async_wait([this](ErrorCode cancelled) {
      if (cancelled) return;
      timer_at_ = xa::kNever;
      stir();
    });
  }

  void drain() {
    log(Severity::Info, "stopping once the open transactions have ended");
    draining_since_ = clock_.now();
    server_.dismiss();
    stir();
  }

  bool drained(xa::Duration waited) const {
    return waited >= kLongestDrain ||
           (waited >= kShortestDrain && server_.idle() && engine_.at_rest());
  }

  asio::io_context io_{1};
  asio::signal_set signals_{io_, SIGTERM, SIGINT};
  asio::steady_timer timer_{io_};
  Time timer_at_ = xa::kNever;
  std::optional<Time> draining_since_;
  Clock clock_;
  recovery::Engine engine_;
  Admin admin_;
  Server server_;
  std::map<std::string, Lane<xa::Resource>> resource_lanes_;
  Lane<xa::Log> log_lane_;
};

}  // namespace

void serve(const Config& config) {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // a file size limit is then a failed write like any other

  auto decisions = std::make_unique<journal::SqliteLog>(config.data_dir);
  xa::LogState state = decisions->start();
  const std::string started = fmt::format(
      "tmd {} is listening on {}; log {}, incarnation {}, {} unfinished decisions", TMD_VERSION,
      config.socket, xa::log_name(state.id), state.lineage.back().number, state.unfinished.size());

  Daemon daemon(config, std::move(decisions), std::move(state));
  log(Severity::Info, started);
  daemon.run();
  log(Severity::Info, "stopped");
}

}  // namespace tmd::daemon
