#include "tmd/group.hpp"

#include <fmt/format.h>

#include "journal/log_file.hpp"
#include "journal/move.hpp"
#include "journal/sqlite_log.hpp"
#include "tmd/logging.hpp"

namespace tmd::daemon {
namespace {

// Beyond two leases: etcd starts a lease anew if its own leader dies along with ours.
constexpr std::chrono::seconds kFailoverSlack{3};

const etcd::Options& unless_stranding(const Config& config) {
  std::error_code missing;
  if (!std::filesystem::exists(config.data_dir / journal::kLogFileName, missing) ||
      journal::is_vacant(journal::SqliteLog(config.data_dir).start())) {
    return config.etcd.value();
  }
  throw xa::Problem(
      fmt::format("etcd is set, but there is still a log in \"{}\"", config.data_dir.string()),
      "Only that log can finish the transactions that it has decided.",
      "Move it, or finish its move, with \"tmctl migrate\". Or name an empty data_dir.");
}

}  // namespace

Group::Group(Loop& loop, const Config& config, Listener listener)
    : loop_(loop),
      listener_(std::move(listener)),
      name_(config.name),
      cluster_(unless_stranding(config)),
      upkeep_(
          cluster_,
          [this](const std::string& why) { loop_.post([this, why] { note_compaction(why); }); }),
      election_(std::make_unique<etcd::Election>(cluster_, etcd::Member{name_, TMD_VERSION},
                                                 [this] { loop_.post([this] { catch_up(); }); })) {}

const etcd::Member* Group::leader() const {
  const auto found = std::ranges::find_if(view_.members, &etcd::Member::leads);
  return found == view_.members.end() ? nullptr : &*found;
}

xa::Standby Group::standby() const {
  return {leader() ? leader()->name : "", view_.trouble,
          2 * cluster_.options.lease + kFailoverSlack};
}

void Group::resign() {
  if (view_.mandate) election_->resign(*std::exchange(view_, {}).mandate);
}

std::unique_ptr<etcd::Election> Group::leave() {
  view_ = {};
  return std::move(election_);
}

void Group::abstain(bool abstains) {
  if (election_) election_->abstain(abstains);
}

void Group::note_compaction(const std::string& hindrance) {
  compaction_hindered_ = !hindrance.empty();
  if (!compaction_hindered_) return;
  log(xa::Severity::Warning,
      fmt::format("tmd does not compact etcd, which grows unless something else does: {} (see "
                  "etcd_compaction)",
                  hindrance));
}

void Group::catch_up() {
  if (!election_) return;
  const xa::Standby before = standby();
  const std::optional<etcd::Lease> mandate = std::exchange(view_, election_->view()).mandate;
  if (!view_.trouble.empty() && view_.trouble != before.trouble) {
    log(xa::Severity::Error, "cannot take part in the group: " + view_.trouble);
  } else if (leader() && !view_.mandate && leader()->name != before.leader) {
    log(xa::Severity::Info, fmt::format("standing by; \"{}\" leads", leader()->name));
  }
  if (view_.mandate != mandate) listener_.changed();
}

}  // namespace tmd::daemon
