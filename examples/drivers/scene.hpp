// The command line that these examples share. Each moves 10 from "orders" on PostgreSQL to "stock"
// on MySQL or MariaDB. Both need a table accounts(id, balance) with a row whose id is 1.
#pragma once

#include <iostream>
#include <string>
#include <vector>

#include <tmd/client.hpp>

#include "examples/transfer/login.hpp"

inline const std::string kDebit = "UPDATE accounts SET balance = balance - 10 WHERE id = 1";
inline const std::string kCredit = "UPDATE accounts SET balance = balance + 10 WHERE id = 1";

struct Scene {
  std::string ending;  // "commit", "rollback" or "stray-commit"
  tmd::Client client;
  Login orders;
  Login stock;

  // Whether the example should commit on its own connection, as code that predates tmd would.
  bool strays() const { return ending == "stray-commit"; }

  void end(tmd::Transaction& tx) const {
    if (ending == "rollback") {
      tx.rollback();
      std::cout << "rolled back " << tx.id() << std::endl;
    } else {
      tx.commit();
      std::cout << "committed " << tx.id() << std::endl;
    }
  }
};

inline int play(const std::vector<std::string>& words, void (*example)(const Scene&)) try {
  if (words.size() != 13 ||
      (words[1] != "commit" && words[1] != "rollback" && words[1] != "stray-commit")) {
    std::cerr << "usage: " << words[0] << " commit|rollback|stray-commit SOCKET ORDERS STOCK\n"
              << "Each database is five words: RESOURCE HOST PORT USER DATABASE.\n"
                 "Passwords come from PGPASSWORD and MYSQL_PWD.\n";
    return 2;
  }
  const std::vector<Login> logins = parse_logins({words.begin() + 2, words.end()});
  example({words[1], tmd::Client(words[2]), logins[0], logins[1]});
  return 0;
} catch (const std::exception& error) {
  // examples/transfer shows how to tell the outcomes apart.
  std::cerr << error.what() << "\n";
  return 1;
}
