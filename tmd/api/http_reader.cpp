#include "tmd/api/http_reader.hpp"

#include <utility>  // Boost 1.74 uses std::exchange without it

#include <fmt/format.h>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/rfc7230.hpp>
#include <boost/beast/http/string_body.hpp>

#include <stdexcept>

namespace tmd::daemon {
namespace {

namespace http = boost::beast::http;

constexpr std::uint32_t kMaxHeaderSize = 8192;
constexpr std::size_t kMaxBodySize = 256 << 10;  // every commit waits while one is parsed
constexpr std::string_view kLastChunk = "0\r\n\r\n";

Rejection too_large() {
  return {HttpStatus::TooLarge,
          fmt::format("a request has at most {} bytes of header and {} of body", kMaxHeaderSize,
                      kMaxBodySize)};
}

bool names_loopback(const std::string& host) {
  const auto place = transport::HostPort::parse(host);
  if (boost::beast::iequals(place ? place->host : host, "localhost")) return true;
  const auto address = transport::Address::numeric(place ? host : host + ":80");
  return address && address->is_loopback();
}

}  // namespace

struct HttpReader::Parser : http::request_parser<http::string_body> {
  Parser() {
    header_limit(kMaxHeaderSize);
    body_limit(kMaxBodySize);
  }

  // Gives the number of bytes that it has taken. In Beast 1.74, a part of the last chunk can fail
  // an assertion, and a long trailer escapes the limit on headers and throws.
  std::size_t take(const std::string& bytes, boost::system::error_code& error) try {
    if (!is_header_done() || !chunked() || bytes.size() >= kLastChunk.size()) {
      return put(boost::asio::buffer(bytes), error);
    }
    error = http::error::need_more;
    return 0;
  } catch (const std::length_error&) {
    throw too_large();
  }
};

HttpReader::HttpReader(bool loopback_only) : loopback_only_(loopback_only) {}
HttpReader::~HttpReader() = default;

void HttpReader::hear(std::string_view bytes) {
  if (unread_.append(bytes).size() > kMaxHeaderSize + kMaxBodySize) throw too_large();
}

std::optional<HttpRequest> HttpReader::next(std::string& output) {
  while (!unread_.empty()) {
    if (!parser_) parser_ = std::make_unique<Parser>();
    const bool had_header = parser_->is_header_done();
    boost::system::error_code error;
    unread_.erase(0, parser_->take(unread_, error));
    if (error == http::error::need_more) break;
    if (error == http::error::header_limit || error == http::error::body_limit) throw too_large();
    if (error) throw Rejection(HttpStatus::BadRequest, "that is not HTTP: " + error.message());
    if (!had_header && parser_->is_header_done()) check_header(output);
    if (!parser_->is_done()) continue;
    auto request = std::exchange(parser_, nullptr)->release();
    return {{std::string(request.target()), std::move(request.body()),
             request.version() > 10 && request.keep_alive()}};
  }
  return std::nullopt;
}

bool HttpReader::in_a_request() const { return parser_ || !unread_.empty(); }

void HttpReader::check_header(std::string& output) const {
  const auto& header = parser_->get();
  if (header.count(http::field::origin) > 0 || header.count("Sec-Fetch-Site") > 0) {
    throw Rejection(HttpStatus::Forbidden, "tmd takes no requests from web pages");
  }
  if (loopback_only_ && !names_loopback(std::string(header[http::field::host]))) {
    throw Rejection(HttpStatus::Forbidden, "without TLS, Host must be localhost or its address");
  }
  if (header.method() != http::verb::post) {
    throw Rejection(HttpStatus::MethodNotAllowed, "only POST is allowed");
  }
  const auto type = header[http::field::content_type];
  if (!boost::beast::iequals(type.substr(0, type.find_first_of("; ")), "application/json")) {
    throw Rejection(HttpStatus::UnsupportedType, "Content-Type must be application/json");
  }
  if (boost::beast::iequals(header[http::field::expect], "100-continue")) {
    output += "HTTP/1.1 100 Continue\r\n\r\n";
  }
}

std::string http_response(HttpStatus status, const std::string& json, bool keep_alive) {
  const auto code = static_cast<unsigned>(status);
  const bool passes = status == HttpStatus::TooManyRequests || status == HttpStatus::Unavailable;
  return fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: application/json\r\nContent-Length: {}\r\n{}{}{}\r\n{}",
      code, std::string(http::obsolete_reason(http::int_to_status(code))), json.size(),
      keep_alive ? "" : "Connection: close\r\n", passes ? "Retry-After: 1\r\n" : "",
      status == HttpStatus::MethodNotAllowed ? "Allow: POST\r\n" : "", json);
}

}  // namespace tmd::daemon
