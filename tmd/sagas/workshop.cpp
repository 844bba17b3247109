#include "tmd/sagas/workshop.hpp"

#include <fmt/format.h>

#include <utility>

#include "adapters/guard/provision.hpp"
#include "adapters/guard/sql.hpp"
#include "tmd/workflows/connections.hpp"
#include "workflows/sagas/calls.hpp"

namespace tmd::sagas {
namespace {

constexpr Duration kLookInterval{1000};

}  // namespace

Workshop::Workshop(Surroundings surroundings, xa::WorkLogin login, std::string noted)
    : around_(std::move(surroundings)),
      login_(std::move(login)),
      noted_(std::move(noted)),
      pool_(
          login_.connections,
          [this](const std::stop_token& stop) {
            return std::make_unique<Bench>(
                Bench{workflows::make_connection(login_.worker, stop), stop});
          },
          around_.post) {}

Access Workshop::access(Time now) {
  const std::string& name = login_.owner.info.name;
  workflows::Clearance clearance = workflows::clearance(around_.engine, name);
  if (!clearance.obstacle.empty()) return {std::move(clearance.obstacle)};
  if (clearance.warrant == warrant_) return {"", login_.connections};
  if (now >= look_at_) provide_table(clearance.warrant);
  return {gap_.empty() ? fmt::format("tmd is looking at the guard table of \"{}\"", name) : gap_};
}

void Workshop::push(Job job) {
  pool_.push([job = std::move(job), warrant = warrant_](Bench& bench) {
    return job(*bench.connection, warrant);
  });
}

void Workshop::provide_table(const xa::Warrant& warrant) {
  look_at_ = kNever;
  pool_.push([this, warrant, is_new = warrant.database != noted_](const Bench& bench) {
    const xa::ResourceInfo& info = login_.owner.info;
    const std::string gap = adapters::provide_table(
        login_, warrant, guard::Sql(info.dialect, info.schema).work_table(), is_new, bench.stop);
    const GuardRows older =
        is_new && gap.empty() ? list_guard_rows("", *bench.connection, warrant) : std::nullopt;
    return [this, warrant, gap, older](Time now) {
      if (older && !older->empty()) warn_of(older->front());
      take_table(warrant, gap, now);
    };
  });
}

void Workshop::warn_of(const std::string& older_row) const {
  around_.runtime.say(
      xa::Severity::Warning,
      fmt::format("tmd_guard on \"{}\" has rows from before this log used it, such as of the saga "
                  "{}. If their log was lost, some of those sagas may be half done",
                  login_.owner.info.name, record_name_in(older_row)));
}

void Workshop::take_table(const xa::Warrant& warrant, const std::string& gap, Time now) {
  const std::string& name = login_.owner.info.name;
  if (!gap.empty()) {
    look_at_ = now + kLookInterval;
    const std::string text =
        fmt::format("sagas cannot use \"{}\": {}{}", name, gap,
                    warrant.database == noted_
                        ? " (If the table was lost, restore its rows too, or steps may run again.)"
                        : "");
    if (std::exchange(gap_, text) != text) around_.runtime.say(xa::Severity::Error, text);
    return;
  }
  recovery::LogWriter& log = around_.engine.log();
  log.amend().sagas.notes[note_name(name)] = noted_ = warrant.database;
  log.when_durable([this, warrant](Time) {
    warrant_ = warrant;
    gap_.clear();
    look_at_ = {};
  });
}

}  // namespace tmd::sagas
