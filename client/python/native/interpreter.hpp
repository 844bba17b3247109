// client/python/native/interpreter.hpp: references, calls and the GIL, on Python's stable ABI.
//
// Invariant: a Ref is made, used and destroyed only while its thread has the GIL.
#pragma once

#include <Python.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tmd::python {

// Python's error indicator is set.
struct Raised {};

class Ref {
 public:
  Ref() = default;
  Ref(Ref&& other) noexcept : object_(other.release()) {}
  Ref& operator=(Ref&& other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() { Py_XDECREF(object_); }

  // Takes the new reference that a function of Python's returned. Throws Raised if it is null.
  explicit Ref(PyObject* fresh) : object_(fresh) {
    if (!fresh) throw Raised{};
  }
  static Ref share(PyObject* borrowed) { return Ref(Py_NewRef(borrowed)); }

  PyObject* get() const { return object_; }
  PyObject* release() { return std::exchange(object_, nullptr); }
  bool is_none() const { return object_ == Py_None; }

  // These throw Raised.
  Ref attribute(const char* name) const;
  std::vector<Ref> items() const;
  std::string text() const;  // as str() gives it
  long number() const;
  Ref apply(const Ref& arguments) const;

  template <class... Refs>
  Ref operator()(const Refs&... arguments) const {
    return apply(Ref(PyTuple_Pack(sizeof...(arguments), arguments.get()...)));
  }

 private:
  PyObject* object_ = nullptr;
};

inline Ref none() { return Ref::share(Py_None); }
Ref to_python(std::string_view text);  // bytes that are not UTF-8 become U+FFFD
Ref to_python(const std::vector<std::string>& texts);

// Clears the error indicator, and returns the exception with its traceback.
Ref take_exception();
[[noreturn]] void raise(const Ref& exception);

// Lets other Python threads run. The thread must have the GIL.
class WithoutGil {
 public:
  WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();
};

// For any thread, also one that Python does not know.
class WithGil {
 public:
  WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil();

 private:
  bool resumed_;  // inside a WithoutGil
  PyGILState_STATE state_{};
};

}  // namespace tmd::python
