#include "tmd/daemon.hpp"

#include <fmt/format.h>

#include <csignal>
#include <list>

#include "tmd/api/api_server.hpp"
#include "tmd/group.hpp"
#include "tmd/listener.hpp"
#include "tmd/logging.hpp"
#include "tmd/monitor.hpp"
#include "tmd/server.hpp"
#include "tmd/systemd.hpp"

namespace tmd::daemon {
namespace {

using xa::Severity;

constexpr std::chrono::milliseconds kDrainPoll{5};
constexpr std::chrono::milliseconds kStartRetry{500};

// Clients are waiting, and what is left is safe with the next incarnation.
constexpr std::chrono::seconds kLongestTidying{1};

std::string in_one_line(const xa::Problem& problem) {
  std::string line = problem.what();
  if (!problem.detail().empty()) line += ": " + problem.detail();
  return problem.hint().empty() ? line : fmt::format("{} ({})", line, problem.hint());
}

void require_same_places(const Config& running, const Config& wanted) {
  const auto tcp = [](const std::optional<TcpConfig>& port) {
    return port ? port->listen.str() : "";
  };
  for (const auto& [key, same] : {std::pair{"socket", running.socket == wanted.socket},
                                  {"socket_mode", running.socket_mode == wanted.socket_mode},
                                  {"data_dir", running.data_dir == wanted.data_dir},
                                  {"the etcd settings", running.etcd == wanted.etcd},
                                  {"name", !running.etcd || running.name == wanted.name},
                                  {"tcp.listen", tcp(running.tcp) == tcp(wanted.tcp)},
                                  {"http.listen", tcp(running.http) == tcp(wanted.http)},
                                  {"http.socket", running.http_socket == wanted.http_socket},
                                  {"metrics.listen", running.metrics == wanted.metrics}}) {
    if (!same) throw xa::Problem(fmt::format("a change of {} needs a restart", key));
  }
}

class Daemon {
 public:
  explicit Daemon(std::filesystem::path config_file) : config_file_(std::move(config_file)) {}

  void run() {
    if (group_) {
      listen();
      log(Severity::Info,
          fmt::format("tmd {} is listening on {}, and joins the group at {} as \"{}\"", TMD_VERSION,
                      config_.socket, group_->cluster().options.prefix, group_->name()));
      notify_ready();
    } else {
      StartedLog started = StartedLog::in_directory(config_.data_dir, statistics_.log_writes);
      listen();
      open(std::move(started));
    }
    loop_.run();
  }

 private:
  Config first_config() const {
    Config config = load_config(config_file_);
    configure_logging(config.log_level, config.json_logs);
    return config;
  }

  std::unique_ptr<Group> join_group() {
    if (!config_.etcd) return nullptr;
    return std::make_unique<Group>(
        loop_, config_, Group::Listener{[this] { follow_mandate(); }, [this] { hand_over(); }});
  }

  void listen() {
    std::vector<int> inherited = inherited_sockets();
    if (config_.tcp) {
      listeners_.emplace_back(loop_, config_.tcp->listen, inherited,
                              [this](int socket) { server_.take_remote(socket); });
    }
    const auto to_api = [this](int socket) { api_.take(socket); };
    if (config_.http) listeners_.emplace_back(loop_, config_.http->listen, inherited, to_api);
    if (config_.http_socket) {
      listeners_.emplace_back(loop_, transport::Address::of_path(*config_.http_socket), inherited,
                              to_api, config_.socket_mode);
    }
    if (config_.metrics) {
      listeners_.emplace_back(loop_, *config_.metrics, inherited, [this](int socket) {
        http_.take(socket, config_.limits.peer_timeout);
      });
    }
    // Last, so that whoever waits for this socket finds all the others open too.
    listeners_.emplace_back(
        loop_, transport::Address::of_path(config_.socket), inherited,
        [this](int socket) { server_.take_local(socket); }, config_.socket_mode);
    if (inherited.empty()) return;
    throw xa::Problem(fmt::format("systemd passed a socket for {}, which is not in the config",
                                  transport::Address::local_end(inherited.front()).str()),
                      "", "Each ListenStream= must equal a socket or a listen of the config.");
  }

  void open(StartedLog started) {
    incarnation_ =
        std::make_unique<Incarnation>(loop_, config_, server_, group_.get(), std::move(started));
    const recovery::Engine& engine = incarnation_->engine();
    log(Severity::Info,
        fmt::format("tmd {} is {} on {}; log {}, incarnation {}, {} unfinished decisions",
                    TMD_VERSION, group_ ? "leading" : "listening", config_.socket,
                    xa::log_name(engine.provenance().log()), engine.provenance().incarnation(),
                    engine.coordinator().live_count()));
    server_.open(*incarnation_);
    incarnation_->stir();
    notify_ready();
  }

  bool serving() const { return server_.reception().open; }
  bool standing_by() const { return group_ && !incarnation_ && !in_transition_; }

  void stop() {
    if (std::exchange(stopping_, true)) return;
    notify_stopping();
    log(Severity::Info, "stopping once the open transactions have ended");
    if (serving()) drain();
    if (standing_by()) loop_.stop();
  }

  void hand_over() {
    if (!incarnation_) return;
    handing_over_ = true;
    log(Severity::Info, "handing over once the open transactions have ended");
    if (serving()) drain();
  }

