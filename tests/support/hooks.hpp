// tests/support/hooks.hpp: interrupts a client at a chosen statement of the commit protocol.
//
// The product has no fault hooks. This wraps a driver instead, as any application could:
//
//   tx.enlist("stock", hooked(Driver<MYSQL>::borrow(my), {after("XA PREPARE", kill_self)}));
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <tmd/connection.hpp>

namespace tmd::test {

// Runs whenever tmd sends a statement that contains the text. A driver that pipelines sends several
// statements as one batch, and then the hook runs before or after the whole batch.
struct Hook {
  enum class Moment { Before, After };

  Moment moment;
  std::string text;
  std::function<void()> action;
};
using Hooks = std::vector<Hook>;

Hook before(std::string text, std::function<void()> action);

// The reply has been read, and tmd has not seen it yet.
Hook after(std::string text, std::function<void()> action);

// Pipelines if `connection` does.
std::unique_ptr<Connection> hooked(std::unique_ptr<Connection> connection, Hooks hooks);

}  // namespace tmd::test
