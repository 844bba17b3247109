#include "tmd/server.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "tmd/logging.hpp"

namespace tmd::daemon {
namespace {

using Socket = asio::local::stream_protocol::socket;

std::string credentials_of(Socket& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  ::getsockopt(socket.native_handle(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return fmt::format("pid {}, uid {}", peer.pid, peer.uid);
}

}  // namespace

class Server::Peer : public std::enable_shared_from_this<Peer> {
 public:
  Peer(Server& server, Socket socket)
      : server_(server),
        socket_(std::move(socket)),
        conversation_(server.engine_, server.admin_, server.clock_,
                      {credentials_of(socket_), true}) {
    socket_.non_blocking(true);
  }

  void read() {
    socket_.async_read_some(asio::buffer(buffer_),
                            [self = shared_from_this()](ErrorCode error, std::size_t size) {
                              self->on_read(error, size);
                            });
  }

  void say(const xa::Response& response) {
    conversation_.say(response);
    flush();
  }

  bool idle() const { return conversation_.idle(); }

 private:
  void on_read(ErrorCode error, std::size_t size) {
    const bool greeted = conversation_.session().has_value();
    const auto deliver = [peer = weak_from_this()](const std::string& encoded) {
      if (const auto self = peer.lock()) {
        self->conversation_.answer(encoded);
        self->flush();
      }
    };
    const bool goes_on = !error && conversation_.hear({buffer_.data(), size}, deliver);
    if (error) conversation_.hear_end();
    if (!greeted && conversation_.session()) server_.sessions_[*conversation_.session()] = this;
    flush();
    if (goes_on) {
      read();
    } else {
      close();
    }
    server_.stirred_();
  }

  // A client that is gone is noticed by read(), after what it sent.
  void flush() {
    std::string& output = conversation_.output();
    if (output.empty() || awaits_room_) return;
    ErrorCode error;
    while (written_ < output.size() && !error) {
      written_ += socket_.write_some(asio::buffer(output) + written_, error);
    }
    if (error != asio::error::would_block) {
      output.clear();
      written_ = 0;
      return;
    }
    awaits_room_ = true;
    socket_.async_wait(Socket::wait_write, [self = shared_from_this()](ErrorCode) {
      self->awaits_room_ = false;
      self->flush();
    });
  }

  void close() {
    if (conversation_.session()) server_.sessions_.erase(*conversation_.session());
    conversation_.end();
    ErrorCode ignored;
    socket_.close(ignored);
    server_.peers_.erase(shared_from_this());
  }

  Server& server_;
  Socket socket_;
  Conversation conversation_;
  std::array<char, 2048> buffer_{};
  std::size_t written_ = 0;  // of the conversation's output
  bool awaits_room_ = false;
};

Server::Server(asio::io_context& io, std::string path, recovery::Engine& engine, Admin& admin,
               const Clock& clock, std::function<void()> stirred)
    : path_(std::move(path)),
      engine_(engine),
      admin_(admin),
      clock_(clock),
      stirred_(std::move(stirred)),
      acceptor_(io),
      accept_retry_(io) {
  try {
    listen();
  } catch (const boost::system::system_error& error) {
    throw xa::Problem(fmt::format("could not listen on {}", path_), error.code().message(),
                      "Check that its folder exists and that tmd may write there.");
  }
  accept();
}

Server::~Server() { stop_listening(); }

void Server::reply(xa::SessionId session, const xa::Response& response) {
  if (const auto peer = sessions_.find(session); peer != sessions_.end())
    peer->second->say(response);
}

void Server::dismiss() {
  stop_listening();
  renew_sessions();
}

void Server::renew_sessions() {
  for (const std::shared_ptr<Peer>& peer : peers_) peer->say(xa::Goodbye{});
}

bool Server::idle() const { return std::ranges::all_of(peers_, &Peer::idle); }

// A socket that a crash left behind is replaced; one that somebody answers on is not.
void Server::listen() {
  const asio::local::stream_protocol::endpoint endpoint(path_);
  std::error_code unreadable;
  if (std::filesystem::is_socket(path_, unreadable)) {
    Socket trial(acceptor_.get_executor());
    ErrorCode refusal;
    trial.connect(endpoint, refusal);
    if (!refusal) {
      throw xa::Problem(fmt::format("another process is listening on {}", path_), "",
                        "Stop it, or give this tmd a socket of its own.");
    }
    if (refusal == asio::error::connection_refused) ::unlink(path_.c_str());
  }
  acceptor_.open();
  acceptor_.bind(endpoint);
  ::chmod(path_.c_str(), 0660);  // for tmd's user and group
  acceptor_.listen();
}

void Server::accept() {
  acceptor_.async_accept([this](ErrorCode error, Socket socket) {
    if (!acceptor_.is_open()) return;
    if (!error) {
      (*peers_.insert(std::make_shared<Peer>(*this, std::move(socket))).first)->read();
      return accept();
    }
    log(xa::Severity::Warning, "could not accept a client: " + error.message());
    accept_retry_.expires_after(std::chrono::seconds(1));
    accept_retry_.async_wait([this](ErrorCode) { accept(); });
  });
}

void Server::stop_listening() {
  if (!acceptor_.is_open()) return;
  ::unlink(path_.c_str());
  ErrorCode ignored;
  acceptor_.close(ignored);
}

}  // namespace tmd::daemon
