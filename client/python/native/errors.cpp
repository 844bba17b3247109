#include "client/python/native/errors.hpp"

#include "client/python/native/interpreter.hpp"

#include <tmd/errors.hpp>
#include <tmd/saga.hpp>

namespace tmd::python {
namespace {

Ref error_class(const char* name) {
  return Ref(PyImport_ImportModule("tmd._errors")).attribute(name);
}

template <class... Refs>
[[noreturn]] void raise_as(const char* name, const Error& error, const Refs&... more) {
  raise(error_class(name)(to_python(error.summary()), to_python(error.detail()),
                          to_python(error.hint()), to_python(error.id()), more...));
}

Ref python_error(const std::optional<DatabaseError>& error) {
  if (!error) return none();
  return error_class("DatabaseError")(to_python(error->message), to_python(error->sqlstate),
                                      Ref(PyLong_FromLong(error->code)));
}

const char* name_of(Misuse misuse) {
  switch (misuse) {
    case Misuse::AlreadyEnded: return "ALREADY_ENDED";
    case Misuse::UnknownResource: return "UNKNOWN_RESOURCE";
    case Misuse::WrongDialect: return "WRONG_DIALECT";
    case Misuse::OpenTransaction: return "OPEN_TRANSACTION";
    case Misuse::InvalidConnection: return "INVALID_CONNECTION";
    case Misuse::SecondLastResource: return "SECOND_LAST_RESOURCE";
    case Misuse::CannotPrepare: return "CANNOT_PREPARE";
    case Misuse::InvalidArgument: break;
  }
  return "INVALID_ARGUMENT";
}

void raise_current() {
  try {
    throw;
  } catch (const RolledBack& error) {
    raise_as("RolledBack", error, to_python(error.resource()), python_error(error.database_error()),
             Ref(PyBool_FromLong(error.retryable())));
  } catch (const OutcomeUnknown& error) {
    raise_as("OutcomeUnknown", error);
  } catch (const HeuristicMixed& error) {
    raise_as("HeuristicMixed", error, to_python(error.damaged_resources()));
  } catch (const Unavailable& error) {
    raise_as("Unavailable", error);
  } catch (const JoinRefused& error) {
    raise_as("JoinRefused", error);
  } catch (const SagaConflict& error) {
    raise_as("SagaConflict", error);
  } catch (const UsageError& error) {
    raise_as("UsageError", error, error_class("Misuse").attribute(name_of(error.misuse())));
  } catch (const Error& error) {
    raise_as("Error", error);
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetObject(PyExc_RuntimeError, to_python(error.what()).get());
  }
}

}  // namespace

void set_error_from_exception() noexcept {
  try {
    raise_current();
  } catch (const Raised&) {
    // The indicator is set.
  }
}

}  // namespace tmd::python
