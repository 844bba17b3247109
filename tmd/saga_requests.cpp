#include "tmd/saga_requests.hpp"

#include <fmt/format.h>

#include "tmd/sagas/service.hpp"
#include "tmd/sagas/views.hpp"
#include "xa/tmd.pb.h"

namespace tmd::daemon {
namespace {

constexpr std::uint32_t kLongestSagaWaitMs = 60'000;

// A saga that has left the config goes by the definition that it started with.
void ask_about_saga(const AdminContext& context, const Caller& caller, const auto& request,
                    std::optional<std::string> input, sagas::Detail detail,
                    const Respond& respond) {
  sagas::Scheduler& scheduler = context.sagas.scheduler();
  const auto forbid = [respond, who = caller.identity] {
    respond(sagas::response_of({sagas::Refusal::Kind::Forbidden, who + " may not use that saga",
                                "See \"users\" and \"certificates\" in its table of the config."}));
  };
  const auto& definitions = scheduler.settings().definitions;
  const auto known = definitions.find(request.name());
  const bool cleared =
      caller.admin || (known != definitions.end() &&
                       (!known->second->restricted || caller.sagas.contains(request.name())));
  if (!cleared && known != definitions.end()) return forbid();

  auto answer = [&context, &scheduler, cleared, detail, forbid,
                 respond](const sagas::Reply& reply) {
    if (!reply.saga) return respond(sagas::response_of(reply.refusal));
    if (!cleared && reply.saga->definition().restricted) return forbid();
    wire::Response response;
    sagas::describe(scheduler, *reply.saga, detail, context.clock.now(), *response.mutable_saga());
    response.mutable_saga()->set_existed(reply.existed);
    respond(response);
  };
  const xa::Time now = context.clock.now();
  const xa::Duration wait(std::min(request.wait_ms(), kLongestSagaWaitMs));
  scheduler.ask({request.name(), request.key(), std::move(input), caller.identity, now + wait,
                 std::move(answer)},
                now);
}

// In its one spelling. Throws xa::Problem.
std::string result_of_skipped(const wire::Operation& request) {
  if (request.result().empty()) return {};
  if (request.action() != wire::Operation::SKIP_SAGA) throw xa::Problem("only a skip takes one");
  if (request.result().size() > sagas::kMaxResult) {
    throw xa::Problem(fmt::format("it has more than {} bytes", sagas::kMaxResult));
  }
  return sagas::Json::parse(request.result()).str();
}

recovery::Plan plan_saga_command(sagas::Scheduler& scheduler, const wire::Operation& request,
                                 sagas::Command command, xa::Time now) {
  try {
    command.result = result_of_skipped(request);
  } catch (const xa::Problem& problem) {
    return {{fmt::format("the result is not valid: {}", problem.what())}};
  }
  return {scheduler.rule(request.target(), command, now),
          [&scheduler, name = request.target(), command](const recovery::Plan::Done& done,
                                                         xa::Time at) {
            scheduler.obey(name, command, at);
            scheduler.flush([done](xa::Time flushed) { done("", flushed); });
          }};
}

}  // namespace

void start_saga(const AdminContext& context, const Caller& caller, const wire::SagaStart& request,
                const Respond& respond) {
  ask_about_saga(context, caller, request, request.has_input() ? request.input().text() : "{}",
                 sagas::Detail::Results, respond);
}

void show_saga(const AdminContext& context, const Caller& caller, const wire::SagaQuery& request,
               const Respond& respond) {
  ask_about_saga(context, caller, request, std::nullopt,
                 request.timeline() ? sagas::Detail::Timeline : sagas::Detail::Results, respond);
}

void list_sagas(const AdminContext& context, const wire::SagaListRequest& request,
                const Respond& respond) {
  sagas::list(context.sagas.scheduler(), context.sagas, request, context.clock.now(), respond);
}

void count_sagas(const AdminContext& context, wire::Status& status) {
  if (!context.sagas.in_use()) return;
  wire::SagaCounts& counts = *status.mutable_sagas();
  for (const auto& [name, census] :
       sagas::census_of(context.sagas.scheduler(), context.clock.now())) {
    counts.set_running(counts.running() + census.running);
    counts.set_compensating(counts.compensating() + census.compensating);
    counts.set_parked(counts.parked() + census.parked);
  }
}

bool plan_for_saga(const AdminContext& context, const wire::Operation& request,
                   recovery::Operation& operation) {
  using Verb = sagas::Command::Verb;
  sagas::Command command{.signature = fmt::format("{} ({})", operation.reason, operation.actor)};
  const auto choose = [&](Verb verb, const char* name) {
    command.verb = verb;
    operation.verb = name;
  };
  switch (request.action()) {
    case wire::Operation::RETRY_SAGA: choose(Verb::Retry, "saga-retry"); break;
    case wire::Operation::SKIP_SAGA: choose(Verb::Skip, "saga-skip"); break;
    case wire::Operation::ABORT_SAGA: choose(Verb::Abort, "saga-abort"); break;
    case wire::Operation::DENY_SAGA_ACTION: choose(Verb::Deny, "saga-abort"); break;
    default: return false;
  }
  operation.target = request.target();
  operation.planner = [&context, request, command] {
    return plan_saga_command(context.sagas.scheduler(), request, command, context.clock.now());
  };
  return true;
}

}  // namespace tmd::daemon
