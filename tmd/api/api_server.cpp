#include "tmd/api/api_server.hpp"

#include <fmt/format.h>
#include <sys/socket.h>

#include <algorithm>
#include <utility>

#include "tmd/api/gateway.hpp"
#include "tmd/api/http_reader.hpp"
#include "tmd/logging.hpp"

namespace tmd::daemon {
namespace {

constexpr std::chrono::seconds kLongestIdle{120};
constexpr std::chrono::milliseconds kApiPatrolInterval{250};

}  // namespace

// It has one request at a time with the gateway, and reads on meanwhile to notice a hang-up.
class ApiServer::Visitor : public std::enable_shared_from_this<Visitor> {
 public:
  Visitor(ApiServer& server, int socket, bool remote, const transport::TlsContext* tls)
      : server_(server),
        number_(++server.arrivals_),
        stream_(socket),
        watch_(server.loop_, socket),
        reader_(remote && !tls) {
    if (remote) stream_.keep_alive();
    if (tls) stream_.accept_tls(*tls);
    await(transport::Status::WantsInput);
  }

  std::uint64_t number() const { return number_; }
  bool waits() const { return pending_ != nullptr; }
  bool at_rest() const { return !waits() && output_.empty() && !reader_.in_a_request(); }

  // Its role may have changed.
  void retire() {
    last_ = true;
    if (!waits() && output_.empty()) close();
  }

  // If input is waiting, it was the daemon that stalled.
  void close_if_stalled() {
    const bool resting = admission_ && at_rest() && !last_;
    const Steady::duration limit = resting ? kLongestIdle : config().limits.peer_timeout;
    if (waits() || Steady::now() - since_ <= limit) return;
    if (output_.empty() && !last_ && stream_.has_input()) return;
    if (!resting && !last_) count(Drop::Timeout);
    close();
  }

  // The caller holds a reference.
  void close() {
    pending_.reset();
    server_.visitors_.erase(number_);
  }

 private:
  struct Pending final : Exchange {
    explicit Pending(Visitor& owner) : visitor(owner) {}

    void answer(HttpStatus status, const std::string& json) override {
      if (visitor.pending_.get() == this) visitor.shared_from_this()->respond(status, json);
    }

    Visitor& visitor;
  };

  const Config& config() const { return server_.reception_.config; }
  void count(Drop why) { ++server_.reception_.statistics.drops[static_cast<std::size_t>(why)]; }

  void await(transport::Status status) {
    const auto resume = [this] { shared_from_this()->read(); };
    status == transport::Status::WantsRoom ? watch_.when_writable(resume)
                                           : watch_.when_readable(resume);
  }

  void read() {
    transport::Progress progress{admission_ ? transport::Status::Done : stream_.handshake()};
    if (progress.status == transport::Status::Done) {
      if (!admission_) admission_ = admit(stream_, config(), &Config::http);
      progress = stream_.read(server_.buffer_);
    }
    if (progress.status == transport::Status::Closed) {
      if (!stream_.tls_failure().empty()) complain(Drop::Tls, stream_.tls_failure());
      return close();
    }
    await(progress.status);
    if (last_ || progress.bytes == 0) return;
    if (at_rest()) since_ = Steady::now();
    serve({server_.buffer_.data(), progress.bytes});
  }

  void serve(std::string_view bytes) {
    std::optional<HttpRequest> request;
    try {
      reader_.hear(bytes);
      if (waits() || !output_.empty()) return;
      request = reader_.next(output_);
      if (!request) return flush();
      if (!admission_->refusal.empty()) throw Rejection(HttpStatus::Forbidden, admission_->refusal);
    } catch (const Rejection& rejection) {
      complain(rejection.status == HttpStatus::Forbidden ? Drop::Access : Drop::Protocol,
               rejection.what());
      last_ = true;
      return open_exchange()->reject(rejection);
    }
    last_ = !request->keep_alive;
    const std::shared_ptr<Exchange> exchange = open_exchange();
    try {
      server_.gateway_->serve({*admission_, request->path, request->body, exchange});
    } catch (const Rejection& rejection) {
      exchange->reject(rejection);
    }
  }

