// adapters/amqp/publisher.hpp: delivers to RabbitMQ.
//
// Invariant: a message is done only if the broker has confirmed it and has not returned it. It is
// persistent and mandatory, so a durable queue then has it on its disk.
#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "workflows/outbox/destination.hpp"
#include "workflows/outbox/route.hpp"

namespace tmd::amqp {

// It connects when it has something to send.
std::unique_ptr<outbox::Carrier> make_publisher(outbox::AmqpTarget target, std::string topic,
                                                std::stop_token stop);

}  // namespace tmd::amqp
