#include "recovery/gate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace tmd::recovery {
namespace {

// Long enough for a restart's transactions to be settled. Commits go on meanwhile.
constexpr Duration kReadersPatience{2000};
constexpr Duration kNextTry{10};

// A client that committed with Until::Durable may not report back until much later.
constexpr Duration kClientsGrace{50};

constexpr const char* kDisturbed =
    "tmd committed a branch meanwhile, for an operator or after a failover";

}  // namespace

void Gate::enter(Reader reader, Answer answer, Time now) {
  if (!visits_.try_emplace(reader, Visit{Place::Waiting, now, std::move(answer)}).second) {
    throw xa::ProtocolError("the gate was asked to close twice");
  }
}

// Commits go on at once. Only the reader waits for the write.
void Gate::leave(Reader reader, Answer answer, Time now) {
  const auto visit = visits_.extract(reader);
  if (!visit || visit.mapped().answer) throw xa::ProtocolError("the gate was not closed");
  if (visit.mapped().place == Place::Expelled) return answer(visit.mapped().refusal, now);
  if (closure_->disturbed) return answer(kDisturbed, now);
  // A commit can come undone in a crash, and the check of a reader is then the first to notice.
  if (const std::string doubt = around_.loose_end(); !doubt.empty()) return answer(doubt, now);
  log_.flush([answer = std::move(answer)](const std::string& failure, Time at) {
    answer(failure.empty() ? "" : "tmd cannot write its log: " + failure, at);
  });
}

void Gate::forget(Reader reader) { visits_.erase(reader); }

void Gate::poll(Time now) {
  if (!closure_ && now >= open_until_ && anyone_is(Place::Waiting)) try_to_close(now);
  if (closure_ && !closure_->quiet) drain(now);
  if (!closure_) return;
  if (closure_->disturbed) {
    open(kDisturbed, now);
  } else if (!anyone_is(Place::Entering) && !anyone_is(Place::Inside)) {
    open("", now);
  } else if (now >= closure_->since + limit_) {
    open(closure_->quiet
             ? fmt::format("it took longer than the {} ms that commits may wait", limit_.count())
             : unfinished(closure_->draining.front()),
         now);
  }
}

Time Gate::alarm() const {
  if (!closure_) return anyone_is(Place::Waiting) ? open_until_ : kNever;
  const bool graceful = !closure_->quiet && !closure_->hastened;
  return closure_->since + (graceful ? std::min(kClientsGrace, limit_) : limit_);
}

void Gate::try_to_close(Time now) {
  if (const std::string refusal = obstacle(); !refusal.empty()) {
    open_until_ = now + kNextTry;
    return answer_all(Place::Waiting, refusal, now, now - kReadersPatience);
  }
  closure_ = {now};
  for (auto& [reader, visit] : visits_) {
    if (visit.place == Place::Waiting) visit.place = Place::Entering;
  }
}

// An operator can add to the list, so it is read again whenever it has run out.
void Gate::drain(Time now) {
  std::vector<TxId>& draining = closure_->draining;
  std::erase_if(draining, [this](const TxId& id) { return !coordinator_.is_committing(id); });
  if (draining.empty()) draining = coordinator_.committing();
  if (draining.empty()) {
    closure_->quiet = true;
    answer_all(Place::Entering, "", now);
  } else if (now >= closure_->since + kClientsGrace) {
    closure_->hastened = true;
    for (const TxId& id : draining) coordinator_.hasten(id, now);
  }
}

void Gate::open(const std::string& refusal, Time now) {
  const Closure closure = *std::exchange(closure_, std::nullopt);
  open_until_ = now + (now - closure.since);
  for (auto& [reader, visit] : visits_) {
    if (visit.place == Place::Inside) visit = {.place = Place::Expelled, .refusal = refusal};
  }
  answer_all(Place::Entering, refusal, now);
  for (const Continuation& commit : closure.held) commit(now);
}

// Lets in, or turns away, those in that place who came no later than `since`.
void Gate::answer_all(Place place, const std::string& refusal, Time now, Time since) {
  std::vector<Answer> answers;
  for (auto entry = visits_.begin(); entry != visits_.end();) {
    Visit& visit = entry->second;
    const bool due = visit.place == place && visit.since <= since;
    if (due) {
      answers.push_back(std::exchange(visit.answer, nullptr));
      visit.place = Place::Inside;
    }
    entry = due && !refusal.empty() ? visits_.erase(entry) : std::next(entry);
  }
  for (const Answer& answer : answers) answer(refusal, now);
}

bool Gate::anyone_is(Place place) const {
  return std::ranges::any_of(visits_,
                             [&](const auto& entry) { return entry.second.place == place; });
}

// A commit that the daemon has taken over may take long, so nothing is held up for it.
std::string Gate::obstacle() const {
  for (const TxId& id : coordinator_.committing()) {
    if (std::ranges::any_of(coordinator_.report(id)->branches, &xa::Branch::taken_over)) {
      return unfinished(id);
    }
  }
  return around_.loose_end();
}

std::string Gate::unfinished(const TxId& id) const {
  std::string text = id.str() + " may be committed on only some databases";
  for (const xa::Branch& branch : around_.explained(*coordinator_.report(id)).branches) {
    if (!branch.outstanding()) continue;
    text += fmt::format("; on \"{}\", {}", branch.resource,
                        branch.note.empty() ? "it has not finished" : branch.note);
  }
  return text;
}

}  // namespace tmd::recovery
