#include "adapters/xopen/daemon/inspector.hpp"

#include <fmt/format.h>

#include "adapters/xopen/daemon/resource.hpp"
#include "adapters/xopen/xid.hpp"

namespace tmd::xopen {
namespace {

using Grade = xa::Diagnosis::Grade;

class SwitchInspector final : public xa::Inspector {
 public:
  explicit SwitchInspector(const xa::ResourceConfig& config)
      : config_(config), resource_(config.xa_switch) {}

  const xa::ResourceInfo& info() const override { return config_.info; }

  std::vector<xa::SetupStep> setup(const xa::Accounts& /*accounts*/) const override {
    return {
        {"This is an X/Open resource manager, and tmd keeps no tables in it. By its own means,\n"
         "let the account in the daemon's open string list, commit, roll back and forget the\n"
         "applications' branches."}};
  }

  xa::SetupStep grants(const std::vector<std::string>&, const std::string&) const override {
    return {};
  }

  std::string sql_to_finish(const xa::BranchId& branch, xa::Resolution resolution) const override {
    return fmt::format("-- with its own tools, {} the XID {}, '{}', '{}'",
                       resolution == xa::Resolution::Commit ? "commit" : "roll back", kFormatId,
                       branch.tx.str(), branch.qualifier());
  }

  // No party here has a connection.
  std::string sql_to_end(const std::string& /*connection*/) const override { return {}; }

  xa::Resource& resource() override { return resource_; }

  xa::Activity activity(xa::Branches /*live*/) override {
    xa::Activity activity{.blind_spots = {"XA shows no locks, and no branch before its prepare"}};
    for (const xa::PreparedBranch& branch : resource_.prepared()) {
      activity.parties.push_back(
          {.key = branch.name, .branch = branch.name, .prepared = true, .state = "prepared"});
    }
    return activity;
  }

  std::vector<xa::Diagnosis> checkup() override {
    std::vector<xa::Diagnosis> checks{
        {"switch", Grade::Ok,
         fmt::format("\"{}\", from {}", resource_.switch_name(), config_.xa_switch.library)},
        check_recovery(),
        {"witness", Grade::Note, "a switch has none",
         "Truthful: nothing proves how a vanished branch ended, and rescue can rarely decide."},
        {"takeover", Grade::Note, "XA cannot end a client's connection",
         "Prompt: a hung client keeps the locks of a branch that it has not prepared.",
         "Set the resource manager's own timeout for transactions."}};
    if (!config_.xa_switch.identity_check) {
      checks.push_back({"identity", Grade::Warning, "the config says identity_check = false",
                        "Atomic: tmd cannot finish the branches of an application whose open "
                        "string leads elsewhere."});
    }
    return checks;
  }

  std::string table_trouble() override { return "a switch has no tables"; }

  std::map<xa::BranchId, std::string> connections(xa::Branches /*branches*/) override { return {}; }

  std::vector<xa::BranchId> witnesses_in_flight(std::span<const xa::TxId> /*ids*/) override {
    return {};
  }

 private:
  xa::Diagnosis check_recovery() try {
    return {"recovery", Grade::Ok,
            fmt::format("xa_recover works, and lists {}", resource_.prepared().size())};
  } catch (const xa::ResourceError& error) {
    return {"recovery", Grade::Fault, error.what(),
            "Prompt: tmd can finish no branch here, and refuses the resource.",
            "Let the account in the open string list prepared branches."};
  }

  xa::ResourceConfig config_;
  SwitchResource resource_;
};

}  // namespace

std::unique_ptr<xa::Inspector> make_inspector(const xa::ResourceConfig& config) {
  return std::make_unique<SwitchInspector>(config);
}

}  // namespace tmd::xopen
