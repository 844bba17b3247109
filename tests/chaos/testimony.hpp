// tests/chaos/testimony.hpp: all that clients were told, kept where their death cannot lose it.
//
// A client writes each line to its standard output before it goes on. So every transaction that
// did any work is on record, and so is every answer that the client could have acted on.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <tmd/client.hpp>

#include "tests/chaos/routes.hpp"

namespace tmd::test {

struct History {
  const Route* route = nullptr;
  Until until = Until::Visible;
  std::vector<Outcome> answers;       // from commit() or rollback(), and then from finish()
  std::vector<Outcome> inquiries;     // from outcome() and from joiners, in order
  std::vector<std::string> breaches;  // broken promises that the client saw for itself
};

using Testimony = std::map<std::string, History>;  // by transaction id

void testify_begun(const std::string& id, const Route& route, Until until);
void testify_answer(const std::string& id, Outcome outcome);
void testify_inquiry(const std::string& id, Outcome outcome);
void testify_breach(const std::string& id, std::string_view breach);

// Adds one client's output, except a last line that its death cut short.
void hear(Testimony& testimony, const std::string& output);

}  // namespace tmd::test
