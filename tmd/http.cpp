#include "tmd/http.hpp"

#include <utility>  // Boost 1.74 uses std::exchange without it

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

namespace tmd::daemon {
namespace {

namespace http = boost::beast::http;
using ErrorCode = boost::system::error_code;

constexpr std::size_t kMaxExchanges = 64;
constexpr std::size_t kMaxPageRequestSize = 8192;

// The version is that of Prometheus's text format.
constexpr const char* kContentType = "text/plain; version=0.0.4; charset=utf-8";

}  // namespace

// It reads the header alone, because Beast puts no bound on the trailers of a body.
class HttpServer::Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(HttpServer& server, int socket)
      : server_(server), socket_(server.loop_.io(), socket), timer_(server.loop_) {}

  void start(Steady::duration timeout) {
    timer_.after(timeout, [this] { close(); });
    http::async_read_header(socket_, buffer_, parser_,
                            [self = shared_from_this()](ErrorCode error, std::size_t) {
                              if (!error) self->respond();
                            });
  }

  void close() {
    ErrorCode ignored;
    socket_.close(ignored);
  }

 private:
  void respond() {
    const auto& request = parser_.get();
    const std::string_view target(request.target().data(), request.target().size());
    Page page{405, "only GET is allowed\n"};
    if (request.method() == http::verb::get) {
      page = server_.pages_(target.substr(0, target.find('?')));
    }
    response_.result(page.status);
    response_.set(http::field::content_type, kContentType);
    response_.set(http::field::allow, "GET");
    response_.keep_alive(false);
    response_.body() = std::move(page.text);
    response_.prepare_payload();
    http::async_write(socket_, response_, [self = shared_from_this()](ErrorCode, std::size_t) {});
  }

  HttpServer& server_;
  boost::asio::posix::stream_descriptor socket_;
  Timer timer_;
  boost::beast::flat_buffer buffer_{kMaxPageRequestSize};
  http::request_parser<http::empty_body> parser_;
  http::response<http::string_body> response_;
};

void HttpServer::take(int socket, Steady::duration timeout) {
  exchanges_.remove_if([](const auto& exchange) { return exchange.expired(); });
  if (exchanges_.size() == kMaxExchanges) {
    exchanges_.front().lock()->close();
    exchanges_.pop_front();
  }
  const auto exchange = std::make_shared<Exchange>(*this, socket);
  exchanges_.push_back(exchange);
  exchange->start(timeout);
}

}  // namespace tmd::daemon
