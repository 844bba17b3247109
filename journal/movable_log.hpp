// journal/movable_log.hpp: what a log needs beyond the protocol's use of it, to be moved to another
// backend.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "xa/log.hpp"

namespace tmd::journal {

// Both come after start().
class MovableLog : public xa::Log {
 public:
  // Up to `limit` finished decisions whose ids sort after `after` as text, in that order. It is
  // empty only at the end.
  virtual std::vector<xa::Decision> finished_after(const std::string& after, std::size_t limit) = 0;

  // Discards everything, and becomes an empty log with this past. It is distrusted first.
  virtual void reset(xa::LogId id, const std::vector<xa::Incarnation>& lineage,
                     const std::string& distrust) = 0;
};

}  // namespace tmd::journal
