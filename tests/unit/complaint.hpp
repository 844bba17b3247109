// Expected errors, as text that a test can search.
#pragma once

#include <string>

#include "xa/problem.hpp"

namespace tmd::test {

// The error that `action` throws, as a person would see it; empty if it throws none.
template <class Expected = xa::Problem, class Action>
std::string complaint_of(Action action) {
  try {
    action();
  } catch (const Expected& problem) {
    return xa::render(problem);
  }
  return {};
}

}  // namespace tmd::test
