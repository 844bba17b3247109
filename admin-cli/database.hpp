// admin-cli/database.hpp: a connection that "tmctl run" sends a script's statements to.
//
// Invariant: execute() runs at most one statement, and returns only if the connection is still in
// its transaction. So nothing in a script can commit by itself.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <tmd/client.hpp>

namespace tmd::cli {

struct Answer {
  std::uint64_t row_count = 0;  // returned, or matched by a change
  std::vector<std::string> columns;
  std::vector<std::vector<std::optional<std::string>>> rows;
};

// Failures are an xa::Problem with the server's own words.
class Database {
 public:
  virtual ~Database() = default;

  virtual void enlist(Transaction& transaction, const std::string& name) = 0;

  // A MySQL procedure may give several answers.
  virtual std::vector<Answer> execute(const std::string& sql) = 0;
};

inline constexpr unsigned kConnectTimeoutSeconds = 10;
inline constexpr const char* kLeftTransaction = "the statement ended the transaction";

// Both speak UTF-8, and take what the URL leaves out from the driver's usual files and variables.
std::unique_ptr<Database> connect_postgres(const std::string& url);
std::unique_ptr<Database> connect_mysql(const std::string& url);

}  // namespace tmd::cli
