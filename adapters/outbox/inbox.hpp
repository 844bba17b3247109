// adapters/outbox/inbox.hpp: delivers into a tmd_inbox.
//
// Invariant: a message's row and its claim in tmd_guard are one transaction. The claim outlives the
// row, so the message does not come again after a consumer has deleted it.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "workflows/outbox/destination.hpp"
#include "xa/work.hpp"

namespace tmd::outbox {

// Gives an open connection at READ COMMITTED, or throws xa::WorkError.
using Connect = std::function<xa::WorkConnection&()>;

std::unique_ptr<Carrier> make_inbox_carrier(Connect connect, std::string topic,
                                            std::chrono::seconds remember);

// Deletes the claims whose time is up, among those of messages that were published before then.
// Throws xa::WorkError.
void prune_inbox_claims(xa::WorkConnection& connection, xa::Time published_before);

}  // namespace tmd::outbox
