// Any bytes are frames and messages, or a ProtocolError. What was read can be sent on.
#include "xa/wire.hpp"

#include <cassert>

namespace tmd::xa {
namespace {

template <class Decode>
void read_message(std::string_view bytes, Decode decode) {
  std::optional<decltype(decode(bytes))> message;
  try {
    message = decode(bytes);
  } catch (const ProtocolError&) {
    return;
  }
  // Only the first pass may change it, by dropping a character that a limit has cut in half.
  const std::string encoded = encode(*message);
  if constexpr (std::is_same_v<decltype(message), std::optional<Request>>) {
    if (std::holds_alternative<AdminRequest>(*message)) return;  // it keeps unknown fields
  }
  assert(encode(decode(encoded)) == encoded);
}

std::optional<std::string_view> next_frame(std::string_view& stream) {
  try {
    return take_frame(stream, kMaxRequestSize);
  } catch (const ProtocolError&) {
    return std::nullopt;
  }
}

void read_frames(std::string_view input) {
  std::string framed;
  std::string_view rest = input;
  while (const std::optional<std::string_view> frame = next_frame(rest)) {
    assert(frame->size() <= kMaxRequestSize);
    append_frame(framed, *frame);
  }
  assert(framed.append(rest) == input);
}

}  // namespace
}  // namespace tmd::xa

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace tmd::xa;
  read_frames({data, size});
  read_message({data, size}, decode_request);
  read_message({data, size}, decode_response);
  return 0;
}
