// A Database on libpq.
#include <array>
#include <cstdlib>
#include <iostream>

#include <fmt/format.h>
#include <libpq-fe.h>
#include <tmd/postgres.hpp>

#include "admin-cli/commands.hpp"
#include "admin-cli/database.hpp"

namespace tmd::cli {
namespace {

std::string field(const PGresult* result, int code) {
  const char* text = PQresultErrorField(result, code);
  return text ? text : "";
}

void print_notice(void* /*unused*/, const PGresult* notice) {
  std::cerr << xa::printable(fmt::format("{}: {}", field(notice, PG_DIAG_SEVERITY),
                                         field(notice, PG_DIAG_MESSAGE_PRIMARY)))
            << '\n';
}

Answer answer_of(PGresult* result) {
  Answer answer{.row_count = std::strtoull(PQcmdTuples(result), nullptr, 10)};
  const int columns = PQnfields(result);
  for (int column = 0; column < columns; ++column) {
    answer.columns.emplace_back(PQfname(result, column));
  }
  for (int row = 0; row < PQntuples(result); ++row) {
    auto& values = answer.rows.emplace_back(columns);
    for (int column = 0; column < columns; ++column) {
      if (PQgetisnull(result, row, column) == 0) values[column] = PQgetvalue(result, row, column);
    }
  }
  if (columns > 0) answer.row_count = answer.rows.size();
  return answer;
}

class PostgresDatabase : public Database {
 public:
  explicit PostgresDatabase(const std::string& url) {
    // The URL overrides what comes before it.
    const std::string timeout = std::to_string(kConnectTimeoutSeconds);
    const std::array<const char*, 5> keys{"connect_timeout", "fallback_application_name", "dbname",
                                          "client_encoding"};
    const std::array<const char*, 5> values{timeout.c_str(), kApplication, url.c_str(), "UTF8"};
    connection_.reset(PQconnectdbParams(keys.data(), values.data(), 1));
    if (PQstatus(connection_.get()) != CONNECTION_OK) throw problem(nullptr);
    PQsetNoticeReceiver(connection_.get(), print_notice, nullptr);
  }

  void enlist(Transaction& transaction, const std::string& name) override {
    transaction.enlist(name, connection_.get());
  }

  std::vector<Answer> execute(const std::string& sql) override {
    // Unlike PQexec(), this refuses several statements in one string.
    const std::unique_ptr<PGresult, decltype(&PQclear)> result(
        PQexecParams(connection_.get(), sql.c_str(), 0, nullptr, nullptr, nullptr, nullptr, 0),
        PQclear);
    const ExecStatusType status = PQresultStatus(result.get());
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) throw problem(result.get());
    if (PQtransactionStatus(connection_.get()) != PQTRANS_INTRANS) {
      throw xa::Problem(kLeftTransaction);
    }
    return {answer_of(result.get())};
  }

 private:
  xa::Problem problem(const PGresult* result) const {
    const std::string sqlstate = field(result, PG_DIAG_SQLSTATE);
    if (sqlstate.empty()) {  // libpq's own, with advice on further lines
      const std::string_view message = PQerrorMessage(connection_.get());
      return xa::Problem(std::string(message.substr(0, message.find('\n'))));
    }
    return xa::Problem(
        fmt::format("{} (SQLSTATE {})", field(result, PG_DIAG_MESSAGE_PRIMARY), sqlstate),
        field(result, PG_DIAG_MESSAGE_DETAIL), field(result, PG_DIAG_MESSAGE_HINT));
  }

  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_{nullptr, PQfinish};
};

}  // namespace

std::unique_ptr<Database> connect_postgres(const std::string& url) {
  return std::make_unique<PostgresDatabase>(url);
}

}  // namespace tmd::cli
