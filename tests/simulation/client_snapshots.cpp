// tests/simulation/client_snapshots.cpp: a Client that takes snapshots of all databases.
#include "tests/simulation/client.hpp"

namespace tmd::simulation {

void Client::take_snapshots(int count) {
  thread_.start([this, count] {
    for (int i = 0; i < count; ++i) {
      thread_.sleep(stage_.chance(30) ? stage_.a_while() : stage_.up_to(20ms));
      if (connect(stage_.now() + 10s)) take_snapshot();
    }
  });
}

void Client::take_snapshot() {
  begin(10s, 1500ms);
  view_.emplace();
  bool counts = passes_gate(xa::CloseGate{});
  for (Database& database : around_.databases) counts = counts && enlist(database, false);
  counts = counts && passes_gate(xa::OpenGate{});

  const Committer::Conclusion conclusion =
      drive(counts ? committer_->commit(now()) : committer_->rollback({"no snapshot"}, now()));
  around_.referee.concluded(*tx_, *role_, conclusion);
  if (conclusion.outcome == Outcome::Committed) around_.referee.viewed(*view_);
  view_.reset();
  parts_.clear();
}

bool Client::passes_gate(const xa::Request& request) {
  stage_.moment();
  const std::optional<xa::Response> answer = tell(request) ? hear(tx_->deadline) : std::nullopt;
  if (!answer) return false;
  const std::string& refusal = std::get<xa::Checked>(*answer).refusal;
  stage_.trace(name, "hears from the gate: \"{}\"", refusal);
  if (refusal.starts_with("it took longer")) stage_.saw("a reader outstays the gate", name);
  if (refusal.find("only some") != std::string::npos) stage_.saw("a commit blocks a reader", name);
  return refusal.empty();
}

void Client::add_to_view(const Database& database) {
  for (const auto& [id, backend] : database.backends) {
    if (backend.branch.fate == Fate::Committed) view_->insert(&backend.branch);
  }
}

}  // namespace tmd::simulation
