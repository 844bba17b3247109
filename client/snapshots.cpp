#include "client/snapshots.hpp"

#include "client/work.hpp"

namespace tmd {

void client::Snapshots::begin(Transaction& tx) { tx.work().close_gate(); }

void client::Snapshots::take(Transaction& tx) { tx.work().open_gate(); }

Transaction Client::snapshot(const std::function<void(Transaction&)>& enlist,
                             const TransactionOptions& options) const {
  Transaction tx = begin(options);
  client::Snapshots::begin(tx);
  enlist(tx);
  client::Snapshots::take(tx);
  return tx;
}

Transaction Client::snapshot(std::initializer_list<Source> sources,
                             const TransactionOptions& options) const {
  const auto enlist = [&](Transaction& tx) {
    for (const Source& source : sources) source.enlist(tx);
  };
  return snapshot(enlist, options);
}

}  // namespace tmd
