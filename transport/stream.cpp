#include "transport/stream.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <new>
#include <utility>

#include "transport/socket_wait.hpp"

namespace tmd::transport {
namespace {

constexpr int kKeepaliveIdleSeconds = 5;
constexpr int kKeepaliveIntervalSeconds = 2;
constexpr int kUnreachableMilliseconds = 11'000;

int socket_of(BIO* bio) { return *static_cast<const int*>(BIO_get_data(bio)); }

// OpenSSL's own socket BIO uses write(), whose SIGPIPE would end the application.
const BIO_METHOD* socket_method() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "tmd socket");
    BIO_meth_set_write(made, [](BIO* bio, const char* bytes, int size) {
      const ssize_t sent = ::send(socket_of(bio), bytes, size, MSG_NOSIGNAL);
      BIO_clear_retry_flags(bio);
      if (sent < 0 && errno == EAGAIN) BIO_set_retry_write(bio);
      return static_cast<int>(sent);
    });
    BIO_meth_set_read(made, [](BIO* bio, char* bytes, int size) {
      const ssize_t received = ::recv(socket_of(bio), bytes, size, 0);
      BIO_clear_retry_flags(bio);
      if (received < 0 && errno == EAGAIN) BIO_set_retry_read(bio);
      return static_cast<int>(received);
    });
    BIO_meth_set_ctrl(
        made, [](BIO*, int command, long, void*) -> long { return command == BIO_CTRL_FLUSH; });
    return made;
  }();
  return method;
}

Progress plain_progress(ssize_t result, Status if_blocked) {
  if (result > 0) return {Status::Done, static_cast<std::size_t>(result)};
  return {result < 0 && errno == EAGAIN ? if_blocked : Status::Closed};
}

}  // namespace

Stream::Stream(int socket) : socket_(socket), tls_(nullptr, SSL_free) {}

Stream::~Stream() { close(); }

void Stream::close() {
  if (socket_ >= 0) ::close(std::exchange(socket_, -1));
}

void Stream::keep_alive() const {
  const auto set = [this](int level, int option, int value) {
    ::setsockopt(socket_, level, option, &value, sizeof value);
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, kKeepaliveIdleSeconds);
  set(IPPROTO_TCP, TCP_KEEPINTVL, kKeepaliveIntervalSeconds);
  set(IPPROTO_TCP, TCP_USER_TIMEOUT, kUnreachableMilliseconds);
}

void Stream::accept_tls(const TlsContext& context) {
  start_tls(context);
  SSL_set_accept_state(tls_.get());
}

// SSL_set1_host takes an IP address too.
void Stream::connect_tls(const TlsContext& context, const std::string& host) {
  start_tls(context);
  if (SSL_set1_host(tls_.get(), host.c_str()) != 1) throw std::bad_alloc();
  SSL_set_connect_state(tls_.get());
}

Status Stream::handshake() {
  if (!tls_) return Status::Done;
  ERR_clear_error();
  return tls_status(SSL_do_handshake(tls_.get()));
}

Progress Stream::read(ReadBuffer& buffer) {
  if (!tls_) {
    return plain_progress(::recv(socket_, buffer.data(), buffer.size(), 0), Status::WantsInput);
  }
  ERR_clear_error();
  std::size_t size = 0;
  return {tls_status(SSL_read_ex(tls_.get(), buffer.data(), buffer.size(), &size)), size};
}

Progress Stream::write(std::string_view bytes) {
  if (!tls_) {
    return plain_progress(::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL),
                          Status::WantsRoom);
  }
  ERR_clear_error();
  std::size_t size = 0;
  return {tls_status(SSL_write_ex(tls_.get(), bytes.data(), bytes.size(), &size)), size};
}

bool Stream::has_input() const { return wait_for_socket(socket_, POLLIN, {}); }

std::string Stream::certificate_name() const {
  return name_of(SSL_get0_peer_certificate(tls_.get()));
}

void Stream::start_tls(const TlsContext& context) {
  tls_.reset(SSL_new(context.get()));
  BIO* bio = tls_ ? BIO_new(socket_method()) : nullptr;
  if (bio == nullptr) throw std::bad_alloc();
  BIO_set_data(bio, &socket_);
  BIO_set_init(bio, 1);
  SSL_set_bio(tls_.get(), bio, bio);
}

Status Stream::tls_status(int result) {
  const int error = SSL_get_error(tls_.get(), result);
  if (error == SSL_ERROR_NONE) return Status::Done;
  if (error == SSL_ERROR_WANT_READ) return Status::WantsInput;
  if (error == SSL_ERROR_WANT_WRITE) return Status::WantsRoom;

  const std::string reason = take_tls_error();
  if (error == SSL_ERROR_SSL && tls_failure_.empty()) {
    const long verdict = SSL_get_verify_result(tls_.get());
    tls_failure_ = "TLS failed: " + reason;
    if (verdict != X509_V_OK) tls_failure_.append(": ") += X509_verify_cert_error_string(verdict);
  }
  return Status::Closed;
}

}  // namespace tmd::transport
