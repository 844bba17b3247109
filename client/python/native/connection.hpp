// client/python/native/connection.hpp: lets the library use a tmd.Connection written in Python.
//
// Invariant: no Python exception reaches the library. One that cuts a method short makes a lost
// connection, which the protocol survives at any step, and is kept for when the library returns.
#pragma once

#include "client/python/native/interpreter.hpp"

#include <memory>

#include <tmd/connection.hpp>

namespace tmd::python {

// What the connections of one transaction share. The GIL guards it.
struct Ties {
  Ref interrupts;  // a list, for what signal handlers raise and whatever is not an Exception
  Ref failures;    // a list, for all other exceptions

  // Python has dropped the transaction, and the connections may be in other hands by now.
  bool cut = false;
};

// Needs the GIL, and throws Raised. The result needs none, and ends by calling release().
std::unique_ptr<Connection> adapt(Ref connection, bool pipelined, std::shared_ptr<Ties> ties);

}  // namespace tmd::python
