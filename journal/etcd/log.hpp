// journal/etcd/log.hpp: the decision log in etcd. One write is one transaction, and costs one round
// of etcd's consensus. Under PREFIX/log/, with the values of journal/etcd/records.proto:
//
//   head                  the log's id, the present incarnation, the horizon, the trail's end
//   incarnations/NUMBER   the earlier ones
//   open/ID, done/ID      each decision is under one of the two; ids sort by begin time
//   databases/RESOURCE, drains/RESOURCE
//   audit/SEQUENCE
//   sagas/                see journal/etcd/sagas.hpp
//
// journal/etcd/store.hpp makes each call atomic, and conditional on the mandate.
#pragma once

#include <memory>

#include "journal/etcd/cluster.hpp"
#include "journal/movable_log.hpp"

namespace tmd::etcd {

class Store;

class EtcdLog : public journal::MovableLog {
 public:
  EtcdLog(Cluster& cluster, Lease mandate);
  ~EtcdLog() override;

  xa::LogState start() override;
  void write(const xa::LogBatch& batch) override;
  xa::Lookup find(std::span<const xa::TxId> ids) override;
  xa::AuditPage audit_page(std::uint64_t after, std::size_t limit) override;
  bool prune(xa::Time cutoff) override;
  std::vector<xa::SagaRecord> find_sagas(std::span<const std::string> names) override;
  std::vector<xa::SagaRecord> finished_sagas(const xa::SagaMark& after, xa::Time before,
                                             std::size_t limit) override;

  std::vector<xa::Decision> finished_after(const std::string& after, std::size_t limit) override;
  void reset(xa::LogId id, const std::vector<xa::Incarnation>& lineage,
             const std::string& distrust) override;

 private:
  std::unique_ptr<Store> store_;
  std::string pruned_to_;  // the last id that an unfinished round of pruning has looked at
};

}  // namespace tmd::etcd
