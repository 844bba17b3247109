#include "adapters/mysql/work.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "adapters/common/sql_work.hpp"
#include "adapters/common/tables.hpp"
#include "adapters/mysql/connect.hpp"
#include "adapters/mysql/connector_c.hpp"
#include "adapters/mysql/error_codes.hpp"
#include "adapters/mysql/parameters.hpp"
#include "adapters/mysql/sql.hpp"

namespace tmd::mysql {
namespace {

using ValueKind = xa::SqlValue::Kind;

constexpr unsigned kBinaryCharset = 63;

const xa::WorkStatement kEndLook{"COMMIT"};

struct CloseStatement {
  void operator()(MYSQL_STMT* statement) const { mysql_stmt_close(statement); }
};
using Prepared = std::unique_ptr<MYSQL_STMT, CloseStatement>;

// A number goes as an integer or a decimal. The server would do sums on a string in doubles.
MYSQL_BIND binding_of(const xa::SqlValue& value, std::int64_t& integer) {
  MYSQL_BIND binding{};
  binding.buffer = const_cast<char*>(value.text.data());
  binding.buffer_length = value.text.size();
  switch (value.kind) {
    case ValueKind::Null: binding.buffer_type = MYSQL_TYPE_NULL; return binding;
    case ValueKind::Text: binding.buffer_type = MYSQL_TYPE_STRING; return binding;
    case ValueKind::Bytes: binding.buffer_type = MYSQL_TYPE_BLOB; return binding;
    case ValueKind::Boolean: integer = value.text == "true" ? 1 : 0; break;
    case ValueKind::Number: {
      const char* end = value.text.data() + value.text.size();
      const auto [stop, error] = std::from_chars(value.text.data(), end, integer);
      if (error == std::errc() && stop == end) break;
      binding.buffer_type = MYSQL_TYPE_NEWDECIMAL;
      return binding;
    }
  }
  binding.buffer_type = MYSQL_TYPE_LONGLONG;
  binding.buffer = &integer;
  return binding;
}

ValueKind kind_of(const MYSQL_FIELD& field) {
  if (IS_NUM(field.type) && field.type != MYSQL_TYPE_TIMESTAMP) return ValueKind::Number;
  const bool string = field.type == MYSQL_TYPE_BIT || field.type >= MYSQL_TYPE_TINY_BLOB;
  return string && field.charsetnr == kBinaryCharset ? ValueKind::Bytes : ValueKind::Text;
}

// Of a result that is stored. Most values fit the first buffer, and the others are fetched again.
xa::WorkAnswer rows_of(MYSQL_STMT* statement, std::uint64_t most_rows) {
  struct Cell {
    std::array<char, 80> start;
    unsigned long length = 0;
    my_bool null = 0;
  };
  const std::span fields(mariadb_stmt_fetch_fields(statement), mysql_stmt_field_count(statement));
  xa::WorkAnswer answer{.row_count = mysql_stmt_num_rows(statement)};
  std::vector<Cell> cells(fields.size());
  std::vector<MYSQL_BIND> bindings(fields.size());
  for (std::size_t i = 0; i < fields.size(); ++i) {
    answer.columns.emplace_back(fields[i].name);
    bindings[i].buffer_type = MYSQL_TYPE_STRING;
    bindings[i].buffer = cells[i].start.data();
    bindings[i].buffer_length = cells[i].start.size();
    bindings[i].length = &cells[i].length;
    bindings[i].is_null = &cells[i].null;
  }
  mysql_stmt_bind_result(statement, bindings.data());
  answer.rows.resize(std::min(answer.row_count, most_rows),
                     std::vector<xa::SqlValue>(fields.size()));
  for (std::vector<xa::SqlValue>& row : answer.rows) {
    mysql_stmt_fetch(statement);
    for (unsigned i = 0; i < fields.size(); ++i) {
      const Cell& cell = cells[i];
      if (cell.null) continue;
      row[i] = {kind_of(fields[i]), {cell.start.data(), std::min(cell.length, cell.start.size())}};
      if (cell.length <= cell.start.size()) continue;
      row[i].text.resize(cell.length);
      MYSQL_BIND whole = bindings[i];
      whole.buffer = row[i].text.data();
      whole.buffer_length = cell.length;
      mysql_stmt_fetch_column(statement, &whole, i, 0);
    }
  }
  mysql_stmt_free_result(statement);
  return answer;
}

DatabaseError error_on(MYSQL_STMT* statement) {
  return {mysql_stmt_sqlstate(statement), static_cast<int>(mysql_stmt_errno(statement)),
          mysql_stmt_error(statement)};
}

// Autocommit is off. So when a deadlock ends the transaction, the statements behind it in the batch
// open another, which is rolled back too.
class MysqlWork final : public adapters::SqlWork {
 public:
  MysqlWork(const xa::ResourceConfig& account, std::stop_token stop, Isolation isolation)
      : SqlWork(account, table_name(account.info.schema, adapters::kIdentityTable),
                std::move(stop)),
        endpoint_(parse_url(account.url)),
        isolation_(isolation) {
    if (account.password) endpoint_.password = account.password;
  }

