// adapters/xopen/instance.hpp: a resource manager as one thread of an application has opened it.
//
// Invariant: the switch is called only on that thread, and never in a child of fork(). Anywhere
// else it would act on another connection, or on none.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include <tmd/connection.hpp>

#include "adapters/xopen/manager.hpp"

namespace tmd::xopen {

class Instance final : public Manager {
 public:
  // Throws xa::Problem, or xa::ResourceError if xa_open() fails for a reason that may pass.
  static std::shared_ptr<Instance> open(const xa_switch_t& table, const std::string& open_string,
                                        const std::string& close_string);

  // For open().
  Instance(LocalManager manager, std::mutex& turn);

  // Any thread may call these.
  bool is_here() const;
  bool callable() const { return is_here() && open_; }
  Participant::State state() const;
  int rmid() const { return manager_.rmid(); }
  int serial() const { return serial_; }  // unique in the process
  int last_code() const { return last_code_; }
  void spoil() { broken_ = true; }

  // Rolls back a branch that the thread is still in.
  void close();

  // These need callable().
  bool associated() const { return associated_.has_value(); }
  int call(Verb verb, const XID& xid, long flags) override;
  int recover(std::span<XID, kPageSize> page, long flags) override;

 private:
  LocalManager manager_;
  std::mutex& turn_;
  const int serial_;
  const pid_t thread_;
  bool open_ = true;
  std::optional<XID> associated_;
  std::atomic<bool> broken_ = false;
  std::atomic<int> last_code_ = XA_OK;
};

}  // namespace tmd::xopen
