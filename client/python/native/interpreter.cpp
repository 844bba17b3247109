#include "client/python/native/interpreter.hpp"

#include <unistd.h>

namespace tmd::python {
namespace {

thread_local PyThreadState* parked = nullptr;

[[noreturn]] void await_exit() {
  while (true) ::pause();
}

// While Python shuts down, it ends a daemon thread that asks for the GIL by unwinding its stack.
// That would abort the process at the library's first destructor, so the thread stops here.
template <class Call>
void survive_shutdown(const Call& call) {
  struct Trap {
    bool armed = true;
    ~Trap() {
      if (armed) await_exit();
    }
  } trap;
  call();
  trap.armed = false;
}

void resume() {
  survive_shutdown([] { PyEval_RestoreThread(std::exchange(parked, nullptr)); });
}

}  // namespace

Ref Ref::attribute(const char* name) const { return Ref(PyObject_GetAttrString(object_, name)); }

std::vector<Ref> Ref::items() const {
  const Ref tuple(PySequence_Tuple(object_));
  std::vector<Ref> found(PyTuple_Size(tuple.get()));
  for (Py_ssize_t i = 0; i < std::ssize(found); ++i) {
    found[i] = share(PyTuple_GetItem(tuple.get(), i));
  }
  return found;
}

std::string Ref::text() const {
  const Ref string(PyObject_Str(object_));
  Py_ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(string.get(), &size);
  if (!bytes) throw Raised{};
  return {bytes, bytes + size};
}

long Ref::number() const {
  const long value = PyLong_AsLong(object_);
  if (value == -1 && PyErr_Occurred()) throw Raised{};
  return value;
}

Ref Ref::apply(const Ref& arguments) const {
  PyObject* result = nullptr;
  survive_shutdown([&] { result = PyObject_CallObject(object_, arguments.get()); });
  return Ref(result);
}

Ref to_python(std::string_view text) {
  return Ref(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

Ref to_python(const std::vector<std::string>& texts) {
  Ref tuple(PyTuple_New(std::ssize(texts)));
  for (Py_ssize_t i = 0; i < std::ssize(texts); ++i) {
    PyTuple_SetItem(tuple.get(), i, to_python(texts[i]).release());
  }
  return tuple;
}

Ref take_exception() {
  PyObject* type = nullptr;
  PyObject* exception = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &exception, &traceback);
  PyErr_NormalizeException(&type, &exception, &traceback);
  if (traceback) PyException_SetTraceback(exception, traceback);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  return Ref(exception);
}

void raise(const Ref& exception) {
  PyErr_SetObject(Ref(PyObject_Type(exception.get())).get(), exception.get());
  throw Raised{};
}

WithoutGil::WithoutGil() { parked = PyEval_SaveThread(); }

WithoutGil::~WithoutGil() { resume(); }

WithGil::WithGil() : resumed_(parked != nullptr) {
  if (resumed_) {
    resume();
  } else {
    if (!Py_IsInitialized()) await_exit();
    survive_shutdown([this] { state_ = PyGILState_Ensure(); });
  }
}

WithGil::~WithGil() {
  if (resumed_) {
    parked = PyEval_SaveThread();
  } else {
    PyGILState_Release(state_);
  }
}

}  // namespace tmd::python
