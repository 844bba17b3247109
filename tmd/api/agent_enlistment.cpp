// tmd/api/agent_enlistment.cpp: how an Agent starts branches, several in one step. The resources
// are checked, the caller runs the statements, and each connection is checked and announced.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "tmd/api/agent.hpp"
#include "tmd/api/exchange.hpp"

namespace tmd::daemon {
namespace {

Rejection cannot_enlist(const std::string& resource, const std::string& why) {
  return {HttpStatus::BadRequest,
          fmt::format("cannot enlist \"{}\": {}", resource.substr(0, xa::kMaxText), why)};
}

}  // namespace

void Agent::admit(const Enlistments& wishes, Committer trial) const {
  for (const api::Enlistment& wish : wishes) {
    const xa::ResourceInfo& info = resource(wish.resource());
    if (info.dialect == Dialect::XOpen) {
      throw cannot_enlist(info.name, "it is an X/Open resource, which takes no statements");
    }
    if (!api::Enlistment::Isolation_IsValid(wish.isolation())) {
      throw cannot_enlist(info.name, "there is no such isolation level");
    }
    const std::string objection = trial.objection_to(info, !wish.read_only());
    if (!objection.empty()) throw cannot_enlist(info.name, objection);
    trial.add(info, !wish.read_only());
  }
}

const xa::ResourceInfo& Agent::resource(const std::string& name) const {
  const std::vector<xa::ResourceInfo>& known = line_->welcome().resources;
  const auto info = std::ranges::find(known, name, &xa::ResourceInfo::name);
  if (info == known.end()) throw cannot_enlist(name, xa::no_such_resource(known));
  return *info;
}

void Agent::start_branches(const Enlistments& wishes) {
  if (committer_.overdue(now())) return fail(xa::kTimeout);
  const std::size_t from = branches_.size();
  for (xa::BranchNumber number = committer_.next_number(); const api::Enlistment& wish : wishes) {
    const xa::ResourceInfo& info = resource(wish.resource());
    branches_.emplace_back(static_cast<std::uint32_t>(branches_.size()), info,
                           xa::BranchSpec{.id = {id_, number++, info.name},
                                          .schema = wish.read_only() ? "" : info.schema,
                                          .isolation = Isolation{wish.isolation()},
                                          .read_only = wish.read_only()});
  }
  check_resources(from);
}

// It starts over after each answer, and then finds that resource approved.
void Agent::check_resources(std::size_t from) {
  const auto fresh = std::span(branches_).subspan(from);
  for (const RemoteBranch& branch : fresh) {
    if (!checked("", {branch.resource().name}, [this, from] { check_resources(from); })) return;
  }
  for (RemoteBranch& branch : fresh) branch.start();
  run(committer_.deadline(), [this, from] { count_started(from); });
}

void Agent::count_started(std::size_t from) {
  std::vector<xa::Started> starts;
  std::optional<xa::Cause> failure;
  for (RemoteBranch& branch : std::span(branches_).subspan(from)) {
    const xa::Reply& reply = starts.emplace_back(branch.started()).reply;
    committer_.add(branch.resource(), !branch.spec().read_only);
    if (!failure && reply.status != xa::Reply::Status::Done) {
      failure = xa::cause_of(branch.resource().name, reply);
    }
  }
  failure ? fail(*failure) : announce(starts);
}

// `starts` are those of the last branches.
void Agent::announce(const std::vector<xa::Started>& starts) {
  const auto fresh = std::span(branches_).last(starts.size());
  for (std::size_t i = 0; i < fresh.size(); ++i) {
    const xa::BranchId& id = fresh[i].spec().id;
    const auto again = [this, starts] { announce(starts); };
    if (!checked(starts[i].fingerprint,
                 {id.resource, id.number, starts[i].account.substr(0, xa::kMaxText)}, again))
      return;
  }
  for (const RemoteBranch& branch : fresh) {
    line_->tell(xa::Enlisted{branch.resource().name, branch.spec().read_only});
  }
  api::Step step;
  step.set_token(token_);
  for (const auto [position, operation] : committer_.head_start()) {
    *step.add_head_start() = branches_[position].task_for(operation);
  }
  publish(api::Step::OPEN, std::move(step));
}

// The engine is asked once about each resource, and once about each account's way of reaching it.
// If it has to be asked now, `again` follows its approval.
bool Agent::checked(const std::string& fingerprint, const xa::Check& check, const Then& again) {
  const std::string what =
      fmt::format("{}:{}:{}", account_, check.resource, fingerprint.substr(0, xa::kMaxText));
  if (board_.approved(what)) return true;
  const auto heard = [=, this, epoch = board_.epoch()](const std::optional<xa::Response>& answer) {
    if (!answer) return fail({"tmd could not check it in time", check.resource});
    const std::string& refusal = std::get<xa::Checked>(*answer).refusal;
    if (!refusal.empty()) return fail({refusal, check.resource});
    board_.approve(what, epoch);
    again();
  };
  line_->ask(check, std::min(committer_.deadline(), now() + patience_), guarded(heard));
  return false;
}

void Agent::fail(const xa::Cause& cause) {
  drive(committer_.rollback(committer_.overdue(now()) ? xa::kTimeout : cause, now()));
}

}  // namespace tmd::daemon
