// adapters/xopen/daemon/resource.hpp: the daemon's side of a resource manager with a switch.
//
// There is no witness, no lock and no list of connections here. XA's return codes are the evidence,
// and a branch counts as gone only if it is both unlisted and unknown.
//
// Invariant: xa_forget() is called only for a branch that forget() has named. Until it has worked,
// prepared() leaves the branch out: each scan would else have it logged again.
#pragma once

#include <map>
#include <memory>

#include "adapters/xopen/daemon/host.hpp"

namespace tmd::xopen {

class SwitchResource final : public xa::Resource, public xa::SelfReporting {
 public:
  explicit SwitchResource(xa::SwitchConfig config) : config_(std::move(config)) {}

  const std::string& switch_name() { return host().name(); }

  void open() override;
  void close() override { host_.reset(); }
  bool is_open() const override { return host_ != nullptr; }

  std::string vouch(const xa::BranchId& branch, const std::string& account) override;
  std::vector<xa::PreparedBranch> prepared() override;
  std::string finish(const xa::BranchId& branch, xa::Resolution resolution) override;
  std::string finish_by_name(const std::string& name, xa::Resolution resolution) override;

  xa::SelfReporting* self_reporting() override { return this; }
  xa::Ending end(const xa::BranchId& branch, xa::Resolution resolution, bool listed) override;
  void forget(const xa::BranchId& branch) override;

  // XA has nothing for these.
  xa::Fitness inspect() override { return {}; }
  bool lock(xa::LogId /*log*/) override { return true; }
  std::set<xa::BranchId> held(xa::Branches /*branches*/) override { return {}; }
  std::string evict(const xa::BranchId& /*branch*/) override { return "XA cannot do that"; }
  xa::Teardown teardown(const xa::BranchId& /*branch*/) override { return xa::Teardown::Complete; }

  std::string check_tables(bool /*create*/) override { no_tables(); }
  std::optional<xa::Identity> identity(xa::LogId /*log*/) override { no_tables(); }
  void set_identity(xa::LogId /*log*/, const xa::Identity& /*identity*/) override { no_tables(); }
  std::set<xa::BranchId> witnessed(xa::Branches /*branches*/) override { no_tables(); }
  std::vector<xa::Witness> probe(xa::Branches /*branches*/) override { no_tables(); }
  std::vector<xa::BranchId> witnesses_of(std::span<const xa::TxId> /*ids*/) override {
    no_tables();
  }
  std::vector<xa::BranchId> witnesses_between(const std::string& /*after*/,
                                              const std::string& /*before*/,
                                              std::size_t /*limit*/) override {
    no_tables();
  }
  void delete_witnesses(xa::Branches /*branches*/) override { no_tables(); }

 private:
  using Instant = std::chrono::steady_clock::time_point;

  [[noreturn]] static void no_tables() { throw xa::ResourceError("a switch has no tables"); }

  Host& host();
  int call(Verb verb, const XID& xid, long flags = TMNOFLAGS);
  void forget_what_is_due();

  xa::SwitchConfig config_;
  std::unique_ptr<Host> host_;
  std::map<xa::BranchId, Instant> heuristics_;  // with when to have each forgotten
};

}  // namespace tmd::xopen
