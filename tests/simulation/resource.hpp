// tests/simulation/resource.hpp: the daemon's connection to a model database. The world moves on
// before each statement, and any statement can fail before or after it has had its effect.
#pragma once

#include "tests/simulation/database.hpp"
#include "tests/simulation/log.hpp"

namespace tmd::simulation {

class Resource final : public xa::Resource {
 public:
  Resource(Stage& stage, const Referee& referee, const Log& log, Database& database, Thread& thread)
      : stage_(stage), referee_(referee), log_(log), database_(database), thread_(thread) {}

  void open() override;
  void close() override;
  bool is_open() const override { return opened_at_restart_.has_value(); }
  xa::Fitness inspect() override;
  std::string vouch(const xa::BranchId& branch, const std::string& account) override;
  bool lock(xa::LogId log) override;
  std::string seize_lock(xa::LogId log) override;
  std::vector<xa::PreparedBranch> prepared() override;
  std::set<xa::BranchId> held(xa::Branches branches) override;
  std::string evict(const xa::BranchId& branch) override;
  xa::Teardown teardown(const xa::BranchId& branch) override;
  std::string finish(const xa::BranchId& branch, xa::Resolution resolution) override;
  std::string finish_by_name(const std::string& name, xa::Resolution resolution) override;
  std::string check_tables(bool create) override;
  std::optional<xa::Identity> identity(xa::LogId log) override;
  void set_identity(xa::LogId log, const xa::Identity& identity) override;
  std::set<xa::BranchId> witnessed(xa::Branches branches) override;
  std::vector<xa::Witness> probe(xa::Branches branches) override;
  std::vector<xa::BranchId> witnesses_of(std::span<const xa::TxId> transactions) override;
  std::vector<xa::BranchId> witnesses_between(const std::string& after, const std::string& before,
                                              std::size_t limit) override;
  void delete_witnesses(xa::Branches branches) override;

 private:
  bool take_lock();
  void reach_server();
  void reach_tables();
  void await_reply();
  Backend& own(const xa::BranchId& branch);

  Stage& stage_;
  const Referee& referee_;
  const Log& log_;
  Database& database_;
  Thread& thread_;
  std::optional<int> opened_at_restart_;
  std::optional<int> locked_at_seizure_;
};

}  // namespace tmd::simulation
