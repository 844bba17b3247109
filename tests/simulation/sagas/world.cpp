#include "tests/simulation/sagas/world.hpp"

#include <deque>

#include "tests/simulation/sagas/orchestrator.hpp"

namespace tmd::simulation {
namespace {

using Verb = sagas::Command::Verb;

constexpr Duration kShortRetention = 40s;  // longer than any delay
constexpr Duration kTimeToEnd = 600s;

sagas::SharedDefinition any_definition(Stage& stage, std::string name) {
  sagas::Definition saga{.name = std::move(name)};
  if (stage.chance(50)) saga.deadline = stage.a_while() + 1ms;
  const int steps = 1 + stage.below(4);
  const int pivot = stage.below(steps + 1);  // none, if it is behind the last
  for (int i = 0; i < steps; ++i) {
    sagas::Step step{
        .name = fmt::format("s{}", i),
        .place = stage.one_of<sagas::Place>({{false, "db0"}, {false, "db1"}, {true, "service"}}),
        .action = {{{"act"}}},
        .pivot = i == pivot,
        .retry = {stage.one_of({1, 2, 5}), 5ms, 500ms},
        .pending_on = {202}};
    if (i < pivot && (i + 1 == steps || stage.chance(85))) {
      step.compensation = {{{"undo"}}};
      if (stage.chance(25)) step.compensation.queries[0].parameters = {"steps." + step.name};
    }
    if (stage.chance(25)) step.confirmation = {{{"confirm"}}};
    saga.steps.push_back(std::move(step));
  }
  return sagas::seal(std::move(saga));
}

class SagaWorld {
 public:
  SagaWorld(std::uint64_t seed, bool tracing, Tally& tally) : stage_(seed, tracing, tally) {
    for (const Glitch glitch :
         {Glitch::Delay, Glitch::LostReply, Glitch::Refusal, Glitch::LogFailure}) {
      stage_.set_rate(glitch, stage_.one_of({0, 5, 25}));
    }
    // Guard rows are the only evidence for a restored log, so a run has pruning or restores.
    if (!restores_) estate_.settings.retention = kShortRetention;
    for (const char* name : {"x", "y"}) {
      estate_.settings.definitions[name] = any_definition(stage_, name);
    }
    stage_.on_moment = [this, rate = stage_.one_of({0, 3, 10, 30})] {
      if (stage_.chance(rate))
        stage_.after(stage_.up_to(2ms), stage_.outside, [this] { strike(); });
    };
  }

