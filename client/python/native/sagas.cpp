#include "client/python/native/sagas.hpp"

#include <tmd/client.hpp>

#include "client/python/native/calls.hpp"
#include "client/python/native/handles.hpp"

namespace tmd::python {
namespace {

Ref python_saga(const Saga& saga) {
  return Ref(PyTuple_Pack(6, Ref(PyLong_FromLong(static_cast<long>(saga.state))).get(),
                          to_python(saga.results).get(), to_python(saga.reason).get(),
                          to_python(saga.step).get(), to_python(saga.trouble).get(),
                          Ref(PyBool_FromLong(saga.existed)).get()));
}

SagaOptions saga_options(long long wait, long long patience) {
  return {std::chrono::milliseconds(wait), std::chrono::milliseconds(patience)};
}

}  // namespace

Ref start_saga(PyObject* arguments) {
  PyObject* handle{};
  const char *name{}, *key{}, *input{};
  long long wait{}, patience{};
  parse(arguments, "OsssLL", &handle, &name, &key, &input, &wait, &patience);
  const Client& client = unwrap<Client>(handle);
  return python_saga(without_gil(
      [&] { return client.start_saga(name, key, input, saga_options(wait, patience)); }));
}

Ref find_saga(PyObject* arguments) {
  PyObject* handle{};
  const char *name{}, *key{};
  long long wait{}, patience{};
  parse(arguments, "OssLL", &handle, &name, &key, &wait, &patience);
  const Client& client = unwrap<Client>(handle);
  const std::optional<Saga> saga =
      without_gil([&] { return client.saga(name, key, saga_options(wait, patience)); });
  return saga ? python_saga(*saga) : none();
}

}  // namespace tmd::python
