#include "tests/support/receiver.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/hmac.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <atomic>
#include <list>
#include <thread>
#include <utility>  // Boost 1.74 uses std::exchange without it

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "transport/stream.hpp"

namespace tmd::test {
namespace {

using RequestParser = boost::beast::http::request_parser<boost::beast::http::string_body>;

std::optional<Receiver::Request> read_request(transport::Stream& stream, std::string& unread) {
  RequestParser parser;
  parser.body_limit(1U << 30);
  while (!parser.is_done()) {
    boost::system::error_code error = boost::beast::http::error::need_more;
    if (!unread.empty()) unread.erase(0, parser.put(boost::asio::buffer(unread), error));
    if (!error) continue;
    if (error != boost::beast::http::error::need_more) return std::nullopt;
    transport::ReadBuffer buffer;
    const transport::Progress progress = stream.read(buffer);
    if (progress.status == transport::Status::Closed) return std::nullopt;
    unread.append(buffer.data(), progress.bytes);
  }
  auto& message = parser.get();
  Receiver::Request request{std::string(message.method_string()),
                            std::string(message.target()),
                            {},
                            std::move(message.body())};
  for (const auto& field : message) {
    std::string name(field.name_string());
    for (char& c : name) c = static_cast<char>(std::tolower(c));
    request.headers[name] = std::string(field.value());
  }
  return request;
}

bool write_reply(transport::Stream& stream, const Receiver::Reply& reply) {
  if (reply.status == Receiver::Reply::kHangUp) return false;
  std::string text =
      fmt::format("HTTP/1.1 {} -\r\nContent-Length: {}\r\n", reply.status, reply.body.size());
  for (const auto& [name, value] : reply.headers) text += fmt::format("{}: {}\r\n", name, value);
  text.append("\r\n").append(reply.body);
  for (std::string_view rest = text; !rest.empty();) {
    const transport::Progress progress = stream.write(rest);
    if (progress.status == transport::Status::Closed) return false;
    rest.remove_prefix(progress.bytes);
  }
  return true;
}

}  // namespace

std::string Receiver::Request::header(const std::string& name) const {
  return headers.contains(name) ? headers.at(name) : "";
}

// Written from the manual, and not with the product's code.
bool Receiver::Request::signed_with(const std::string& secret) const {
  const std::string signature = header("tmd-signature");
  if (!signature.starts_with("t=")) return false;
  const std::string seconds = signature.substr(2, signature.find(',') - 2);
  std::string text = seconds + '\n' + header("idempotency-key") + '\n';
  for (const auto& [name, value] : headers) {
    if (name.starts_with("tmd-") && name != "tmd-signature") {
      text += fmt::format("{}:{}\n", name, value);
    }
  }
  text += '\n' + body;
  std::array<unsigned char, 32> digest{};
  HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()),
       reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data(), nullptr);
  return signature == fmt::format("t={},v1={:02x}", seconds, fmt::join(digest, ""));
}

struct Receiver::State {
  struct Visit {
    explicit Visit(int socket) : stream(socket) {}

    transport::Stream stream;
    std::atomic<bool> over = false;
    std::jthread thread;
  };

  void accept_all() {
    std::list<Visit> visits;
    for (;;) {
      const int socket = ::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC);
      if (socket < 0 && errno == EINVAL) break;
      if (socket < 0) continue;
      visits.remove_if([](const Visit& visit) { return visit.over.load(); });
      Visit& visit = visits.emplace_back(socket);
      visit.thread = std::jthread([this, &visit] {
        serve(visit.stream);
        ::shutdown(visit.stream.socket(), SHUT_RDWR);
        visit.over = true;
      });
    }
    for (const Visit& visit : visits) ::shutdown(visit.stream.socket(), SHUT_RDWR);
  }

  void serve(transport::Stream& stream) const {
    if (tls) stream.accept_tls(*tls);
    if (stream.handshake() != transport::Status::Done) return;
    for (std::string unread;;) {
      const std::optional<Request> request = read_request(stream, unread);
      if (!request || !write_reply(stream, handler(*request))) return;
    }
  }

  Handler handler;
  std::optional<transport::TlsContext> tls;
  std::optional<Port> own_port;
  std::uint16_t port = 0;
  Descriptor listener;
  std::thread acceptor;
};

Receiver::Receiver(Handler handler, const TlsOptions& tls, std::uint16_t port)
    : state_(std::make_unique<State>()) {
  state_->port = port != 0 ? port : state_->own_port.emplace().number();
  state_->handler = std::move(handler);
  if (!tls.certificate.empty()) {
    transport::TlsContext& context = state_->tls.emplace();
    context.use_certificate(tls.certificate);
    context.use_key(tls.key);
    if (tls.ca.empty()) {
      SSL_CTX_set_verify(context.get(), SSL_VERIFY_NONE, nullptr);
    } else {
      context.trust(tls.ca);
    }
  }
  start();
}

Receiver::~Receiver() { stop(); }

std::uint16_t Receiver::port() const { return state_->port; }

std::string Receiver::url(const std::string& target) const {
  return fmt::format("{}://127.0.0.1:{}{}", state_->tls ? "https" : "http", port(), target);
}

void Receiver::stop() {
  if (!state_->listener) return;
  ::shutdown(state_->listener.get(), SHUT_RDWR);
  state_->acceptor.join();
  state_->listener = Descriptor();
}

void Receiver::start() {
  if (state_->listener) return;
  state_->listener = listen_on(port());
  state_->acceptor = std::thread([this] { state_->accept_all(); });
}

}  // namespace tmd::test