  ~MysqlWork() override { MysqlWork::disconnect(); }

 private:
  int connect(Deadline deadline) override {
    const unsigned local_infile = 0;
    wait_deadline = deadline;
    handle_.reset(mysql_init(nullptr));
    mysql_optionsv(handle_.get(), MARIADB_OPT_IO_WAIT, &wait_until_deadline);
    mysql_optionsv(handle_.get(), MYSQL_OPT_LOCAL_INFILE, &local_infile);
    mysql_optionsv(handle_.get(), MYSQL_SET_CHARSET_NAME, "utf8mb4");
    try {
      mysql::connect(handle_.get(), endpoint_, CLIENT_FOUND_ROWS);
    } catch (const xa::Problem& problem) {
      throw xa::ResourceError(problem.what());
    }
    return static_cast<int>(mysql_get_socket(handle_.get()));
  }

  // The statements go last, when closing them no longer takes a message each.
  void disconnect() override {
    wait_deadline = {};
    handle_.reset();
    prepared_.clear();
  }

  // In a mode that is not strict, the server would cut a value short and go on.
  std::vector<std::string> session_settings() const override {
    std::vector<std::string> settings{fmt::format(
        "SET SESSION autocommit = 0, completion_type = 0, innodb_lock_wait_timeout = {0}, "
        "lock_wait_timeout = {0}, wait_timeout = {1}, sql_select_limit = 4294967295, "
        "sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_TRANS_TABLES')",
        adapters::kWorkLockWait.count(), adapters::kWorkSilence.count())};
    if (isolation_ != Isolation::Default) {
      settings.push_back(
          fmt::format("SET SESSION TRANSACTION ISOLATION LEVEL {}", xa::sql_name(isolation_)));
    }
    return settings;
  }

  std::string holder_query(const std::string& lock) const override {
    return fmt::format("SELECT 1 FROM DUAL WHERE IS_USED_LOCK('{}') IS NOT NULL", lock);
  }

  Exchanged exchange(const Batch& batch, Framing framing, Deadline deadline) override {
    if (framing == Framing::Alone) {
      Batch ended = batch;
      ended.push_back(&kEndLook);
      return exchange(ended, Framing::Within, deadline);
    }
    wait_deadline = deadline;
    Exchanged exchanged;
    std::vector<Prepared> passing;
    std::vector<MYSQL_STMT*> statements;
    for (const xa::WorkStatement* statement : batch) {
      MYSQL_STMT* prepared = prepare(*statement, passing, exchanged);
      if (!prepared) {
        exchanged.answers.resize(statements.size());
        return exchanged;
      }
      statements.push_back(prepared);
    }

    skip_replies(true);
    for (std::size_t i = 0; i < batch.size() && !exchanged.lost; ++i) {
      const xa::WorkStatement& statement = *batch[i];
      const bool sent = statement.operators_own
                            ? send(statements[i], parameters_as_meant(statement))
                            : send(statements[i], statement.parameters);
      if (sent) continue;
      exchanged = {.error = error_on(statements[i]), .lost = true};
    }
    skip_replies(false);
    if (batch.size() > 1 && !exchanged.lost) await_replies(handle_.get(), batch.size(), deadline);
    for (std::size_t i = 0; i < batch.size() && !exchanged.lost; ++i) {
      receive(statements[i], batch[i]->most_rows, exchanged);
    }
    return exchanged;
  }

