#include "client/channel.hpp"

#include "transport/address.hpp"
#include "transport/socket_wait.hpp"
#include "xa/wire.hpp"

namespace tmd::client {
namespace {

using transport::Address;
using transport::Status;

constexpr std::string_view kTcp = "tcp://";
constexpr std::string_view kTls = "tls://";

std::vector<Address> look_up(const transport::HostPort& place) {
  const NoForkDuringLookup no_fork;
  return Address::resolve(place);
}

// OpenSSL takes locks of its own, which a child would never get.
auto without_fork(const auto& call) {
  const NoFork no_fork;
  return call();
}

std::shared_ptr<transport::TlsContext> context_of(const TlsOptions& tls) {
  if (tls.ca.empty() || tls.certificate.empty() || tls.key.empty()) {
    throw xa::Problem("a tls:// address needs a CA file, a certificate and a key");
  }
  const NoFork no_fork;
  std::shared_ptr<transport::TlsContext> context(
      new transport::TlsContext, [](auto* unused) { without_fork([&] { delete unused; }); });
  context->trust(tls.ca);
  context->use_certificate(tls.certificate);
  context->use_key(tls.key);
  return context;
}

}  // namespace

std::error_code Channel::connect(const std::string& address, const TlsOptions& tls,
                                 Deadline deadline) {
  close();
  tls_failure_.clear();
  const bool secure = address.starts_with(kTls);
  if (!secure && !address.starts_with(kTcp)) return dial(Address::of_path(address), deadline);

  const auto place = transport::HostPort::parse(std::string_view(address).substr(kTcp.size()));
  if (!place) throw xa::Problem("the address must end in HOST:PORT or [IPV6]:PORT");
  if (!secure && !(tls.ca + tls.certificate + tls.key).empty()) {
    throw xa::Problem("certificates are given, but the address does not start with tls://");
  }
  const auto context = secure ? context_of(tls) : nullptr;

  // Each of the host's addresses gets a share of the time, so that a dead one hides no other.
  const std::vector<Address> candidates = look_up(*place);
  std::error_code error;
  for (auto next = candidates.begin(); next != candidates.end() && !is_open(); ++next) {
    const Deadline now = Deadline::clock::now();
    error = dial(*next, now + (deadline - now) / (candidates.end() - next));
  }
  if (error) return error;
  stream_->keep_alive();
  if (context) without_fork([&] { stream_->connect_tls(*context, place->host); });
  return shake_hands(deadline);
}

bool Channel::send(std::string_view message, Deadline deadline) {
  std::string frame;
  xa::append_frame(frame, message);
  for (std::string_view rest = frame; is_open();) {
    const transport::Progress progress = without_fork([&] { return stream_->write(rest); });
    rest.remove_prefix(progress.bytes);
    if (rest.empty()) return true;
    if (await(progress.status, deadline)) continue;
    read_more({});  // a daemon that rejects our certificate says so after the handshake
    close();
  }
  return false;
}

std::optional<std::string> Channel::receive(Deadline deadline, const std::stop_token& stop) {
  try {
    const std::stop_callback on_stop(stop, [this] { stop_reading(); });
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
  if (!stop.stop_requested()) close();
  return std::nullopt;
}

bool Channel::quiet() const { return is_open() && unread_.empty() && !stream_->has_input(); }

bool Channel::quiet_until(Deadline deadline, const std::stop_token& stop) const {
  const std::stop_callback on_stop(stop, [this] { stop_reading(); });
  return is_open() && unread_.empty() && !await(Status::WantsInput, deadline);
}

void Channel::close() {
  if (is_open()) tls_failure_ = stream_->tls_failure();
  stream_.reset();
  unread_.clear();
}

std::error_code Channel::dial(const Address& address, Deadline deadline) {
  stream_ = open_private_stream(address.family());
  if (!stream_) return {errno, std::generic_category()};
  const int socket = stream_->socket();
  int error = ::connect(socket, address.data(), address.size()) == 0 ? 0 : errno;
  if (error == EINPROGRESS) {
    error = ETIMEDOUT;
    socklen_t size = sizeof error;
    if (await(Status::WantsRoom, deadline))
      ::getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size);
  }
  if (error != 0) close();
  return {error, std::generic_category()};
}

std::error_code Channel::shake_hands(Deadline deadline) {
  while (true) {
    const Status status = without_fork([&] { return stream_->handshake(); });
    if (status == Status::Done) return {};
    if (await(status, deadline)) continue;
    close();
    return make_error_code(status == Status::Closed ? std::errc::connection_reset
                                                    : std::errc::timed_out);
  }
}

void Channel::stop_reading() const {
  if (is_open()) ::shutdown(stream_->socket(), SHUT_RD);
}

bool Channel::read_more(Deadline deadline) {
  if (!is_open() || !await(Status::WantsInput, deadline)) return false;
  transport::ReadBuffer buffer;
  const transport::Progress progress = without_fork([&] { return stream_->read(buffer); });
  unread_.append(buffer.data(), progress.bytes);
  return await(progress.status, deadline);
}

bool Channel::await(Status status, Deadline deadline) const {
  if (status == Status::Done || status == Status::Closed) return status == Status::Done;
  return transport::wait_for_socket(stream_->socket(),
                                    status == Status::WantsRoom ? POLLOUT : POLLIN, deadline);
}

}  // namespace tmd::client
