// client/python/native/sagas.hpp: the module's functions for Client.start_saga() and saga().
#pragma once

#include "client/python/native/interpreter.hpp"

namespace tmd::python {

Ref start_saga(PyObject* arguments);
Ref find_saga(PyObject* arguments);

}  // namespace tmd::python
