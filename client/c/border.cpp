#include "client/c/border.hpp"

#include <fmt/format.h>

#include <array>

#include "client/c/per_thread.hpp"

namespace tmd::c {
namespace {

constexpr std::array<const char*, 1> kNoResources{};

constexpr tmd_error plain_error(tmd_status status, const char* message) {
  return {status,       message, message, "", "", "", 0, "", "", 0, "", kNoResources.data(),
          TMD_NO_MISUSE};
}

constexpr tmd_error kNoError = plain_error(TMD_OK, "");
constexpr tmd_error kOutOfMemory = plain_error(TMD_FAILED, "out of memory");

// The view points into the exception.
struct LastError {
  std::exception_ptr exception;
  std::vector<const char*> damaged;
  tmd_error view = kNoError;
};

thread_local const tmd_error* last_error = &kNoError;

tmd_misuse to_c(Misuse misuse) {
  switch (misuse) {
    case Misuse::AlreadyEnded: return TMD_ALREADY_ENDED;
    case Misuse::UnknownResource: return TMD_UNKNOWN_RESOURCE;
    case Misuse::WrongDialect: return TMD_WRONG_DIALECT;
    case Misuse::OpenTransaction: return TMD_OPEN_TRANSACTION;
    case Misuse::InvalidConnection: return TMD_INVALID_CONNECTION;
    case Misuse::SecondLastResource: return TMD_SECOND_LAST_RESOURCE;
    case Misuse::InvalidArgument: return TMD_INVALID_ARGUMENT;
    case Misuse::CannotPrepare: return TMD_CANNOT_PREPARE;
  }
  return TMD_INVALID_ARGUMENT;
}

tmd_error view_of(tmd_status status, const Error& error) {
  tmd_error view = plain_error(status, error.what());
  view.summary = error.summary().c_str();
  view.detail = error.detail().c_str();
  view.hint = error.hint().c_str();
  view.id = error.id().c_str();
  return view;
}

tmd_error view_of(const RolledBack& error) {
  tmd_error view = view_of(TMD_ROLLED_BACK, error);
  view.retryable = error.retryable();
  view.resource = error.resource().c_str();
  if (const std::optional<DatabaseError>& cause = error.database_error()) {
    view.sqlstate = cause->sqlstate.c_str();
    view.database_code = cause->code;
    view.database_message = cause->message.c_str();
  }
  return view;
}

void take_in(LastError& last) {
  last.exception = std::current_exception();
  try {
    throw;
  } catch (const RolledBack& error) {
    last.view = view_of(error);
  } catch (const OutcomeUnknown& error) {
    last.view = view_of(TMD_OUTCOME_UNKNOWN, error);
  } catch (const HeuristicMixed& error) {
    last.view = view_of(TMD_HEURISTIC_MIXED, error);
    last.damaged = c_strings(error.damaged_resources());
    last.view.damaged = last.damaged.data();
  } catch (const Unavailable& error) {
    last.view = view_of(TMD_UNAVAILABLE, error);
  } catch (const JoinRefused& error) {
    last.view = view_of(TMD_JOIN_REFUSED, error);
  } catch (const Abandoned& error) {
    last.view = view_of(error.status, error);
  } catch (const UsageError& error) {
    last.view = view_of(TMD_USAGE_ERROR, error);
    last.view.misuse = to_c(error.misuse());
  } catch (const std::exception& error) {
    last.view = plain_error(TMD_FAILED, error.what());
  } catch (...) {
    last.view = plain_error(TMD_FAILED, "a callback threw an exception");
  }
}

}  // namespace

tmd_status remember_exception() noexcept {
  try {
    auto last = std::make_unique<LastError>();
    take_in(*last);
    PerThread<LastError>::set(std::move(last));
    last_error = &PerThread<LastError>::get()->view;
  } catch (const std::bad_alloc&) {
    last_error = &kOutOfMemory;
  }
  return last_error->status;
}

std::exception_ptr last_exception() noexcept {
  const LastError* last = PerThread<LastError>::get();
  return last ? last->exception : nullptr;
}

void refuse_argument(std::string_view name, std::string_view complaint) {
  throw UsageError(Misuse::InvalidArgument, {.summary = "invalid argument",
                                             .detail = fmt::format("{} {}", name, complaint)});
}

std::vector<const char*> c_strings(std::span<const std::string> texts) {
  std::vector<const char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), &std::string::c_str);
  return pointers;
}

}  // namespace tmd::c

const tmd_error* tmd_last_error() {
  using namespace tmd::c;
  return last_error == &kOutOfMemory || PerThread<LastError>::get() ? last_error : &kNoError;
}
