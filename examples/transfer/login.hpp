// Where a database is, and what the daemon's config calls it.
#pragma once

#include <cstdlib>
#include <string>
#include <vector>

struct Login {
  std::string resource;
  std::string host;
  std::string port;
  std::string user;
  std::string database;
};

// The groups of five that follow the first word. Empty if one is incomplete.
inline std::vector<Login> parse_logins(const std::vector<std::string>& words) {
  std::vector<Login> logins;
  if (words.size() % 5 != 1) return logins;
  for (auto word = words.begin() + 1; word != words.end(); word += 5) {
    logins.push_back({word[0], word[1], word[2], word[3], word[4]});
  }
  return logins;
}

// libpq reads PGPASSWORD by itself.
inline const char* mysql_password() {
  const char* password = std::getenv("MYSQL_PWD");
  return password ? password : "";
}
