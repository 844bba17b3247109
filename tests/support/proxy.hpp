// tests/support/proxy.hpp: a network that fails on demand, in front of a database or the daemon.
//
//   Proxy proxy(bank.stock.port);
//   proxy.after("XA PREPARE", Proxy::lose);   // the server prepares, and the reply never arrives
//   MysqlSession stock(bank.stock.via(proxy.port()));
#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/sockets.hpp"

namespace tmd::test {

// Usable from several threads at once, and from its own hooks.
class Proxy {
 public:
  enum class Verdict { Forward, Cut };  // Cut drops the bytes and ends that one connection

  // A hook runs once, on a thread of the proxy. The bytes wait for it, while other connections
  // flow.
  using Hook = std::function<Verdict()>;
  static Verdict lose() { return Verdict::Cut; }

  // Listens on port() if the target is a port, and else on socket().
  explicit Proxy(Endpoint target);
  ~Proxy();

  std::uint16_t port() const { return port_.number(); }
  std::filesystem::path socket() const { return folder_ / "proxy.sock"; }

  void before(std::string request, Hook hook);  // the server has not seen the request yet
  void after(std::string request, Hook hook);   // it has answered; the client has not heard yet
  void on_reply(std::string reply, Hook hook);  // the server has sent these bytes

  // Ends all present connections.
  void cut();

  // Until heal(): every connection is ended, or else nothing passes, not even the end of one.
  void refuse();
  void hold();
  void heal();

  // For connections that are made from now on.
  void redirect(Endpoint target);

 private:
  enum class Mode { Open, Refusing, Holding };
  enum class Moment { Before, After, OnReply };
  struct Link;
  struct Trigger {
    Moment moment;
    std::string bytes;
    Hook hook;
  };

  void add(Trigger trigger);
  void set(Mode mode);
  void accept_all();
  void carry(Link& link, bool from_client);
  std::vector<Hook> take_hooks(Link& link, bool from_client, std::string_view seen,
                               std::size_t fresh);

  TempDir folder_;
  Port port_;
  Descriptor listener_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Endpoint target_;
  Mode mode_ = Mode::Open;
  std::list<Trigger> triggers_;
  std::list<std::unique_ptr<Link>> links_;

  std::thread acceptor_;
};

}  // namespace tmd::test
