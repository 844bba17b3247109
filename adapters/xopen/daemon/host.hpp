// adapters/xopen/daemon/host.hpp: a switch that runs in a tmd-switch process of its own.
//
// Invariant: no call takes longer than the config's timeout. One that would is ended with the
// process, and so is thrown as xa::ResourceError, like a crash.
//
// Invariant: what the switch prints goes nowhere, because it may hold the open string.
#pragma once

#include <sys/types.h>

#include "adapters/xopen/manager.hpp"
#include "xa/resource.hpp"

namespace tmd::xopen {

class Host final : public Manager {
 public:
  // Starts the process, and opens the resource manager there.
  explicit Host(const xa::SwitchConfig& config);
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host() override;

  const std::string& name() const { return name_; }

  int call(Verb verb, const XID& xid, long flags) override;
  int recover(std::span<XID, kPageSize> page, long flags) override;

 private:
  explicit Host(xa::Duration timeout);

  template <class Answer, class Question>
  Answer exchange(const Question& question);

  // Returns how the process ended.
  std::string stop(xa::Duration patience);

  xa::Duration timeout_;
  int socket_ = -1;
  pid_t process_ = 0;
  std::string name_;
};

}  // namespace tmd::xopen