  // Class 22 is bad data, 23 a constraint, 44 a view's check, and 45 is raised by SIGNAL.
  xa::WorkError::Kind sort(const DatabaseError& error) const override {
    constexpr std::array kBadData{kDataTruncated, kNoDefault, kWrongValue, kSignalled,
                                  kCheckFailed};
    if (error.code == kDuplicateKey) return xa::WorkError::Kind::Duplicate;
    const auto in_class = [&](const char* prefix) { return error.sqlstate.starts_with(prefix); };
    const bool business = std::ranges::count(kBadData, error.code) > 0 ||
                          std::ranges::any_of(std::array{"22", "23", "44", "45"}, in_class);
    return business && error.code != kAmbiguousColumn ? xa::WorkError::Kind::Business
                                                      : xa::WorkError::Kind::Transient;
  }

  // Null, with the error noted, if the server will not have it.
  MYSQL_STMT* prepare(const xa::WorkStatement& statement, std::vector<Prepared>& passing,
                      Exchanged& exchanged) {
    if (const auto known = prepared_.find(statement.sql); known != prepared_.end()) {
      return known->second.get();
    }
    Prepared fresh(mysql_stmt_init(handle_.get()));
    if (mysql_stmt_prepare(fresh.get(), statement.sql.data(), statement.sql.size()) != 0) {
      note(error_on(fresh.get()), exchanged);
      return nullptr;
    }
    if (mysql_stmt_param_count(fresh.get()) != statement.parameters.size()) {
      note({"07001", kWrongArguments, "the server finds other parameters than tmd"}, exchanged);
      return nullptr;
    }
    return (statement.recurs ? prepared_[statement.sql] = std::move(fresh)
                             : passing.emplace_back(std::move(fresh)))
        .get();
  }

  void skip_replies(my_bool skip) {
    mysql_optionsv(handle_.get(), MARIADB_OPT_SKIP_READ_RESPONSE, &skip);
  }

  static bool send(MYSQL_STMT* statement, const std::vector<xa::SqlValue>& parameters) {
    std::vector<std::int64_t> integers(parameters.size());
    std::vector<MYSQL_BIND> bindings;
    bindings.reserve(parameters.size());
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      bindings.push_back(binding_of(parameters[i], integers[i]));
    }
    return (bindings.empty() || mysql_stmt_bind_param(statement, bindings.data()) == 0) &&
           mysql_stmt_execute(statement) == 0;
  }

  void receive(MYSQL_STMT* statement, std::uint64_t most_rows, Exchanged& exchanged) {
    if (handle_->methods->db_read_execute_response(statement) != 0 ||
        mysql_stmt_store_result(statement) != 0) {
      return note(error_on(statement), exchanged);
    }
    xa::WorkAnswer answer = mysql_stmt_field_count(statement) > 0
                                ? rows_of(statement, most_rows)
                                : xa::WorkAnswer{.row_count = mysql_stmt_affected_rows(statement)};
    if (!exchanged.error) exchanged.answers.push_back(std::move(answer));
  }

  static void note(DatabaseError error, Exchanged& exchanged) {
    exchanged.lost = connection_lost(error);
    if (!exchanged.error || exchanged.lost) exchanged.error = std::move(error);
  }

  Endpoint endpoint_;
  Isolation isolation_;
  std::unique_ptr<MYSQL, decltype(&mysql_close)> handle_{nullptr, mysql_close};
  std::unordered_map<std::string, Prepared> prepared_;  // by their text
};

}  // namespace

std::unique_ptr<xa::WorkConnection> make_work(const xa::ResourceConfig& account,
                                              std::stop_token stop, Isolation isolation) {
  return std::make_unique<MysqlWork>(account, std::move(stop), isolation);
}

}  // namespace tmd::mysql
