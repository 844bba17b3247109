#include "admin-cli/sagas.hpp"

#include <fmt/format.h>
#include <boost/algorithm/string/case_conv.hpp>

#include <iostream>

#include "admin-cli/daemon.hpp"
#include "admin-cli/output.hpp"
#include "admin-cli/perform.hpp"
#include "admin-cli/progress.hpp"
#include "admin-cli/saga_view.hpp"
#include "client/sagas.hpp"
#include "workflows/sagas/json.hpp"
#include "workflows/sagas/records.hpp"

namespace tmd::cli {
namespace {

constexpr const char* kAwaitingSaga = "waiting for the saga";

SagaOptions waiting_of(const SagaTarget& target) {
  if (target.timeout) return {.wait = std::chrono::seconds(*target.timeout)};
  return {.wait = target.wait ? xa::Duration::max() : xa::Duration::zero()};
}

void print_saga(const GlobalOptions& global, const SagaTarget& target, const wire::Saga& saga) {
  print(global.json ? sagas::with_json_inline(to_json(saga)) : to_text(saga));
  if ((!target.wait && !target.timeout) || saga.state() == wire::Saga::COMPLETED) return;
  throw Verdict{saga.state() == wire::Saga::COMPENSATED ? Exit::Refused : Exit::Unknown};
}

std::optional<wire::Saga> look_up_saga(const GlobalOptions& global, const SagaTarget& target) {
  client::SessionPool sessions(global.socket, global.client);
  return with_progress(kAwaitingSaga, [&] {
    return client::find_saga(sessions, target.name, target.key, true, waiting_of(target));
  });
}

std::pair<wire::Operation::Action, const char*> operation_for(SagaVerb verb) {
  switch (verb) {
    case SagaVerb::Retry: return {wire::Operation::RETRY_SAGA, "retry"};
    case SagaVerb::Skip: return {wire::Operation::SKIP_SAGA, "skip a call of"};
    case SagaVerb::Abort: return {wire::Operation::ABORT_SAGA, "abort"};
    case SagaVerb::Deny: break;
  }
  return {wire::Operation::DENY_SAGA_ACTION, "abort"};
}

wire::SagaListing all_pages(const GlobalOptions& global, const std::string& name,
                            const std::vector<std::string>& states) {
  wire::Request request;
  wire::SagaListRequest& wanted = *request.mutable_list_sagas();
  if (!name.empty() && !sagas::is_name(name)) {
    throw Failure(Exit::Usage, xa::Problem("that is not the name of a saga"));
  }
  wanted.set_name(name);
  for (const std::string& word : states) {
    wire::Saga::State state{};
    if (wire::Saga::State_Parse(boost::to_upper_copy(word), &state)) wanted.add_states(state);
  }
  wire::SagaListing listing;
  do {
    const wire::SagaListing page = ask(global, request, wire::Response::kSagas).sagas();
    listing.MergeFrom(page);
    wanted.set_after(page.next());
  } while (!wanted.after().empty());
  listing.clear_next();
  return listing;
}

}  // namespace

void saga_start(const GlobalOptions& global, const SagaTarget& target, const std::string& input) {
  client::SessionPool sessions(global.socket, global.client);
  const std::string text =
      input == "-" ? std::string(std::istreambuf_iterator<char>(std::cin), {}) : input;
  try {
    print_saga(global, target, with_progress(kAwaitingSaga, [&] {
                 return client::start_saga(sessions, target.name, target.key, text,
                                           waiting_of(target));
               }));
  } catch (const SagaConflict& conflict) {
    throw Failure(Exit::Usage, xa::Problem(conflict.summary(), "", conflict.hint()));
  }
}

// Exit code 1 would say that it was compensated.
void saga_show(const GlobalOptions& global, const SagaTarget& target) {
  const std::optional<wire::Saga> saga = look_up_saga(global, target);
  if (saga) return print_saga(global, target, *saga);
  throw Failure(
      Exit::Usage,
      xa::Problem(fmt::format("there is no saga {} with the key \"{}\"", target.name, target.key),
                  "It was never started, or ended more than saga_retention_seconds ago."));
}

void saga_list(const GlobalOptions& global, const std::string& name,
               const std::vector<std::string>& states) {
  const wire::SagaListing listing = all_pages(global, name, states);
  print(global.json ? to_json(listing) : to_text(listing));
}

void saga_operate(const GlobalOptions& global, SagaVerb verb, const SagaTarget& target,
                  OperateOptions options) {
  options.target = sagas::record_name(target.name, target.key);
  const auto [action, deed] = operation_for(verb);
  print_done(global, perform(global, action, options, deed, [&] {
               const std::optional<wire::Saga> saga = look_up_saga(global, target);
               return saga ? to_text(*saga) + '\n' : "";
             }));
}

// Each is a command of its own, so each has its entry in the audit trail.
void saga_retry_parked(const GlobalOptions& global, const std::string& name,
                       OperateOptions options) {
  const wire::SagaListing parked = all_pages(global, name, {"parked"});
  if (!std::exchange(options.yes, true) && !parked.sagas().empty()) {
    std::cerr << to_text(parked);
    confirm();
  }
  GlobalOptions quietly = global;
  quietly.json = true;
  int refused = 0;
  for (const wire::Saga& saga : parked.sagas()) {
    options.target = sagas::record_name(saga.name(), saga.key());
    try {
      perform(quietly, wire::Operation::RETRY_SAGA, options, "retry");
    } catch (const Failure&) {
      throw;
    } catch (const xa::Problem& problem) {
      std::cerr << xa::render(problem);
      ++refused;
    }
  }
  if (refused > 0) {
    throw xa::Problem(fmt::format("{} of {} sagas were not retried", refused, parked.sagas_size()));
  }
  print(global.json ? to_json(parked) : fmt::format("Done. Retried: {}.\n", parked.sagas_size()));
}

}  // namespace tmd::cli
