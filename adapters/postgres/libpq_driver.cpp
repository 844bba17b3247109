// adapters/postgres/libpq_driver.cpp: carries statements over a PGconn* that someone else owns.
#include <tmd/postgres.hpp>

#include <libpq-events.h>
#include <sys/socket.h>

#include <string_view>
#include <utility>

#include "adapters/postgres/libpq.hpp"

namespace tmd {
namespace {

Result result_of(PGresult* source) {
  const ExecStatusType status = PQresultStatus(source);
  if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK)
    return {.error = postgres::error_in(source)};
  Result result{.tag = PQcmdStatus(source)};
  for (int row = 0; row < PQntuples(source); ++row) {
    std::vector<std::string>& values = result.rows.emplace_back();
    for (int column = 0; column < PQnfields(source); ++column) {
      values.emplace_back(PQgetvalue(source, row, column), PQgetlength(source, row, column));
    }
  }
  return result;
}

class LibpqConnection final : public PipelinedConnection {
 public:
  explicit LibpqConnection(PGconn* connection) : connection_(connection) {
    PQregisterEventProc(connection_, &on_event, "tmd", nullptr);  // once; later calls do nothing
    if (!PQinstanceData(connection_, &on_event)) PQsetInstanceData(connection_, &on_event, this);
  }

  LibpqConnection(const LibpqConnection&) = delete;
  LibpqConnection& operator=(const LibpqConnection&) = delete;

  // Whatever the application has SET since a reset is rolled back, so it must set up a new session.
  ~LibpqConnection() override {
    if (was_reset_) LibpqConnection::close();
    if (PQinstanceData(connection_, &on_event) == this) {
      PQsetInstanceData(connection_, &on_event, nullptr);
    }
  }

  Dialect dialect() const override { return Dialect::PostgreSQL; }

  State state() const override {
    switch (PQtransactionStatus(connection_)) {
      case PQTRANS_IDLE: return State::Idle;
      case PQTRANS_UNKNOWN: return State::Broken;
      default: return State::InTransaction;
    }
  }

  std::optional<DatabaseError> last_error() const override {
    return PQtransactionStatus(connection_) == PQTRANS_INERROR ? last_error_ : std::nullopt;
  }

  void send(std::span<const std::string> statements) override {
    std::string batch;
    for (const std::string& statement : statements) {
      batch.append(batch.empty() ? "" : "; ").append(statement);
    }
    sent_ = PQsendQuery(connection_, batch.c_str()) == 1;
  }

  std::vector<Result> receive(Deadline deadline) override {
    if (!std::exchange(sent_, false)) return {failure(PQerrorMessage(connection_))};
    std::vector<Result> results;
    while (postgres::await_result(connection_, deadline)) {
      const std::unique_ptr<PGresult, decltype(&PQclear)> result(PQgetResult(connection_), PQclear);
      if (!result) return results;
      results.push_back(result_of(result.get()));
    }
    results.push_back(failure(state() == State::Broken ? PQerrorMessage(connection_)
                                                       : "the server did not answer in time"));
    close();
    return results;
  }

  // libpq marks the connection bad when it reads the end of the stream.
  void close() noexcept override {
    if (PQsocket(connection_) < 0) return;
    ::shutdown(PQsocket(connection_), SHUT_RDWR);
    while (PQconsumeInput(connection_) == 1) {
    }
  }

 private:
  // libpq keeps no SQLSTATE once the application has cleared a result, so watch them go by.
  static int on_event(PGEventId event, void* details, void* /*unused*/) {
    if (event == PGEVT_RESULTCREATE) {
      const auto& created = *static_cast<PGEventResultCreate*>(details);
      LibpqConnection* self = watcher_of(created.conn);
      if (self && PQresultStatus(created.result) == PGRES_FATAL_ERROR) {
        DatabaseError error = postgres::error_in(created.result);
        if (error.sqlstate != "25P02") self->last_error_ = std::move(error);
      }
    } else if (event == PGEVT_CONNRESET) {
      // The branch is gone, and the application's next statements would commit one by one.
      PGconn* connection = static_cast<PGEventConnReset*>(details)->conn;
      if (LibpqConnection* self = watcher_of(connection)) {
        self->was_reset_ = true;
        PQclear(PQexec(connection, "BEGIN READ ONLY"));
      }
    } else if (event == PGEVT_CONNDESTROY) {
      LibpqConnection* self = watcher_of(static_cast<PGEventConnDestroy*>(details)->conn);
      if (self) self->connection_ = nullptr;  // which libpq takes for a broken connection
    }
    return 1;
  }

  static LibpqConnection* watcher_of(const PGconn* connection) {
    return static_cast<LibpqConnection*>(PQinstanceData(connection, &on_event));
  }

  static Result failure(std::string_view message) {
    return {.error = DatabaseError{.message = postgres::first_line(message)}};
  }

  PGconn* connection_;
  bool sent_ = false;
  bool was_reset_ = false;
  std::optional<DatabaseError> last_error_;
};

}  // namespace

std::unique_ptr<PipelinedConnection> Driver<PGconn>::borrow(PGconn* connection) {
  return std::make_unique<LibpqConnection>(connection);
}

}  // namespace tmd
