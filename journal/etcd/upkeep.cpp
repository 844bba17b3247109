#include "journal/etcd/upkeep.hpp"

#include <condition_variable>
#include <deque>
#include <set>

#include "journal/etcd/client.hpp"

namespace tmd::etcd {
namespace {

constexpr std::chrono::seconds kChoreInterval{1};

// So etcd holds at most a quarter more history than it must.
constexpr int kCompactionsPerHistory = 4;

class Compactor {
 public:
  explicit Compactor(Client& client) : client_(client) {}

  // Returns why it may not compact, which may be empty; nothing if it has not looked.
  std::optional<std::string> poll() try {
    const Options& options = client_.options();
    const Steady::time_point now = Steady::now();
    const xa::Duration interval = xa::Duration(options.history) / kCompactionsPerHistory;
    if (options.compaction == Compaction::Never) return {};
    if (!marks_.empty() && now < marks_.back().time + interval) return {};

    const std::int64_t revision = present_revision();
    marks_.push_back({Steady::now(), revision});
    std::int64_t old = compacted_;
    for (; marks_.front().time + options.history <= now; marks_.pop_front()) {
      old = marks_.front().revision;
    }
    if (options.compaction == Compaction::Auto && has_other_users()) {
      return "it holds keys that are not tmd's";
    }
    if (old > compacted_) client_.compact(compacted_ = old);
    return "";
  } catch (const Refusal& refusal) {
    return refusal.what();
  } catch (const xa::LogError&) {
    return {};  // the election reports an outage
  }

 private:
  struct Mark {
    Steady::time_point time;
    std::int64_t revision;
  };

  std::int64_t present_revision() {
    api::Txn txn;
    *txn.add_then() = get(client_.options().prefix);
    return client_.run(txn).header().revision();
  }

  // Counts the keys in the gaps around tmd's.
  bool has_other_users() {
    const std::string no_bound(1, '\0');
    api::Txn txn;
    const auto count = [&](const std::string& from, const std::string& to) {
      (*txn.add_then() = get(from, to)).mutable_get()->set_count_only(true);
    };
    std::string from = no_bound;
    for (const std::string& ours : std::set{std::string(kRoot), client_.options().prefix}) {
      if (from < ours) count(from, ours);
      from = std::max(from, end_of(ours));
    }
    count(from, no_bound);
    return std::ranges::any_of(client_.run(txn).results(),
                               [](const api::Result& gap) { return gap.got().count() > 0; });
  }

  Client& client_;
  std::deque<Mark> marks_;
  std::int64_t compacted_ = 0;
};

}  // namespace

Upkeep::Upkeep(Cluster& cluster, std::function<void(const std::string&)> hindered)
    : thread_([&cluster, hindered = std::move(hindered)](const std::stop_token& stop) {
        Client client(cluster);
        Compactor compactor(client);
        std::string hindrance;
        std::mutex mutex;
        std::condition_variable_any stopped;
        for (std::unique_lock lock(mutex); !stop.stop_requested();) {
          client.favor_leader();
          client.give_up_at(Steady::now() + kChoreInterval);
          if (const std::optional<std::string> why = compactor.poll(); why && *why != hindrance) {
            hindered(hindrance = *why);
          }
          stopped.wait_for(lock, stop, kChoreInterval, [] { return false; });
        }
      }) {}

}  // namespace tmd::etcd
