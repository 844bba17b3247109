// Runs tests/protocol/client/ against xa::Committer. The timeout is 5 s, and the patience 1 s.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>

#include "tests/protocol/transcript.hpp"
#include "xa/committer.hpp"
#include "xa/company.hpp"

namespace tmd::test {
namespace {

using namespace xa;

constexpr std::array kOperations{"prepare",  "commit-one-phase",  "commit-prepared",
                                 "rollback", "rollback-prepared", "abandon"};

constexpr Time kDeadline{Duration{5000}};
constexpr Duration kStoryPatience{1000};

class ClientStory {
 public:
  std::string operator()(const Words& words) {
    const std::string& verb = words[0];
    if (verb == "no-overlap") {
      committer_ = make_committer(false);
    } else if (verb == "share") {
      committer_.share();
    } else if (verb == "joined") {
      committer_ = Committer::of_joiner({}, {"", first_branch(1), kDeadline}, kStoryPatience);
    } else if (verb == "enlist") {
      numbers_.push_back(committer_.next_number());
      names_.push_back(words.at(1));
      committer_.add(resource(words[1]), words.size() == 2);
    } else if (verb == "head-start") {
      const Committer::Work work{committer_.head_start()};
      if (!work.commands.empty()) committer_.take_head_start();
      return describe(work);
    } else if (verb == "foresee") {
      const std::optional<Committer::Conclusion> end = committer_.foresee(now_);
      return end ? describe(*end) : "";
    } else if (verb == "wait") {
      now_ += Duration{std::stoi(words.at(1))};
    } else {
      return std::visit([this](const auto& next) { return this->describe(next); }, step(words));
    }
    return {};
  }

 private:
  static Committer make_committer(bool overlap) { return {{}, kDeadline, kStoryPatience, overlap}; }

  static const ResourceInfo& resource(const std::string& name) {
    return *std::ranges::find(story_resources(), name, &ResourceInfo::name);
  }

  // The resources that one joiner has prepared.
  Sealed sealed(const Words& words) {
    Sealed result;
    for (BranchNumber number = first_branch(1);
         const std::string& name : std::span(words).subspan(1)) {
      names_.push_back(name);
      numbers_.push_back(number);
      result.joined.push_back(resource(name).branch(number++, true));
    }
    return result;
  }

  Committer::Step step(const Words& words) {
    const std::string& verb = words[0];
    if (verb == "commit") return committer_.commit(now_);
    if (verb == "rollback") return committer_.rollback({"the application said so"}, now_);
    if (verb == "replies") return committer_.worked(replies(words), now_);
    if (verb == "sent" || verb == "send-fails") return committer_.told(verb == "sent", now_);
    if (verb == "ask-fails") return committer_.unsent(now_);
    if (verb == "granted") return committer_.answered(Granted{}, now_);
    if (verb == "prepare") return committer_.prepare(now_);
    if (verb == "leave") return committer_.leave(now_);
    if (verb == "noted") return committer_.answered(Noted{}, now_);
    if (verb == "sealed") return committer_.answered(sealed(words), now_);
    if (verb == "seal-refused") return committer_.answered(Sealed{"a joiner failed", true}, now_);
    if (verb == "heard") return committer_.answered(report(words), now_);
    if (verb == "victim") {
      return committer_.answered(Report{.reason = "a deadlock", .victim = true}, now_);
    }
    if (verb == "silence") return committer_.answered({}, now_);
    throw std::invalid_argument("unknown input " + verb);
  }

  static std::vector<Reply> replies(const Words& words) {
    static const std::map<std::string, Reply> kinds{
        {"done", {Reply::Status::Done}},
        {"refused", {.status = Reply::Status::Refused, .remark = "refused"}},
        {"conflict", {.status = Reply::Status::Refused, .conflict = true, .remark = "deadlock"}},
        {"read-only", {.status = Reply::Status::Done, .twist = Reply::Twist::ReadOnly}},
        {"heuristic", {Reply::Status::Refused, {}, false, "heuristic", Reply::Twist::Heuristic}},
        {"lost", {.status = Reply::Status::Lost, .remark = "lost"}}};
    std::vector<Reply> result;
    for (const std::string& word : std::span(words).subspan(1)) result.push_back(kinds.at(word));
    return result;
  }

  // An outcome, and then the state of each branch.
  Report report(const Words& words) const {
    static const std::map<std::string, BranchState> states{{"open", BranchState::Open},
                                                           {"pending", BranchState::Pending},
                                                           {"reported", BranchState::Reported},
                                                           {"done", BranchState::Done},
                                                           {"unverified", BranchState::Unverified},
                                                           {"damaged", BranchState::Damaged}};
    Report result{.outcome = outcome_named(words.at(1))};
    for (BranchNumber number = 0; const std::string& word : std::span(words).subspan(2)) {
      result.branches.push_back({.number = numbers_.at(number),
                                 .resource = names_.at(number),
                                 .state = states.at(word),
                                 .note = word});
      ++number;
    }
    return result;
  }

  std::string describe(const Committer::Work& work) const {
    std::string text;
    for (const auto [branch, operation] : work.commands) {
      text += fmt::format("{} {}\n", kOperations.at(static_cast<std::size_t>(operation)),
                          names_.at(branch));
    }
    return text;
  }

  static std::string describe(Intent /*intent*/) { return "tell intent\n"; }
  static std::string describe(const Committer::Poll& /*poll*/) { return "poll\n"; }

  static std::string describe(const Committer::Ask& ask) {
    return std::visit(
        Match{[](const Commit&) { return "ask commit\n"; },
              [](const Abort&) { return "ask abort\n"; }, [](const Seal&) { return "ask seal\n"; },
              [](const Vote&) { return "vote\n"; }, [](const Await&) { return "await\n"; },
              [](const Why&) { return "ask why\n"; },
              [](const auto&) { return "ask something else\n"; }},
        ask.request);
  }

  std::string describe(const Release& release) const {
    std::string text = fmt::format("tell release {}", to_string(release.outcome));
    for (const BranchNumber number : release.unfinished) {
      text += ", hand over " + names_.at(std::ranges::find(numbers_, number) - numbers_.begin());
    }
    return text + '\n';
  }

  static std::string describe(const Committer::Conclusion& end) {
    std::string text = fmt::format("=> {}", to_string(end.outcome));
    if (!end.pending.empty())
      text += fmt::format(", pending on {}", fmt::join(end.pending, " and "));
    if (end.cause.retryable) text += ", retryable";
    return text + (end.cause.reason.empty() ? "\n" : fmt::format(" ({})\n", end.cause.reason));
  }

  Time now_;
  Committer committer_ = make_committer(true);
  std::vector<std::string> names_;
  std::vector<BranchNumber> numbers_;
};

class ClientTranscript : public testing::TestWithParam<std::string> {};

TEST_P(ClientTranscript, Holds) {
  ClientStory story;
  check_transcript(GetParam(), std::ref(story));
}

INSTANTIATE_TEST_SUITE_P(, ClientTranscript, testing::ValuesIn(transcripts_in("client")),
                         transcript_name);

}  // namespace
}  // namespace tmd::test