  void run() {
    daemons_.emplace_back(estate_);
    for (int number = 1 + stage_.below(4); number > 0; --number) add_saga(number);
    patrol();
    run_until(stage_.now() + stage_.one_of({100ms, 2000ms, 10'000ms}), [] { return false; });
    stage_.calm_down();
    if (!run_until(stage_.now() + kTimeToEnd, [this] { return all_over(); })) {
      throw Violation("a saga has not ended, or is not forgotten");
    }
    // What is still on its way must change nothing.
    run_until(stage_.now() + 8s, [] { return false; });
    for (const auto& [name, truth] : estate_.places.truths) {
      const sagas::Stage end = estate_.ends.at(name);
      truth.check_end(end);
      if (end == sagas::Stage::Completed) stage_.saw("a saga is completed", name);
      if (truth.has(0, Call::Compensation)) stage_.saw("a saga is compensated", name);
    }
  }

 private:
  Orchestrator& leader() { return daemons_.back(); }

  bool run_until(Time limit, auto holds) {
    while (!holds()) {
      if (stage_.now() >= limit || !stage_.step()) return false;
    }
    return true;
  }

  bool all_over() const {
    return estate_.ends.size() == estate_.places.truths.size() &&
           (restores_ || (estate_.disk.records.empty() && estate_.places.rows_in_databases() == 0));
  }

  void add_saga(int number) {
    const sagas::SharedDefinition saga = estate_.settings.definitions.at(stage_.one_of({"x", "y"}));
    const std::string key = fmt::format("k{}", number);
    Truth& truth = estate_.places.truths[sagas::record_name(saga->name, key)] = {saga};
    if (stage_.chance(30)) truth.doomed = stage_.random() % (saga->point_of_no_return + 1);
    for (std::size_t i = 0; i < saga->steps.size(); ++i) {
      const sagas::Step& step = saga->steps[i];
      stage_.trace(key, "step {} is at {}{}{}", i, step.place.name, step.pivot ? ", the pivot" : "",
                   step.compensation.empty() ? ", without compensation" : "");
    }
    stage_.after(stage_.up_to(20ms), stage_.outside, [this, &truth, key] { start(truth, key); });
  }

  // Like a client, it repeats the start until the saga has ended.
  void start(Truth& truth, const std::string& key) {
    const std::string name = sagas::record_name(truth.definition->name, key);
    if (estate_.ends.contains(name)) return;
    const auto heard = [this, &truth, name,
                        restores = estate_.restores](const sagas::Reply& reply) {
      if (!reply.saga || restores != estate_.restores) return;
      if (truth.id.empty()) throw Violation("{} is acknowledged before it is durable", name);
      if (reply.saga->finished() && !truth.told) truth.told = reply.saga->state().stage;
    };
    Orchestrator& daemon = leader();
    daemon.after(stage_.up_to(2ms), [&daemon, &truth, key, heard](Time now) {
      daemon.scheduler().ask({truth.definition->name, key, "{}", "a client", now + 3s, heard}, now);
    });
    stage_.after(stage_.one_of({1ms, 100ms, 2000ms}), stage_.outside,
                 [this, &truth, key] { start(truth, key); });
  }

  void strike() {
    if (stage_.calm()) return;
    switch (stage_.below(restores_ ? 7 : 5)) {
      case 0:
        stage_.trace("fault", "the daemon dies");
        leader().host.alive = false;
        return take_over();
      case 1:
        stage_.trace("fault", "the leader is deposed, and runs on");
        stage_.after(stage_.a_while(), stage_.outside,
                     [&old = leader()] { old.host.alive = false; });
        return take_over();
      case 2:
        estate_.down_until[stage_.one_of({"db0", "db1", "service"})] =
            stage_.now() + stage_.a_while();
        return;
      case 3: return operate(Verb::Abort);
      case 4: return operate(stage_.chance(20) ? Verb::Skip : Verb::Retry);
      case 5: backup_ = {estate_.disk, estate_.ends}; return;
      default: return restore();
    }
  }

  void take_over() { daemons_.emplace_back(estate_); }

  // The operator starts again the sagas that the log has lost.
  void restore() {
    stage_.saw("a saga's log is restored", "fault");
    for (Orchestrator& daemon : daemons_) daemon.host.alive = false;
    ++estate_.restores;
    std::tie(estate_.disk, estate_.ends) = backup_;
    estate_.stale = true;
    take_over();
    for (auto& [name, truth] : estate_.places.truths) {
      // One that was turned back before it had any effect may run after all.
      const auto undone = [](const auto& effect) { return effect.second == Call::Compensation; };
      if (truth.told == sagas::Stage::Compensated && std::ranges::none_of(truth.effects, undone)) {
        truth.told.reset();
      }
      if (!estate_.disk.records.contains(name)) start(truth, name.substr(name.find('/') + 1));
    }
  }

  void operate(Verb verb) {
    auto& truths = estate_.places.truths;
    const std::string name = std::next(truths.begin(), stage_.below(int(truths.size())))->first;
    command(name, verb, verb == Verb::Skip);
  }

  void command(const std::string& name, Verb verb, bool overrules) {
    Orchestrator& daemon = leader();
    daemon.after(0ms, [this, &daemon, name, verb, overrules](Time now) {
      const xa::Ruling ruling = daemon.scheduler().rule(name, {verb}, now);
      if (!ruling.refusal.empty()) return;
      stage_.trace("operator", "{}: {}", name, ruling.consequence);
      if (overrules) estate_.places.truths.at(name).overruled = true;
      if (verb == Verb::Abort) stage_.saw("a saga is aborted", name);
      daemon.scheduler().obey(name, {verb}, now);
    });
  }

  // The operator retries what is parked, or skips on in a saga that has been overruled.
  void patrol() {
    leader().scheduler().for_each("", [this](const sagas::Saga& saga) {
      if (!saga.state().parked) return true;
      const std::string name = sagas::record_name(saga.definition().name, saga.state().key);
      stage_.saw("a saga is parked", name);
      const bool overruled = estate_.places.truths.at(name).overruled;
      command(name, overruled && stage_.chance(50) ? Verb::Skip : Verb::Retry, false);
      return true;
    });
    stage_.after(stage_.calm() ? 2s : stage_.up_to(500ms), stage_.outside, [this] { patrol(); });
  }

  Stage stage_;
  const bool restores_ = stage_.chance(40);
  Estate estate_{stage_};
  std::pair<SagaDisk, std::map<std::string, sagas::Stage>> backup_;
  std::deque<Orchestrator> daemons_;  // the last one leads
};

}  // namespace

void simulate_sagas(std::uint64_t seed, bool tracing, Tally& tally) {
  SagaWorld(seed, tracing, tally).run();
}

}  // namespace tmd::simulation
