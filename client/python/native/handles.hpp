// client/python/native/handles.hpp: the library's objects, in the capsules that Python holds.
//
// Invariant: a transaction or part is in one call at a time, though the GIL is free during it.
#pragma once

#include "client/python/native/interpreter.hpp"

#include <optional>
#include <typeinfo>

#include <tmd/errors.hpp>

#include "client/python/native/connection.hpp"

namespace tmd::python {

template <class Kind>
bool holds(PyObject* handle) {
  return PyCapsule_IsValid(handle, typeid(Kind).name()) != 0;
}

template <class Kind>
Kind& unwrap(PyObject* handle) {
  void* object = PyCapsule_GetPointer(handle, typeid(Kind).name());
  if (!object) throw Raised{};
  return *static_cast<Kind*>(object);
}

template <class Kind, class... Arguments>
Ref wrap(Arguments&&... arguments) {
  auto object = std::make_unique<Kind>(std::forward<Arguments>(arguments)...);
  Ref handle(PyCapsule_New(object.get(), typeid(Kind).name(),
                           [](PyObject* dropped) { delete &unwrap<Kind>(dropped); }));
  static_cast<void>(object.release());
  return handle;
}

// A Transaction or a Part.
template <class Work>
struct Held {
  explicit Held(Work begun) : work(std::move(begun)) {}

  ~Held() {
    ties->cut = true;
    const WithoutGil unlocked;
    work.reset();
  }

  std::optional<Work> work;
  std::shared_ptr<Ties> ties = std::make_shared<Ties>(Ties{Ref(PyList_New(0)), Ref(PyList_New(0))});
  bool busy = false;
};

// Sole use of one.
template <class Work>
class Turn {
 public:
  explicit Turn(PyObject* handle) : held_(unwrap<Held<Work>>(handle)) {
    if (held_.busy) {
      throw UsageError(Misuse::InvalidArgument,
                       {.summary = "cannot use a transaction in two threads at once"});
    }
    if (!held_.work) {
      throw UsageError(Misuse::AlreadyEnded, {.summary = "the transaction has already ended"});
    }
    held_.busy = true;
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { held_.busy = false; }

  Work* operator->() const { return &held_.work.value(); }
  Work& operator*() const { return held_.work.value(); }
  Work take() const { return std::exchange(held_.work, std::nullopt).value(); }
  const std::shared_ptr<Ties>& ties() const { return held_.ties; }

 private:
  Held<Work>& held_;
};

}  // namespace tmd::python
