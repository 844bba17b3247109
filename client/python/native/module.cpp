// client/python/native/module.cpp: tmd._native, the client library as plain functions on handles.
// tmd/_native.pyi has their signatures, and tmd/_client.py the classes that applications see.
//
// Invariant: the library never waits while its thread has the GIL.
#include "client/python/native/interpreter.hpp"

#include <tmd/client.hpp>

#include "client/python/native/calls.hpp"
#include "client/python/native/errors.hpp"
#include "client/python/native/guard.hpp"
#include "client/python/native/handles.hpp"
#include "client/python/native/sagas.hpp"
#include "client/snapshots.hpp"

namespace tmd::python {
namespace {

using std::chrono::milliseconds;

// For what a Transaction and a Part have in common.
template <class Action>
Ref with_either(PyObject* handle, const Action& action) {
  if (holds<Held<Part>>(handle)) return action(Turn<Part>(handle));
  return action(Turn<Transaction>(handle));
}

// Isolation and read_only come with each branch.
TransactionOptions limits(long long timeout, long long patience) {
  return {.timeout = milliseconds(timeout), .patience = milliseconds(patience)};
}

Ref python_receipt(const Receipt& receipt) {
  return Ref(PyTuple_Pack(2, to_python(receipt.id).get(), to_python(receipt.pending).get()));
}

template <class Work>
Ref python_work(Work work) {
  const Ref id = to_python(work.id());
  const Ref handle = wrap<Held<Work>>(std::move(work));
  const Ties& ties = *unwrap<Held<Work>>(handle.get()).ties;
  return Ref(PyTuple_Pack(4, handle.get(), id.get(), ties.interrupts.get(), ties.failures.get()));
}

Ref connect(PyObject* arguments) {
  const char *socket{}, *application{}, *ca{}, *certificate{}, *key{};
  long long connect_timeout{}, restart_timeout{};
  parse(arguments, "ysLLyyy", &socket, &application, &connect_timeout, &restart_timeout, &ca,
        &certificate, &key);
  return wrap<Client>(socket, ClientOptions{.application = application,
                                            .connect_timeout = milliseconds(connect_timeout),
                                            .restart_timeout = milliseconds(restart_timeout),
                                            .tls = {ca, certificate, key}});
}

Ref begin(PyObject* arguments) {
  PyObject* handle{};
  long long timeout{}, patience{};
  parse(arguments, "OLL", &handle, &timeout, &patience);
  const Client& client = unwrap<Client>(handle);
  return python_work(without_gil([&] { return client.begin(limits(timeout, patience)); }));
}

Ref join(PyObject* arguments) {
  PyObject* handle{};
  const char* token{};
  Py_ssize_t size{};
  long long patience{};
  parse(arguments, "Os#L", &handle, &token, &size, &patience);
  const Client& client = unwrap<Client>(handle);
  return python_work(without_gil([&] {
    return client.join({token, token + size}, {.patience = milliseconds(patience)});
  }));
}

// Python gets each attempt's transaction for as long as `body` runs.
Ref run(PyObject* arguments) {
  PyObject *handle{}, *body{};
  long long timeout{}, patience{};
  int attempts{};
  parse(arguments, "OOLLi", &handle, &body, &timeout, &patience, &attempts);
  const Client& client = unwrap<Client>(handle);
  struct BodyFailed {};
  Ref lent;
  Ref failure;
  const auto lend = [&](Transaction& tx) {
    const WithGil gil;
    lent = python_work(std::move(tx));
    failure = none();
    try {
      Ref::share(body)(lent);
    } catch (const Raised&) {
      failure = take_exception();
    }
    tx = Turn<Transaction>(PyTuple_GetItem(lent.get(), 0)).take();
    if (!failure.is_none()) throw BodyFailed{};
  };
  try {
    return python_receipt(
        without_gil([&] { return client.run(lend, limits(timeout, patience), attempts); }));
  } catch (const BodyFailed&) {
    raise(failure);
  }
}

Ref outcome(PyObject* arguments) {
  PyObject* handle{};
  const char* id{};
  Py_ssize_t size{};
  parse(arguments, "Os#", &handle, &id, &size);
  const Client& client = unwrap<Client>(handle);
  return to_python(to_string(without_gil([&] { return client.outcome({id, id + size}); })));
}

Ref enlist(PyObject* arguments) {
  PyObject *handle{}, *connection{};
  const char *resource{}, *isolation{};
  Py_ssize_t size{};
  int pipelined{}, read_only{};
  parse(arguments, "Os#Opzp", &handle, &resource, &size, &connection, &pipelined, &isolation,
        &read_only);
  return with_either(handle, [&](const auto& work) {
    std::unique_ptr<Connection> adapted = adapt(Ref::share(connection), pipelined, work.ties());
    without_gil([&] {
      work->enlist({resource, resource + size}, std::move(adapted),
                   {isolation_named(isolation), read_only != 0});
    });
    return none();
  });
}

Ref token(PyObject* handle) {
  return with_either(handle, [](const auto& work) {
    return to_python(without_gil([&] { return work->token(); }));
  });
}

Ref expect_joins(PyObject* arguments) {
  PyObject* handle{};
  int joins{};
  parse(arguments, "Oi", &handle, &joins);
  const Turn<Transaction> tx(handle);
  without_gil([&] { tx->expect_joins(static_cast<unsigned>(joins)); });
  return none();
}

Ref commit(PyObject* arguments) {
  PyObject* handle{};
  int early{};
  parse(arguments, "Op", &handle, &early);
  const Turn<Transaction> tx(handle);
  return python_receipt(
      without_gil([&] { return tx->commit(early ? Until::Durable : Until::Visible); }));
}

Ref finish(PyObject* handle) {
  const Turn<Transaction> tx(handle);
  return python_receipt(without_gil([&] { return tx->finish(); }));
}

template <void (*kStep)(Transaction&)>
Ref snapshot_step(PyObject* handle) {
  const Turn<Transaction> tx(handle);
  without_gil([&] { kStep(*tx); });
  return none();
}

Ref rollback(PyObject* handle) {
  return with_either(handle, [](const auto& work) {
    without_gil([&] { work->rollback(); });
    return none();
  });
}

// A part that has prepared always has a callback. So its destructor waits for no other thread.
Ref prepare(PyObject* arguments) {
  PyObject *handle{}, *callback{};
  parse(arguments, "OO", &handle, &callback);
  const Turn<Part> part(handle);
  without_gil([&] { part->prepare(); });
  Py_INCREF(callback);
  without_gil([&] {
    part->on_outcome([callback](Outcome outcome) {
      const WithGil gil;
      const Ref owned(callback);
      try {
        owned(to_python(to_string(outcome)));
      } catch (const Raised&) {
        PyErr_WriteUnraisable(callback);
      }
    });
  });
  return none();
}

Ref leave(PyObject* handle) {
  const Turn<Part> part(handle);
  return to_python(to_string(without_gil([&] { return part->leave(); })));
}

template <Ref (*kFunction)(PyObject*)>
PyObject* entry(PyObject* /*module*/, PyObject* arguments) {
  try {
    return kFunction(arguments).release();
  } catch (const Raised&) {
    return nullptr;
  } catch (const std::exception&) {
    set_error_from_exception();
    return nullptr;
  }
}

PyMethodDef functions[] = {
    {"connect", entry<connect>, METH_VARARGS},
    {"begin", entry<begin>, METH_VARARGS},
    {"run", entry<run>, METH_VARARGS},
    {"outcome", entry<outcome>, METH_VARARGS},
    {"enlist", entry<enlist>, METH_VARARGS},
    {"commit", entry<commit>, METH_VARARGS},
    {"finish", entry<finish>, METH_O},
    {"rollback", entry<rollback>, METH_O},
    {"begin_snapshot", entry<snapshot_step<client::Snapshots::begin>>, METH_O},
    {"take_snapshot", entry<snapshot_step<client::Snapshots::take>>, METH_O},
    {"join", entry<join>, METH_VARARGS},
    {"token", entry<token>, METH_O},
    {"expect_joins", entry<expect_joins>, METH_VARARGS},
    {"prepare", entry<prepare>, METH_VARARGS},
    {"leave", entry<leave>, METH_O},
    {"start_saga", entry<start_saga>, METH_VARARGS},
    {"find_saga", entry<find_saga>, METH_VARARGS},
    {"create_guard_table", entry<create_guard_table>, METH_O},
    {"prune_guard", entry<prune_guard>, METH_O},
    {"guarded", entry<guarded>, METH_VARARGS},
    {"consume", entry<consume>, METH_VARARGS},
    {},
};

PyModuleDef definition{PyModuleDef_HEAD_INIT, "tmd._native", nullptr, -1, functions};

}  // namespace
}  // namespace tmd::python

PyMODINIT_FUNC PyInit__native() {
  PyObject* const module = PyModule_Create(&tmd::python::definition);
  if (module && PyModule_AddStringConstant(module, "version", TMD_VERSION) < 0) return nullptr;
  return module;
}
