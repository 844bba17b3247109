// client/python/native/guard.hpp: the module's functions for tmd.Guard and tmd.Inbox.
#pragma once

#include "client/python/native/interpreter.hpp"

namespace tmd::python {

Ref create_guard_table(PyObject* post);
Ref prune_guard(PyObject* post);
Ref guarded(PyObject* arguments);
Ref consume(PyObject* arguments);

}  // namespace tmd::python
