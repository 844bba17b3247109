// Pays 10 from an account on PostgreSQL to an account in each of the other databases: all of
// them, or none. Every database needs a table accounts(id, balance) with a row whose id is 1.
#pragma once

#include <iostream>
#include <list>
#include <string>
#include <vector>

#include <tmd/client.hpp>

#include "postgres_database.hpp"

template <class Payee>
tmd::Receipt pay(const tmd::Client& client, PostgresDatabase& payer, std::list<Payee>& payees) {
  tmd::Transaction tx = client.begin();
  tx.enlist(payer.resource, payer.handle());
  for (Payee& payee : payees) {
    tx.enlist(payee.resource, payee.handle());
    payer.execute("UPDATE accounts SET balance = balance - 10 WHERE id = 1");
    payee.execute("UPDATE accounts SET balance = balance + 10 WHERE id = 1");
  }
  return tx.commit();  // an exception before this line rolls everything back
}

template <class Payee>
int transfer(const std::vector<std::string>& arguments) try {
  const std::vector<Login> logins = parse_logins(arguments);
  if (logins.size() < 2) {
    std::cerr << "usage: transfer SOCKET PAYER PAYEE...\n"
                 "Each database is five words: RESOURCE HOST PORT USER DATABASE.\n"
                 "Passwords come from PGPASSWORD and MYSQL_PWD.\n";
    return 2;
  }
  const tmd::Client client(arguments.front());
  PostgresDatabase payer(logins.front());
  std::list<Payee> payees(logins.begin() + 1, logins.end());

  const tmd::Receipt receipt = pay(client, payer, payees);
  std::cout << "committed " << receipt.id << "\n";
  for (const std::string& resource : receipt.pending) {
    std::cout << resource << " is unreachable; tmd will commit there when it is back\n";
  }
  return 0;
} catch (const tmd::OutcomeUnknown& error) {
  // Paying again could pay twice. Ask client.outcome(error.id()) first.
  std::cerr << error.what() << "\nRun \"tmctl show " << error.id() << "\" before you retry.\n";
  return 3;
} catch (const tmd::HeuristicMixed& error) {
  std::cerr << error.what() << "\nThe databases disagree and need repair.\n";
  return 4;
} catch (const std::exception& error) {
  // tmd::RolledBack, or a failure before the commit: nothing was paid.
  std::cerr << error.what() << "\n";
  return 1;
}
