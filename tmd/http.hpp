// tmd/http.hpp: answers GET requests, one for each connection.
#pragma once

#include <list>
#include <string>
#include <string_view>

#include "tmd/loop.hpp"

namespace tmd::daemon {

struct Page {
  unsigned status = 200;
  std::string text;
};

class HttpServer {
 public:
  using Pages = std::function<Page(std::string_view path)>;

  HttpServer(Loop& loop, Pages pages) : loop_(loop), pages_(std::move(pages)) {}

  // Takes a socket that was just accepted, and closes it after `timeout` at the latest.
  void take(int socket, Steady::duration timeout);

 private:
  class Exchange;

  Loop& loop_;
  Pages pages_;
  std::list<std::weak_ptr<Exchange>> exchanges_;  // oldest first
};

}  // namespace tmd::daemon
