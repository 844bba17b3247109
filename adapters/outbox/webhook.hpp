// adapters/outbox/webhook.hpp: delivers by HTTP(S), one POST for each message.
#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "workflows/outbox/destination.hpp"
#include "workflows/outbox/route.hpp"

namespace tmd::outbox {

std::unique_ptr<Destination> make_webhook(HttpTarget target, std::string topic,
                                          std::stop_token stop);

}  // namespace tmd::outbox
