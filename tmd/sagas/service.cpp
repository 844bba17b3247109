#include "tmd/sagas/service.hpp"

#include <fmt/format.h>

#include <utility>

namespace tmd::sagas {
namespace {

StepResult call_over_http(const Errand& errand, const HttpService& service, http::Caller& caller,
                          const std::stop_token& stop) try {
  workflows::HttpOptions options = service.options;
  options.timeout = errand.step().timeout;
  return read_http_answer(errand, caller.call(http_request(errand, service.url), options, stop));
} catch (const xa::Problem& problem) {
  return {StepResult::Kind::Hopeless, problem.what()};
}

}  // namespace

Service::Service(Surroundings surroundings, Config config, xa::WorkLogins logins, Legacy legacy,
                 Time now)
    : around_(std::move(surroundings)),
      config_(std::move(config)),
      logins_(std::move(logins)),
      notes_(std::move(legacy.notes)),
      scheduler_(*this, config_.settings, std::move(legacy), now),
      strays_(*this, around_.engine.log(), notes_) {}

bool Service::in_use() const {
  return !config_.settings.definitions.empty() || !scheduler_.catalog().empty();
}

bool Service::suits(const Config& config, const xa::WorkLogins& logins) const {
  return config == config_ && (!in_use() || logins == logins_);
}

void Service::poll(Time now) {
  follow_provenance(now);
  strays_.poll(now);
  scheduler_.poll(now);
}

void Service::write(xa::SagaChanges changes, std::function<void(Time)> durable) {
  recovery::LogWriter& log = around_.engine.log();
  xa::SagaChanges& batch = log.amend().sagas;
  std::ranges::move(changes.records, std::back_inserter(batch.records));
  std::ranges::move(changes.forgotten, std::back_inserter(batch.forgotten));
  for (auto& [name, body] : changes.notes) batch.notes[name] = std::move(body);
  log.when_durable(std::move(durable));
}

std::string Service::log_trouble() const {
  const std::string& failure = around_.engine.coordinator().court().log_failure;
  return failure.empty() ? around_.engine.provenance().distrust()
                         : "tmd cannot write its log: " + failure;
}

// Each database has been tried, and one that bears stamps has admitted the log. Without such a
// database there is nobody to ask.
bool Service::log_judged() const {
  const recovery::Sites& sites = around_.engine.sites();
  const auto untried = [&](const auto& login) {
    return sites.at(login.first).health() == recovery::Health::Connecting;
  };
  const auto admits = [&](const auto& login) { return sites.at(login.first).admitted(); };
  return logins_.empty() ||
         (std::ranges::none_of(logins_, untried) && std::ranges::any_of(logins_, admits));
}

void Service::find(std::vector<std::string> names, Read read) {
  read_log([names = std::move(names)](xa::Log& log) { return log.find_sagas(names); },
           std::move(read));
}

void Service::read_finished(xa::SagaMark after, Time before, std::size_t limit, Read read) {
  read_log([after = std::move(after), before,
            limit](xa::Log& log) { return log.finished_sagas(after, before, limit); },
           std::move(read));
}

Access Service::access(const Place& place, Time now) {
  if (place.http) return access_to_service(place.name);
  auto workshop = workshops_.find(place.name);
  if (workshop == workshops_.end()) {
    if (!logins_.contains(place.name)) {
      return {fmt::format("tmd's config has no resource \"{}\" with tables", place.name)};
    }
    const auto note = notes_.find(Workshop::note_name(place.name));
    workshop = workshops_
                   .try_emplace(place.name, around_, logins_.at(place.name),
                                note == notes_.end() ? "" : note->second)
                   .first;
  }
  return workshop->second.access(now);
}

void Service::call(Errand errand, std::function<void(StepResult, Time)> done) {
  if (errand.step().place.http) return call_service(std::move(errand), std::move(done));
  Workshop& workshop = workshops_.at(errand.step().place.name);
  workshop.push([errand = std::move(errand), done = std::move(done)](xa::WorkConnection& database,
                                                                     const xa::Warrant& warrant) {
    return std::bind_front(done, run_sql(errand, database, warrant));
  });
}

void Service::erase_guards(const std::string& resource, std::vector<std::string> ids,
                           std::function<void(bool, Time)> done) {
  workshops_.at(resource).push([ids = std::move(ids), done = std::move(done)](
                                   xa::WorkConnection& database, const xa::Warrant& warrant) {
    return std::bind_front(done, erase_guard_rows(ids, database, warrant));
  });
}

void Service::list_guards(const std::string& resource, std::string after, Listed listed) {
  workshops_.at(resource).push([after = std::move(after), listed = std::move(listed)](
                                   xa::WorkConnection& database, const xa::Warrant& warrant) {
    return std::bind_front(listed, list_guard_rows(after, database, warrant));
  });
}

std::optional<Time> Service::stamped(const std::string& resource) const {
  if (!logins_.contains(resource)) return std::nullopt;
  return around_.engine.sites().at(resource).last_scan().value_or(Time{});
}

void Service::say(xa::Severity severity, const std::string& text) {
  around_.runtime.say(severity, text);
}

// A pardon that names no database is an operator's acceptance of whichever one comes.
void Service::follow_provenance(Time now) {
  const recovery::Provenance& provenance = around_.engine.provenance();
  const bool distrusted = !provenance.distrust().empty();
  if (std::exchange(distrusted_, distrusted) != distrusted && distrusted && in_use()) {
    scheduler_.hold(Hold::LogRestored, std::nullopt, now);
    std::set<std::string> resources = config_.resources();
    for (const auto& [name, login] : logins_) {
      if (notes_.contains(Workshop::note_name(name))) resources.insert(name);
    }
    strays_.search(resources);
  }
  if (std::exchange(pardons_, provenance.pardons()) == provenance.pardons()) return;
  for (const auto& [name, login] : logins_) {
    const recovery::Credentials known = provenance.credentials(login.owner.info);
    if (known.pardoned && !known.database) scheduler_.hold(Hold::DatabaseReplaced, name, now);
  }
}

void Service::read_log(std::function<std::vector<xa::SagaRecord>(xa::Log&)> query, Read read) {
  auto failed = [this, read](const std::string& cause, Time now) {
    say(xa::Severity::Error, "could not read the log: " + cause);
    read(std::nullopt, now);
  };
  around_.runtime.on_log(recovery::attempt<xa::Log, xa::LogError>(std::move(query), std::move(read),
                                                                  std::move(failed)));
}

Access Service::access_to_service(const std::string& name) const {
  const auto service = config_.services.find(name);
  if (service == config_.services.end()) {
    return {fmt::format("tmd's config has no service \"{}\"", name)};
  }
  return {around_.engine.provenance().distrust(), service->second.connections};
}

void Service::call_service(Errand errand, std::function<void(StepResult, Time)> done) {
  const std::string& name = errand.step().place.name;
  const HttpService& service = config_.services.at(name);
  const auto make = [](const std::stop_token& stop) {
    auto phone = std::make_unique<Phone>();
    phone->stop = stop;
    return phone;
  };
  phones_.try_emplace(name, service.connections, make, around_.post)
      .first->second.push(
          [&service, errand = std::move(errand), done = std::move(done)](Phone& phone) {
            return std::bind_front(done, call_over_http(errand, service, phone.caller, phone.stop));
          });
}

}  // namespace tmd::sagas
