#include "admin-cli/failure.hpp"

#include <iostream>

#include "admin-cli/output.hpp"
#include "admin-cli/tmctl.pb.h"
#include "admin-cli/utf8.hpp"

namespace tmd::cli {
namespace {

Failure failure_of(Exit exit, const Error& error) {
  return {exit, xa::Problem(error.summary(), error.detail(), error.hint()), error.id()};
}

wire::Outcome outcome_of(Exit exit) {
  switch (exit) {
    case Exit::Unknown: return wire::UNKNOWN;
    case Exit::Mixed: return wire::MIXED;
    default: return wire::ROLLED_BACK;
  }
}

std::string without_urls(std::string text, std::span<const std::string> arguments) {
  constexpr std::string_view kMarker = "://";
  for (const std::string_view argument : arguments) {
    const std::size_t marker = argument.find(kMarker);
    if (marker == std::string_view::npos || argument.ends_with(kMarker)) continue;
    const std::string_view secret = argument.substr(marker);
    for (auto at = text.find(secret); at != std::string::npos; at = text.find(secret, at + 1)) {
      text.replace(at, secret.size(), "://...");
    }
  }
  return as_utf8(text);
}

}  // namespace

Failure current_failure() {
  try {
    throw;
  } catch (const Failure& failure) {
    return failure;
  } catch (const xa::Problem& problem) {
    return {Exit::Refused, problem};
  } catch (const OutcomeUnknown& error) {
    return failure_of(Exit::Unknown, error);
  } catch (const HeuristicMixed& error) {
    return failure_of(Exit::Mixed, error);
  } catch (const Unavailable& error) {
    return failure_of(Exit::NoDaemon, error);
  } catch (const UsageError& error) {
    return failure_of(Exit::Usage, error);
  } catch (const Error& error) {
    return failure_of(Exit::Refused, error);
  } catch (const std::exception& error) {
    return {Exit::Refused, xa::Problem(error.what())};
  }
}

void report(const Failure& failure, bool json, std::span<const std::string> arguments) {
  const xa::Problem problem(without_urls(failure.what(), arguments),
                            without_urls(failure.detail(), arguments), as_utf8(failure.hint()));
  std::cerr << xa::render(problem);
  if (!json) return;

  wire::ErrorResult result;
  result.mutable_error()->set_summary(problem.what());
  result.mutable_error()->set_detail(problem.detail());
  result.mutable_error()->set_hint(problem.hint());
  if (!failure.transaction().empty()) {
    result.set_id(failure.transaction());
    result.set_outcome(outcome_of(failure.exit()));
  }
  std::cout << to_json(result);
}

}  // namespace tmd::cli
