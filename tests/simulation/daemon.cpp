#include "tests/simulation/daemon.hpp"

#include <algorithm>

namespace tmd::simulation {
namespace {

// In the order of xa::Request.
constexpr std::array kRequests{"Hello",  "Begin",     "Check",    "Enlisted", "Intent",
                               "Commit", "Abort",     "Release",  "Inquire",  "Share",
                               "Join",   "Vote",      "Seal",     "Await",    "RollingBack",
                               "Why",    "CloseGate", "OpenGate", "Admin"};

}  // namespace

Daemon::Connection::Connection(Daemon& daemon, Database& database)
    : lane(daemon.stage_, daemon.host),
      resource(daemon.stage_, daemon.referee_, daemon.log_, database, lane.thread) {
  lane.device = &resource;
}

Daemon::Daemon(Stage& stage, Referee& referee, Disk& disk, std::deque<Database>& databases,
               const recovery::Settings& settings, Duration skew)
    : stage_(stage),
      referee_(referee),
      skew_(std::max(skew, disk.state.horizon + 1ms - stage.now())),
      log_lane_(stage, host),
      log_(stage, referee, disk, log_lane_.thread) {
  stage.trace("daemon", "starts, with its clock off by {} ms", skew_.count());
  log_lane_.device = &log_;
  for (Database& database : databases) {
    connections_.try_emplace(database.info.name, *this, database);
  }
  engine_.emplace(static_cast<Runtime&>(*this), settings, log_.start(), now());
  stir();
}

Session& Daemon::connect(Thread& client) { return sessions_.emplace_back(Session{*this, client}); }

void Daemon::send(Session& session, xa::Request request) {
  stage_.at(next_in_order(session.last_request), stage_.outside,
            [this, &session, request = std::move(request)]() mutable {
              if (session.cut && std::holds_alternative<xa::Begin>(request)) {
                stage_.saw("a Begin is never read", "daemon");
              }
              stage_.after(0ms, host, [this, &session, request = std::move(request)] {
                if (!session.cut) receive(session, request);
              });
            });
}

void Daemon::hang_up(Session& session) {
  if (session.role) session.role->attended = false;
  if (!std::exchange(session.client_open, false)) return;
  stage_.at(next_in_order(session.last_request), stage_.outside,
            [this, &session] { stage_.after(0ms, host, [this, &session] { close(session); }); });
}

void Daemon::cut_a_session() {
  if (sessions_.empty()) return;
  Session& session = stage_.any_of(sessions_);
  if (session.cut || !session.client_open) return;
  stage_.saw("a session is cut", session.tx ? session.tx->name : "daemon");
  cut(session);
  stage_.after(stage_.latency(), host, [this, &session] { close(session); });
}

void Daemon::crash() {
  host.alive = false;
  log_lane_.thread.kill();
  log_.lose_cache();
  for (auto& [name, connection] : connections_) {
    connection.lane.thread.kill();
    connection.resource.close();
  }
  for (Session& session : sessions_) cut(session);
  engine_.reset();
}

void Daemon::on_log(recovery::Job<xa::Log> job) { push(log_lane_, std::move(job)); }

void Daemon::on_resource(const std::string& name, recovery::Job<xa::Resource> job) {
  push(connections_.at(name).lane, std::move(job));
}

void Daemon::reply(xa::SessionId id, const xa::Response& response) {
  Session& session = *std::ranges::find(sessions_, id, &Session::id);
  if (const auto* report = std::get_if<xa::Report>(&response)) {
    stage_.trace("daemon", "tells session {}: {} ({})", id, to_string(report->outcome),
                 report->reason);
    referee_.reported(*report);
    if (log_.deposed() &&
        (report->outcome == Outcome::Committed || report->outcome == Outcome::RolledBack)) {
      stage_.saw("a deposed leader tells an outcome", "daemon");
    }
  } else if (std::holds_alternative<xa::Granted>(response)) {
    stage_.trace("daemon", "tells session {}: granted", id);
    referee_.granted(*session.tx);
    if (log_.deposed()) stage_.saw("a deposed leader grants a commit", "daemon");
  } else if (const auto* sealed = std::get_if<xa::Sealed>(&response);
             sealed && !sealed->refusal.empty()) {
    stage_.saw("a seal is refused", session.tx->name);
    referee_.claimed(*session.tx, Outcome::RolledBack, "the daemon");
  }
  respond(session, response);
}

void Daemon::say(xa::Severity /*severity*/, const std::string& text) {
  stage_.trace("daemon", "\"{}\"", text);
}

template <class Device>
void Daemon::push(Lane<Device>& lane, recovery::Job<Device> job) {
  lane.jobs.push_back(std::move(job));
  if (lane.thread.running()) return;
  lane.thread.start([this, &lane] {
    for (; !lane.jobs.empty(); lane.jobs.pop_front()) {
      recovery::Continuation continuation = lane.jobs.front()(*lane.device);
      stage_.at(next_in_order(lane.last_delivery), host,
                [this, continuation = std::move(continuation)] {
                  continuation(now());
                  stir();
                });
    }
  });
}

// No client here breaks the protocol, so a ProtocolError ends the run.
void Daemon::receive(Session& session, const xa::Request& request) {
  stage_.trace("daemon", "reads {} from session {}", kRequests.at(request.index()), session.id);
  std::visit(xa::Match{[&](const xa::Hello&) {
                         const xa::Welcome welcome = engine_->open_session("client", now());
                         session.id = welcome.session;
                         respond(session, welcome);
                       },
                       [](const xa::AdminRequest&) {},
                       [&](const auto& message) { engine_->handle(session.id, message, now()); }},
             request);
  stir();
}

void Daemon::respond(Session& session, const xa::Response& response) {
  if (session.cut || !session.daemon_open) return;
  stage_.at(next_in_order(session.last_response), stage_.outside, [&session, response] {
    if (!session.client_open) return;
    if (session.response) throw Violation("session {} is answered twice", session.id);
    session.response = response;
    session.client.wake();
  });
}

void Daemon::cut(Session& session) {
  if (std::exchange(session.cut, true) || !session.client_open) return;
  if (session.role) session.role->attended = false;
  stage_.at(next_in_order(session.last_response), stage_.outside, [&session] {
    session.client_open = false;
    session.client.wake();
  });
}

void Daemon::close(Session& session) {
  if (!std::exchange(session.daemon_open, false) || session.id == 0) return;
  stage_.trace("daemon", "session {} has closed", session.id);
  engine_->close_session(session.id, now());
  stir();
}

void Daemon::stir() {
  engine_->poll(now());
  const Time alarm = std::max(engine_->alarm(), now()) - skew_;
  if (alarm >= timer_at_) return;
  timer_at_ = alarm;
  stage_.at(alarm + stage_.lull() / 2, host, [this, alarm] {
    if (timer_at_ != alarm) return;
    timer_at_ = xa::kNever;
    stir();
  });
}

Time Daemon::next_in_order(Time& last) {
  return last = std::max(last, stage_.now() + stage_.latency());
}

}  // namespace tmd::simulation
