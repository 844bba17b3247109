// workflows/sagas/retention.hpp: forgets the sagas that ended long enough ago, a page at a time.
//
// Invariant: a guard row goes only after its database bears a stamp of the saga's end. A log that
// does not know of that end is then found out, and a deposed leader can commit nothing there. So
// nobody takes the missing row for a step that has not run.
//
// Invariant: the rows go before the record, so none is left behind, and until then the key cannot
// be used again.
#pragma once

#include "workflows/sagas/records.hpp"
#include "workflows/sagas/runtime.hpp"

namespace tmd::sagas {

class Retention {
 public:
  Retention(Runtime& runtime, const Catalog& catalog, Duration keep, Time now);

  void poll(Time now);
  Time alarm() const { return catalog_.empty() ? kNever : due_; }

 private:
  void begin_round(Time now);
  void read_page();
  void take_page(const std::vector<xa::SagaRecord>& records, Time now);
  void erase_page(Time now);
  bool shut(const Place& place, Time now);
  void abandon_round(Time now);
  void rest(Time now);

  Runtime& runtime_;
  const Catalog& catalog_;
  Duration keep_;
  Time due_;  // never, while something is under way

  // Of the round.
  Time cutoff_;
  std::optional<Time> durable_;  // when all that ended before the cutoff was
  xa::SagaMark after_;
  std::vector<xa::SagaMark> page_;
  std::map<std::string, std::vector<std::string>> guards_;  // of the page, by resource
};

}  // namespace tmd::sagas
