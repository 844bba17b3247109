#include "tmd/api/gateway.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "tmd/api/json.hpp"
#include "tmd/group.hpp"
#include "tmd/status.hpp"
#include "workflows/sagas/json.hpp"
#include "xa/wire.hpp"

namespace tmd::daemon {
namespace {

constexpr std::string_view kPathPrefix = "/v1/";
constexpr xa::Duration kInquiryPatience{10'000};

// The admins' methods, and those for sagas, are named after the fields of wire::Request.
const google::protobuf::FieldDescriptor* admin_request(std::string_view method) {
  constexpr std::array kMethods{"status",     "list",         "operation", "recover", "audit",
                                "inspection", "restorePoint", "startSaga", "saga",    "listSagas"};
  if (std::ranges::count(kMethods, method) == 0) return nullptr;
  return wire::Request::descriptor()->FindFieldByCamelcaseName(std::string(method));
}

std::string_view method_of(const ApiCall& call) {
  return call.path.starts_with(kPathPrefix) ? call.path.substr(kPathPrefix.size()) : "";
}

// The schema's default action is COMMIT, which nobody should get by leaving a field out.
void require_action(std::string_view body) {
  const auto operation = from_json<google::protobuf::Struct>(body);
  const auto action = operation.fields().find("action");
  if (action != operation.fields().end() && action->second.has_string_value()) return;
  throw Rejection(HttpStatus::BadRequest, "an operation needs the name of an action");
}

std::string with_input_as_text(std::string_view body) try {
  return sagas::with_json_as_text(body);
} catch (const xa::Problem& problem) {
  throw Rejection(HttpStatus::BadRequest, fmt::format("the body is not valid: {}", problem.what()));
}

HttpStatus status_for(const wire::SagaRefusal& refusal) {
  switch (refusal.kind()) {
    case wire::SagaRefusal::INVALID: return HttpStatus::BadRequest;
    case wire::SagaRefusal::NOT_FOUND: return HttpStatus::NotFound;
    case wire::SagaRefusal::CONFLICT: return HttpStatus::Conflict;
    case wire::SagaRefusal::FORBIDDEN: return HttpStatus::Forbidden;
    default: return HttpStatus::Unavailable;
  }
}

void pass_on(const wire::Response& response, Exchange& exchange) {
  if (response.has_failure()) {
    return exchange.reject({HttpStatus::Unavailable, response.failure().message()});
  }
  if (response.has_saga_refusal()) {
    const wire::SagaRefusal& refusal = response.saga_refusal();
    return exchange.reject({status_for(refusal), refusal.message(), refusal.hint()});
  }
  const auto* kind = wire::Response::descriptor()->FindFieldByNumber(response.kind_case());
  const std::string json = to_json(response.GetReflection()->GetMessage(response, kind));
  exchange.answer(HttpStatus::Ok, response.has_saga() ? sagas::with_json_inline(json) : json);
}

}  // namespace

void Gateway::serve(const ApiCall& call) try {
  if (serve_transaction(call)) return;
  count(call);
  method_of(call) == "outcome" ? inquire(call) : serve_admin(call);
} catch (const Rejection& rejection) {
  // Its lease may be with the leader.
  if (rejection.status == HttpStatus::Gone && stands_by()) throw not_serving();
  throw;
} catch (const xa::ProtocolError& error) {
  throw Rejection(HttpStatus::Unavailable, error.what());
}

void Gateway::reply(xa::SessionId session, const xa::Response& response) {
  if (board_) board_->reply(session, response);
}

bool Gateway::idle() const {
  return (!board_ || board_->idle()) &&
         std::ranges::all_of(admins_waiting_, &std::weak_ptr<Exchange>::expired);
}

void Gateway::close() {
  leases_.revoke_all();
  board_.reset();
  for (const std::weak_ptr<Exchange>& waiting : std::exchange(admins_waiting_, {})) {
    if (const auto exchange = waiting.lock()) exchange->reject(not_serving());
  }
}

bool Gateway::serve_transaction(const ApiCall& call) {
  const std::string_view method = method_of(call);
  const auto turn = [&](const auto& request, const Leases::Deed& deed) {
    leases_.require_id(call, request.key(), request.id());
    leases_.take_turn(call, request.key(), request.step(), deed);
  };
  if (method == "begin") {
    const auto request = from_json<api::BeginRequest>(call.body);
    start(call, request.key(), request.options(), false, [&](Agent& tx) { tx.begin(request); });
  } else if (method == "join") {
    const auto request = from_json<api::JoinRequest>(call.body);
    start(call, request.key(), request.options(), true, [&](Agent& tx) { tx.join(request); });
  } else if (method == "enlist") {
    const auto request = from_json<api::EnlistRequest>(call.body);
    turn(request, [&](Agent& tx) { tx.enlist(request); });
  } else if (method == "results") {
    const auto request = from_json<api::ResultsRequest>(call.body);
    turn(request, [&](Agent& tx) { tx.take_results(request); });
  } else if (method == "rollback") {
    const auto request = from_json<api::RollbackRequest>(call.body);
    turn(request, [&](Agent& tx) { tx.rollback(request.reason()); });
  } else if (method == "commit") {
    const auto request = from_json<api::CommitRequest>(call.body);
    turn(request, [&](Agent& tx) { tx.commit(request); });
  } else if (method == "prepare") {
    turn(from_json<api::Turn>(call.body), &Agent::prepare);
  } else if (method == "wait") {
    turn(from_json<api::Turn>(call.body), &Agent::wait);
  } else if (method == "renew" || method == "leave") {
    const auto lease = from_json<api::Lease>(call.body);
    method == "renew" ? leases_.renew(call, lease.key()) : leases_.leave(call, lease.key());
    call.exchange.lock()->answer(HttpStatus::Ok, to_json(api::Nothing()));
  } else {
    return false;
  }
  return true;
}

void Gateway::start(const ApiCall& call, const std::string& key, const api::Options& options,
                    bool joining, const Leases::Deed& deed) {
  if (leases_.knows(call, key)) return leases_.take_turn(call, key, 0, deed);
  count(call);
  Switchboard& open_board = board(joining);
  if (const std::string limit = reception_.limit_reached(joining); !limit.empty()) {
    ++reception_.statistics.drops[static_cast<std::size_t>(Drop::Limit)];
    throw Rejection(HttpStatus::Unavailable, limit, "Try again shortly.");
  }
  leases_.open(call, key, options, open_board, deed);
}

void Gateway::inquire(const ApiCall& call) {
  const auto request = from_json<wire::Inquire>(call.body);
  if (!xa::TxId::parse(request.id())) {
    throw Rejection(HttpStatus::BadRequest, "that is not a tmd transaction id");
  }
  const auto heard = [waiting = call.exchange](const std::optional<xa::Response>& answer) {
    const std::shared_ptr<Exchange> exchange = waiting.lock();
    if (!exchange) return;
    if (!answer)
      return exchange->reject({HttpStatus::Unavailable, "tmd could not find out in time"});
    wire::Transaction transaction;
    xa::to_wire(std::get<xa::Report>(*answer), transaction);
    exchange->answer(HttpStatus::Ok, to_json(transaction));
  };
  Switchboard& open_board = board(false);
  open_board.inquire(call.admission.caller.identity, request.id(),
                     open_board.clock().now() + kInquiryPatience, heard);
}

// An operation by somebody else than an admin goes to the audit trail, so Admin checks the role.
void Gateway::serve_admin(const ApiCall& call) {
  const google::protobuf::FieldDescriptor* field = admin_request(method_of(call));
  if (!field) {
    throw Rejection(HttpStatus::NotFound, "there is no such method", "See docs/http.md.");
  }
  wire::Request request;
  const bool starts_saga = field->number() == wire::Request::kStartSagaFieldNumber;
  read_json(starts_saga ? with_input_as_text(call.body) : call.body,
            *request.GetReflection()->MutableMessage(&request, field));
  if (request.has_operation()) require_action(call.body);
  const bool as_standby = stands_by() && request.has_status();
  if (!reception_.open && !as_standby) throw not_serving();

  const auto respond = [waiting = call.exchange](const std::string& encoded) {
    const std::shared_ptr<Exchange> exchange = waiting.lock();
    wire::Response response;
    if (exchange && response.ParseFromString(encoded)) pass_on(response, *exchange);
  };
  std::erase_if(admins_waiting_, [](const auto& waiting) { return waiting.expired(); });
  admins_waiting_.push_back(call.exchange);
  const Caller& caller = call.admission.caller;
  const std::string encoded = request.SerializeAsString();
  try {
    as_standby ? respond(answer_as_standby(*reception_.group, caller, encoded))
               : reception_.incarnation->admin().handle(caller, encoded, respond);
  } catch (const xa::ProtocolError& error) {
    call.exchange.lock()->reject(
        {caller.admin ? HttpStatus::BadRequest : HttpStatus::Forbidden, error.what()});
  }
  if (!as_standby) reception_.incarnation->stir();
}

void Gateway::count(const ApiCall& call) {
  if (Steady::now() - second_began_ >= std::chrono::seconds(1)) {
    second_began_ = Steady::now();
    requests_.clear();
  }
  const std::size_t most = reception_.config.limits.http_requests_per_second;
  if (++requests_[call.admission.account] <= most) return;
  ++reception_.statistics.drops[static_cast<std::size_t>(Drop::Limit)];
  throw Rejection(HttpStatus::TooManyRequests,
                  fmt::format("{} has reached the limit of {} requests a second",
                              call.admission.account, most));
}

Rejection Gateway::not_serving() const {
  if (!stands_by()) {
    return {HttpStatus::Unavailable, "tmd is draining, to stop or to reload", "Try again shortly."};
  }
  const xa::Standby standby = reception_.group->standby();
  return {HttpStatus::Unavailable,
          standby.leader.empty()
              ? "this tmd is a standby, and its group has no leader"
              : fmt::format("this tmd is a standby, and \"{}\" leads", standby.leader),
          "Try the group's other daemons."};
}

Switchboard& Gateway::board(bool even_in_a_drain) {
  if (!reception_.incarnation || !(reception_.open || even_in_a_drain)) throw not_serving();
  if (!board_) board_.emplace(loop_, *reception_.incarnation);
  return *board_;
}

}  // namespace tmd::daemon
