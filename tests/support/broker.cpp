// tests/support/broker.cpp: drives scripts/broker, which knows how to run one.
#include "tests/support/broker.hpp"

#include <amqp.h>
#include <amqp_tcp_socket.h>
#include <fmt/format.h>

#include <csignal>
#include <stdexcept>
#include <utility>

namespace tmd::test {
namespace {

constexpr amqp_channel_t kQueueChannel = 1;
constexpr std::uint16_t kPrefetched = 500;

std::string text_in(amqp_bytes_t bytes) { return {static_cast<char*>(bytes.bytes), bytes.len}; }

Queue::Delivery delivery_in(const amqp_envelope_t& envelope) {
  const amqp_basic_properties_t& properties = envelope.message.properties;
  return {.tag = envelope.delivery_tag,
          .id = text_in(properties.message_id),
          .type = text_in(properties.type),
          .key = properties.headers.num_entries > 0
                     ? text_in(properties.headers.entries[0].value.value.bytes)
                     : "",
          .content_type = text_in(properties.content_type),
          .persistent = properties.delivery_mode == AMQP_DELIVERY_PERSISTENT,
          .body = text_in(envelope.message.body)};
}

}  // namespace

Broker::Broker(TlsOptions tls, std::string settings)
    : Service(SIGTERM, 3 * kPatience), tls_(std::move(tls)), settings_(std::move(settings)) {
  if (!eventually([this] { return connect_to(names_port_.number()) || !names_.running(); }) ||
      !names_.running()) {
    throw std::runtime_error("Erlang's name service did not start: " + names_.err());
  }
  start();
}

std::string Broker::url_at(const std::string& scheme, std::uint16_t port) {
  return fmt::format("{}://tmd:{}@127.0.0.1:{}", scheme, kPassword, port);
}

Command Broker::script(const std::string& action) const {
  return {{source_dir() / "scripts/broker", action, build_dir() / "tools/rabbitmq",
           std::to_string(names_port_.number()), folder().path(),
           std::to_string(node_port_.number())}};
}

Command Broker::prepare_launch() {
  std::string config = fmt::format(
      "listeners.tcp.1 = 127.0.0.1:{}\ndefault_user = tmd\ndefault_pass = {}\n"
      "log.console.level = warning\n{}\n",
      port(), kPassword, settings_);
  if (!tls_.certificate.empty()) {
    config += fmt::format(
        "listeners.ssl.1 = 127.0.0.1:{}\nssl_options.certfile = {}\nssl_options.keyfile = {}\n",
        tls_port(), tls_.certificate, tls_.key);
  }
  write_file(folder() / "rabbitmq.conf", config);
  return script("run");
}

bool Broker::ready() const {
  return connect_to(port()) && (tls_.certificate.empty() || connect_to(tls_port()));
}

Queue::Queue(std::uint16_t port, std::string name, std::optional<int> most)
    : name_(std::move(name)), state_(amqp_new_connection(), amqp_destroy_connection) {
  if (amqp_socket_open(amqp_tcp_socket_new(state_.get()), "127.0.0.1", port) != AMQP_STATUS_OK ||
      amqp_login(state_.get(), "/", 0, AMQP_DEFAULT_FRAME_SIZE, 0, AMQP_SASL_METHOD_PLAIN, "tmd",
                 Broker::kPassword)
              .reply_type != AMQP_RESPONSE_NORMAL) {
    throw std::runtime_error("could not log in to the broker");
  }
  amqp_channel_open(state_.get(), kQueueChannel);
  check("open a channel");

  amqp_table_entry_t limit[2]{{amqp_cstring_bytes("x-max-length"), {AMQP_FIELD_KIND_I32}},
                              {amqp_cstring_bytes("x-overflow"), {AMQP_FIELD_KIND_UTF8}}};
  limit[0].value.value.i32 = most.value_or(0);
  limit[1].value.value.bytes = amqp_cstring_bytes("reject-publish");
  amqp_queue_declare(state_.get(), kQueueChannel, amqp_cstring_bytes(name_.c_str()), 0, 1, 0, 0,
                     {most ? 2 : 0, limit});
  check("declare a queue");
}

std::optional<Queue::Delivery> Queue::next(std::chrono::milliseconds wait) {
  if (!std::exchange(consuming_, true)) {
    amqp_basic_qos(state_.get(), kQueueChannel, 0, kPrefetched, 0);
    amqp_basic_consume(state_.get(), kQueueChannel, amqp_cstring_bytes(name_.c_str()),
                       amqp_empty_bytes, 0, 0, 1, amqp_empty_table);
    check("consume");
  }
  amqp_maybe_release_buffers(state_.get());
  amqp_envelope_t envelope;
  const timeval patience{wait.count() / 1000, wait.count() % 1000 * 1000};
  const amqp_rpc_reply_t reply = amqp_consume_message(state_.get(), &envelope, &patience, 0);
  if (reply.reply_type != AMQP_RESPONSE_NORMAL) {
    if (reply.library_error == AMQP_STATUS_TIMEOUT) return std::nullopt;
    throw std::runtime_error("the broker is gone");
  }
  Delivery delivery = delivery_in(envelope);
  amqp_destroy_envelope(&envelope);
  return delivery;
}

void Queue::acknowledge(const Delivery& delivery) {
  if (amqp_basic_ack(state_.get(), kQueueChannel, delivery.tag, 0) != AMQP_STATUS_OK) {
    throw std::runtime_error("the broker is gone");
  }
}

void Queue::check(const char* what) const {
  if (amqp_get_rpc_reply(state_.get()).reply_type == AMQP_RESPONSE_NORMAL) return;
  throw std::runtime_error(fmt::format("could not {} on the broker", what));
}

}  // namespace tmd::test
