// xa/intervention.hpp: an operator's command about one transaction, and what would come of it.
#pragma once

#include <optional>
#include <string>

#include "xa/states.hpp"

namespace tmd::xa {

struct Intervention {
  std::optional<Resolution> resolution;  // without one: forget
  std::optional<BranchNumber> branch;    // without one: the whole transaction
  std::string signature;                 // who and why, for the record
};

// Starts a refusal that is none: the command may have taken effect.
inline constexpr const char* kMayHaveHappened =
    "it may have happened, but the database did not answer: ";

struct Ruling {
  std::string refusal;  // empty if it can be done
  std::string consequence;
  bool needs_force = false;  // it goes beyond what the log and the evidence imply

  friend bool operator==(const Ruling&, const Ruling&) = default;
};

}  // namespace tmd::xa
