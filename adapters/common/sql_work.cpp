#include "adapters/common/sql_work.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include <utility>

#include "adapters/common/sql_resource.hpp"
#include "transport/socket_wait.hpp"
#include "xa/branch_sql.hpp"

namespace tmd::adapters {
namespace {

using Kind = xa::WorkError::Kind;

// Prepared statements keep the types that their tables had, so they must not live for ever.
constexpr std::chrono::minutes kLongestLife{5};

// After a longer pause, it is worth a system call to see whether the server has hung up.
constexpr std::chrono::milliseconds kBriefPause{20};

const xa::WorkStatement kCommitWork{"COMMIT"};
const xa::WorkStatement kRollBackWork{"ROLLBACK"};

}  // namespace

SqlWork::SqlWork(xa::ResourceConfig account, std::string identity_table, std::stop_token stop)
    : account_(std::move(account)),
      identity_table_(std::move(identity_table)),
      stop_(std::move(stop)) {}

SqlWork::~SqlWork() { close_socket(); }

bool SqlWork::open(const xa::Warrant& warrant) {
  if (fit_for(warrant)) return false;
  close();
  try {
    admit(warrant);
    return true;
  } catch (const std::runtime_error& error) {
    close();
    throw xa::WorkError(Kind::Unreachable, error.what());
  }
}

std::vector<xa::WorkAnswer> SqlWork::run(std::span<const xa::WorkStatement> statements,
                                         Deadline deadline) {
  Batch batch;
  batch.reserve(statements.size() + 1);
  for (const xa::WorkStatement& statement : statements) batch.push_back(&statement);
  if (std::exchange(in_transaction_, true)) return checked(batch, Framing::Within, deadline);

  batch.push_back(&stamp_query_);
  std::vector<xa::WorkAnswer> answers = checked(batch, Framing::Begin, deadline);
  require_stamp(answers.back());
  answers.pop_back();
  return answers;
}

xa::WorkAnswer SqlWork::look(const xa::WorkStatement& statement, Deadline deadline) {
  const Framing framing = in_transaction_ ? Framing::Within : Framing::Alone;
  return std::move(checked({&statement}, framing, deadline).front());
}

// MySQL names no error of a commit after which it surely has not happened. PostgreSQL checks
// deferred constraints and serializability before it commits, but can report a cancel or a timeout
// after.
void SqlWork::commit(Deadline deadline) {
  if (!std::exchange(in_transaction_, false)) return;
  const Exchanged result = exchange({&kCommitWork}, Framing::Within, deadline);
  if (!result.error) return;
  if (!result.lost && info().dialect == Dialect::PostgreSQL &&
      (sort(*result.error) != Kind::Transient || result.error->sqlstate == "40001")) {
    throw xa::WorkError(sort(*result.error), xa::describe(*result.error));
  }
  close();
  throw xa::WorkError(Kind::Unknown, "no answer to its commit: " + xa::describe(*result.error));
}

void SqlWork::rollback() noexcept {
  if (!std::exchange(in_transaction_, false) || !warrant_) return;
  if (exchange({&kRollBackWork}, Framing::Within, Steady::now() + kStatementTimeout).error) close();
}

bool SqlWork::fit_for(const xa::Warrant& warrant) const {
  const Steady::time_point now = Steady::now();
  return warrant_ == warrant && !in_transaction_ && now < opened_ + kLongestLife &&
         (now < used_ + kBriefPause || !transport::wait_for_socket(socket_, POLLIN, now));
}

// A standby or a copy has the stamp too, but only the admitted server has the survey's lock.
void SqlWork::admit(const xa::Warrant& warrant) {
  if (stop_.stop_requested()) throw xa::ResourceError("tmd is stopping");
  socket_ = ::fcntl(connect(Steady::now() + kConnectTimeout), F_DUPFD_CLOEXEC, 0);
  if (socket_ < 0) throw xa::ResourceError("tmd has too many open files");
  on_stop_.emplace(stop_, [socket = socket_] { ::shutdown(socket, SHUT_RDWR); });
  warrant_ = warrant;
  opened_ = Steady::now();
  stamp_query_.sql = fmt::format(
      "SELECT 1 FROM {} WHERE log_id = '{}' AND resource = '{}' AND database_id = {} "
      "AND incarnation = {} AND token = {}",
      identity_table_, xa::log_name(warrant.log), info().name, warrant.database,
      warrant.incarnation, warrant.token);

  const Deadline deadline = opened_ + kStatementTimeout;
  for (std::string& sql : session_settings())
    look({.sql = std::move(sql), .recurs = false}, deadline);
  const std::string holder = holder_query(log_lock_name(warrant.log, info().name));
  if (look({.sql = holder, .recurs = false}, deadline).rows.empty()) {
    throw xa::ResourceError(std::string(kOtherDatabase));
  }
  require_stamp(look(stamp_query_, deadline));
}

std::vector<xa::WorkAnswer> SqlWork::checked(const Batch& batch, Framing framing,
                                             Deadline deadline) {
  if (!warrant_) {
    in_transaction_ = false;
    throw xa::WorkError(Kind::Unreachable, "the connection is closed");
  }
  Exchanged result = exchange(batch, framing, deadline);
  used_ = Steady::now();
  if (!result.error) return std::move(result.answers);

  result.lost ? close() : rollback();
  const bool late = result.lost && used_ >= deadline;
  throw xa::WorkError(result.lost ? Kind::Transient : sort(*result.error),
                      late ? "the server did not answer in time" : xa::describe(*result.error),
                      result.answers.size());
}

void SqlWork::require_stamp(const xa::WorkAnswer& stamp) {
  if (!stamp.rows.empty()) return;
  close();
  throw xa::WorkError(Kind::Unreachable, "the database does not bear this daemon's stamp");
}

void SqlWork::close() {
  disconnect();
  close_socket();
  warrant_.reset();
  in_transaction_ = false;
}

void SqlWork::close_socket() {
  on_stop_.reset();
  if (socket_ >= 0) ::close(std::exchange(socket_, -1));
}

}  // namespace tmd::adapters
