#include "journal/etcd/log.hpp"

#include <fmt/format.h>

#include "journal/audit_chain.hpp"
#include "journal/branches.hpp"
#include "journal/etcd/sagas.hpp"
#include "journal/log_file.hpp"

namespace tmd::etcd {
namespace {

constexpr std::chrono::seconds kWindow{10};

const std::string kOpen = "open/";
const std::string kDone = "done/";
const std::string kIncarnations = "incarnations/";
const std::string kDatabases = "databases/";
const std::string kDrains = "drains/";
const std::string kAudit = "audit/";

std::int64_t milliseconds_of(xa::Time time) { return time.time_since_epoch().count(); }
xa::Time time_at(std::int64_t milliseconds) { return xa::Time(xa::Duration(milliseconds)); }

std::string sortable(std::uint64_t number) { return fmt::format("{:020}", number); }

// The last part of its key.
std::string name_of(const api::Entry& entry) {
  return entry.key().substr(entry.key().rfind('/') + 1);
}

template <class Record>
Record record_of(const Store& store, const api::Entry& entry) {
  Record record;
  if (!record.ParseFromString(entry.value())) throw store.damaged(entry.key());
  return record;
}

// etcd walks its index over the whole range, whatever the limit. So this first tries the decisions
// that began soon after the last one seen, or pruned.
api::Entries page_of_done(Store& store, const std::string& after, std::size_t limit,
                          xa::Time cutoff) {
  const auto before = [&](xa::Time time) {
    return xa::id_boundary(store.head().log(), std::min(time, xa::kLatestBegin));
  };
  const std::optional<xa::TxId> last = xa::TxId::parse(after);
  const xa::Time soon = (last ? last->begun : time_at(store.head().horizon())) + kWindow;
  if (soon < cutoff) {
    api::Entries page = store.page_of(kDone, after, limit, before(soon));
    page.set_more(true);
    if (!page.entries().empty()) return page;
  }
  return store.page_of(kDone, after, limit, before(cutoff));
}

stored::Incarnation to_record(const xa::Incarnation& incarnation) {
  stored::Incarnation record;
  record.set_number(incarnation.number);
  record.set_token(incarnation.token);
  record.set_position(incarnation.position);
  return record;
}

xa::Incarnation from_record(const stored::Incarnation& record) {
  return {record.number(), record.token(), record.position()};
}

api::Operation put_earlier(const Store& store, const stored::Incarnation& record) {
  return put(store.key(kIncarnations + sortable(record.number())), record.SerializeAsString());
}

std::string encode(const xa::Decision& decision) {
  stored::Decision record;
  record.set_commits(decision.commits() && !decision.intent);
  record.set_intent(decision.intent);
  record.set_reason(decision.reason);
  record.set_client(decision.client);
  record.set_branches(journal::encode_branches(decision.branches));
  if (decision.finished) record.set_finished(milliseconds_of(*decision.finished));
  return record.SerializeAsString();
}

xa::Decision decision_of(const Store& store, const api::Entry& entry) {
  const auto record = record_of<stored::Decision>(store, entry);
  const std::optional<xa::TxId> id = xa::TxId::parse(name_of(entry));
  std::optional<std::vector<xa::Branch>> branches = journal::decode_branches(record.branches());
  if (!id || !branches) throw store.damaged(entry.key());
  xa::Decision decision{
      .id = *id,
      .resolution = record.commits() ? xa::Resolution::Commit : xa::Resolution::Abort,
      .intent = record.intent(),
      .reason = record.reason(),
      .client = record.client(),
      .branches = std::move(*branches)};
  if (record.has_finished()) decision.finished = time_at(record.finished());
  return decision;
}

// etcd lets a transaction write each key only once.
void add_decisions(const Store& store, const std::vector<xa::Decision>& decisions,
                   Operations& operations) {
  std::map<xa::TxId, const xa::Decision*> latest;
  for (const xa::Decision& decision : decisions) latest[decision.id] = &decision;
  for (const auto& [id, decision] : latest) {
    const std::string name = id.str();
    const bool done = decision->finished.has_value();
    operations.push_back(put(store.key((done ? kDone : kOpen) + name), encode(*decision)));
    operations.push_back(erase(store.key((done ? kOpen : kDone) + name)));
  }
}

void add_resources(const Store& store, const xa::LogBatch& batch, Operations& operations) {
  for (const auto& [resource, binding] : batch.databases) {
    stored::Binding record;
    record.set_database(binding.database);
    record.set_pardoned(binding.pardoned);
    operations.push_back(put(store.key(kDatabases + resource), record.SerializeAsString()));
  }
  for (const auto& [resource, draining] : batch.draining) {
    stored::Drain record;
    record.set_draining(draining);
    operations.push_back(put(store.key(kDrains + resource), record.SerializeAsString()));
  }
}

void add_audit(const Store& store, const std::vector<xa::AuditEntry>& entries, stored::Head& head,
               Operations& operations) {
  for (const xa::AuditEntry& entry : entries) {
    if (entry.sequence <= head.audit_length()) continue;
    head.set_audit_length(entry.sequence);
    head.set_audit_head(journal::chain_hash(head.audit_head(), entry));
    stored::AuditLink link;
    link.set_sequence(entry.sequence);
    link.set_time(milliseconds_of(entry.time));
    link.set_actor(entry.actor);
    link.set_action(entry.action);
    link.set_subject(entry.subject);
    link.set_reason(entry.reason);
    link.set_result(entry.result);
    link.set_hash(head.audit_head());
    operations.push_back(
        put(store.key(kAudit + sortable(entry.sequence)), link.SerializeAsString()));
  }
}

void raise_horizon(stored::Head& head, xa::Time time) {
  head.set_horizon(std::max(head.horizon(), milliseconds_of(time)));
}

void begin_incarnation(Store& store) {
  store.read({});
  const auto token = static_cast<std::uint64_t>(journal::random_number());
  store.change([&](stored::Head& head) {
    Operations operations;
    if (!head.has_current()) {
      head.set_log(journal::random_number());
    } else {
      operations.push_back(put_earlier(store, head.current()));
      if (head.cluster() != store.cluster_id() && head.distrust().empty()) {
        head.set_distrust("the log was restored from a snapshot of another etcd cluster");
      }
    }
    head.set_cluster(store.cluster_id());
    *head.mutable_current() = to_record({head.current().number() + 1, token});
    return operations;
  });
}

}  // namespace

EtcdLog::EtcdLog(Cluster& cluster, Lease mandate)
    : store_(std::make_unique<Store>(cluster, mandate)) {}

EtcdLog::~EtcdLog() = default;

xa::LogState EtcdLog::start() {
  Store& store = *store_;
  begin_incarnation(store);
  xa::LogState state{.id = store.head().log(),
                     .horizon = time_at(store.head().horizon()),
                     .distrust = store.head().distrust(),
                     .audit_length = store.head().audit_length(),
                     .shared = true};
  store.for_each_in(kIncarnations, [&](const api::Entry& entry) {
    state.lineage.push_back(from_record(record_of<stored::Incarnation>(store, entry)));
  });
  state.lineage.push_back(from_record(store.head().current()));
  store.for_each_in(kDatabases, [&](const api::Entry& entry) {
    const auto record = record_of<stored::Binding>(store, entry);
    state.databases[name_of(entry)] = {record.database(), record.pardoned()};
  });
  store.for_each_in(kDrains, [&](const api::Entry& entry) {
    state.draining[name_of(entry)] = record_of<stored::Drain>(store, entry).draining();
  });
  store.for_each_in(kOpen, [&](const api::Entry& entry) {
    state.unfinished.push_back(decision_of(store, entry));
  });
  load_sagas(store, state);
  return state;
}

void EtcdLog::write(const xa::LogBatch& batch) {
  store_->change([&](stored::Head& head) {
    Operations operations;
    add_decisions(*store_, batch.decisions, operations);
    add_resources(*store_, batch, operations);
    add_audit(*store_, batch.audit, head, operations);
    add_sagas(*store_, batch.sagas, operations);
    if (batch.position) head.mutable_current()->set_position(*batch.position);
    if (batch.distrust) head.set_distrust(*batch.distrust);
    if (batch.horizon) raise_horizon(head, *batch.horizon);
    return operations;
  });
}

// The horizon comes from the last read, so it covers whatever the earlier ones have missed.
xa::Lookup EtcdLog::find(std::span<const xa::TxId> ids) {
  xa::Lookup lookup;
  Operations gets;
  for (const xa::TxId& id : ids) {
    for (const std::string& folder : {kOpen, kDone}) {
      gets.push_back(get(store_->key(folder + id.str())));
    }
  }
  if (gets.empty()) store_->read({});
  store_->for_each_of(
      gets, [&](const api::Entry& entry) { lookup.found.push_back(decision_of(*store_, entry)); });
  lookup.horizon = time_at(store_->head().horizon());
  return lookup;
}

xa::AuditPage EtcdLog::audit_page(std::uint64_t after, std::size_t limit) {
  const api::Entries found = store_->page_of(kAudit, sortable(after), limit);
  xa::AuditPage page{.length = store_->head().audit_length(), .head = store_->head().audit_head()};
  for (const api::Entry& entry : found.entries()) {
    const auto link = record_of<stored::AuditLink>(*store_, entry);
    page.links.push_back({{link.sequence(), time_at(link.time()), link.actor(), link.action(),
                           link.subject(), link.reason(), link.result()},
                          link.hash()});
  }
  return page;
}

// Neighbors that have both expired go in one operation.
bool EtcdLog::prune(xa::Time cutoff) {
  const api::Entries page = page_of_done(*store_, pruned_to_, kPageSize, cutoff);
  Operations erasures;
  xa::Time latest;
  bool in_a_run = false;
  for (const api::Entry& entry : page.entries()) {
    const xa::Decision decision = decision_of(*store_, entry);
    const bool expired = decision.finished.value_or(xa::kNever) < cutoff;
    if (expired) {
      if (!in_a_run) erasures.push_back(erase(entry.key()));
      erasures.back().mutable_erase()->set_end(entry.key() + '\0');
      latest = decision.id.begun;
    }
    in_a_run = expired;
  }
  const auto plan = [&](stored::Head& head) {
    raise_horizon(head, latest);
    return erasures;
  };
  // A write that has landed since the read may have put a key into one of the ranges.
  if (!erasures.empty() && !store_->try_change(plan)) return true;
  pruned_to_ = page.more() ? name_of(*page.entries().rbegin()) : "";
  return page.more();
}

std::vector<xa::SagaRecord> EtcdLog::find_sagas(std::span<const std::string> names) {
  return etcd::find_sagas(*store_, names);
}

std::vector<xa::SagaRecord> EtcdLog::finished_sagas(const xa::SagaMark& after, xa::Time before,
                                                    std::size_t limit) {
  return etcd::finished_sagas(*store_, after, before, limit);
}

std::vector<xa::Decision> EtcdLog::finished_after(const std::string& after, std::size_t limit) {
  const api::Entries page = page_of_done(*store_, after, limit, xa::kNever);
  std::vector<xa::Decision> decisions;
  for (const api::Entry& entry : page.entries()) decisions.push_back(decision_of(*store_, entry));
  return decisions;
}

void EtcdLog::reset(xa::LogId id, const std::vector<xa::Incarnation>& lineage,
                    const std::string& distrust) {
  store_->change([&](stored::Head& head) {
    head.Clear();
    head.set_log(id);
    head.set_cluster(store_->cluster_id());
    head.set_distrust(distrust);
    *head.mutable_current() = to_record(lineage.back());
    Operations operations;
    for (const std::string& folder :
         {kOpen, kDone, kIncarnations, kDatabases, kDrains, kAudit, kSagas}) {
      operations.push_back(erase(store_->key(folder), end_of(store_->key(folder))));
    }
    return operations;
  });
  store_->change([&](stored::Head& /*head*/) {
    Operations operations;
    for (const xa::Incarnation& earlier : std::span(lineage).first(lineage.size() - 1)) {
      operations.push_back(put_earlier(*store_, to_record(earlier)));
    }
    return operations;
  });
}

}  // namespace tmd::etcd
