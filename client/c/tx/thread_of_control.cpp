#include "client/c/tx/thread_of_control.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace tmd::c {

ThreadOfControl::ThreadOfControl(Profile profile)
    : profile_(std::move(profile)), client_(profile_.socket, profile_.client) {
  connect_broken();
}

void ThreadOfControl::operator delete(ThreadOfControl* thread, std::destroying_delete_t) {
  if (thread->inherited()) return;
  thread->~ThreadOfControl();
  operator delete(static_cast<void*>(thread));
}

// The daemon ends the connections of a transaction that times out, and a program that was written
// for TX expects to go on. Each connection that has died unnoticed costs one attempt.
void ThreadOfControl::begin() {
  for (std::size_t attempts = 0;; ++attempts) {
    if (profile_.reconnect) connect_broken();
    try {
      return try_begin();
    } catch (const RolledBack&) {
      if (!any_broken() || attempts == profile_.links.size()) throw;
    }
  }
}

void ThreadOfControl::try_begin() {
  const xa::Duration limit = timeout > 0 ? std::chrono::seconds(timeout) : profile_.default_timeout;
  Transaction transaction = client_.begin({.timeout = limit});
  deadline_ = Steady::now() + limit;
  for (const auto& [name, link] : profile_.links) transaction.enlist(name, borrow(link->handle()));
  transaction_ = std::move(transaction);
  token_.clear();
  failure_ = nullptr;
}

// By TX's states the thread is still in a transaction that has failed, so its statements must not
// go on to commit one by one.
const std::string& ThreadOfControl::token() try {
  if (token_.empty()) token_ = transaction_.value().token();
  return token_;
} catch (const RolledBack&) {
  failure_ = std::current_exception();
  for (const auto& [name, link] : profile_.links) link->cut();
  throw;
}

TRANSACTION_STATE ThreadOfControl::state() const {
  if (Steady::now() >= deadline_) return TX_TIMEOUT_ROLLBACK_ONLY;
  const auto doomed = [](const auto& entry) { return entry.second->doomed(); };
  return std::ranges::any_of(profile_.links, doomed) ? TX_ROLLBACK_ONLY : TX_ACTIVE;
}

void ThreadOfControl::commit() {
  Transaction transaction = take_transaction();
  if (failure_) std::rethrow_exception(failure_);
  transaction.commit();
}

void ThreadOfControl::rollback() { take_transaction().rollback(); }

bool ThreadOfControl::in_doubt(const std::string& resource) const {
  const auto entry = profile_.links.find(resource);
  return entry != profile_.links.end() && entry->second->in_doubt();
}

void* ThreadOfControl::connection(const tmd_driver* driver, const char* resource) const {
  for (const auto& [name, link] : profile_.links) {
    const tmd_handle handle = link->handle();
    if (handle.driver == driver && (!resource || name == resource)) return handle.connection;
  }
  return nullptr;
}

void ThreadOfControl::connect_broken() {
  for (const auto& [name, link] : profile_.links) {
    const auto summary = [&resource = name] { return fmt::format("cannot open \"{}\"", resource); };
    try {
      if (link->broken()) link->connect();
    } catch (const xa::ResourceError& error) {
      throw Unavailable({.summary = summary(), .detail = error.what()});
    } catch (const Unavailable& error) {
      throw Unavailable({.summary = summary(), .detail = error.detail(), .hint = error.hint()});
    } catch (const UsageError& error) {
      throw UsageError(error.misuse(), {.summary = summary(), .detail = error.detail()});
    }
  }
}

bool ThreadOfControl::any_broken() const {
  return std::ranges::any_of(profile_.links,
                             [](const auto& entry) { return entry.second->broken(); });
}

Transaction ThreadOfControl::take_transaction() {
  return std::exchange(transaction_, std::nullopt).value();
}

}  // namespace tmd::c
