// workflows/outbox/destination.hpp: where a route's messages go.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "workflows/attempt.hpp"
#include "workflows/outbox/source.hpp"

namespace tmd::outbox {

struct Parcel {
  std::uint64_t ticket = 0;
  Place place;
  std::string id;
  std::string key;
  std::string payload;
};

struct Outcome {
  std::uint64_t ticket = 0;

  // None if it was left out through no fault of its own. Unreachable stands for any trouble that is
  // the destination's, even if the message may have arrived.
  std::optional<workflows::Attempt> attempt;
};

struct Manner {
  std::size_t capacity = 1;  // how many messages may be on their way
  bool in_rounds = false;    // it takes none while any is

  // It takes several messages of one key at once. It then answers them in order, and leaves out all
  // that follow one that is not done.
  bool keeps_order = false;
};

// It does not throw, and gives an outcome for each parcel within a bounded time.
class Destination {
 public:
  virtual ~Destination() = default;

  virtual Manner manner() const = 0;
  virtual void send(std::vector<Parcel> parcels) = 0;

  // Returns as soon as there is an outcome, or `wait` is over, or the daemon stops.
  virtual std::vector<Outcome> collect(xa::Duration wait) = 0;
};

// A destination that works in rounds, and blocks for each.
class Carrier {
 public:
  virtual ~Carrier() = default;

  virtual Manner manner() const = 0;
  virtual std::vector<Outcome> carry(const std::vector<Parcel>& parcels) = 0;
};

}  // namespace tmd::outbox
