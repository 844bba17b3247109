// adapters/xopen/codes.hpp: the calls of a switch, and what their return codes say.
#pragma once

#include <optional>
#include <string>

#include <tmd/xopen/xa.h>

#include "xa/states.hpp"

namespace tmd::xopen {

enum class Verb { Open, Start, End, Prepare, Commit, Rollback, Forget, Recover };

inline Verb verb_for(xa::Resolution resolution) {
  return resolution == xa::Resolution::Commit ? Verb::Commit : Verb::Rollback;
}

inline bool is_rollback(int code) { return code >= XA_RBBASE && code <= XA_RBEND; }
inline bool is_heuristic(int code) { return code >= XA_HEURMIX && code <= XA_HEURHAZ; }

// How a branch has ended, by the code that xa_commit() or xa_rollback() gave; nothing if the code
// does not tell.
std::optional<xa::Finding> finding_in(Verb verb, int code);

// "xa_prepare returned XA_RBDEADLOCK: it was in a deadlock"
std::string describe(Verb verb, int code);

}  // namespace tmd::xopen
