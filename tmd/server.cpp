#include "tmd/server.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <vector>

#include "tmd/logging.hpp"

namespace tmd::daemon {
namespace {

using transport::Status;

constexpr std::size_t kMaxNewcomers = 1024;

// For the log, the databases, scrapes and tmctl.
constexpr std::size_t kSpareDescriptors = 256;

// An operator's question follows its Hello without a look for a Goodbye.
constexpr std::chrono::milliseconds kLocalFarewell{50};
constexpr std::chrono::milliseconds kRemoteFarewell{250};

constexpr int kPatrolsPerTimeout = 4;

// A copy, because a peer that closes takes itself out of the map.
template <class Map>
std::vector<typename Map::mapped_type> members(const Map& map) {
  std::vector<typename Map::mapped_type> peers;
  peers.reserve(map.size());
  for (const auto& [key, peer] : map) peers.push_back(peer);
  return peers;
}

}  // namespace

class Server::Peer : public std::enable_shared_from_this<Peer> {
 public:
  Peer(Server& server, int socket, bool remote)
      : server_(server),
        number_(++server.arrivals_),
        remote_(remote),
        stream_(socket),
        watch_(server.loop_, socket),
        conversation_(server.reception_,
                      [this] { return admit(stream_, server_.reception_.config); }) {}

  std::uint64_t number() const { return number_; }
  transport::Stream& stream() { return stream_; }
  bool postponed() const { return conversation_.postponed(); }
  bool remote() const { return remote_; }

  void await(Status status) {
    const auto resume = [this] { shared_from_this()->read(); };
    status == Status::WantsRoom ? watch_.when_writable(resume) : watch_.when_readable(resume);
  }

  void say(const xa::Response& response) {
    conversation_.say(response);
    flush();
  }

  void dismiss() {
    conversation_.dismiss();
    flush();
  }

  bool busy() const { return !conversation_.idle() || stream_.has_input(); }
  Steady::duration farewell() const { return remote_ ? kRemoteFarewell : kLocalFarewell; }

  // If input is waiting, it was the daemon that stalled.
  void close_if_stalled() {
    if (blocked_since_ && conversation_.overdue(*blocked_since_)) {
      return drop(Drop::Timeout, "it does not read its answers");
    }
    const bool silent = !conversation_.session() && !postponed() && conversation_.overdue(arrived_);
    if (silent || conversation_.frame_overdue()) {
      if (stream_.has_input()) return;
      drop(Drop::Timeout, silent ? "it did not finish its handshake in time"
                                 : "it did not finish a frame in time");
    } else if (conversation_.departure_overdue() && !busy()) {
      close();
    }
  }

  void drop(Drop why, const std::string& complaint) {
    const bool anonymous = remote_ && !conversation_.session();
    conversation_.refuse(why,
                         anonymous ? fmt::format("{} (from {})", complaint, origin_) : complaint);
    if (shaken_) flush();
    close();
  }

  // The caller holds a reference.
  void close() {
    if (const auto session = conversation_.session()) server_.sessions_.erase(*session);
    server_.newcomers_.erase(number_);
    conversation_.end();
  }

 private:
  // One read at a time, so that no client keeps the loop to itself.
  void read() {
    transport::Progress progress{shaken_ ? Status::Done : stream_.handshake()};
    shaken_ = progress.status == Status::Done;
    if (shaken_) progress = stream_.read(server_.buffer_);

    if (progress.status != Status::Closed && hear({server_.buffer_.data(), progress.bytes})) {
      await(progress.status);
    } else if (!stream_.tls_failure().empty()) {
      shaken_ = false;
      drop(Drop::Tls, stream_.tls_failure());
    } else {
      if (progress.status == Status::Closed) conversation_.hear_end();
      flush();
      close();
    }
    server_.stir();
  }

  bool hear(std::string_view bytes) {
    const bool goes_on = conversation_.hear(bytes, deliverer());
    if (const auto session = conversation_.session();
        session && server_.newcomers_.erase(number_) > 0) {
      server_.sessions_.emplace(*session, shared_from_this());
    }
    flush();
    return goes_on;
  }

  // A client that is gone is noticed by read(), after what it sent.
  void flush() {
    std::string& output = conversation_.output();
    if (output.empty() || blocked_since_) return;
    transport::Progress progress;
    while (written_ < output.size() && progress.status == Status::Done) {
      progress = stream_.write(std::string_view(output).substr(written_));
      written_ += progress.bytes;
    }
    if (progress.status != Status::WantsRoom) {
      std::string().swap(output);
      written_ = 0;
      return;
    }
    blocked_since_ = Steady::now();
    watch_.when_writable([this] {
      blocked_since_.reset();
      flush();
    });
  }

