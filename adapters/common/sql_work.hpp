// adapters/common/sql_work.hpp: the part of a working connection that is the same in every dialect:
// when to connect, the look at the stamp, and what is left after an error.
#pragma once

#include <functional>
#include <optional>
#include <stop_token>

#include "xa/work.hpp"

namespace tmd::adapters {

// The server gives up on a lock after the first, and on a silent daemon after the second.
inline constexpr std::chrono::seconds kWorkLockWait{5};
inline constexpr std::chrono::seconds kWorkSilence{30};

class SqlWork : public xa::WorkConnection {
 public:
  ~SqlWork() override;

  const xa::ResourceInfo& info() const override { return account_.info; }
  bool open(const xa::Warrant& warrant) override;
  std::vector<xa::WorkAnswer> run(std::span<const xa::WorkStatement> statements,
                                  Deadline deadline) override;
  xa::WorkAnswer look(const xa::WorkStatement& statement, Deadline deadline) override;
  void commit(Deadline deadline) override;
  void rollback() noexcept override;

 protected:
  using Batch = std::vector<const xa::WorkStatement*>;

  enum class Framing {
    Begin,   // the batch opens a transaction
    Within,  // one is open
    Alone,   // none is, and none stays
  };

  // The answers before the first error. After a loss, that is the error.
  struct Exchanged {
    std::vector<xa::WorkAnswer> answers;
    std::optional<DatabaseError> error;
    bool lost = false;
  };

  SqlWork(xa::ResourceConfig account, std::string identity_table, std::stop_token stop);

  // Returns the socket. Throws xa::ResourceError.
  virtual int connect(Deadline deadline) = 0;
  virtual void disconnect() = 0;

  virtual std::vector<std::string> session_settings() const = 0;

  // Gives a row if somebody on this very server holds the lock.
  virtual std::string holder_query(const std::string& lock) const = 0;

  virtual Exchanged exchange(const Batch& batch, Framing framing, Deadline deadline) = 0;

  // Transient, Business or Duplicate.
  virtual xa::WorkError::Kind sort(const DatabaseError& error) const = 0;

  const xa::ResourceConfig account_;

 private:
  using Steady = std::chrono::steady_clock;

  bool fit_for(const xa::Warrant& warrant) const;
  void admit(const xa::Warrant& warrant);
  std::vector<xa::WorkAnswer> checked(const Batch& batch, Framing framing, Deadline deadline);
  void require_stamp(const xa::WorkAnswer& stamp);
  void close();
  void close_socket();

  std::string identity_table_;
  std::stop_token stop_;
  std::optional<xa::Warrant> warrant_;  // while it is open
  xa::WorkStatement stamp_query_;
  bool in_transaction_ = false;
  Steady::time_point opened_;
  Steady::time_point used_;

  // A copy of the driver's, so that a stop never hits a number that the driver has given up.
  int socket_ = -1;
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;
};

}  // namespace tmd::adapters
