// tmd/asio.hpp: the parts of Asio that the daemon uses. It is slow to compile; include it
// sparingly.
#pragma once

#include <utility>  // Boost 1.74 uses std::exchange without it

#include <boost/asio/io_context.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>

namespace tmd::daemon {

namespace asio = boost::asio;
using ErrorCode = boost::system::error_code;

}  // namespace tmd::daemon
