// workflows/sagas/scheduler_questions.cpp: starts and queries. Either first finds out whether the
// key has a saga, in memory or else in the log.
#include <fmt/format.h>

#include <utility>

#include "workflows/sagas/scheduler.hpp"

namespace tmd::sagas {
namespace {

using Why = Refusal::Kind;

void turn_down(const Question& question, Refusal refusal) {
  question.answer({.refusal = std::move(refusal)});
}

// Leaves the input in its one spelling. Throws xa::Problem.
void normalize(Question& question) {
  if (!is_name(question.name)) throw xa::Problem("that is not the name of a saga");
  const std::string& key = question.key;
  if (key.empty() || key.size() > kMaxKey || xa::printable(key) != key) {
    throw xa::Problem(fmt::format("a key is 1 to {} bytes, without control characters", kMaxKey));
  }
  if (!question.input) return;
  if (question.input->size() > kMaxInput) {
    throw xa::Problem(fmt::format("the input has more than {} bytes", kMaxInput), "",
                      "Keep the data in a table, and pass its key.");
  }
  try {
    const Json input = Json::parse(*question.input);
    if (input.kind != Json::Kind::Object) throw xa::Problem("it must be a JSON object");
    question.input = input.str();
  } catch (const xa::Problem& problem) {
    throw xa::Problem(fmt::format("the input is not valid: {}", problem.what()));
  }
}

bool conflicts(const Question& question, const SagaState& saga) {
  if (!question.input || *question.input == saga.input) return false;
  turn_down(question, {Why::Conflict,
                       fmt::format("saga {} was started with the key \"{}\" and other input",
                                   question.name, question.key),
                       "Use a new key for new work."});
  return true;
}

}  // namespace

void Scheduler::ask(Question question, Time now) {
  try {
    normalize(question);
  } catch (const xa::Problem& problem) {
    return turn_down(question, {Why::Invalid, problem.what(), problem.hint()});
  }
  const auto entry = entries_.find(record_name(question.name, question.key));
  if (entry != entries_.end()) return attend(entry->second, question, true, now);
  to_look_up_.push_back(std::move(question));
}

void Scheduler::look_up() {
  const auto questions = std::make_shared<std::vector<Question>>(std::exchange(to_look_up_, {}));
  std::vector<std::string> names;
  names.reserve(questions->size());
  for (const Question& asked : *questions) names.push_back(record_name(asked.name, asked.key));
  looking_up_ = true;
  runtime_.find(std::move(names), [this, questions](const Runtime::Records& records, Time now) {
    looking_up_ = false;
    std::map<std::string_view, const xa::SagaRecord*> found;
    if (records) {
      for (const xa::SagaRecord& record : *records) found[record.name] = &record;
    }
    for (Question& question : *questions) {
      const std::string name = record_name(question.name, question.key);
      if (const auto entry = entries_.find(name); entry != entries_.end()) {
        attend(entry->second, question, true, now);
      } else if (!records) {
        turn_down(question, {Why::Unavailable, "tmd cannot read its log"});
      } else {
        answer_from_log(question, found.contains(name) ? found.at(name) : nullptr, now);
      }
    }
    if (now >= write_at_) write();
  });
}

void Scheduler::answer_from_log(Question& question, const xa::SagaRecord* record, Time now) {
  if (record == nullptr) {
    std::optional<Refusal> refusal = objection(question);
    return refusal ? turn_down(question, std::move(*refusal)) : start(question, now);
  }
  try {
    const Saga saga(catalog_.decode(*record));
    if (!conflicts(question, saga.state())) question.answer({&saga, true});
  } catch (const xa::LogError& error) {
    turn_down(question, {Why::Unavailable, error.what()});
  }
}

void Scheduler::attend(Entry& entry, Question& question, bool existed, Time now) {
  if (conflicts(question, entry.saga.state())) return;
  entry.waiters.push_back({question.wait_until, existed, std::move(question.answer)});
  review(entry, now);
}

// To a question about a key that has no saga. A log in trouble may just lack it.
std::optional<Refusal> Scheduler::objection(const Question& question) const {
  if (std::string trouble = runtime_.log_trouble(); !trouble.empty()) {
    return Refusal{Why::Unavailable, std::move(trouble)};
  }
  if (std::optional<Refusal> refusal = objection_of_the_past(question)) return refusal;
  if (!question.input) {
    return Refusal{
        Why::NotFound,
        fmt::format("there is no saga {} with the key \"{}\"", question.name, question.key),
        "It was never started, or ended more than saga_retention_seconds ago."};
  }
  const auto known = settings_.definitions.find(question.name);
  if (known == settings_.definitions.end()) {
    return Refusal{Why::NotFound, fmt::format("tmd's config has no saga \"{}\"", question.name)};
  }
  if (entries_.size() >= settings_.most_unfinished) {
    return Refusal{Why::Unavailable, fmt::format("tmd has reached its limit of {} unfinished sagas",
                                                 settings_.most_unfinished)};
  }
  if (input_bytes_ + question.input->size() > settings_.most_input_bytes) {
    return Refusal{Why::Unavailable,
                   fmt::format("tmd has reached its limit of {} bytes of unfinished sagas' input",
                               settings_.most_input_bytes)};
  }
  try {
    const Values values(question.name, question.key, "", Json::parse(*question.input));
    for (const Reference& reference : known->second->inputs) values.get(reference);
    for (const auto& [member, type] : known->second->input_types) {
      if (values.get(member).is(type)) continue;
      throw xa::Problem(fmt::format("\"{}\" must be of the type {}", member, type));
    }
    for (const Reference& reference : known->second->url_inputs) values.part_of_url(reference);
  } catch (const xa::Problem& problem) {
    return Refusal{Why::Invalid, fmt::format("the input does not suit saga {}: {}", question.name,
                                             problem.what())};
  }
  return std::nullopt;
}

// After a restore, a key without a record may still have had a saga.
std::optional<Refusal> Scheduler::objection_of_the_past(const Question& question) const {
  if (const auto lost = lost_.find(record_name(question.name, question.key)); lost != lost_.end()) {
    if (question.input && id_for(question) == lost->second) return std::nullopt;
    return Refusal{
        question.input ? Why::Conflict : Why::Unavailable,
        fmt::format("saga {} was started with the key \"{}\"{}, and the log has lost it",
                    question.name, question.key, question.input ? " and other input" : ""),
        "Start it again with the very same input, and it goes on."};
  }
  const auto known = settings_.definitions.find(question.name);
  if (known == settings_.definitions.end()) return std::nullopt;
  for (const Step& step : known->second->steps) {
    if (step.place.http || !runtime_.unsearched(step.place.name)) continue;
    return Refusal{Why::Unavailable,
                   fmt::format("tmd has yet to search \"{}\" for the sagas that its log has lost",
                               step.place.name)};
  }
  return std::nullopt;
}

// Nothing random goes into it. So if a log has lost the saga, the same start finds its guard rows
// again, and the services know its calls.
std::string Scheduler::id_for(const Question& question) const {
  return digest_of(fmt::format("{}\n{}\n{}", xa::log_name(log_),
                               record_name(question.name, question.key),
                               question.input.value_or("")));
}

void Scheduler::start(Question& question, Time now) {
  const SharedDefinition& definition = settings_.definitions.at(question.name);
  std::string name = record_name(question.name, question.key);
  const std::string input = question.input.value_or("");
  const bool suspect = lost_.contains(name);
  input_bytes_ += input.size();
  Saga saga({.definition = definition,
             .key = question.key,
             .id = id_for(question),
             .input = input,
             .client = std::move(question.client),
             .started = now,
             .doubt = suspect,
             .suspect = suspect,
             .results = std::vector<std::string>(definition->steps.size())});
  Entry& entry = entries_.emplace(std::move(name), Entry{std::move(saga)}).first->second;
  changed(entry, Logging::First, now);
  attend(entry, question, false, now);
}

}  // namespace tmd::sagas
