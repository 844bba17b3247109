// tests/chaos/testimony.cpp: each line is "ID KIND TEXT".
#include "tests/chaos/testimony.hpp"

#include <iostream>
#include <sstream>
#include <stdexcept>

namespace tmd::test {
namespace {

void testify(const std::string& id, std::string_view kind, std::string_view text) {
  std::cout << id << ' ' << kind << ' ' << text << std::endl;
}

const Route* route_named(const std::string& name) {
  for (const Route* route : kRoutes) {
    if (route->name == name) return route;
  }
  throw std::runtime_error("a client named an unknown route: " + name);
}

Outcome outcome_named(const std::string& name) {
  using enum Outcome;
  for (const Outcome outcome : {Unknown, InProgress, Committed, RolledBack, Mixed}) {
    if (to_string(outcome) == name) return outcome;
  }
  throw std::runtime_error("a client named an unknown outcome: " + name);
}

}  // namespace

void testify_begun(const std::string& id, const Route& route, Until until) {
  testify(id, until == Until::Durable ? "begun-durable" : "begun", route.name);
}

void testify_answer(const std::string& id, Outcome outcome) {
  testify(id, "answer", to_string(outcome));
}

void testify_inquiry(const std::string& id, Outcome outcome) {
  testify(id, "inquiry", to_string(outcome));
}

void testify_breach(const std::string& id, std::string_view breach) {
  testify(id, "breach", breach);
}

void hear(Testimony& testimony, const std::string& output) {
  std::istringstream lines(output.substr(0, output.rfind('\n') + 1));
  for (std::string id, kind, text; std::getline(lines >> id >> kind >> std::ws, text);) {
    History& history = testimony[id];
    if (kind.starts_with("begun")) {
      if (history.route) history.breaches.emplace_back("its id was given out twice");
      history.route = route_named(text);
      history.until = kind == "begun" ? Until::Visible : Until::Durable;
    } else if (kind == "answer") {
      history.answers.push_back(outcome_named(text));
    } else if (kind == "inquiry") {
      history.inquiries.push_back(outcome_named(text));
    } else {
      history.breaches.push_back(text);
    }
  }
}

}  // namespace tmd::test
