#include "tmd/audit.hpp"

#include <fmt/format.h>

#include "journal/audit_chain.hpp"
#include "xa/tmd.pb.h"
#include "xa/wire.hpp"

namespace tmd::daemon {
namespace {

wire::Response response_of(const xa::AuditPage& page) {
  wire::Response response;
  wire::AuditPage& message = *response.mutable_audit();
  message.set_length(page.length);
  message.set_head(page.head);
  for (const auto& [entry, hash] : page.links) {
    wire::AuditPage::Entry& out = *message.add_entries();
    out.set_sequence(entry.sequence);
    out.set_time(entry.time.time_since_epoch().count());
    out.set_actor(entry.actor);
    out.set_action(entry.action);
    out.set_subject(entry.subject);
    out.set_reason(entry.reason);
    out.set_result(entry.result);
    out.set_hash(hash);
  }
  return response;
}

}  // namespace

void read_audit(const AdminContext& context, const wire::AuditRequest& request,
                const Respond& respond) {
  if (request.limit() > journal::kAuditPageSize) {
    throw xa::ProtocolError(
        fmt::format("a page of the audit trail has at most {} entries", journal::kAuditPageSize));
  }
  context.runtime.on_log(recovery::attempt<xa::Log, xa::LogError>(
      [request](xa::Log& log) { return log.audit_page(request.after(), request.limit()); },
      [respond](const xa::AuditPage& page, xa::Time) { respond(response_of(page)); },
      [respond](const std::string& cause, xa::Time) {
        wire::Response response;
        response.mutable_failure()->set_message(xa::utf8(cause));
        respond(response);
      }));
}

}  // namespace tmd::daemon
