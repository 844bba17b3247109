#include "tmd/listener.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "tmd/logging.hpp"

namespace tmd::daemon {
namespace {

using transport::Address;

constexpr int kFlags = SOCK_CLOEXEC | SOCK_NONBLOCK;
constexpr std::chrono::seconds kAcceptRetry{1};

std::string last_error() { return std::generic_category().message(errno); }

bool listens_on(int socket, const Address& address) {
  const Address bound = Address::local_end(socket);
  if (!bound.is_unix() || !address.is_unix()) return bound == address;
  std::error_code missing;  // /var/run is /run
  return std::filesystem::weakly_canonical(bound.str(), missing) ==
             std::filesystem::weakly_canonical(address.str(), missing) &&
         !missing;
}

// A socket that a crash left behind is replaced; one that somebody listens on is not.
void remove_if_stale(const Address& address) {
  std::error_code unreadable;
  if (!std::filesystem::is_socket(address.str(), unreadable)) return;
  const transport::Stream trial(::socket(AF_UNIX, SOCK_STREAM | kFlags, 0));
  if (::connect(trial.socket(), address.data(), address.size()) == 0 || errno == EAGAIN) {
    throw xa::Problem(fmt::format("another process is listening on {}", address.str()), "",
                      "Stop it, or give this tmd a socket of its own.");
  }
  if (errno == ECONNREFUSED) ::unlink(address.str().c_str());
}

int listen_on(const Address& address, mode_t mode) {
  const std::string name = address.str();
  const int socket = ::socket(address.family(), SOCK_STREAM | kFlags, 0);
  const int on = 1;
  if (socket >= 0 && ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
      ::bind(socket, address.data(), address.size()) == 0 &&
      (!address.is_unix() || ::chmod(name.c_str(), mode) == 0) &&
      ::listen(socket, SOMAXCONN) == 0) {
    return socket;
  }
  const std::string cause = last_error();
  ::close(socket);
  throw xa::Problem(fmt::format("could not listen on {}", name), cause,
                    address.is_unix()
                        ? "Check that its folder exists and that tmd may write there. "
                          "Under systemd, add it to tmd.socket with ListenStream=."
                        : "Check that the address is this host's, and is free.");
}

}  // namespace

Listener::Listener(Loop& loop, const Address& address, std::vector<int>& inherited,
                   Accepted accepted, mode_t mode)
    : socket_(open(address, inherited, mode)),
      accepted_(std::move(accepted)),
      watch_(loop, socket_.socket()),
      retry_(loop) {
  watch_.when_readable([this] { accept(); });
}

Listener::~Listener() {
  if (!own_path_.empty()) ::unlink(own_path_.c_str());
}

int Listener::open(const Address& address, std::vector<int>& inherited, mode_t mode) {
  const auto match =
      std::ranges::find_if(inherited, [&](int socket) { return listens_on(socket, address); });
  if (match != inherited.end()) {
    const int socket = *match;
    inherited.erase(match);
    ::fcntl(socket, F_SETFL, O_NONBLOCK);
    return socket;
  }
  if (!address.is_unix()) return listen_on(address, mode);
  remove_if_stale(address);
  const int socket = listen_on(address, mode);
  own_path_ = address.str();
  return socket;
}

void Listener::accept() {
  const int socket = ::accept4(socket_.socket(), nullptr, nullptr, kFlags);
  if (socket < 0 && errno != EAGAIN && errno != ECONNABORTED) {
    log(xa::Severity::Warning, "could not accept a client: " + last_error());
    return retry_.after(kAcceptRetry, [this] { accept(); });
  }
  watch_.when_readable([this] { accept(); });
  if (socket >= 0) accepted_(socket);
}

}  // namespace tmd::daemon
