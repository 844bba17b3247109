// adapters/xopen/switch.cpp: the public class, which hands everything on to an Instance.
#include <tmd/xopen.hpp>

#include <fmt/format.h>

#include <utility>

#include <tmd/errors.hpp>

#include "adapters/xopen/branch.hpp"
#include "xa/problem.hpp"
#include "xa/resource.hpp"

namespace tmd {
namespace {

constexpr const char* kCannotOpen = "cannot open the switch";

class BorrowedSwitch final : public xa::SelfDriven {
 public:
  explicit BorrowedSwitch(std::shared_ptr<xopen::Instance> instance)
      : instance_(std::move(instance)) {}

  Dialect dialect() const override { return Dialect::XOpen; }
  State state() const override { return instance_->state(); }

  // A branch that is taken to be read-only skips its prepare, so that needs enforcing.
  std::unique_ptr<xa::BranchDriver> drive(xa::BranchSpec branch) override {
    if (branch.read_only || branch.isolation != Isolation::Default) {
      throw UsageError(Misuse::InvalidArgument,
                       {branch.id.tx.str(), fmt::format("cannot enlist \"{}\"", branch.id.resource),
                        "XA has no way to make a branch read-only, or to set its isolation",
                        "Override the transaction's options for this branch."});
    }
    return xopen::make_driver(instance_, branch.id);
  }

 private:
  std::shared_ptr<xopen::Instance> instance_;
};

std::shared_ptr<xopen::Instance> open_instance(const SwitchOptions& options) try {
  const xa_switch_t& table =
      options.table ? *options.table : xopen::load_switch(options.library, options.symbol);
  return xopen::Instance::open(table, options.open, options.close);
} catch (const xa::Problem& problem) {
  throw UsageError(Misuse::InvalidArgument, {.summary = kCannotOpen, .detail = problem.what()});
} catch (const xa::ResourceError& error) {
  throw Unavailable({.summary = kCannotOpen,
                     .detail = error.what(),
                     .hint = "Check the open string, and the resource manager's own log."});
}

}  // namespace

Switch::Switch(const SwitchOptions& options) : instance_(open_instance(options)) {}

Switch::~Switch() { instance_->close(); }

Participant::State Switch::state() const { return instance_->state(); }

int Switch::rmid() const { return instance_->rmid(); }

int Switch::last_code() const { return instance_->last_code(); }

std::unique_ptr<Participant> Driver<Switch>::borrow(Switch* handle) {
  if (!handle->instance_->is_here()) {
    throw UsageError(Misuse::InvalidConnection,
                     {.summary = "cannot enlist a switch",
                      .detail = "another thread or process has opened it",
                      .hint = "Give each thread a tmd::Switch of its own."});
  }
  return std::make_unique<BorrowedSwitch>(handle->instance_);
}

}  // namespace tmd
