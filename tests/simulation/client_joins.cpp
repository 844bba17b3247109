// tests/simulation/client_joins.cpp: a Client that calls services, and a Client that is one.
#include "tests/simulation/client.hpp"
#include "xa/token.hpp"

namespace tmd::simulation {

// A careless initiator commits before an answer has come, or in spite of a failure.
bool Client::call_services() {
  const xa::Token token{tx_->id, std::string(xa::kSecretLength, 'a')};
  committer_->share();
  if (!tell(xa::Share{token.secret}) || !hear(tx_->deadline)) return false;
  for (Client* service : around_.services) {
    if (!service->host.alive || !service->done() || stage_.chance(25)) continue;
    Role& role = tx_->roles.emplace_back();
    service->thread_.start([service, &tx = *tx_, &role, &caller = thread_, text = token.str()] {
      service->serve(tx, role, caller, text);
    });
    const bool careless = !around_.peaceful && stage_.chance(20);
    thread_.wait_for([&] { return role.answer.has_value(); },
                     careless ? stage_.now() + stage_.up_to(10ms) : tx_->deadline);
    if (role.answer != true && !careless) return false;
  }
  return true;
}

void Client::serve(Transaction& tx, Role& role, Thread& caller, const std::string& token) {
  const auto answer = [&](bool prepared) {
    role.answer = prepared;
    caller.wake();
  };
  thread_.sleep(stage_.latency());
  if (!connect(stage_.now() + 100ms)) return answer(false);
  enter(tx, role);
  const std::optional<xa::Response> response =
      tell(xa::Join{token}) ? hear(stage_.now() + 2s) : std::nullopt;
  if (!response) return answer(false);
  const auto& joined = std::get<xa::Joined>(*response);
  if (!joined.refusal.empty()) {
    stage_.saw("a join is refused", name);
    return answer(false);
  }
  stage_.trace(name, "joins {}", tx.name);
  committer_ = Committer::of_joiner(tx.id.begun, joined, pick({10ms, 100ms, 1500ms}));

  bool enlisted = true;
  for (int count = stage_.one_of({0, 1, 1, 1, 1, 2}); count > 0 && enlisted; --count) {
    Database& database = stage_.any_of(around_.databases);
    enlisted = enlist(database, database.info.prepares && stage_.chance(85));
  }
  const bool prepares = enlisted && (around_.peaceful || stage_.chance(95));
  Step step = prepares ? committer_->prepare(now()) : committer_->rollback({"it failed"}, now());
  while (!committer_->awaits_initiator() && !std::holds_alternative<Committer::Conclusion>(step)) {
    step = advance(step);
  }
  answer(committer_->awaits_initiator());

  const bool leaves = *role.answer && !around_.peaceful && stage_.chance(8);
  if (leaves) {
    stage_.saw("a joiner leaves", name);
    session_->daemon.hang_up(*session_);
    if (std::holds_alternative<Committer::Ask>(step)) step = advance(step);
    step = committer_->leave(now());
  }
  const Committer::Conclusion conclusion = drive(step);
  stage_.trace(name, "its part of {} ends: {}", tx.name, to_string(conclusion.outcome));
  around_.referee.concluded(tx, role, conclusion);
  if (conclusion.outcome == Outcome::Committed) stage_.saw("a joiner is told: committed", name);
  if (conclusion.outcome == Outcome::RolledBack) stage_.saw("a joiner is told: rolled back", name);
  if (conclusion.outcome == Outcome::Unknown && around_.peaceful) {
    throw Violation("{} never learns the outcome of {}, though nothing went wrong", name, tx.name);
  }
  parts_.clear();
}

}  // namespace tmd::simulation
