#include "admin-cli/operate.hpp"

#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <thread>

#include "admin-cli/output.hpp"
#include "admin-cli/perform.hpp"
#include "admin-cli/progress.hpp"
#include "admin-cli/tables.hpp"
#include "admin-cli/transaction_view.hpp"
#include "client/session.hpp"
#include "xa/intervention.hpp"
#include "xa/wire.hpp"

namespace tmd::cli {
namespace {

using Action = wire::Operation::Action;

constexpr std::chrono::seconds kSettleWait{5};
constexpr std::chrono::seconds kHandoverWait{30};

// Asks until the answer is as wanted or the time is up, and returns the last answer.
template <class Question, class Wanted>
auto await(Question question, Wanted wanted, xa::Duration wait) {
  const Progress progress("waiting for tmd");
  const client::Deadline deadline = client::after(wait);
  for (int attempts = 0;; ++attempts) {
    auto answer = question();
    if (wanted(answer) || client::after({}) >= deadline) return answer;
    std::this_thread::sleep_for(xa::backoff(attempts, xa::Duration{5}, xa::Duration{200}));
  }
}

wire::Request request_for(Action action, const OperateOptions& options) {
  check_texts(options);
  wire::Request request;
  wire::Operation& operation = *request.mutable_operation();
  operation.set_action(action);
  operation.set_target(options.target);
  operation.set_resource(options.resource);
  operation.set_reason(options.reason);
  operation.set_force(options.force);
  operation.set_result(xa::utf8(options.result));
  return request;
}

wire::Ruling send_command(const GlobalOptions& global, const wire::Request& request) {
  const auto unknown = [](const std::string& detail) {
    return Failure(Exit::Unknown, xa::Problem("the command may or may not have taken effect",
                                              detail, "See \"tmctl audit\" and \"tmctl list\"."));
  };
  wire::Ruling ruling;
  try {
    ruling = ask(global, request, wire::Response::kRuling).ruling();
  } catch (const Failure& silence) {
    throw unknown(silence.what());
  }
  if (ruling.refusal().starts_with(xa::kMayHaveHappened)) throw unknown(ruling.refusal());
  return ruling;
}

// Empty if there is none.
wire::Status::Group::Member leader_of(const wire::Status::Group& group) {
  for (const wire::Status::Group::Member& member : group.members()) {
    if (member.leader()) return member;
  }
  return {};
}

bool awaits_daemon(const wire::Branch& branch) {
  return branch.state() == wire::Branch::PENDING || branch.state() == wire::Branch::RETURNED;
}

}  // namespace

// What cannot be done is still sent, so that the attempt is audited. The daemon acts only if the
// consequence is still the one that was shown.
wire::Ruling perform(const GlobalOptions& global, Action action, const OperateOptions& options,
                     std::string_view deed, const std::function<std::string()>& evidence) {
  wire::Request request = request_for(action, options);
  request.mutable_operation()->set_preview(true);
  const wire::Ruling preview = ask(global, request, wire::Response::kRuling).ruling();
  const bool possible = preview.refusal().empty() && (options.force || !preview.needs_force());
  if (preview.refusal().empty() && !(global.json && options.yes)) {
    std::cerr << (evidence ? evidence() : "") << xa::printable(preview.consequence()) << '\n';
  }
  if (possible && !options.yes) confirm();

  request.mutable_operation()->set_preview(false);
  request.mutable_operation()->set_consequence(preview.refusal().empty() ? preview.consequence()
                                                                         : preview.refusal());
  wire::Ruling ruling = send_command(global, request);
  if (ruling.refusal().empty()) return ruling;
  throw xa::Problem(
      fmt::format("could not {} {}", deed, options.target.empty() ? "the log" : options.target),
      ruling.refusal(),
      !possible && preview.needs_force() ? "\"tmctl blockers\" and the runbook show what is safe."
                                         : "");
}

void print_done(const GlobalOptions& global, const wire::Ruling& ruling) {
  print(global.json ? to_json(ruling) : "Done.\n");
}

void check_texts(const OperateOptions& options) {
  if (options.reason.find_first_not_of(" \t\r\n") == std::string::npos) {
    throw Failure(Exit::Usage,
                  xa::Problem("--reason is empty", "", "Say why, for the audit trail."));
  }
  for (const std::string& text : {options.target, options.resource, options.reason}) {
    if (text.size() > xa::kMaxText || xa::utf8(text) != text) {
      throw Failure(Exit::Usage,
                    xa::Problem(fmt::format(
                        "a name or a reason must be UTF-8, and at most {} bytes", xa::kMaxText)));
    }
  }
}

void confirm() {
  std::cerr << "Go ahead? [y/N] ";
  std::string answer;
  std::cin >> answer;
  std::ranges::transform(answer, answer.begin(), [](unsigned char c) { return std::tolower(c); });
  if (answer == "y" || answer == "yes") return;
  if (!std::cin) std::cerr << '\n';
  throw xa::Problem("nothing was done", "It was not confirmed.", "In a script, pass --yes.");
}

// Under sudo, the login is the person.
std::string os_user() {
  const passwd* account = ::getpwuid(::geteuid());
  const std::string name = account != nullptr ? account->pw_name : "unknown";
  const char* login = ::getlogin();
  return fmt::format("{} (uid {}, pid {}{})", name, ::geteuid(), ::getpid(),
                     login != nullptr && login != name ? fmt::format(", login {}", login) : "");
}

void resolve(const GlobalOptions& global, Verb verb, OperateOptions options) {
  options.target = plain_name(options.target);
  const auto [action, deed] = verb == Verb::Commit  ? std::pair(wire::Operation::COMMIT, "commit")
                              : verb == Verb::Abort ? std::pair(wire::Operation::ABORT, "abort")
                                                    : std::pair(wire::Operation::FORGET, "forget");
  const std::optional<xa::TxId> id = transaction_named(options.target);
  const wire::Ruling ruling = perform(global, action, options, deed, [&] {
    return id ? to_text(*id, inquire(global, *id)) + '\n' : "";
  });
  if (!id) return print_done(global, ruling);

  const std::optional<xa::BranchId> only = xa::BranchId::parse(options.target);
  const auto unfinished = [&](const wire::Branch& branch) {
    return (!only || only->number == branch.number()) &&
           (awaits_daemon(branch) || branch.state() == wire::Branch::OPEN);
  };
  const auto settled = [&](const wire::Transaction& transaction) {
    return std::ranges::none_of(transaction.branches(), unfinished);
  };
  const wire::Transaction after = await([&] { return inquire(global, *id); }, settled, kSettleWait);
  print(global.json ? to_json(after) : "Done. It now stands so:\n" + to_text(*id, after));
  if (verb != Verb::Forget && after.outcome() == wire::MIXED) throw Verdict{Exit::Mixed};
  if (after.outcome() == wire::IN_PROGRESS) throw Verdict{Exit::Unknown};
}

void accept(const GlobalOptions& global, const OperateOptions& options) {
  const Action action =
      options.target.empty() ? wire::Operation::ACCEPT_LOG : wire::Operation::ACCEPT_DATABASE;
  print_done(global, perform(global, action, options, "accept"));
}

void drain(const GlobalOptions& global, const OperateOptions& options, std::chrono::seconds wait) {
  const wire::Ruling ruling = perform(global, wire::Operation::DRAIN, options, "drain");
  const auto users = [&] {
    const wire::Status status = status_now(global);
    const auto resource = std::ranges::find(status.resources(), options.target,
                                            [](const auto& entry) { return entry.name(); });
    return resource == status.resources().end() ? 0 : resource->transactions();
  };
  if (const auto left = await(users, std::logical_not<>(), wait); left > 0) {
    throw xa::Problem(fmt::format("\"{}\" is not idle yet", options.target),
                      fmt::format("It takes no new transactions, but {} may still use it.", left),
                      "\"tmctl list\" shows them. Run this command again to go on waiting.");
  }
  print_done(global, ruling);
}

void undrain(const GlobalOptions& global, const OperateOptions& options) {
  print_done(global, perform(global, wire::Operation::UNDRAIN, options, "undrain"));
}

void hand_over(const GlobalOptions& global, const OperateOptions& options) {
  const std::int64_t before = leader_of(status_now(global).group()).lease();
  perform(global, wire::Operation::HAND_OVER, options, "hand over");
  const auto look = [&] {
    try {
      return status_of_any(global).group();
    } catch (const Unavailable&) {
      return wire::Status::Group();  // the old leader is draining
    }
  };
  const auto succeeded = [&](const wire::Status::Group& group) {
    return leader_of(group).leader() && leader_of(group).lease() != before;
  };
  const wire::Status::Group after = await(look, succeeded, kHandoverWait);
  if (!succeeded(after)) {
    throw Failure(Exit::Unknown, xa::Problem("no other daemon has taken over yet", "",
                                             "See \"tmctl status\" and the daemons' logs."));
  }
  print(global.json ? to_json(after)
                    : fmt::format("Done. \"{}\" leads.\n", xa::printable(leader_of(after).name())));
}

void recover(const GlobalOptions& global) {
  wire::Request request;
  request.mutable_recover();
  const std::int64_t asked = ask(global, request, wire::Response::kStatus).status().now();
  const auto caught_up = [&](const wire::Status& status) {
    return std::ranges::all_of(status.resources(), [&](const wire::Status::Resource& resource) {
      return resource.last_scan() >= asked && resource.pending_branches() == 0;
    });
  };
  const wire::Status after = await([&] { return status_now(global); }, caught_up, kSettleWait);
  list(global);
  if (after.mixed() > 0) throw Verdict{Exit::Mixed};
  if (!caught_up(after)) {
    std::cerr << xa::render(xa::Problem(
        "recovery is not complete", "A database was not scanned, or still has pending branches.",
        "\"tmctl status\" says why. tmd keeps trying by itself."));
    throw Verdict{Exit::Refused};
  }
}

}  // namespace tmd::cli
