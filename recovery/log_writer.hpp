// recovery/log_writer.hpp: group commit. One write is under way at a time, and everything that
// arrives meanwhile shares the next one's sync.
//
// Invariant: records become durable in the order they were made, and none is dropped. A batch that
// failed may be on the disk, so it is written again until it surely is.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "recovery/runtime.hpp"
#include "xa/coordinator.hpp"

namespace tmd::recovery {

class LogWriter {
 public:
  LogWriter(Runtime& runtime, xa::Coordinator& coordinator)
      : runtime_(runtime), coordinator_(coordinator) {}

  void record(const xa::Decision& decision, xa::Haste haste);
  void record_database(const std::string& resource, const std::string& database);
  void record_distrust(const std::string& reason);
  void prune(Time cutoff) { prune_cutoff_ = cutoff; }

  // Gives nothing if the log cannot be read.
  void find(std::vector<TxId> ids, std::function<void(std::optional<xa::Lookup>, Time)> done);

  // Goes up with each durable write of decisions.
  std::uint64_t position() const { return position_; }

  bool idle() const { return !writing_ && !haste_; }

  void poll(Time now);
  Time alarm() const { return writing_ ? kNever : write_at_; }

 private:
  void hasten(xa::Haste haste);
  void write();
  void wrote(const xa::LogBatch& batch, Time now);
  void failed(xa::LogBatch batch, const std::string& cause, Time now);
  void start_pruning();

  Runtime& runtime_;
  xa::Coordinator& coordinator_;
  xa::LogBatch next_;
  std::optional<xa::Haste> haste_;  // of the next batch, if there is one
  Time write_at_ = kNever;
  bool writing_ = false;
  int failures_ = 0;
  std::uint64_t position_ = 0;
  std::optional<Time> prune_cutoff_;
  bool pruning_ = false;
};

}  // namespace tmd::recovery
