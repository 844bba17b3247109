// client/python/native/calls.hpp: what the module's functions share.
#pragma once

#include "client/python/native/interpreter.hpp"

#include <optional>

#include <tmd/connection.hpp>

namespace tmd::python {

template <class... Places>
void parse(PyObject* arguments, const char* format, Places*... places) {
  if (!PyArg_ParseTuple(arguments, format, places...)) throw Raised{};
}

template <class Action>
auto without_gil(const Action& action) {
  const WithoutGil unlocked;
  return action();
}

inline std::optional<Isolation> isolation_named(const char* name) {
  if (!name) return std::nullopt;
  const std::string_view level = name;
  if (level == "read committed") return Isolation::ReadCommitted;
  if (level == "repeatable read") return Isolation::RepeatableRead;
  if (level == "serializable") return Isolation::Serializable;
  return Isolation::Default;
}

}  // namespace tmd::python
