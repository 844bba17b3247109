#include "tests/simulation/sagas/places.hpp"

#include "workflows/sagas/records.hpp"

namespace tmd::simulation {
namespace {

// Its definition says that it leaves nothing to undo.
bool harmless(const sagas::Definition& saga, std::size_t step) {
  return step <= saga.point_of_no_return && !saga.steps[step].pivot &&
         saga.steps[step].compensation.empty();
}

void require(bool holds, const Errand& errand, std::string_view otherwise) {
  if (holds) return;
  throw Violation("the {} of step {} of {} takes effect {}", guard::name_of(errand.call),
                  errand.position, errand.key, otherwise);
}

}  // namespace

void Truth::take_effect(const Errand& errand) {
  const std::size_t step = errand.position;
  require(!id.empty(), errand, "before the start is durable");
  require(effects.emplace(step, errand.call).second, errand, "twice");
  require(turned || errand.call != Call::Compensation, errand, "before the turn is durable");
  if (overruled || (errand.call == Call::Action && harmless(*definition, step))) return;

  for (std::size_t other = 0; other < definition->steps.size(); ++other) {
    const bool stands = has(other, Call::Action) && !has(other, Call::Compensation);
    if (errand.call == Call::Compensation) {
      require(other <= step || !stands || harmless(*definition, other), errand,
              "while a later step stands");
    } else if (other < step || errand.call == Call::Confirmation) {
      require(stands, errand, "though a step that it needs does not stand");
      require(errand.results[other] == results.at(other), errand, "with a wrong result");
    }
  }
}

void Truth::check_end(sagas::Stage end) const {
  if (overruled) return;
  if (told.value_or(end) != end) throw Violation("a client was told of another end");
  for (std::size_t step = 0; step < definition->steps.size(); ++step) {
    const bool stands = has(step, Call::Action) && !has(step, Call::Compensation);
    const bool confirms = !definition->steps[step].confirmation.empty();
    if (end == sagas::Stage::Completed ? !stands || has(step, Call::Confirmation) != confirms
                                       : stands && !harmless(*definition, step)) {
      throw Violation("step {} is at odds with the end of its saga", step);
    }
  }
}

StepResult Places::call_database(const Errand& errand, std::uint32_t incarnation) {
  using Kind = StepResult::Kind;
  if (stamps[errand.step().place.name] != incarnation) {
    stage_.saw("a saga's call from a deposed leader is refused", errand.key);
    return {Kind::Untried};
  }
  if (stage_.befalls(Glitch::Refusal)) return {stage_.one_of({Kind::Failed, Kind::Untried})};

  const auto found = database_rows_.find(errand.guard_row());
  Row row = found == database_rows_.end() ? Row() : found->second;
  if (errand.call == Call::Compensation && row.state == guard::State::New) return {Kind::Hopeless};
  const auto [verdict, next] = guard::rule(errand.call, row.state);
  if (verdict == guard::Verdict::Run) {
    if (turns_down(errand)) return {Kind::Rejected};
    work(errand, row);
  }
  row.state = next;
  if (next != guard::State::New) database_rows_[errand.guard_row()] = row;
  if (verdict == guard::Verdict::Run) return {Kind::Done, "", row.result};
  if (verdict == guard::Verdict::Repeated) return {Kind::Found, "", row.result};
  return {verdict == guard::Verdict::Needless && errand.call != Call::Fence ? Kind::Done
                                                                            : Kind::Refused};
}

// Like tmd::Guard, behind a gateway that has answers of its own.
int Places::call_service(const Errand& errand, std::string& body) {
  if (stage_.befalls(Glitch::Refusal)) return stage_.one_of({202, 409, 429, 503});
  Row& row = service_rows_[errand.guard_row()];
  const auto [verdict, next] = guard::rule(errand.call, row.state);
  if (errand.call == Call::Action && row.state == guard::State::Fenced && truth_of(errand).turned) {
    stage_.saw("a saga's late action is refused", errand.key);
  }
  if (verdict == guard::Verdict::Run) {
    if (turns_down(errand)) {
      if (errand.call != Call::Action || errand.position > errand.definition->point_of_no_return) {
        return 409;
      }
      row.state = guard::State::Fenced;
      return 422;
    }
    work(errand, row);
  }
  row.state = next;
  body = row.result;
  return verdict == guard::Verdict::Refused ? 422 : 200;
}

bool Places::erase(const std::string& database, const std::vector<std::string>& ids,
                   std::uint32_t incarnation) {
  if (stamps[database] != incarnation || stage_.befalls(Glitch::Refusal)) return false;
  for (const std::string& id : ids) database_rows_.erase(id);
  return true;
}

Truth& Places::truth_of(const Errand& errand) {
  return truths.at(sagas::record_name(errand.definition->name, errand.key));
}

bool Places::turns_down(const Errand& errand) {
  return stage_.befalls(Glitch::Refusal) ||
         (errand.call == Call::Action && truth_of(errand).doomed == errand.position);
}

void Places::work(const Errand& errand, Row& row) {
  stage_.trace(errand.key, "the {} of step {} takes effect", guard::name_of(errand.call),
               errand.position);
  Truth& truth = truth_of(errand);
  truth.take_effect(errand);
  if (errand.call != Call::Action) return;
  row.result = truth.results[errand.position] = fmt::format("{{\"id\":{}}}", stage_.below(1000));
}

}  // namespace tmd::simulation
