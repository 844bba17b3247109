// client/sagas.cpp: starts sagas and asks about them. Both are safe to repeat, so a request that
// gets no answer is sent again, to whichever daemon leads by then.
#include <tmd/client.hpp>

#include <fmt/format.h>

#include <thread>

#include "client/sagas.hpp"
#include "xa/wire.hpp"

namespace tmd {
namespace client {
namespace {

constexpr xa::Duration kLongestSagaWait{30'000};  // of one request
constexpr std::size_t kMaxSagaRequest = xa::kMaxRequestSize / 2;

void require_sendable(std::string_view name, std::string_view key, std::string_view input) {
  const auto refuse = [](const char* why) { throw UsageError(Misuse::InvalidArgument, {"", why}); };
  if (name.size() + key.size() + input.size() > kMaxSagaRequest) {
    refuse("a saga's name, key or input is far too long");
  }
  for (const std::string_view text : {name, key, input}) {
    if (xa::utf8(std::string(text)) != text) refuse("a saga's name, key and input must be UTF-8");
  }
}

wire::Request saga_query(std::string_view name, std::string_view key, bool timeline) {
  require_sendable(name, key, "");
  wire::Request request;
  request.mutable_saga()->set_name(std::string(name));
  request.mutable_saga()->set_key(std::string(key));
  request.mutable_saga()->set_timeline(timeline);
  return request;
}

[[noreturn]] void throw_refusal(const wire::SagaRefusal& refusal) {
  Error::Text text{.summary = refusal.message(), .hint = refusal.hint()};
  switch (refusal.kind()) {
    case wire::SagaRefusal::CONFLICT: throw SagaConflict(std::move(text));
    case wire::SagaRefusal::FORBIDDEN:
    case wire::SagaRefusal::INVALID:
    case wire::SagaRefusal::NOT_FOUND: throw UsageError(Misuse::InvalidArgument, std::move(text));
    default: throw Unavailable(std::move(text));
  }
}

bool rests(const wire::Saga& saga) {
  return saga.state() != wire::Saga::RUNNING && saga.state() != wire::Saga::COMPENSATING;
}

// One start or query, for as long as its caller waits.
class SagaCall {
 public:
  SagaCall(SessionPool& sessions, const SagaOptions& options)
      : sessions_(sessions),
        patience_(std::clamp(options.patience, xa::Duration{1}, xa::kMaxTimeout)),
        wait_until_(after(std::clamp<xa::Duration>(options.wait, {}, std::chrono::years(1)))) {}

  // Nothing if there is no such saga.
  std::optional<wire::Saga> ask(wire::Request& request) {
    std::optional<Deadline> give_up;
    for (int attempts = 0;; ++attempts) {
      try {
        wire::Response response = exchange(request);
        if (response.has_saga()) return std::move(*response.mutable_saga());
        const wire::SagaRefusal& refusal = response.saga_refusal();
        if (refusal.kind() == wire::SagaRefusal::NOT_FOUND && request.has_saga()) return {};
        throw_refusal(refusal);
      } catch (const Unavailable& error) {
        if (!unanswered_) throw;
        if (!give_up) give_up = after(patience_);
        if (after({}) >= *give_up || timed_out_) give_up_on(request, error);
      }
      std::this_thread::sleep_for(xa::backoff(attempts, xa::Duration{2}, xa::Duration{200}));
    }
  }

  // The saga exists, so a daemon that is away only leaves the last answer standing.
  wire::Saga await(wire::Saga saga, bool timeline) {
    while (!rests(saga) && after({}) < wait_until_) {
      wire::Request request = saga_query(saga.name(), saga.key(), timeline);
      try {
        std::optional<wire::Saga> newer = ask(request);
        if (!newer) break;
        newer->set_existed(saga.existed());
        saga = std::move(*newer);
      } catch (const Unavailable&) {
        std::this_thread::sleep_until(std::min(wait_until_, after(xa::Duration{100})));
      }
    }
    return saga;
  }

 private:
  // Throws Unavailable.
  wire::Response exchange(wire::Request& request) {
    std::unique_ptr<Session> session = sessions_.take(sessions_.options().connect_timeout);
    const auto wait = std::clamp(std::chrono::ceil<xa::Duration>(wait_until_ - after({})),
                                 xa::Duration{}, kLongestSagaWait);
    const auto wait_ms = static_cast<std::uint32_t>(wait.count());
    request.has_saga() ? request.mutable_saga()->set_wait_ms(wait_ms)
                       : request.mutable_start_saga()->set_wait_ms(wait_ms);
    const Deadline deadline = after(wait + patience_);
    std::optional<wire::Response> response = session->ask(request, deadline);
    if (response && response->has_failure()) {
      throw Unavailable({"", "tmd refused the request", response->failure().message()});
    }
    if (response && (response->has_saga() || response->has_saga_refusal())) {
      sessions_.give_back(std::move(session));
      return std::move(*response);
    }
    unanswered_ = true;
    timed_out_ = after({}) >= deadline;
    throw Unavailable({"", "tmd did not answer"});
  }

  [[noreturn]] static void give_up_on(const wire::Request& request, const Unavailable& error) {
    if (!request.has_start_saga()) throw error;
    throw OutcomeUnknown({.summary = "the saga may or may not have started",
                          .detail = error.what(),
                          .hint = "Start it again with the same key and input. It runs once."});
  }

  SessionPool& sessions_;
  xa::Duration patience_;
  Deadline wait_until_;
  bool unanswered_ = false;  // a daemon may have acted on a request
  bool timed_out_ = false;
};

Saga saga_of(const wire::Saga& saga) {
  return {.name = saga.name(),
          .key = saga.key(),
          .state = static_cast<Saga::State>(saga.state()),
          .results = saga.results().text(),
          .reason = saga.reason(),
          .step = saga.step(),
          .trouble = saga.trouble(),
          .existed = saga.existed()};
}

}  // namespace

wire::Saga start_saga(SessionPool& sessions, std::string_view name, std::string_view key,
                      std::string_view input, const SagaOptions& options) {
  require_sendable(name, key, input);
  wire::Request request;
  wire::SagaStart& start = *request.mutable_start_saga();
  start.set_name(std::string(name));
  start.set_key(std::string(key));
  start.mutable_input()->set_text(std::string(input));
  SagaCall call(sessions, options);
  return call.await(call.ask(request).value(), false);
}

std::optional<wire::Saga> find_saga(SessionPool& sessions, std::string_view name,
                                    std::string_view key, bool timeline,
                                    const SagaOptions& options) {
  wire::Request request = saga_query(name, key, timeline);
  SagaCall call(sessions, options);
  std::optional<wire::Saga> saga = call.ask(request);
  if (!saga) return std::nullopt;
  return call.await(std::move(*saga), timeline);
}

}  // namespace client

Saga Client::start_saga(std::string_view name, std::string_view key, std::string_view input,
                        const SagaOptions& options) const {
  return client::saga_of(client::start_saga(*sessions_, name, key, input, options));
}

std::optional<Saga> Client::saga(std::string_view name, std::string_view key,
                                 const SagaOptions& options) const {
  const std::optional<wire::Saga> found = client::find_saga(*sessions_, name, key, false, options);
  return found ? std::optional(client::saga_of(*found)) : std::nullopt;
}

}  // namespace tmd
