#include "client/c/options.hpp"

#include "client/c/border.hpp"
#include "xa/messages.hpp"

namespace tmd::c {
namespace {

using std::chrono::milliseconds;

void set_duration(milliseconds& duration, std::int64_t given, std::string_view name) {
  if (given < 0 || given > xa::kMaxTimeout.count()) {
    refuse_argument(name, "is negative, or more than a day");
  }
  if (given != 0) duration = milliseconds(given);
}

void set_wait(milliseconds& duration, std::int64_t given, std::string_view name) {
  if (given != TMD_NO_WAIT) return set_duration(duration, given, name);
  duration = milliseconds::zero();
}

std::optional<Isolation> isolation_of(int given) {
  switch (given) {
    case TMD_INHERITED_ISOLATION: return std::nullopt;
    case TMD_CONNECTION_ISOLATION: return Isolation::Default;
    case TMD_READ_COMMITTED: return Isolation::ReadCommitted;
    case TMD_REPEATABLE_READ: return Isolation::RepeatableRead;
    case TMD_SERIALIZABLE: return Isolation::Serializable;
    default: refuse_argument("isolation", "is not a tmd_isolation");
  }
}

std::optional<bool> read_only_of(int given) {
  if (given == TMD_INHERITED_ACCESS) return std::nullopt;
  if (given != TMD_READ_WRITE && given != TMD_READ_ONLY) {
    refuse_argument("access", "is not a tmd_access");
  }
  return given == TMD_READ_ONLY;
}

// What a transaction and a part have in common.
template <class Options, class Given>
Options work_options(const Given& given) {
  Options options;
  options.isolation = isolation_of(given.isolation).value_or(options.isolation);
  options.read_only = read_only_of(given.access).value_or(options.read_only);
  set_duration(options.patience, given.patience_ms, "patience_ms");
  return options;
}

}  // namespace

ClientOptions from_c(const tmd_client_options* given) {
  const tmd_client_options c = read_options(given);
  ClientOptions options{
      .application = or_empty(c.application),
      .tls = {or_empty(c.tls_ca), or_empty(c.tls_certificate), or_empty(c.tls_key)}};
  set_wait(options.connect_timeout, c.connect_timeout_ms, "connect_timeout_ms");
  set_wait(options.restart_timeout, c.restart_timeout_ms, "restart_timeout_ms");
  return options;
}

TransactionOptions from_c(const tmd_transaction_options* given) {
  const tmd_transaction_options c = read_options(given);
  auto options = work_options<TransactionOptions>(c);
  set_duration(options.timeout, c.timeout_ms, "timeout_ms");
  return options;
}

JoinOptions from_c(const tmd_join_options* given) {
  return work_options<JoinOptions>(read_options(given));
}

BranchOptions from_c(const tmd_branch_options* given) {
  const tmd_branch_options c = read_options(given);
  return {isolation_of(c.isolation), read_only_of(c.access)};
}

}  // namespace tmd::c
