// tests/database/crash/cell.hpp: one client process, whose transfer is held up at one step.
//
// It waits at three gates, so that many cells can move together: before it begins, before it calls
// commit(), and at its step. Afterwards it stays, with its connections open.
#pragma once

#include <atomic>
#include <future>
#include <optional>
#include <set>
#include <string>

#include "tests/chaos/audit.hpp"
#include "tests/database/crash/steps.hpp"
#include "tests/support/proxy.hpp"

namespace tmd::test {

class Gate {
 public:
  Proxy::Hook hook(const Stop& stop);
  bool reached() const { return missing_ == 0; }

  // What waits on the wires in `lost` never arrives. Only the first call counts.
  void open(const std::set<Wire>& lost = {});

 private:
  std::atomic<int> missing_ = 0;
  bool open_ = false;
  std::promise<std::set<Wire>> opening_;
  std::shared_future<std::set<Wire>> lost_ = opening_.get_future().share();
};

class Cell {
 public:
  Cell(const Bank& bank, const Daemon& daemon, const Errand& errand, std::string name, Step step);
  ~Cell();

  // Whether the databases show what they should at this step.
  bool shown_by(const std::vector<std::string>& prepared, const Books& books) const;

  bool answered() const;
  std::string id() const;  // empty until it has begun
  Process& client() { return *client_; }

  const std::string name;
  const Step step;
  const Daemon& daemon;
  Gate before_begin;
  Gate before_commit;
  Gate at_step;

 private:
  void hold(const Stop& stop, Gate& gate);
  Testimony testimony() const;

  Proxy to_orders_;
  Proxy to_stock_;
  Proxy to_daemon_;
  std::optional<Process> client_;
};

}  // namespace tmd::test
