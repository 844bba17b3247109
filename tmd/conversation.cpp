#include "tmd/conversation.hpp"

#include <fmt/format.h>

#include <utility>

#include "tmd/group.hpp"
#include "tmd/logging.hpp"
#include "tmd/status.hpp"
#include "xa/wire.hpp"

namespace tmd::daemon {
namespace {

// An admin who comes with this program must get in when the limits are reached.
constexpr std::string_view kOperatorsTool = "tmctl";

constexpr std::size_t kKeptBufferSize = 4096;

template <class Request>
constexpr bool kAnswered =
    !std::is_same_v<Request, xa::Begin> && !std::is_same_v<Request, xa::Enlisted> &&
    !std::is_same_v<Request, xa::Intent> && !std::is_same_v<Request, xa::RollingBack> &&
    !std::is_same_v<Request, xa::Release>;

template <class Request>
constexpr bool kStartsWork =
    std::is_same_v<Request, xa::Begin> || std::is_same_v<Request, xa::Join>;

struct Refusal : xa::ProtocolError {
  Refusal(Drop why, const std::string& complaint) : ProtocolError(complaint), drop(why) {}
  Drop drop;
};

}  // namespace

// A join adds no transaction, and helps one to finish.
std::string Reception::limit_reached(bool joining) const {
  if (incarnation->engine().coordinator().session_count() >= max_sessions) {
    return fmt::format("tmd has reached its limit of {} connections", max_sessions);
  }
  if (joining || !too_many_transactions()) return {};
  return fmt::format("tmd has reached its limit of {} unfinished transactions",
                     config.limits.transactions);
}

bool Reception::too_many_transactions() const {
  return incarnation->engine().coordinator().live_count() >= config.limits.transactions;
}

bool Conversation::hear(std::string_view bytes, const Deliver& deliver) {
  std::string_view rest = input_.append(bytes);
  try {
    while (const std::optional<std::string_view> frame =
               xa::take_frame(rest, xa::kMaxRequestSize)) {
      dispatch(xa::decode_request(*frame), deliver);
    }
  } catch (const Refusal& refusal) {
    refuse(refusal.drop, refusal.what());
    return false;
  } catch (const xa::ProtocolError& error) {
    refuse(Drop::Protocol, error.what());
    return false;
  }
  input_.erase(0, input_.size() - rest.size());
  if (!input_.empty() && input_.size() <= bytes.size()) frame_since_ = Steady::now();
  if (input_.empty() && input_.capacity() > kKeptBufferSize) input_.shrink_to_fit();
  return true;
}

void Conversation::hear_end() {
  if (!input_.empty()) refuse(Drop::Protocol, "the connection ended in the middle of a frame");
}

void Conversation::say(const xa::Response& response) { answer(xa::encode(response)); }

void Conversation::answer(const std::string& encoded) {
  owes_answer_ = false;
  xa::append_frame(output_, encoded);
}

void Conversation::dismiss() {
  if (!session_ || dismissed_at_) return;
  dismissed_at_ = Steady::now();
  xa::append_frame(output_, xa::encode(xa::Goodbye{}));
}

void Conversation::refuse(Drop drop, const std::string& complaint) {
  ++reception_.statistics.drops[static_cast<std::size_t>(drop)];
  log(xa::Severity::Warning, fmt::format("closing the connection of {}: {}", peer_, complaint));
  say(xa::Failure{complaint});
}

void Conversation::end() {
  if (session_) engine().close_session(*session_, now());
  session_.reset();
}

bool Conversation::idle() const {
  return !owes_answer_ && !(session_ && engine().coordinator().current(*session_));
}

bool Conversation::overdue(Steady::time_point since) const {
  return Steady::now() - since > reception_.config.limits.peer_timeout;
}

void Conversation::dispatch(const xa::Request& request, const Deliver& deliver) {
  if (const auto* admin = std::get_if<xa::AdminRequest>(&request);
      admin && postponed_ && reception_.group) {
    expect_answer();
    return answer(answer_as_standby(*reception_.group, caller_, admin->message));
  }
  if (postponed_ || session_.has_value() == std::holds_alternative<xa::Hello>(request)) {
    throw xa::ProtocolError("Hello must be the first request, and only the first");
  }
  std::visit(xa::Match{[&](const xa::Hello& hello) { greet(hello); },
                       [&](const xa::AdminRequest& admin) {
                         require_rights();
                         expect_answer();
                         reception_.incarnation->admin().handle(caller_, admin.message, deliver);
                       },
                       [&](const xa::CloseGate& close) { close_gate(close); },
                       [&]<class Kind>(const Kind& message) {
                         if constexpr (kStartsWork<Kind>) require_rights();
                         if constexpr (kAnswered<Kind>) expect_answer();
                         engine().handle(*session_, message, now());
                       }},
             request);
  keep_account(request);
}

void Conversation::greet(const xa::Hello& hello) {
  const Admission admission = admit_();
  caller_ = admission.caller;
  peer_ = name_of(hello.application, caller_);
  // Only the leader refuses, so that a standby with another config or version cannot hide it.
  if (reception_.group && !reception_.incarnation) return stand_by(admission.refusal.empty());
  if (!admission.refusal.empty()) throw Refusal(Drop::Access, admission.refusal);
  if (hello.version != xa::kProtocolVersion) {
    throw xa::ProtocolError(
        fmt::format("the client speaks protocol version {}, and this tmd only {}", hello.version,
                    xa::kProtocolVersion));
  }
  postponed_ = !reception_.open && !(hello.joining && reception_.incarnation);
  if (postponed_) return say(xa::Goodbye{});
  if (!caller_.admin || hello.application != kOperatorsTool) {
    const std::string limit = reception_.limit_reached(hello.joining);
    if (!limit.empty()) throw Refusal(Drop::Limit, limit);
  }

  const xa::Welcome welcome = engine().open_session(peer_, now());
  session_ = welcome.session;
  say(welcome);
  if (hello.joining && (!reception_.open || reception_.too_many_transactions())) dismiss();
}

void Conversation::stand_by(bool admitted) {
  postponed_ = true;
  const xa::Standby standby = reception_.group->standby();
  say(xa::Goodbye{admitted ? standby : xa::Standby{.failover = standby.failover}});
}

void Conversation::close_gate(const xa::CloseGate& close) {
  expect_answer();
  if (caller_.admin || caller_.takes_snapshots) return engine().handle(*session_, close, now());
  say(xa::Checked{caller_.identity + " does not have the snapshot role"});
}

// A Goodbye sends the client back to greet(), where today's roles and limits apply.
void Conversation::require_rights() const {
  if (departure_overdue()) throw Refusal(Drop::Access, "the client stayed on after a Goodbye");
}

// Begin has no answer that could refuse it. So at the limit a client's transaction runs, and the
// Goodbye that follows it leads to a refusal of the next.
void Conversation::keep_account(const xa::Request& request) {
  if (std::holds_alternative<xa::Begin>(request) || std::holds_alternative<xa::Join>(request)) {
    committing_since_.reset();
  } else if (std::holds_alternative<xa::Intent>(request) ||
             std::holds_alternative<xa::Commit>(request)) {
    if (!committing_since_) committing_since_ = Steady::now();
  } else if (const auto* release = std::get_if<xa::Release>(&request)) {
    if (committing_since_ && release->outcome == Outcome::Committed) {
      reception_.statistics.commits.observe(Steady::now() - *committing_since_);
    }
    if (reception_.too_many_transactions()) dismiss();
  }
}

// One question at a time keeps the answers in order, and bounds what a client can make us queue.
void Conversation::expect_answer() {
  if (std::exchange(owes_answer_, true) || output_.size() > xa::kMaxRequestSize) {
    throw xa::ProtocolError("a request came before the answer to the last one was read");
  }
}

}  // namespace tmd::daemon
