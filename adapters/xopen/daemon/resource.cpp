#include "adapters/xopen/daemon/resource.hpp"

#include <fmt/format.h>

#include "adapters/xopen/xid.hpp"

namespace tmd::xopen {
namespace {

using xa::Finding;

// Long enough that a switch which dies of xa_forget() gets other work done in between.
constexpr std::chrono::seconds kForgetAgain{5};

}  // namespace

void SwitchResource::open() {
  close();
  host_ = std::make_unique<Host>(config_);
}

// XA cannot list a branch that is not prepared, but it refuses to start the same one twice.
std::string SwitchResource::vouch(const xa::BranchId& branch, const std::string& /*account*/) {
  if (!config_.identity_check) return {};
  const XID xid = xid_of(branch);
  const int code = call(Verb::Start, xid);
  if (code == XAER_DUPID || is_rollback(code)) return {};
  if (code != XA_OK) {
    return "it cannot tell whether the application has opened the same resource manager: " +
           describe(Verb::Start, code);
  }
  call(Verb::End, xid, TMFAIL);
  call(Verb::Rollback, xid);
  return "the application's open string leads to a different resource manager than tmd's";
}

std::vector<xa::PreparedBranch> SwitchResource::prepared() {
  forget_what_is_due();
  std::vector<xa::PreparedBranch> branches;
  for (const auto& [name, xid] : host().scan()) {
    xa::PreparedBranch branch = read_xid(xid);
    if (!branch.id || !heuristics_.contains(*branch.id)) branches.push_back(std::move(branch));
  }
  return branches;
}

std::string SwitchResource::finish(const xa::BranchId& branch, xa::Resolution resolution) {
  return finish_by_name(branch.str(), resolution);
}

std::string SwitchResource::finish_by_name(const std::string& name, xa::Resolution resolution) {
  const std::map<std::string, XID> listed = host().scan();
  const auto entry = listed.find(name);
  if (entry == listed.end()) return "it is no longer listed";
  const Verb verb = verb_for(resolution);
  const int code = call(verb, entry->second);
  const bool done = finding_in(verb, code) == finding_in(verb, XA_OK) && !is_heuristic(code);
  return done ? "" : describe(verb, code);
}

// A branch that is not listed gets the call too: it may never have been prepared, and still have
// its locks.
xa::Ending SwitchResource::end(const xa::BranchId& branch, xa::Resolution resolution, bool listed) {
  const Verb verb = verb_for(resolution);
  const int code = call(verb, xid_of(branch));
  xa::Ending ending{finding_in(verb, code), describe(verb, code), is_heuristic(code)};
  if (ending.heuristic) heuristics_[branch] = Instant::max();
  if (!listed && code == XAER_NOTA) ending.finding = Finding::Vanished;

  // By the standard this is a rollback. Switches also say it of a branch that is still prepared.
  if (listed && code == XAER_RMERR && !host().scan().contains(branch.str())) {
    ending.finding = Finding::RolledBack;
  }
  return ending;
}

void SwitchResource::forget(const xa::BranchId& branch) {
  const auto entry = heuristics_.find(branch);
  if (entry != heuristics_.end()) entry->second = Instant::min();
}

Host& SwitchResource::host() {
  if (!host_) throw xa::ResourceError("the switch is not open");
  return *host_;
}

int SwitchResource::call(Verb verb, const XID& xid, long flags) {
  const int code = host().call(verb, xid, flags);
  if (code == XAER_RMFAIL) throw xa::ResourceError(describe(verb, code));
  return code;
}

void SwitchResource::forget_what_is_due() {
  const Instant now = Instant::clock::now();
  for (auto entry = heuristics_.begin(); entry != heuristics_.end();) {
    auto& [branch, due] = *entry;
    bool forgotten = false;
    if (due <= now) {
      due = now + config_.timeout + kForgetAgain;
      const int code = call(Verb::Forget, xid_of(branch));
      forgotten = code == XA_OK || code == XAER_NOTA;
      due = now + kForgetAgain;
    }
    entry = forgotten ? heuristics_.erase(entry) : std::next(entry);
  }
}

}  // namespace tmd::xopen
