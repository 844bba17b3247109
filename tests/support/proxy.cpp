// tests/support/proxy.cpp: a thread for each direction of each connection.
#include "tests/support/proxy.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <utility>

namespace tmd::test {
namespace {

// How much of a stream is remembered, so that bytes match even if they arrive in pieces.
constexpr std::size_t kMemory = 4096;

// Whether a match ends within the last `fresh` bytes.
bool just_passed(std::string_view seen, std::size_t fresh, std::string_view bytes) {
  const std::size_t at = seen.rfind(bytes);
  return at != std::string_view::npos && at + bytes.size() > seen.size() - fresh;
}

}  // namespace

struct Proxy::Link {
  void cut() {
    ended = true;
    ::shutdown(client.get(), SHUT_RDWR);
    ::shutdown(server.get(), SHUT_RDWR);
  }

  Descriptor client;
  Descriptor server;
  std::vector<Hook> awaiting_reply;
  std::atomic<bool> ended = false;
  std::atomic<int> carriers = 2;
  std::jthread requests;
  std::jthread replies;
};

Proxy::Proxy(Endpoint target)
    : listener_(std::holds_alternative<std::uint16_t>(target) ? listen_on(port())
                                                              : listen_on(socket())),
      target_(std::move(target)),
      acceptor_([this] { accept_all(); }) {}

Proxy::~Proxy() {
  ::shutdown(listener_.get(), SHUT_RDWR);
  acceptor_.join();
  cut();
  for (const auto& link : links_) {
    link->requests.join();
    link->replies.join();
  }
}

void Proxy::before(std::string request, Hook hook) {
  add({Moment::Before, std::move(request), std::move(hook)});
}

void Proxy::after(std::string request, Hook hook) {
  add({Moment::After, std::move(request), std::move(hook)});
}

void Proxy::on_reply(std::string reply, Hook hook) {
  add({Moment::OnReply, std::move(reply), std::move(hook)});
}

void Proxy::add(Trigger trigger) {
  const std::lock_guard lock(mutex_);
  triggers_.push_back(std::move(trigger));
}

void Proxy::cut() {
  const std::lock_guard lock(mutex_);
  for (const auto& link : links_) link->cut();
  changed_.notify_all();
}

void Proxy::refuse() {
  set(Mode::Refusing);
  cut();
}

void Proxy::hold() { set(Mode::Holding); }
void Proxy::heal() { set(Mode::Open); }

void Proxy::set(Mode mode) {
  const std::lock_guard lock(mutex_);
  mode_ = mode;
  changed_.notify_all();
}

void Proxy::redirect(Endpoint target) {
  const std::lock_guard lock(mutex_);
  target_ = std::move(target);
}

void Proxy::accept_all() {
  while (true) {
    Descriptor client(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!client && errno == EINVAL) return;  // the listener was shut down

    const std::lock_guard lock(mutex_);
    links_.remove_if([](const auto& link) { return link->carriers == 0; });
    if (!client || mode_ == Mode::Refusing) continue;
    Descriptor server = connect_to(target_);
    if (!server) continue;

    Link& link = *links_.emplace_back(std::make_unique<Link>());
    link.client = std::move(client);
    link.server = std::move(server);
    link.requests = std::jthread([this, &link] { carry(link, true); });
    link.replies = std::jthread([this, &link] { carry(link, false); });
  }
}

void Proxy::carry(Link& link, bool from_client) {
  const Descriptor& source = from_client ? link.client : link.server;
  const Descriptor& sink = from_client ? link.server : link.client;
  std::string seen;
  while (true) {
    const std::string bytes = receive_some(source);
    seen.erase(0, seen.size() - std::min(seen.size(), kMemory));
    seen += bytes;
    for (const Hook& hook : take_hooks(link, from_client, seen, bytes.size())) {
      if (hook() == Verdict::Cut) link.cut();
    }
    {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return mode_ != Mode::Holding || link.ended; });
    }
    if (bytes.empty() || !send_all(sink, bytes)) break;
  }
  // The other direction may still have bytes to deliver.
  ::shutdown(sink.get(), SHUT_WR);
  --link.carriers;
}

std::vector<Proxy::Hook> Proxy::take_hooks(Link& link, bool from_client, std::string_view seen,
                                           std::size_t fresh) {
  const std::lock_guard lock(mutex_);
  std::vector<Hook> due;
  if (!from_client && fresh > 0) due.swap(link.awaiting_reply);
  for (auto trigger = triggers_.begin(); trigger != triggers_.end();) {
    const bool watches_client = trigger->moment != Moment::OnReply;
    if (watches_client == from_client && just_passed(seen, fresh, trigger->bytes)) {
      (trigger->moment == Moment::After ? link.awaiting_reply : due).push_back(trigger->hook);
      trigger = triggers_.erase(trigger);
    } else {
      ++trigger;
    }
  }
  return due;
}

}  // namespace tmd::test
