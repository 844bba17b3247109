// tmd/outcome.hpp: what can be known about a transaction.
#pragma once

#include <string_view>

namespace tmd {

enum class Outcome {
  Unknown,     // no evidence either way; it may have committed
  InProgress,  // not decided yet; ask again
  Committed,   // every branch is committed or will be
  RolledBack,  // no branch is committed or ever will be
  Mixed,       // a branch was finished the wrong way from outside tmd, or was lost
};

std::string_view to_string(Outcome outcome);

}  // namespace tmd
