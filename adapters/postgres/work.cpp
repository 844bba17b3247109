#include "adapters/postgres/work.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <unordered_map>
#include <utility>

#include "adapters/common/sql_work.hpp"
#include "adapters/postgres/catalog.hpp"
#include "adapters/postgres/connect.hpp"
#include "adapters/postgres/sql.hpp"

namespace tmd::postgres {
namespace {

using ValueKind = xa::SqlValue::Kind;
using OwnedResult = std::unique_ptr<PGresult, decltype(&PQclear)>;

const xa::WorkStatement kBegin{"BEGIN"};

// Those of pg_type, which never change.
enum TypeOid : Oid {
  kBool = 16,
  kBytea = 17,
  kInt8 = 20,
  kInt2 = 21,
  kInt4 = 23,
  kFloat4 = 700,
  kFloat8 = 701,
  kNumeric = 1700,
};

xa::SqlValue value_at(const PGresult* result, int row, int column) {
  if (PQgetisnull(result, row, column) == 1) return {};
  std::string text(PQgetvalue(result, row, column), PQgetlength(result, row, column));
  switch (PQftype(result, column)) {
    case kBool: return {ValueKind::Boolean, text == "t" ? "true" : "false"};
    case kBytea: return {ValueKind::Bytes, bytes_of(text)};
    case kInt2:
    case kInt4:
    case kInt8:
    case kFloat4:
    case kFloat8:
    case kNumeric: {
      const bool finite = text.find_first_of("NI") == std::string::npos;
      return {finite ? ValueKind::Number : ValueKind::Text, std::move(text)};
    }
    default: return {ValueKind::Text, std::move(text)};
  }
}

xa::WorkAnswer answer_in(PGresult* result, std::uint64_t most_rows) {
  xa::WorkAnswer answer{.row_count = std::strtoull(PQcmdTuples(result), nullptr, 10)};
  const int columns = PQnfields(result);
  for (int column = 0; column < columns; ++column) {
    answer.columns.emplace_back(PQfname(result, column));
  }
  for (int row = 0; row < PQntuples(result) && std::cmp_less(row, most_rows); ++row) {
    std::vector<xa::SqlValue>& values = answer.rows.emplace_back();
    values.reserve(columns);
    for (int column = 0; column < columns; ++column) {
      values.push_back(value_at(result, row, column));
    }
  }
  return answer;
}

// libpq would end the text there.
bool has_nul_in_text(const xa::WorkStatement* statement) {
  return std::ranges::any_of(statement->parameters, [](const xa::SqlValue& value) {
    return value.kind != ValueKind::Bytes && value.text.find('\0') != std::string::npos;
  });
}

class PostgresWork final : public adapters::SqlWork {
 public:
  PostgresWork(const xa::ResourceConfig& account, std::stop_token stop, Isolation isolation)
      : SqlWork(account, table_name(account.info.schema, adapters::kIdentityTable),
                std::move(stop)),
        isolation_(isolation) {}

 private:
  // A command in the pipeline.
  struct Sent {
    const xa::WorkStatement* statement;
    bool prepares = false;
  };

  int connect(Deadline /*deadline*/) override {
    handle_ = postgres::connect(account_);
    PQsetnonblocking(handle_.get(), 1);
    PQenterPipelineMode(handle_.get());
    return PQsocket(handle_.get());
  }

  void disconnect() override {
    handle_.reset();
    prepared_.clear();
  }

  // The last one has the server notice, from version 14 on, that tmd has given up on a statement.
  std::vector<std::string> session_settings() const override {
    std::vector<std::string> settings{
        fmt::format("SELECT {}, set_config('standard_conforming_strings', 'on', false), "
                    "set_config('lock_timeout', '{}s', false), "
                    "set_config('idle_in_transaction_session_timeout', '{}s', false), "
                    "(SELECT set_config(name, '1s', false) FROM pg_settings "
                    "WHERE name = 'client_connection_check_interval')",
                    force_synchronous_commit(false), adapters::kWorkLockWait.count(),
                    adapters::kWorkSilence.count())};
    if (isolation_ != Isolation::Default) {
      settings.push_back(
          fmt::format("SET default_transaction_isolation = '{}'", xa::sql_name(isolation_)));
    }
    return settings;
  }

  std::string holder_query(const std::string& lock) const override {
    return "SELECT 1 FROM " + holder_of(lock);
  }

