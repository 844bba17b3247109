#include "tmd/outbox/permit.hpp"

namespace tmd::outbox {

void Permit::set(Terms terms) {
  const std::scoped_lock lock(mutex_);
  terms_ = std::move(terms);
}

workflows::Clearance Permit::clearance() const {
  const std::scoped_lock lock(mutex_);
  return terms_.clearance;
}

xa::WorkLogin Permit::login() const {
  const std::scoped_lock lock(mutex_);
  return terms_.login;
}

xa::Warrant Permit::warrant() const {
  const workflows::Clearance now = clearance();
  if (now.obstacle.empty()) return now.warrant;
  throw xa::WorkError(xa::WorkError::Kind::Unreachable, now.obstacle);
}

xa::WorkConnection& Link::open() {
  const xa::Warrant warrant = permit_.warrant();
  if (xa::ResourceConfig account = permit_.login().worker; !connection_ || account != account_) {
    account_ = std::move(account);
    connection_ = workflows::make_connection(account_, stop_, Isolation::ReadCommitted);
  }
  connection_->open(warrant);
  return *connection_;
}

}  // namespace tmd::outbox
