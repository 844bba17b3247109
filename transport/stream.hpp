// transport/stream.hpp: a connected, non-blocking socket, with or without TLS. The daemon and the
// client each do their own waiting.
//
// Invariant: bytes that write() has not counted never reach the reader, so the sender of half a
// frame knows that nobody will act on it. That is why closing sends nothing, not even TLS's
// goodbye, which would flush a waiting record. No call raises SIGPIPE.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>

#include "transport/tls.hpp"

struct ssl_st;

namespace tmd::transport {

enum class Status { Done, WantsInput, WantsRoom, Closed };

struct Progress {
  Status status = Status::Done;
  std::size_t bytes = 0;
};

// Holds the largest TLS record, so nothing that has been decrypted is left behind unread.
using ReadBuffer = std::array<char, 16384>;

class Stream {
 public:
  // Owns the socket.
  explicit Stream(int socket);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  // Closes the socket ahead of the destructor. It is safe in a child straight after fork().
  void close();

  // For TCP: sends at once, and ends the connection if the peer stays unreachable.
  void keep_alive() const;

  void accept_tls(const TlsContext& context);
  void connect_tls(const TlsContext& context, const std::string& host);

  // Call it until it is done. Without TLS it is done at once.
  Status handshake();

  Progress read(ReadBuffer& buffer);

  // After WantsRoom, the next call must begin with the same bytes.
  Progress write(std::string_view bytes);

  // Whether read() has something to say, if only that the stream is closed.
  bool has_input() const;

  int socket() const { return socket_; }
  bool is_tls() const { return tls_ != nullptr; }

  // Of the peer's certificate, after the handshake.
  std::string certificate_name() const;

  // Why TLS has failed, if it has.
  const std::string& tls_failure() const { return tls_failure_; }

 private:
  void start_tls(const TlsContext& context);
  Status tls_status(int result);

  int socket_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> tls_;
  std::string tls_failure_;
};

}  // namespace tmd::transport
