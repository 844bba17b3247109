// Runs tests/protocol/daemon/ against xa::Coordinator. Each story has one transaction. A line that
// starts with "joiner" or "second-joiner" comes from that client, and not from the initiator.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>

#include "tests/protocol/transcript.hpp"
#include "xa/coordinator.hpp"
#include "xa/token.hpp"

namespace tmd::test {
namespace {

using namespace xa;

constexpr std::array kClients{"app", "joiner", "second-joiner"};  // by session, from 1
constexpr const char* kSecret = "0123456789abcdef0123456789abcdef";

std::string branch_states(const std::vector<Branch>& branches) {
  std::string text;
  for (const Branch& branch : branches) {
    text += fmt::format(" {}={}", branch.resource, to_string(branch.state));
  }
  return text;
}

std::string summary(const Report& report) {
  return fmt::format("{}{}{}", to_string(report.outcome), branch_states(report.branches),
                     report.reason.empty() ? "" : " (" + report.reason + ')');
}

class DaemonStory final : Actions {
 public:
  DaemonStory() { start(); }

  std::string operator()(Words words) {
    const auto* joiner = std::ranges::find(kClients, words[0]);
    speaker_ = joiner == kClients.end() ? 1 : static_cast<SessionId>(joiner - kClients.begin() + 1);
    if (joiner != kClients.end()) words.erase(words.begin());
    try {
      if (!from_client(words) && !from_company(words) && !from_log(words) &&
          !from_databases(words)) {
        from_people(words);
      }
    } catch (const ProtocolError& error) {
      print("protocol error: {}", error.what());
    }
    return std::exchange(output_, "");
  }

 private:
  template <class... Values>
  void print(fmt::format_string<Values...> format, Values&&... values) {
    output_ += fmt::format(format, std::forward<Values>(values)...) + '\n';
  }

  void start() {
    coordinator_ = std::make_unique<Coordinator>(static_cast<Actions&>(*this), id_.log,
                                                 ++incarnation_, now_, story_resources(), true);
    for (const char* client : kClients) coordinator_->open_session(client, now_);
    if (durable_ && !durable_->finished) coordinator_->adopt(*durable_, {}, now_);
  }

  bool from_client(const Words& words) {
    const std::string& verb = words[0];
    if (verb == "begin") {
      coordinator_->begin(speaker_, {id_.sequence, id_.begun, Duration{5000}}, now_);
    } else if (verb == "enlist") {
      if (speaker_ != id_.session) joined_.emplace(words.at(1), next_numbers_[speaker_]++);
      coordinator_->enlisted(speaker_, {words.at(1), words.size() > 2}, now_);
    } else if (verb == "intent") {
      coordinator_->intent(speaker_, now_);
    } else if (verb == "ask-commit") {
      Commit commit;
      if (words.size() > 1) commit.ended.push_back(branch(words.at(2)).number);
      coordinator_->commit(speaker_, commit, now_);
    } else if (verb == "ask-abort") {
      coordinator_->abort(speaker_, {"a branch was lost"}, now_);
    } else if (verb == "rolling-back") {
      coordinator_->rolling_back(speaker_, now_);
    } else if (verb == "release") {
      Release release{outcome_named(words.at(1)), speaker_ == id_.session ? "" : "no seats"};
      if (words.size() > 2) release.unfinished.push_back(branch(words.at(3)).number);
      if (words.back() == "undone") release.undone = release.unfinished;
      coordinator_->release(speaker_, release, now_);
    } else if (verb == "disconnect") {
      coordinator_->close_session(speaker_, now_);
    } else {
      return false;
    }
    return true;
  }

  bool from_company(const Words& words) {
    const std::string& verb = words[0];
    if (verb == "share") {
      coordinator_->share(speaker_, {kSecret});
    } else if (verb == "join") {
      const Token token{id_, words.size() > 1 ? std::string(kSecretLength, '0') : kSecret};
      const Joined joined = coordinator_->join(speaker_, {token.str()}, now_);
      next_numbers_[speaker_] = joined.first_branch;
      if (!joined.refusal.empty()) print("refused: {}", joined.refusal);
    } else if (verb == "vote") {
      coordinator_->vote(speaker_, {}, now_);
    } else if (verb == "seal") {
      coordinator_->seal(speaker_, words.size() > 1 ? Seal{std::stoi(words[1])} : Seal{}, now_);
    } else if (verb == "await") {
      if (coordinator_->await(speaker_, now_)) print("look it up in the log");
    } else {
      return false;
    }
    return true;
  }

  bool from_log(const Words& words) {
    if (words[0] == "log-durable") {
      coordinator_->log_mended();
      for (const Decision& decision : std::exchange(unsynced_, {})) {
        durable_ = decision;
        coordinator_->recorded(id_, now_);
      }
    } else if (words[0] == "log-fails") {
      coordinator_->log_failed("disk full");
    } else if (words[0] == "crash-and-restart") {
      unsynced_.clear();
      now_ += Duration{1};
      start();
    } else {
      return false;
    }
    return true;
  }

