// tests/simulation/log.hpp: a decision log on a disk that fails. A failed write is lost, or
// durable, or in a cache that may or may not outlive the daemon.
#pragma once

#include <map>
#include <optional>

#include "tests/simulation/referee.hpp"

namespace tmd::simulation {

inline constexpr xa::LogId kLogId = 7;

// What a restart finds, and what a backup holds.
struct Disk {
  xa::LogState state{.id = kLogId};
  std::map<xa::TxId, xa::Decision> decisions;
};

class Log final : public xa::Log {
 public:
  Log(Stage& stage, Referee& referee) : stage_(stage), referee_(referee) {}

  xa::LogState start() override;
  void write(const xa::LogBatch& batch) override;
  xa::Lookup find(std::span<const xa::TxId> ids) override;
  bool prune(Time cutoff) override;
  xa::AuditPage audit_page(std::uint64_t after, std::size_t limit) override;

  // The daemon has died.
  void lose_cache();

  Disk disk;
  Thread* thread = nullptr;  // on which the calls block

 private:
  void store(const xa::LogBatch& batch);

  Stage& stage_;
  Referee& referee_;
  std::optional<xa::LogBatch> unsynced_;
  Time full_until_;
};

}  // namespace tmd::simulation