  Conversation::Deliver deliverer() {
    return [peer = weak_from_this()](const std::string& encoded) {
      if (const auto self = peer.lock()) {
        self->conversation_.answer(encoded);
        self->flush();
      }
    };
  }

  Server& server_;
  std::uint64_t number_;
  bool remote_;
  Steady::time_point arrived_ = Steady::now();
  transport::Stream stream_;
  std::string origin_ = remote_ ? transport::Address::remote_end(stream_.socket()).str() : "";
  bool shaken_ = false;  // the handshake is done
  Watch watch_;
  Conversation conversation_;
  std::size_t written_ = 0;  // of the conversation's output
  std::optional<Steady::time_point> blocked_since_;
};

Server::Server(Loop& loop, const Config& config, Statistics& statistics, const Group* group)
    : loop_(loop), reception_{config, statistics, group}, patrol_(loop) {
  reconfigure();
}

Server::~Server() = default;

void Server::take_local(int socket) { take(std::make_shared<Peer>(*this, socket, false)); }

void Server::take_remote(int socket) {
  auto peer = std::make_shared<Peer>(*this, socket, true);
  peer->stream().keep_alive();
  if (const auto& tcp = reception_.config.tcp; tcp && tcp->tls) {
    peer->stream().accept_tls(tcp->tls->context);
  }
  take(std::move(peer));
}

void Server::open(Incarnation& incarnation) {
  reception_.incarnation = &incarnation;
  reception_.open = true;
  send_off_waiting();
}

void Server::send_off_waiting() {
  for (const auto& peer : members(newcomers_)) {
    if (peer->postponed()) peer->close();
  }
}

void Server::drain() {
  reception_.open = false;
  draining_since_ = Steady::now();
  renew_sessions();
}

bool Server::idle() const {
  if (annex_ && !annex_->idle()) return false;
  const Steady::duration waited = Steady::now() - draining_since_;
  return std::ranges::all_of(sessions_, [&](const auto& entry) {
    return waited >= entry.second->farewell() && !entry.second->busy();
  });
}

void Server::close() {
  for (const auto& peer : members(sessions_)) peer->close();
  if (annex_) annex_->close();
  reception_.incarnation = nullptr;
}

// A TCP peer that has no session yet may be in a handshake under the old certificates.
void Server::reconfigure() {
  fit_descriptors();
  if (annex_) annex_->reconfigure();
  renew_sessions();
  for (const auto& peer : members(newcomers_)) {
    if (peer->remote()) peer->close();
  }
  drop_stalled();
}

void Server::reply(xa::SessionId session, const xa::Response& response) {
  const auto peer = sessions_.find(session);
  if (peer != sessions_.end()) return peer->second->say(response);
  if (annex_) annex_->reply(session, response);
}

void Server::renew_sessions() {
  for (const auto& [session, peer] : sessions_) peer->dismiss();
}

// Refusing the newest instead would let silent peers shut everyone out.
void Server::take(std::shared_ptr<Peer> peer) {
  if (newcomers_.size() >= max_newcomers_) {
    const std::shared_ptr<Peer> oldest = newcomers_.begin()->second;
    oldest->close();
    ++reception_.statistics.drops[static_cast<std::size_t>(Drop::Limit)];
  }
  peer->await(Status::WantsInput);
  const std::uint64_t number = peer->number();
  newcomers_.emplace(number, std::move(peer));
}

void Server::fit_descriptors() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);

  const std::size_t quarter = limit.rlim_cur / 4;
  max_newcomers_ = std::min(kMaxNewcomers, quarter);
  std::size_t room = limit.rlim_cur - max_newcomers_ - std::min(kSpareDescriptors, quarter);
  if (reception_.config.serves_http()) room /= 2;  // it may have as many connections again
  reception_.max_sessions = std::min(reception_.config.limits.connections, room);
  if (room < reception_.config.limits.connections) {
    log(xa::Severity::Warning,
        fmt::format("a limit of {} open files leaves room for only {} connections; raise it, or "
                    "lower limits.connections",
                    limit.rlim_cur, room));
  }
}

void Server::drop_stalled() {
  for (const auto& peer : members(newcomers_)) peer->close_if_stalled();
  for (const auto& peer : members(sessions_)) peer->close_if_stalled();
  stir();
  const Steady::duration timeout = reception_.config.limits.peer_timeout;
  patrol_.after(timeout / kPatrolsPerTimeout, [this] { drop_stalled(); });
}

void Server::stir() const {
  if (reception_.incarnation) reception_.incarnation->stir();
}

}  // namespace tmd::daemon