  bool from_databases(const Words& words) {
    static const std::map<std::string, Finding> findings{{"committed", Finding::Committed},
                                                         {"rolled-back", Finding::RolledBack},
                                                         {"vanished", Finding::Vanished},
                                                         {"split", Finding::Split},
                                                         {"prepared", Finding::Prepared}};
    if (words[0] == "finding") {
      coordinator_->settled(branch(words.at(1)), findings.at(words.at(2)), now_);
    } else if (words[0] == "scan") {
      const Coordinator::Claim claim = coordinator_->found(branch(words.at(1)), now_);
      if (claim == Coordinator::Claim::Dormant) print("look it up in the log");
      if (claim == Coordinator::Claim::Uncovered) print("leave it alone");
    } else if (words[0] == "lock-waiter") {
      const bool watched = watched_.erase(words.at(1)) > 0;
      watched ? coordinator_->has_waiters(branch(words[1]), now_) : print("nobody looks");
    } else if (words[0] == "refuse") {
      coordinator_->object(words.at(1), "fsync is off");
    } else {
      return false;
    }
    return true;
  }

  void from_people(const Words& words) {
    if (words[0] == "wait") {
      coordinator_->wake(now_ += Duration{std::stoi(words.at(1))});
    } else if (words[0] == "inquire") {
      const std::optional<Report> report = coordinator_->report(id_);
      print("{}", report ? summary(*report) : "not live");
    } else if (words[0] == "operator") {
      Intervention intervention{.signature = "ticket 7"};
      if (words.at(1) != "forget") {
        intervention.resolution = words[1] == "commit" ? Resolution::Commit : Resolution::Abort;
      }
      if (words.size() > 2) intervention.branch = branch(words[2]).number;
      const Ruling ruling = coordinator_->rule(id_, intervention).value();
      if (!ruling.refusal.empty()) return print("refused: {}", ruling.refusal);
      print("{}", ruling.needs_force ? "needs force" : "allowed");
      coordinator_->intervene(id_, intervention, now_);
    } else {
      FAIL() << "unknown input " << words[0];
    }
  }

  // Every initiator enlists "stock" second, if at all.
  BranchId branch(const std::string& resource) const {
    if (joined_.contains(resource)) return {id_, joined_.at(resource), resource};
    return {id_, static_cast<BranchNumber>(resource == "stock" || resource == "queue"), resource};
  }

  void answer(SessionId session, const Response& response) override {
    const auto sealed = [](const Sealed& seal) {
      return seal.refusal.empty() ? "sealed" + branch_states(seal.joined)
                                  : "refused: " + seal.refusal;
    };
    print("answer {}{}", session == id_.session ? "" : kClients.at(session - 1) + std::string(": "),
          std::visit(Match{[](const Report& report) { return summary(report); }, sealed,
                           [](const Noted&) { return std::string("noted"); },
                           [](const auto&) { return std::string("granted"); }},
                     response));
  }

  void record(const Decision& decision, Haste haste) override {
    unsynced_.push_back(decision);
    print("log {} {}{}{}", haste == Haste::Now ? "now" : "soon",
          decision.intent ? "intent" : to_string(decision.resolution),
          decision.damaged() ? " damaged" : "", decision.finished ? " finished" : "");
  }

  void settle(const Order& order) override {
    print("order {} {}{}{}", order.resolution ? to_string(*order.resolution) : "observe",
          order.branch.resource, order.due > now_ ? " later" : "",
          order.evict_at > now_ ? ", sparing its connection" : "");
  }

  void watch(const BranchId& id) override { watched_.insert(id.resource); }

  void prune_witness(const BranchId& id) override { print("prune witness {}", id.resource); }

  void damaged(const Decision& /*decision*/, const Branch& branch, Time /*now*/) override {
    print("damage on {}: {}", branch.resource, branch.note);
  }

  void say(Severity /*severity*/, const std::string& /*text*/) override {}

  std::set<std::string> watched_;
  Time now_{Duration{1'000'000}};
  TxId id_{.log = 1, .begun = now_, .incarnation = 1, .session = 1, .sequence = 1};
  std::uint32_t incarnation_ = 0;
  SessionId speaker_ = 1;
  std::map<SessionId, BranchNumber> next_numbers_;
  std::map<std::string, BranchNumber> joined_;  // by resource
  std::unique_ptr<Coordinator> coordinator_;
  std::vector<Decision> unsynced_;
  std::optional<Decision> durable_;
  std::string output_;
};

class DaemonTranscript : public testing::TestWithParam<std::string> {};

TEST_P(DaemonTranscript, Holds) {
  DaemonStory story;
  check_transcript(GetParam(), std::ref(story));
}

INSTANTIATE_TEST_SUITE_P(, DaemonTranscript, testing::ValuesIn(transcripts_in("daemon")),
                         transcript_name);

}  // namespace
}  // namespace tmd::test
