// tests/chaos/audit.hpp: holds what clients were told against what the databases have.
//
// Each check returns its findings, of which a sound run has none. audit_test.cpp shows that each
// can fail.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tests/chaos/testimony.hpp"
#include "xa/time.hpp"

namespace tmd::test {

using Findings = std::vector<std::string>;

struct Books {
  struct Side {
    std::map<std::string, std::int64_t> ledger;
    std::int64_t gain = 0;  // of all accounts together, since they were opened
  };

  Side orders;
  Side stock;

  bool mention(const std::string& id) const {
    return orders.ledger.contains(id) || stock.ledger.contains(id);
  }
};

Books read_books(const Bank& bank);

// Prepared branches, locked accounts, and whatever the daemon still lists.
Findings leftovers(const Bank& bank, const std::string& socket);

// Adds what outcome() says of each transaction, once it no longer says "in progress".
void inquire_about_all(Testimony& testimony, const std::string& socket);

// For a bank that has come to rest, after inquire_about_all(). The daemon may have forgotten what
// began before the horizon.
Findings audit(const Testimony& testimony, const Books& books, xa::Time horizon = {});

}  // namespace tmd::test
