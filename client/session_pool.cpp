#include "client/session_pool.hpp"

#include <cerrno>
#include <utility>

namespace tmd::client {
namespace {

constexpr std::size_t kMaxIdleSessions = 256;
constexpr std::size_t kMaxApprovals = 4096;

auto issuer_of(const Session& session) {
  const xa::Welcome& welcome = session.welcome();
  return std::tuple(welcome.log, welcome.incarnation, welcome.epoch);
}

}  // namespace

SessionPool::SessionPool(std::string socket, ClientOptions options) {
  if (options.application.empty()) options.application = program_invocation_short_name;
  directory_ = std::make_shared<Directory>(std::move(socket), std::move(options));
}

std::unique_ptr<Session> SessionPool::take(xa::Duration wait, Purpose purpose) {
  while (std::unique_ptr<Session> session = take_idle()) {
    if (session->reusable() && session->responsive()) return session;
  }
  return std::make_unique<Session>(directory_, wait, purpose);
}

void SessionPool::give_back(std::unique_ptr<Session> session) {
  if (!session->channel().is_open() || session->dismissed()) return;
  const NoFork no_fork;
  const std::scoped_lock lock(mutex_);
  if (idle_.size() < kMaxIdleSessions) idle_.push_back(std::move(session));
}

std::optional<xa::Report> SessionPool::inquire(const std::string& id, xa::Duration wait,
                                               Deadline deadline) {
  std::optional<xa::Report> report;
  // A daemon that is draining may close a session just after it was taken.
  for (int attempts = 0; attempts < 2 && !report && Deadline::clock::now() < deadline; ++attempts) {
    const Deadline asked = Deadline::clock::now();
    std::unique_ptr<Session> session = take(wait);
    if (wait > xa::Duration::zero()) deadline += Deadline::clock::now() - asked;  // for a drain
    report = session->ask<xa::Report>(xa::Inquire{id}, deadline);
    give_back(std::move(session));
  }
  return report;
}

bool SessionPool::approved(const Session& session, const std::string& what) {
  const NoFork no_fork;
  const std::scoped_lock lock(mutex_);
  return approver_ == issuer_of(session) && approvals_.contains(what);
}

void SessionPool::approve(const Session& session, const std::string& what) {
  const NoFork no_fork;
  const std::scoped_lock lock(mutex_);
  if (approver_ != issuer_of(session) || approvals_.size() == kMaxApprovals) approvals_.clear();
  approver_ = issuer_of(session);
  approvals_.insert(what);
}

std::unique_ptr<Session> SessionPool::take_idle() {
  const NoFork no_fork;
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) return nullptr;
  std::unique_ptr<Session> session = std::move(idle_.back());
  idle_.pop_back();
  return session;
}

}  // namespace tmd::client