  // A deposed leader can write nothing more, so there is nothing to wait for.
  void follow_mandate() {
    if (standing_by()) return start_next();
    if (!incarnation_ || group_->view().mandate == mandate_) return;
    log(Severity::Warning, "this tmd is no longer its group's leader, and ends its sessions");
    server_.drain();
    server_.close();
    end_incarnation();
  }

  // Between incarnations it is enough to change the config, which the next one will use.
  void reload() {
    if (stopping_) return;
    notify_reloading();
    statistics_.last_reload_done = replace_config();
    ++(statistics_.last_reload_done ? statistics_.reloads_done : statistics_.reloads_refused);
    if (group_ && !serving()) notify_ready();
    if (!serving()) return;
    if (incarnation_->adopt(config_)) return notify_ready();
    log(Severity::Info, "starting a new incarnation once the open transactions have ended");
    drain();
  }

  bool replace_config() {
    try {
      Config wanted = load_config(config_file_);
      require_same_places(config_, wanted);
      config_ = std::move(wanted);
    } catch (const xa::Problem& problem) {
      log(Severity::Error, "could not reload, and the old config stays: " + in_one_line(problem));
      return false;
    }
    configure_logging(config_.log_level, config_.json_logs);
    server_.reconfigure();
    log(Severity::Info, "reloaded the config");
    return true;
  }

  void drain() {
    server_.drain();
    incarnation_->wind_down();
    await_clients(Steady::now() + config_.drain);
  }

  void await_clients(Steady::time_point deadline) {
    if (!server_.idle()) {
      if (Steady::now() < deadline) {
        return timer_.after(kDrainPoll, [this, deadline] { await_clients(deadline); });
      }
      log(Severity::Warning, "drain_seconds is over, and some transactions are still open");
    }
    // At once, so that no Begin comes between idle() and the close.
    server_.close();
    incarnation_->stir();
    await_engine(Steady::now() + kLongestTidying);
  }

  void await_engine(Steady::time_point deadline) {
    if (!incarnation_->at_rest() && Steady::now() < deadline) {
      return timer_.after(kDrainPoll, [this, deadline] { await_engine(deadline); });
    }
    end_incarnation();
  }

  // A lane may be waiting for a database that hangs, and the next leader need not wait for that.
  void end_incarnation() {
    timer_.at(Steady::now(), [] {});
    std::unique_ptr<Lanes> lanes = Incarnation::end(std::move(incarnation_));
    std::unique_ptr<etcd::Election> membership;
    if (group_) {
      group_->abstain(true);
      if (std::exchange(handing_over_, false)) group_->resign();
      if (stopping_) membership = group_->leave();
      server_.send_off_waiting();
    }
    in_transition_ = true;
    worker_ = std::jthread(
        [this, membership = std::move(membership), lanes = std::move(lanes)]() mutable {
          membership.reset();
          lanes.reset();
          loop_.post([this] { start_next(); });
        });
  }

  void start_next() {
    in_transition_ = false;
    if (stopping_) return loop_.stop();
    if (group_) return start_leading();
    try {
      open(StartedLog::in_directory(config_.data_dir, statistics_.log_writes));
    } catch (const xa::Problem& problem) {
      start_again(problem);
    }
  }

  void start_leading() {
    group_->abstain(false);
    mandate_ = group_->view().mandate;
    if (!mandate_) return;
    in_transition_ = true;
    worker_ = std::jthread([this, mandate = *mandate_] {
      try {
        const auto started = std::make_shared<StartedLog>(
            StartedLog::in_etcd(group_->cluster(), mandate, statistics_.log_writes));
        loop_.post([this, started] {
          if (stopping_ || group_->view().mandate != mandate_) return start_next();
          in_transition_ = false;
          open(std::move(*started));
        });
      } catch (const xa::Problem& problem) {
        loop_.post([this, problem] { start_again(problem); });
      }
    });
  }

  void start_again(const xa::Problem& problem) {
    log(Severity::Error, "could not open the log, and will try again: " + in_one_line(problem));
    if (group_) group_->resign();
    timer_.after(kStartRetry, [this] { start_next(); });
  }

  Loop loop_{[this](int signal) { signal == SIGHUP ? reload() : stop(); }};
  const std::filesystem::path config_file_;
  Config config_ = first_config();
  Statistics statistics_;
  std::unique_ptr<Group> group_ = join_group();
  Server server_{loop_, config_, statistics_, group_.get()};
  ApiServer api_{loop_, server_};
  Monitor monitor_{server_.reception()};
  HttpServer http_{loop_, [this](std::string_view path) { return monitor_.page(path); }};
  std::unique_ptr<Incarnation> incarnation_;
  std::list<Listener> listeners_;
  Watchdog watchdog_{loop_};
  Timer timer_{loop_};
  bool stopping_ = false;
  bool handing_over_ = false;
  bool in_transition_ = false;          // start_next() or open() is on its way
  std::optional<etcd::Lease> mandate_;  // under which the incarnation was started
  std::jthread worker_;                 // for what would block the loop
};

}  // namespace

void serve(const std::filesystem::path& config_file) {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // a file size limit is then a failed write like any other
  Daemon(config_file).run();
  log(Severity::Info, "stopped");
}

}  // namespace tmd::daemon
