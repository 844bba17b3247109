#include "tmd/inspection.hpp"

#include <future>

#include "tmd/inspection_advice.hpp"
#include "tmd/inspection_look.hpp"
#include "tmd/status.hpp"
#include "xa/tmd.pb.h"
#include "xa/wire.hpp"

namespace tmd::daemon {
namespace {

using Steady = std::chrono::steady_clock;
using Answers = std::map<std::string, std::shared_future<Look>>;

// Below tmctl's patience.
constexpr std::chrono::seconds kTimeLimit{7};

// MariaDB refreshes innodb_trx only after 100 ms without a reader, and takeover needs it fresh.
constexpr std::chrono::milliseconds kRestBetweenLooks{250};

constexpr std::chrono::minutes kDeadlocksShownFor{10};

constexpr const char* kLate = "it did not answer in time";

std::vector<xa::BranchId> branches_on(const std::string& resource,
                                      const std::vector<xa::Report>& reports) {
  std::vector<xa::BranchId> branches;
  for (const xa::Report& report : reports) {
    for (const xa::Branch& branch : report.branches) {
      if (branch.resource != resource || !branch.outstanding()) continue;
      branches.push_back({*xa::TxId::parse(report.id), branch.number, resource});
    }
  }
  return branches;
}

wire::Response collect(const Answers& answers, Steady::time_point deadline) {
  wire::Response response;
  xa::Waits waits;
  for (const auto& [resource, answer] : answers) {
    Look look{unread(resource, kLate)};
    try {
      if (answer.wait_until(deadline) == std::future_status::ready) look = answer.get();
    } catch (const std::future_error&) {  // dropped: its turn came too late, or tmd is stopping
    }
    *response.mutable_inspection()->add_databases() = std::move(look.answer);
    std::ranges::move(look.waits, std::back_inserter(waits));
  }
  xa::keep_cyclic(waits);
  if (!waits.empty()) {
    response.mutable_inspection()->add_deadlocks()->set_cycle(
        xa::utf8(xa::describe(xa::shortest_cycle(waits))));
  }
  return response;
}

void add_broken_deadlocks(const AdminContext& context, wire::Inspection& inspection) {
  for (const recovery::Deadlocks::Broken& broken : context.engine.deadlocks().latest()) {
    const xa::Duration age = context.clock.now() - broken.time;
    if (age > kDeadlocksShownFor) continue;
    wire::Inspection::Deadlock& out = *inspection.add_deadlocks();
    out.set_cycle(xa::utf8(broken.cycle));
    out.set_victim(broken.victim.str());
    out.set_age_ms(age.count());
  }
}

}  // namespace

Inspections::Inspections(const AdminContext& context)
    : context_(context), collector_(std::make_unique<Collector>(), context.post) {}

void Inspections::start(const wire::InspectionRequest& request, Respond respond) {
  if (!wire::InspectionRequest::Subject_IsValid(request.subject())) {
    throw xa::ProtocolError("an inspection is of a kind that this tmd does not know");
  }
  const bool checkup = request.subject() == wire::InspectionRequest::CHECKUP;
  const Steady::time_point deadline = Steady::now() + kTimeLimit;
  const std::vector<xa::Report> reports = context_.engine.noteworthy();

  Answers answers;
  for (const xa::ResourceConfig& resource : context_.config.resources) {
    const std::string& name = resource.info.name;
    const auto promise = std::make_shared<std::promise<Look>>();
    answers[name] = promise->get_future();
    Lane<Pace>& lane =
        lanes_.try_emplace(name, std::make_unique<Pace>(), context_.post).first->second;
    lane.push(
        [=, live = branches_on(name, reports),
         needs = WorkNeeds(context_.config, resource.info)](Pace& pace) -> recovery::Continuation {
          if (Steady::now() < deadline) {
            std::this_thread::sleep_until(pace.next_look);
            promise->set_value(checkup ? Look{look_at_health(resource, needs)}
                                       : look_at_activity(resource, live));
            pace.next_look = Steady::now() + kRestBetweenLooks;
          }
          return [](xa::Time) {};
        });
  }

  collector_.push([this, answers, deadline, checkup,
                   respond = std::move(respond)](Collector&) -> recovery::Continuation {
    return [this, checkup, respond, response = collect(answers, deadline)](xa::Time) mutable {
      if (checkup) {
        add_daemon_checks(status_of(context_).status(), *response.mutable_inspection());
      } else {
        advise(listing_of(context_).listing(), *response.mutable_inspection());
        add_broken_deadlocks(context_, *response.mutable_inspection());
      }
      respond(response);
    };
  });
}

}  // namespace tmd::daemon
