// tests/database/joins/branch_office.hpp: a transfer whose two sides are booked by two processes.
#pragma once

#include <iostream>

#include "tests/fixtures/sides.hpp"

namespace tmd::test {

// Books one side of a transfer, in a Transaction or a Part.
template <class Share>
void book_side(Share& share, const Side& side, Session& session, const Hooks& hooks = {}) {
  share.enlist(side.resource, hooked(borrow(session), hooks));
  book(session, share.id(), {1, side.is_postgres ? -10 : 10});
}

// The joiner has `side`, and the initiator the other.
class Joins : public OnEachSide<> {
 protected:
  Transaction initiate(const TransactionOptions& options = {}, const Hooks& hooks = {}) {
    Transaction tx = client.begin(options);
    book_side(tx, other, other.session, hooks);
    return tx;
  }

  Part join(Transaction& tx, const Hooks& hooks = {}, const JoinOptions& options = {}) {
    Part part = service.join(tx.token(), options);
    book_side(part, side, side.session, hooks);
    return part;
  }

  Part prepared(Transaction& tx, const Hooks& hooks = {}, const JoinOptions& options = {}) {
    Part part = join(tx, hooks, options);
    part.prepare();
    return part;
  }

  // A joiner in a process of its own. Returns once it has prepared, or has died.
  std::unique_ptr<Process> forked(Transaction& tx, const Hooks& hooks = {}) {
    auto process = std::make_unique<Process>([&, token = tx.token()] {
      const auto session = connect(side.address);
      Part part = Client(daemon.socket()).join(token);
      book_side(part, side, *session, hooks);
      part.prepare();
      std::cout << "prepared" << std::endl;
      std::cout << to_string(part.wait()) << std::endl;
    });
    EXPECT_TRUE(eventually([&] { return !process->running() || !process->out().empty(); }));
    return process;
  }

  Client service{daemon.socket(), {.application = "branch-office"}};
};

}  // namespace tmd::test
