#include "tmd/conversation.hpp"

#include <fmt/core.h>

#include <utility>

#include "tmd/logging.hpp"
#include "xa/wire.hpp"

namespace tmd::daemon {
namespace {

template <class Request>
constexpr bool kAnswered =
    std::is_same_v<Request, xa::Check> || std::is_same_v<Request, xa::Commit> ||
    std::is_same_v<Request, xa::Abort> || std::is_same_v<Request, xa::Inquire>;

}  // namespace

bool Conversation::hear(std::string_view bytes, const Deliver& deliver) {
  std::string_view rest = input_.append(bytes);
  try {
    while (const std::optional<std::string_view> frame =
               xa::take_frame(rest, xa::kMaxRequestSize)) {
      dispatch(xa::decode_request(*frame), deliver);
    }
  } catch (const xa::ProtocolError& error) {
    refuse(error.what());
    return false;
  }
  input_.erase(0, input_.size() - rest.size());
  return true;
}

void Conversation::hear_end() {
  if (!input_.empty()) refuse("the connection ended in the middle of a frame");
}

void Conversation::say(const xa::Response& response) {
  if (!std::holds_alternative<xa::Goodbye>(response)) owes_answer_ = false;
  xa::append_frame(output_, xa::encode(response));
}

void Conversation::end() {
  if (session_) engine_.close_session(*std::exchange(session_, std::nullopt), clock_.now());
}

bool Conversation::idle() const {
  return !owes_answer_ && !(session_ && engine_.coordinator().current(*session_));
}

void Conversation::dispatch(const xa::Request& request, const Deliver& deliver) {
  if (session_.has_value() == std::holds_alternative<xa::Hello>(request)) {
    throw xa::ProtocolError("Hello must be the first request, and only the first");
  }
  std::visit(xa::Match{[&](const xa::Hello& hello) { greet(hello); },
                       [&](const xa::AdminRequest& admin) {
                         expect_answer();
                         admin_.handle(caller_, admin.message, deliver);
                       },
                       [&]<class Kind>(const Kind& message) {
                         if constexpr (kAnswered<Kind>) expect_answer();
                         engine_.handle(*session_, message, clock_.now());
                       }},
             request);
}

void Conversation::greet(const xa::Hello& hello) {
  if (hello.version != xa::kProtocolVersion) {
    throw xa::ProtocolError(
        fmt::format("the client speaks protocol version {}, and this tmd only {}", hello.version,
                    xa::kProtocolVersion));
  }
  if (!hello.application.empty()) peer_ = fmt::format("{} ({})", hello.application, peer_);
  const xa::Welcome welcome = engine_.open_session(peer_, clock_.now());
  session_ = welcome.session;
  say(welcome);
}

void Conversation::refuse(const std::string& complaint) {
  log(xa::Severity::Warning, fmt::format("closing the connection of {}: {}", peer_, complaint));
  say(xa::Failure{complaint});
}

// One question at a time keeps the answers in order, and bounds what a client can make us queue.
void Conversation::expect_answer() {
  if (std::exchange(owes_answer_, true) || output_.size() > xa::kMaxRequestSize) {
    throw xa::ProtocolError("a request came before the answer to the last one was read");
  }
}

void Conversation::answer(const std::string& encoded) {
  owes_answer_ = false;
  xa::append_frame(output_, encoded);
}

}  // namespace tmd::daemon