  std::shared_ptr<Exchange> open_exchange() { return pending_ = std::make_shared<Pending>(*this); }

  void respond(HttpStatus status, const std::string& json) {
    pending_.reset();
    since_ = Steady::now();
    output_ += http_response(status, json, !last_);
    flush();
    if (output_.empty()) move_on();
  }

  // Closing with input unread would reset the connection, and could lose the answer.
  void move_on() {
    if (last_) {
      ::shutdown(stream_.socket(), SHUT_WR);
    } else if (reader_.in_a_request()) {
      server_.loop_.post([weak = weak_from_this()] {
        if (const auto self = weak.lock(); self && !self->last_) self->serve({});
      });
    }
  }

  void flush() {
    transport::Progress progress;
    while (!blocked_ && written_ < output_.size() && progress.status == transport::Status::Done) {
      progress = stream_.write(std::string_view(output_).substr(written_));
      written_ += progress.bytes;
    }
    if (blocked_) return;
    blocked_ = progress.status == transport::Status::WantsRoom;
    if (!blocked_) {
      std::string().swap(output_);
      written_ = 0;
      return;
    }
    watch_.when_writable([this] {
      blocked_ = false;
      flush();
      if (output_.empty()) move_on();
    });
  }

  void complain(Drop why, const std::string& complaint) {
    count(why);
    log(xa::Severity::Warning,
        fmt::format("closing the HTTP connection of {}: {}",
                    admission_ ? admission_->caller.identity : "a new client", complaint));
  }

  ApiServer& server_;
  std::uint64_t number_;
  transport::Stream stream_;
  Watch watch_;
  HttpReader reader_;
  std::optional<Admission> admission_;  // after the handshake
  std::shared_ptr<Pending> pending_;
  Steady::time_point since_ = Steady::now();  // the start of its request, or its last answer
  bool last_ = false;                         // no further request is read
  bool blocked_ = false;
  std::string output_;
  std::size_t written_ = 0;
};

ApiServer::ApiServer(Loop& loop, Server& server)
    : loop_(loop),
      reception_(server.reception()),
      gateway_(std::make_unique<Gateway>(loop, reception_)),
      patrol_(loop) {
  server.attach(*this);
  if (reception_.config.serves_http()) drop_stalled();
}

ApiServer::~ApiServer() = default;

// Refusing the newest instead would let silent peers shut everyone out.
void ApiServer::take(int socket) {
  if (visitors_.size() >= reception_.max_sessions) {
    ++reception_.statistics.drops[static_cast<std::size_t>(Drop::Limit)];
    const auto spare =
        std::ranges::find_if(visitors_, [](const auto& entry) { return !entry.second->waits(); });
    std::shared_ptr((spare == visitors_.end() ? visitors_.begin() : spare)->second)->close();
  }
  const bool remote = !transport::Address::local_end(socket).is_unix();
  const std::optional<TcpConfig>& http = reception_.config.http;
  const auto visitor = std::make_shared<Visitor>(
      *this, socket, remote, remote && http->tls ? &http->tls->context : nullptr);
  visitors_.emplace(visitor->number(), visitor);
}

void ApiServer::reply(xa::SessionId session, const xa::Response& response) {
  gateway_->reply(session, response);
}

bool ApiServer::idle() const { return gateway_->idle(); }

void ApiServer::close() { gateway_->close(); }

void ApiServer::reconfigure() {
  for (const auto& [number, visitor] : std::map(visitors_)) visitor->retire();
}

void ApiServer::drop_stalled() {
  for (auto next = visitors_.begin(); next != visitors_.end();) {
    std::shared_ptr(next++->second)->close_if_stalled();
  }
  patrol_.after(kApiPatrolInterval, [this] { drop_stalled(); });
}

}  // namespace tmd::daemon