  Exchanged exchange(const Batch& batch, Framing framing, Deadline deadline) override {
    if (std::ranges::any_of(batch, has_nul_in_text)) {
      return {.error = DatabaseError{"22021", 0, "PostgreSQL's text cannot hold a NUL"}};
    }
    sent_.clear();
    bool all_sent = framing != Framing::Begin || send(kBegin);
    for (const xa::WorkStatement* statement : batch) all_sent = all_sent && send(*statement);
    if (!all_sent || PQpipelineSync(handle_.get()) != 1) return loss({});

    Exchanged exchanged;
    for (const Sent& sent : sent_) {
      const OwnedResult result = next_result(deadline);
      if (!result) return loss(std::move(exchanged));
      take(sent, result.get(), exchanged);
      if (exchanged.lost) return exchanged;
      next_result(deadline);  // the null that ends each command
    }
    if (PQresultStatus(next_result(deadline).get()) != PGRES_PIPELINE_SYNC) {
      return loss(std::move(exchanged));
    }
    return exchanged;
  }

  // Class 22 is bad data, 23 a constraint, 44 a view's check, and P0 and 45 are raised by a
  // routine.
  xa::WorkError::Kind sort(const DatabaseError& error) const override {
    if (error.sqlstate == "23505") return xa::WorkError::Kind::Duplicate;
    const auto in_class = [&](const char* prefix) { return error.sqlstate.starts_with(prefix); };
    return std::ranges::any_of(std::array{"22", "23", "44", "45", "P0"}, in_class)
               ? xa::WorkError::Kind::Business
               : xa::WorkError::Kind::Transient;
  }

  // Parameters have no types, so the server reads each as it would a literal in that place.
  bool send(const xa::WorkStatement& statement) {
    std::vector<const char*> values;
    std::vector<int> lengths;
    std::vector<int> formats;
    for (const xa::SqlValue& value : statement.parameters) {
      values.push_back(value.kind == ValueKind::Null ? nullptr : value.text.c_str());
      lengths.push_back(static_cast<int>(value.text.size()));
      formats.push_back(value.kind == ValueKind::Bytes ? 1 : 0);
    }
    const int count = static_cast<int>(values.size());
    PGconn* connection = handle_.get();
    if (!statement.recurs) {
      sent_.push_back({&statement});
      return PQsendQueryParams(connection, statement.sql.c_str(), count, nullptr, values.data(),
                               lengths.data(), formats.data(), 0) == 1;
    }
    const auto [entry, fresh] = prepared_.try_emplace(statement.sql);
    std::string& name = entry->second;
    if (fresh) {
      name = fmt::format("s{}", ++serial_);
      sent_.push_back({&statement, true});
      if (PQsendPrepare(connection, name.c_str(), statement.sql.c_str(), 0, nullptr) != 1) {
        return false;
      }
    }
    sent_.push_back({&statement});
    return PQsendQueryPrepared(connection, name.c_str(), count, values.data(), lengths.data(),
                               formats.data(), 0) == 1;
  }

  void take(const Sent& sent, PGresult* result, Exchanged& exchanged) {
    const ExecStatusType status = PQresultStatus(result);
    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK) {
      if (sent.prepares || sent.statement == &kBegin) return;
      return exchanged.answers.push_back(answer_in(result, sent.statement->most_rows));
    }
    if (sent.prepares) prepared_.erase(sent.statement->sql);
    if (status == PGRES_PIPELINE_ABORTED) return;
    exchanged.error = error_in(result);
    exchanged.lost = connection_lost(*exchanged.error);

    // Its table has changed, and with it the type of its result.
    if (exchanged.error->sqlstate == "0A000") prepared_.erase(sent.statement->sql);
  }

  OwnedResult next_result(Deadline deadline) {
    return {await_result(handle_.get(), deadline) ? PQgetResult(handle_.get()) : nullptr, PQclear};
  }

  Exchanged loss(Exchanged exchanged) const {
    const bool broken = PQstatus(handle_.get()) != CONNECTION_OK;
    exchanged.error = DatabaseError{.message = broken ? first_line(PQerrorMessage(handle_.get()))
                                                      : "the server did not answer in time"};
    exchanged.lost = true;
    return exchanged;
  }

  Isolation isolation_;
  Handle handle_{nullptr, PQfinish};
  std::unordered_map<std::string, std::string> prepared_;  // the name of each statement
  std::uint64_t serial_ = 0;
  std::vector<Sent> sent_;
};

}  // namespace

std::unique_ptr<xa::WorkConnection> make_work(const xa::ResourceConfig& account,
                                              std::stop_token stop, Isolation isolation) {
  return std::make_unique<PostgresWork>(account, std::move(stop), isolation);
}

}  // namespace tmd::postgres
