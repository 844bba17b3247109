// adapters/amqp/url.hpp: amqp://USER:PASSWORD@HOST:PORT/VHOST, or amqps://, taken apart.
//
// Invariant: no error shows a piece of it.
#pragma once

#include <string>
#include <string_view>

#include "workflows/outbox/route.hpp"

namespace tmd::amqp {

bool is_url(std::string_view text);

// Throws xa::Problem.
outbox::AmqpTarget parse_url(std::string url);

}  // namespace tmd::amqp
