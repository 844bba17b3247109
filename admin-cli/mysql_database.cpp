// A Database on MariaDB Connector/C, for MySQL and MariaDB.
#include <fmt/format.h>
#include <mysql.h>
#include <tmd/mysql.hpp>

#include "adapters/mysql/connect.hpp"
#include "admin-cli/database.hpp"
#include "xa/problem.hpp"

namespace tmd::cli {
namespace {

Answer answer_of(MYSQL_RES* result) {
  Answer answer{.row_count = mysql_num_rows(result)};
  while (const MYSQL_FIELD* field = mysql_fetch_field(result)) {
    answer.columns.emplace_back(field->name);
  }
  while (MYSQL_ROW row = mysql_fetch_row(result)) {
    const unsigned long* lengths = mysql_fetch_lengths(result);
    auto& values = answer.rows.emplace_back(answer.columns.size());
    for (std::size_t column = 0; column < values.size(); ++column) {
      if (row[column] != nullptr) values[column].emplace(row[column], lengths[column]);
    }
  }
  return answer;
}

class MysqlDatabase : public Database {
 public:
  explicit MysqlDatabase(const mysql::Endpoint& endpoint) {
    // The driver lets an option file override the URL, and so turn its verification off.
    if (endpoint.tls != mysql::TlsMode::VerifyIdentity) {
      mysql_options(handle(), MYSQL_READ_DEFAULT_GROUP, "tmctl");
    }
    mysql::connect(handle(), endpoint, CLIENT_FOUND_ROWS | CLIENT_MULTI_RESULTS);

    // Only now, so that no option file overrides them.
    const my_bool reconnect = 0;
    const unsigned local_infile = 0;
    mysql_options(handle(), MYSQL_OPT_RECONNECT, &reconnect);
    mysql_options(handle(), MYSQL_OPT_LOCAL_INFILE, &local_infile);
    if (mysql_set_server_option(handle(), MYSQL_OPTION_MULTI_STATEMENTS_OFF) != 0 ||
        mysql_set_character_set(handle(), "utf8mb4") != 0) {
      throw problem();
    }
  }

  void enlist(Transaction& transaction, const std::string& name) override {
    transaction.enlist(name, handle());
  }

  std::vector<Answer> execute(const std::string& sql) override {
    std::vector<Answer> answers;
    if (mysql_real_query(handle(), sql.data(), sql.size()) != 0) throw problem();
    answers.push_back(read_answer());
    while (mysql_more_results(handle())) {
      if (mysql_next_result(handle()) != 0) throw problem();
      answers.push_back(read_answer());
    }
    unsigned status = 0;
    mariadb_get_infov(handle(), MARIADB_CONNECTION_SERVER_STATUS, &status);
    if ((status & SERVER_STATUS_IN_TRANS) == 0) throw xa::Problem(kLeftTransaction);
    return answers;
  }

 private:
  MYSQL* handle() const { return connection_.get(); }

  Answer read_answer() {
    if (mysql_field_count(handle()) == 0) return {.row_count = mysql_affected_rows(handle())};
    const std::unique_ptr<MYSQL_RES, decltype(&mysql_free_result)> result(
        mysql_store_result(handle()), mysql_free_result);
    if (!result) throw problem();
    return answer_of(result.get());
  }

  xa::Problem problem() const {
    constexpr unsigned kWrongXaState = 1399;
    const unsigned code = mysql_errno(handle());
    return xa::Problem(fmt::format("{} (error {})", mysql_error(handle()), code), "",
                       code == kWrongXaState
                           ? "MySQL and MariaDB allow no statement that commits "
                             "by itself, such as CREATE or ALTER, in a transaction."
                           : "");
  }

  std::unique_ptr<MYSQL, decltype(&mysql_close)> connection_{mysql_init(nullptr), mysql_close};
};

}  // namespace

std::unique_ptr<Database> connect_mysql(const std::string& url) {
  return std::make_unique<MysqlDatabase>(mysql::parse_url(url));
}

}  // namespace tmd::cli
