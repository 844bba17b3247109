#include "adapters/amqp/channel.hpp"

#include <amqp_ssl_socket.h>
#include <amqp_tcp_socket.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <condition_variable>
#include <mutex>
#include <new>

#include "xa/problem.hpp"
#include "xa/wire.hpp"

namespace tmd::amqp {
namespace {

using Steady = std::chrono::steady_clock;

constexpr amqp_channel_t kChannel = 1;
constexpr std::chrono::seconds kConnectWait{3};

// An idle connection is given up instead, and a busy one has its deadline.
constexpr int kNoHeartbeats = 0;

timeval timeval_of(Steady::duration wait) {
  const auto count = std::chrono::ceil<std::chrono::microseconds>(std::max(wait, {})).count();
  return {count / 1'000'000, count % 1'000'000};
}

std::string text_of(amqp_bytes_t bytes) { return {static_cast<char*>(bytes.bytes), bytes.len}; }

std::string readable(amqp_bytes_t bytes) { return xa::printable(xa::utf8(text_of(bytes))); }

template <class Method>
const Method& fields_of(const amqp_method_t& method) {
  return *static_cast<const Method*>(method.decoded);
}

template <class Close>
Broken closed_by(const amqp_method_t& method) {
  const auto& close = fields_of<Close>(method);
  return Broken("the broker says: " + readable(close.reply_text), close.reply_code);
}

void throw_if_close(const amqp_method_t& method) {
  if (method.id == AMQP_CHANNEL_CLOSE_METHOD) throw closed_by<amqp_channel_close_t>(method);
  if (method.id == AMQP_CONNECTION_CLOSE_METHOD) throw closed_by<amqp_connection_close_t>(method);
}

void require(int status) {
  if (status != AMQP_STATUS_OK) throw Broken(amqp_error_string2(status));
}

void require(const amqp_rpc_reply_t& reply) {
  if (reply.reply_type == AMQP_RESPONSE_NORMAL) return;
  if (reply.reply_type == AMQP_RESPONSE_LIBRARY_EXCEPTION) require(reply.library_error);
  throw_if_close(reply.reply);
  throw Broken("the broker gave an answer that makes no sense");
}

template <class Verdict>
Event verdict_of(Event::Kind kind, const amqp_method_t& method) {
  const auto& verdict = fields_of<Verdict>(method);
  return {kind, verdict.multiple ? 0 : verdict.delivery_tag, verdict.delivery_tag};
}

}  // namespace

Channel::Channel(std::stop_token stop)
    : stop_(std::move(stop)), state_(amqp_new_connection(), amqp_destroy_connection) {
  if (!state_) throw std::bad_alloc();
}

Channel::Channel(const outbox::AmqpTarget& target, std::stop_token stop)
    : Channel(std::move(stop)) {
  amqp_socket_t* socket = target.secure ? secure_socket(target) : amqp_tcp_socket_new(state());
  if (!socket) throw std::bad_alloc();
  const timeval wait = timeval_of(kConnectWait);
  const int status = amqp_socket_open_noblock(socket, target.host.c_str(), target.port, &wait);
  if (status != AMQP_STATUS_OK) {
    throw Broken(fmt::format("could not connect: {}", amqp_error_string2(status)));
  }
  socket_ = ::fcntl(amqp_get_sockfd(state()), F_DUPFD_CLOEXEC, 0);
  if (socket_ < 0) throw Broken("tmd has too many open files");
  const std::jthread watchdog = watch(Steady::now() + target.timeout);
  log_in(target);
}

Channel::~Channel() {
  if (socket_ >= 0) ::close(socket_);
}

std::jthread Channel::watch(Deadline deadline) const {
  return std::jthread([socket = socket_, stop = stop_, deadline](const std::stop_token& over) {
    const auto shut = [socket] { ::shutdown(socket, SHUT_RDWR); };
    const std::stop_callback on_stop(stop, shut);
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_until(lock, over, deadline, [] { return false; });
    if (!over.stop_requested()) shut();
  });
}

std::uint64_t Channel::publish(const std::string& exchange, const std::string& routing_key,
                               const amqp_basic_properties_t& properties, const std::string& body) {
  require(amqp_basic_publish(state(), kChannel, bytes_in(exchange), bytes_in(routing_key), 1, 0,
                             &properties, bytes_in(body)));
  return ++published_;
}

std::optional<Event> Channel::next(Deadline deadline) {
  for (;;) {
    amqp_maybe_release_buffers(state());
    amqp_frame_t frame;
    const timeval wait = timeval_of(deadline - Steady::now());
    const int status = amqp_simple_wait_frame_noblock(state(), &frame, &wait);
    if (status == AMQP_STATUS_TIMEOUT) return std::nullopt;
    require(status);
    if (std::optional<Event> event = event_of(frame)) return event;
  }
}

// OpenSSL checks the name, since the library's own check knows no IP addresses.
amqp_socket_t* Channel::secure_socket(const outbox::AmqpTarget& target) {
  amqp_socket_t* socket = amqp_ssl_socket_new(state());
  if (!socket) return nullptr;
  require(amqp_ssl_socket_set_ssl_versions(socket, AMQP_TLSv1_2, AMQP_TLSvLATEST));
  amqp_ssl_socket_set_verify_peer(socket, 1);
  amqp_ssl_socket_set_verify_hostname(socket, 0);
  auto* context = static_cast<SSL_CTX*>(amqp_ssl_socket_get_context(socket));
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  X509_VERIFY_PARAM* wanted = SSL_CTX_get0_param(context);
  if (X509_VERIFY_PARAM_set1_ip_asc(wanted, target.host.c_str()) != 1 &&
      X509_VERIFY_PARAM_set1_host(wanted, target.host.c_str(), 0) != 1) {
    throw Broken("its host is no name that a certificate can have");
  }
  const workflows::PeerTls& tls = target.tls;
  if (tls.ca.empty()) {
    SSL_CTX_set_default_verify_paths(context);
  } else {
    require(amqp_ssl_socket_set_cacert(socket, tls.ca.c_str()));
  }
  if (!tls.certificate.empty()) {
    require(amqp_ssl_socket_set_key(socket, tls.certificate.c_str(), tls.key.c_str()));
  }
  return socket;
}

void Channel::log_in(const outbox::AmqpTarget& target) {
  amqp_table_entry_t blocked{amqp_cstring_bytes("connection.blocked"), {AMQP_FIELD_KIND_BOOLEAN}};
  blocked.value.value.boolean = 1;
  amqp_table_entry_t abilities{amqp_cstring_bytes("capabilities"), {AMQP_FIELD_KIND_TABLE}};
  abilities.value.value.table = {1, &blocked};
  const amqp_table_t properties{1, &abilities};
  require(amqp_login_with_properties(
      state(), target.vhost.c_str(), kChannel, AMQP_DEFAULT_FRAME_SIZE, kNoHeartbeats, &properties,
      AMQP_SASL_METHOD_PLAIN, target.user.c_str(), target.password.c_str()));
  amqp_channel_open(state(), kChannel);
  require(amqp_get_rpc_reply(state()));
  amqp_confirm_select(state(), kChannel);
  require(amqp_get_rpc_reply(state()));
}

std::optional<Event> Channel::event_of(const amqp_frame_t& frame) {
  if (frame.frame_type != AMQP_FRAME_METHOD) return std::nullopt;
  const amqp_method_t& method = frame.payload.method;
  throw_if_close(method);
  switch (method.id) {
    case AMQP_BASIC_ACK_METHOD: return verdict_of<amqp_basic_ack_t>(Event::Kind::Confirmed, method);
    case AMQP_BASIC_NACK_METHOD:
      return verdict_of<amqp_basic_nack_t>(Event::Kind::Declined, method);
    case AMQP_CONNECTION_UNBLOCKED_METHOD: return Event{Event::Kind::Unblocked};
    case AMQP_CONNECTION_BLOCKED_METHOD:
      return Event{.kind = Event::Kind::Blocked,
                   .reason = readable(fields_of<amqp_connection_blocked_t>(method).reason)};
    case AMQP_BASIC_RETURN_METHOD: {
      Event event{.kind = Event::Kind::Returned,
                  .reason = readable(fields_of<amqp_basic_return_t>(method).reply_text)};
      amqp_message_t message;
      require(amqp_read_message(state(), frame.channel, &message, 0));
      if ((message.properties._flags & AMQP_BASIC_MESSAGE_ID_FLAG) != 0) {
        event.message_id = text_of(message.properties.message_id);
      }
      amqp_destroy_message(&message);
      return event;
    }
    default: return std::nullopt;
  }
}

}  // namespace tmd::amqp
