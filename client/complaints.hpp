// client/complaints.hpp: the wording of the errors that a transaction throws.
#pragma once

#include <string>
#include <string_view>

#include <tmd/errors.hpp>

#include "xa/committer.hpp"

namespace tmd::client {

// For any outcome but a commit.
[[noreturn]] void throw_outcome(const std::string& id, const xa::Committer::Conclusion& conclusion);

UsageError already_ended(const std::string& id, std::string_view action, Outcome outcome);

UsageError cannot(const std::string& id, std::string_view action, std::string detail);
UsageError of_parent(const std::string& id, std::string_view action);

UsageError cannot_enlist(Misuse misuse, const std::string& id, std::string_view resource,
                         std::string detail);

}  // namespace tmd::client
