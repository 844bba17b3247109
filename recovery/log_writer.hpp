// recovery/log_writer.hpp: group commit. One write is under way at a time, and everything that
// arrives meanwhile shares the next one's sync.
//
// Invariant: records become durable in the order they were made, and none is dropped. A batch that
// failed may be on the disk, so it is written again until it surely is.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "recovery/runtime.hpp"
#include "xa/coordinator.hpp"

namespace tmd::recovery {

class LogWriter {
 public:
  // Gets the cause of a failure, or nothing.
  using Flushed = std::function<void(const std::string& failure, Time)>;

  LogWriter(Runtime& runtime, xa::Coordinator& coordinator, std::uint64_t audit_length)
      : runtime_(runtime), coordinator_(coordinator), audit_length_(audit_length) {}

  // The next batch, to add to. What is added in one event is written together.
  xa::LogBatch& amend(xa::Haste haste = xa::Haste::Now);

  void audit(xa::AuditEntry entry);

  // Calls back when all that was added so far is durable, or when a write fails.
  void flush(Flushed flushed);

  // The same, but waits out any failure.
  void when_durable(std::function<void(Time)> then);

  void prune(Time cutoff) { prune_cutoff_ = cutoff; }

  // Gives nothing if the log cannot be read.
  void find(std::vector<TxId> ids, std::function<void(std::optional<xa::Lookup>, Time)> done);

  // Goes up with each durable write of decisions or sagas, and soon after advance().
  std::uint64_t position() const { return position_; }
  void advance() { amend(xa::Haste::Soon).position = position_ + 1; }

  bool idle() const { return !current_ && !haste_; }

  void poll(Time now);
  Time alarm() const { return writing_ ? kNever : write_at_; }

 private:
  void write();
  void wrote(Time now);
  void failed(const std::string& cause, Time now);
  void start_pruning();

  Runtime& runtime_;
  xa::Coordinator& coordinator_;
  std::uint64_t audit_length_;

  std::shared_ptr<const xa::LogBatch> current_;  // being written, or to be written again
  std::vector<Flushed> await_current_;
  xa::LogBatch next_;
  std::vector<Flushed> await_next_;
  std::optional<xa::Haste> haste_;  // of the next batch, if there is one

  Time write_at_ = kNever;
  bool writing_ = false;
  int failures_ = 0;
  std::uint64_t position_ = 0;
  std::optional<Time> prune_cutoff_;
  bool pruning_ = false;
};

}  // namespace tmd::recovery
