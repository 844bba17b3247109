// tmd/connection.hpp: how a database driver takes part in a transaction.
//
// tmd/postgres.hpp and tmd/mysql.hpp implement this for the common drivers. For any other, derive
// from Connection. tmd chooses the statements and reads the replies; the driver only carries them.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tmd {

enum class Dialect {
  PostgreSQL,
  MySQL,  // or MariaDB
  XOpen,  // a resource manager's switch, which is no Connection; see tmd/xopen.hpp
};

enum class Isolation { Default, ReadCommitted, RepeatableRead, Serializable };

struct DatabaseError {
  std::string sqlstate;  // five characters; empty if the server sent none
  int code = 0;          // the MySQL error number, or a switch's return code; 0 on PostgreSQL
  std::string message;
};

struct Result {
  std::string tag;  // the PostgreSQL command tag, such as "COMMIT"; empty on MySQL
  std::vector<std::vector<std::string>> rows;  // as text; NULL is the empty string
  std::optional<DatabaseError> error;
};

// What a branch runs on.
class Participant {
 public:
  enum class State {
    Idle,
    InTransaction,
    Broken,
    Unknown,  // only for MySQL, whose server refuses to start a branch inside a transaction
  };

  virtual ~Participant() = default;

  virtual Dialect dialect() const = 0;
  virtual State state() const = 0;
};

// One thread uses a Connection at a time, but not always the same one.
class Connection : public Participant {
 public:
  // Runs one statement as plain text, and never opens a transaction of its own around it.
  virtual Result run(const std::string& sql) = 0;

  // Ends the server session, so that the application's next use of the connection fails.
  virtual void close() noexcept = 0;

  // The error that the application's own statements last met, if the driver can tell.
  virtual std::optional<DatabaseError> last_error() const { return std::nullopt; }
};

// A driver that can send without waiting. It saves round trips, needs no helper thread, and lets
// tmd give up on a server that hangs.
class PipelinedConnection : public Connection {
 public:
  using Deadline = std::chrono::steady_clock::time_point;

  virtual void send(std::span<const std::string> statements) = 0;

  // The results of what was sent, in order; those behind an error may be missing. At the deadline
  // it closes the connection and ends the list with an error.
  virtual std::vector<Result> receive(Deadline deadline) = 0;

  Result run(const std::string& sql) override {
    send({&sql, 1});
    return receive(Deadline::max()).back();
  }
};

// Specialized for each driver's handle, with
//   static std::unique_ptr<Connection> borrow(Handle*);
template <class Handle>
struct Driver;

}  // namespace tmd
