#include "tmd/status.hpp"

#include "tmd/group.hpp"
#include "tmd/saga_requests.hpp"
#include "xa/tmd.pb.h"
#include "xa/wire.hpp"

namespace tmd::daemon {
namespace {

std::int64_t milliseconds(xa::Time time) { return time.time_since_epoch().count(); }

void describe(const recovery::Site& site, wire::Status::Resource& out) {
  out.set_name(site.info().name);
  out.set_dialect(static_cast<wire::Dialect>(site.info().dialect));
  out.set_health(static_cast<wire::Status::Resource::Health>(site.health()));
  out.set_trouble(xa::utf8(site.trouble()));
  out.set_draining(site.draining_since().has_value());
  if (site.last_scan()) out.set_last_scan(milliseconds(*site.last_scan()));
}

void describe(const Group& group, wire::Status::Group& out) {
  out.set_name(xa::utf8(group.name()));
  out.set_trouble(xa::utf8(group.view().trouble));
  for (const etcd::Member& member : group.view().members) {
    wire::Status::Group::Member& entry = *out.add_members();
    entry.set_name(xa::utf8(member.name));
    entry.set_version(xa::utf8(member.version));
    entry.set_leader(member.leads);
    entry.set_lease(member.lease);
  }
}

// A transaction that began before a drain may yet enlist the resource without asking.
void count_work(const recovery::Site& site, const std::vector<xa::Report>& reports,
                wire::Status::Resource& out) {
  for (const xa::Report& report : reports) {
    bool involved = report.outcome == Outcome::InProgress && site.draining_since() &&
                    xa::TxId::parse(report.id)->begun <= *site.draining_since() &&
                    std::ranges::none_of(report.branches, &xa::Branch::taken_over);
    for (const xa::Branch& branch : report.branches) {
      if (branch.resource != site.info().name) continue;
      involved = involved || branch.outstanding();
      out.set_pending_branches(out.pending_branches() + branch.taken_over());
    }
    out.set_transactions(out.transactions() + involved);
  }
}

}  // namespace

wire::Response status_of(const AdminContext& context) {
  const recovery::Engine& engine = context.engine;
  const xa::Court& court = engine.coordinator().court();
  const recovery::Provenance& provenance = engine.provenance();
  wire::Response response;
  wire::Status& status = *response.mutable_status();
  status.set_version(TMD_VERSION);
  status.set_log(xa::log_name(provenance.log()));
  status.set_incarnation(provenance.incarnation());
  status.set_started(milliseconds(context.clock.started()));
  status.set_now(milliseconds(context.clock.now()));
  status.set_log_trouble(
      xa::utf8(court.log_failure.empty() ? provenance.distrust() : court.log_failure));
  status.set_sessions(engine.coordinator().session_count());
  status.set_unclaimed(engine.scanner().unclaimed().size());
  status.set_committed(court.committed);
  status.set_rolled_back(court.rolled_back);
  if (context.group) describe(*context.group, *status.mutable_group());
  count_sagas(context, status);

  const std::vector<xa::Report> reports = engine.noteworthy();
  for (const xa::Report& report : reports) {
    if (report.outcome == Outcome::InProgress) {
      status.set_in_progress(status.in_progress() + 1);
    } else if (report.outcome == Outcome::Mixed) {
      status.set_mixed(status.mixed() + 1);
    } else {
      status.set_pending(status.pending() + 1);
    }
  }
  for (const auto& [name, site] : engine.sites()) {
    wire::Status::Resource& resource = *status.add_resources();
    describe(site, resource);
    count_work(site, reports, resource);
  }
  return response;
}

std::string answer_as_standby(const Group& group, const Caller& caller, std::string_view request) {
  wire::Request asked;
  // It was decoded once.
  std::ignore = asked.ParseFromArray(request.data(), static_cast<int>(request.size()));
  if (!asked.has_status()) throw xa::ProtocolError("a standby answers only \"tmctl status\"");
  if (!caller.admin) throw lacks_admin_role(caller);

  wire::Response response;
  wire::Status& status = *response.mutable_status();
  status.set_version(TMD_VERSION);
  status.set_started(milliseconds(group.clock().started()));
  status.set_now(milliseconds(group.clock().now()));
  describe(group, *status.mutable_group());
  status.mutable_group()->set_standby(true);
  return response.SerializeAsString();
}

wire::Response listing_of(const AdminContext& context) {
  const recovery::Engine& engine = context.engine;
  wire::Response response;
  wire::Listing& listing = *response.mutable_listing();
  listing.set_now(milliseconds(context.clock.now()));
  for (const xa::Report& report : engine.noteworthy()) {
    xa::to_wire(report, *listing.add_transactions());
  }
  for (const recovery::Unclaimed& branch : engine.scanner().unclaimed()) {
    wire::Listing::Unclaimed& out = *listing.add_unclaimed();
    out.set_resource(branch.resource);
    out.set_name(xa::utf8(branch.name));
    out.set_reason(xa::utf8(branch.reason));
  }
  return response;
}

}  // namespace tmd::daemon
