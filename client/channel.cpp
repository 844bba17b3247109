#include "client/channel.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "adapters/common/socket_wait.hpp"
#include "xa/wire.hpp"

namespace tmd::client {

std::error_code Channel::connect(const std::string& socket) {
  close();
  sockaddr_un address{.sun_family = AF_UNIX};
  if (socket.size() >= sizeof address.sun_path)
    return make_error_code(std::errc::filename_too_long);
  socket.copy(address.sun_path, socket.size());

  descriptor_ = ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (is_open() &&
      ::connect(descriptor_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
    return {};
  }
  const std::error_code error(errno, std::generic_category());
  close();
  return error;
}

bool Channel::send(std::string_view message, Deadline deadline) {
  std::string frame;
  xa::append_frame(frame, message);
  for (std::string_view rest = frame; is_open();) {
    const ssize_t sent = ::send(descriptor_, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      rest.remove_prefix(sent);
      if (rest.empty()) return true;
    } else if (errno != EAGAIN || !adapters::wait_for_socket(descriptor_, POLLOUT, deadline)) {
      close();
    }
  }
  return false;
}

std::optional<std::string> Channel::receive(Deadline deadline) {
  try {
    do {
      std::string_view rest = unread_;
      if (const std::optional<std::string_view> frame =
              xa::take_frame(rest, xa::kMaxResponseSize)) {
        std::string message(*frame);
        unread_.erase(0, unread_.size() - rest.size());
        return message;
      }
    } while (read_more(deadline));
  } catch (const xa::ProtocolError&) {
    // Whatever is at the other end, it is not tmd.
  }
  close();
  return std::nullopt;
}

bool Channel::quiet() const {
  return is_open() && unread_.empty() && !adapters::wait_for_socket(descriptor_, POLLIN, {});
}

void Channel::close() {
  if (is_open()) ::close(std::exchange(descriptor_, -1));
  unread_.clear();
}

bool Channel::read_more(Deadline deadline) {
  if (!is_open() || !adapters::wait_for_socket(descriptor_, POLLIN, deadline)) return false;
  std::array<char, 16384> buffer;
  const ssize_t size = ::recv(descriptor_, buffer.data(), buffer.size(), 0);
  if (size > 0) unread_.append(buffer.data(), size);
  return size > 0 || (size < 0 && errno == EAGAIN);
}

}  // namespace tmd::client
