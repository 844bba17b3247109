#include "tmd/incarnation.hpp"

#include <fmt/format.h>

#include "adapters/mysql/resource.hpp"
#include "adapters/postgres/resource.hpp"
#include "adapters/xopen/daemon/resource.hpp"
#include "journal/etcd/log.hpp"
#include "journal/sqlite_log.hpp"
#include "tmd/logging.hpp"
#include "tmd/outbox/service.hpp"
#include "tmd/sagas/service.hpp"

namespace tmd::daemon {
namespace {

using xa::Severity;
using xa::Time;

template <class Backend>
class Timed final : public Backend {
 public:
  explicit Timed(Histogram& writes, auto&... place) : Backend(place...), writes_(writes) {}

  void write(const xa::LogBatch& batch) override {
    const Steady::time_point started = Steady::now();
    Backend::write(batch);
    writes_.observe(Steady::now() - started);
  }

 private:
  Histogram& writes_;
};

recovery::Settings settings_of(const Config& config) {
  recovery::Settings settings{config.scan_interval, config.retention,       {},
                              config.overlap,       config.break_deadlocks, config.gate_limit};
  for (const xa::ResourceConfig& resource : config.resources) {
    settings.resources.push_back(resource.info);
  }
  return settings;
}

bool same_engine(const Config& one, const Config& other) {
  const auto same = [](const xa::ResourceConfig& left, const xa::ResourceConfig& right) {
    return left.info == right.info && left.url == right.url && left.xa_switch == right.xa_switch;
  };
  return one.scan_interval == other.scan_interval && one.retention == other.retention &&
         one.overlap == other.overlap && one.break_deadlocks == other.break_deadlocks &&
         one.gate_limit == other.gate_limit && one.routes == other.routes &&
         std::ranges::equal(one.resources, other.resources, same);
}

std::unique_ptr<xa::Resource> make_resource(const xa::ResourceConfig& config) {
  if (config.info.dialect == Dialect::XOpen) {
    return std::make_unique<xopen::SwitchResource>(config.xa_switch);
  }
  return config.info.dialect == Dialect::PostgreSQL ? postgres::make_resource(config)
                                                    : mysql::make_resource(config);
}

// Why it could not connect, or nothing.
std::string try_out(xa::Resource& database) {
  std::string failure;
  try {
    database.open();
  } catch (const xa::ResourceError& error) {
    failure = error.what();
  }
  database.close();
  return failure;
}

}  // namespace

StartedLog StartedLog::in_directory(const std::filesystem::path& data_dir, Histogram& writes) {
  return {std::make_unique<Timed<journal::SqliteLog>>(writes, data_dir)};
}

StartedLog StartedLog::in_etcd(etcd::Cluster& cluster, etcd::Lease mandate, Histogram& writes) {
  return {std::make_unique<Timed<etcd::EtcdLog>>(writes, cluster, mandate)};
}

Incarnation::Incarnation(Loop& loop, Config config, Clients& clients, Group* group,
                         StartedLog started)
    : loop_(loop),
      clients_(clients),
      config_(std::move(config)),
      timer_(loop),
      clock_(started.state.horizon),
      engine_(*this, settings_of(config_), std::move(started.state), clock_.now()),
      sagas_(std::make_shared<sagas::Service>(sagas::Surroundings{engine_, *this, deliverer()},
                                              config_.sagas, config_.work_logins,
                                              std::move(started.sagas), clock_.now())),
      outbox_(start_outbox()),
      admin_({config_, clock_, engine_, *this, *sagas_, deliverer(),
              [this] { clients_.renew_sessions(); }, group, outbox_.get()}) {
  lanes_->log.emplace(std::move(started.log), deliverer());
  for (const xa::ResourceConfig& resource : config_.resources) {
    auto link = std::make_unique<DatabaseLink>();
    link->current = make_resource(resource);
    lanes_->databases.try_emplace(resource.info.name, std::move(link), deliverer());
  }
}

bool Incarnation::adopt(const Config& config) {
  if (!same_engine(config_, config) || !sagas_->suits(config.sagas, config.work_logins))
    return false;
  for (std::size_t i = 0; i < config.resources.size(); ++i) {
    xa::ResourceConfig& resource = config_.resources[i];
    if (resource.password == config.resources[i].password) continue;
    resource.password = config.resources[i].password;
    change_password(resource);
  }
  if (outbox_) outbox_->adopt(config.work_logins);
  return true;
}

// The timer is only ever moved forward in time by firing, which saves a system call per event.
void Incarnation::stir() {
  sagas_->poll(clock_.now());
  engine_.poll(clock_.now());
  if (outbox_) outbox_->poll(clock_.now());
  const Time alarm =
      std::min({engine_.alarm(), sagas_->alarm(), outbox_ ? outbox_->alarm() : xa::kNever});
  if (alarm >= timer_at_) return;
  timer_at_ = alarm;
  timer_.at(clock_.steady(alarm), [this] {
    timer_at_ = xa::kNever;
    stir();
  });
}

void Incarnation::wind_down() {
  sagas_->scheduler().wind_down(clock_.now());
  stir();
}

bool Incarnation::at_rest() const { return engine_.at_rest() && sagas_->scheduler().at_rest(); }

std::unique_ptr<Lanes> Incarnation::end(std::unique_ptr<Incarnation> incarnation) {
  std::unique_ptr<Lanes> lanes = std::move(incarnation->lanes_);
  lanes->inspections = incarnation->admin_.release_inspections();
  lanes->sagas = std::move(incarnation->sagas_);
  lanes->outbox = std::move(incarnation->outbox_);
  if (lanes->outbox) lanes->outbox->ask_to_stop();
  incarnation.reset();
  return lanes;
}

void Incarnation::on_log(recovery::Job<xa::Log> job) { lanes_->log->push(std::move(job)); }

// Only a survey opens a connection, so the engine learns of each new one.
void Incarnation::on_resource(const std::string& name, recovery::Job<xa::Resource> job) {
  lanes_->databases.at(name).push([job = std::move(job)](DatabaseLink& link) {
    if (link.next && !link.current->is_open()) link.current = std::move(link.next);
    return job(*link.current);
  });
}

void Incarnation::reply(xa::SessionId session, const xa::Response& response) {
  clients_.reply(session, response);
}

void Incarnation::say(Severity severity, const std::string& text) { log(severity, text); }

// It outlives the incarnation, and then delivers nothing.
std::function<void(recovery::Continuation)> Incarnation::deliverer() {
  return [&loop = loop_, weak = std::weak_ptr(self_)](recovery::Continuation continuation) {
    loop.post([weak, continuation = std::move(continuation)] {
      if (weak.expired()) return;
      Incarnation& self = **weak.lock();
      continuation(self.clock_.now());
      self.stir();
    });
  };
}

std::shared_ptr<outbox::Service> Incarnation::start_outbox() {
  if (config_.routes.empty()) return nullptr;
  const auto post = deliverer();
  const auto say = [post](Severity severity, const std::string& text) {
    post([severity, text](Time) { log(severity, text); });
  };
  return std::make_shared<outbox::Service>(outbox::Surroundings{engine_, post, say}, config_.routes,
                                           config_.work_logins);
}

// A wrong password would otherwise show only when the connection next breaks.
void Incarnation::change_password(const xa::ResourceConfig& resource) {
  lanes_->databases.at(resource.info.name).push([resource](DatabaseLink& link) {
    link.next = make_resource(resource);
    return [name = resource.info.name, failure = try_out(*link.next)](Time) {
      if (failure.empty()) {
        return log(Severity::Info, fmt::format("the new password of \"{}\" works", name));
      }
      log(Severity::Warning,
          fmt::format("could not connect to \"{}\" with its new password: {}", name, failure));
    };
  });
}

}  // namespace tmd::daemon
