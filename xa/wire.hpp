// xa/wire.hpp: messages to bytes and back. Whatever reads bytes throws ProtocolError.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "xa/messages.hpp"

namespace tmd::wire {
class Transaction;
}

namespace tmd::xa {

inline constexpr std::size_t kMaxRequestSize = 1 << 20;
inline constexpr std::size_t kMaxResponseSize = 1 << 30;

std::string encode(const Request& request);
std::string encode(const Response& response);
Request decode_request(std::string_view message);
Response decode_response(std::string_view message);

// Without the bytes that are not UTF-8, which the schema's strings must be.
std::string utf8(const std::string& text);

void to_wire(const Report& report, wire::Transaction& out);

void append_frame(std::string& stream, std::string_view message);

// Takes the first message off `stream`, if all of it is there.
std::optional<std::string_view> take_frame(std::string_view& stream, std::size_t limit);

}  // namespace tmd::xa
