// tests/simulation/log.hpp: a decision log on a disk that fails. A failed write is lost, or
// durable, or in a cache that may or may not outlive the daemon. A shared one refuses every
// call of a daemon that has been deposed.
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

// One daemon's way to the disk. Its calls block on that thread.
class Log final : public xa::Log {
 public:
  Log(Stage& stage, Referee& referee, Disk& disk, Thread& thread)
      : stage_(stage), referee_(referee), disk_(disk), thread_(thread) {}

  xa::LogState start() override;
  void write(const xa::LogBatch& batch) override;
  xa::Lookup find(std::span<const xa::TxId> ids) override;
  bool prune(Time cutoff) override;
  xa::AuditPage audit_page(std::uint64_t after, std::size_t limit) override;

  // Sagas have a simulation of their own, and none is written here.
  std::vector<xa::SagaRecord> find_sagas(std::span<const std::string>) override { return {}; }
  std::vector<xa::SagaRecord> finished_sagas(const xa::SagaMark&, Time, std::size_t) override {
    return {};
  }

  // The daemon has died, or is about to be deposed.
  void lose_cache();

  std::uint32_t incarnation() const { return incarnation_; }
  bool deposed() const { return disk_.state.shared && disk_.state.lineage.size() > incarnation_; }

 private:
  void require_lead() const;
  void store(const xa::LogBatch& batch);

  Stage& stage_;
  Referee& referee_;
  Disk& disk_;
  Thread& thread_;
  std::uint32_t incarnation_ = 0;
  std::optional<xa::LogBatch> unsynced_;
  Time full_until_;
};

}  // namespace tmd::simulation
