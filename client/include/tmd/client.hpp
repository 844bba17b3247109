// tmd/client.hpp: commits one transaction on several databases, or on none.
//
//   tmd::Client client("/run/tmd/tmd.sock");
//   tmd::Transaction tx = client.begin();
//   tx.enlist("orders", pg);   // needs tmd/postgres.hpp
//   tx.enlist("stock", my);    // needs tmd/mysql.hpp
//   /* ordinary SQL on pg and my */
//   tx.commit();
#pragma once

#include <chrono>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tmd/connection.hpp>
#include <tmd/errors.hpp>
#include <tmd/outcome.hpp>
#include <tmd/saga.hpp>

namespace tmd {

namespace client {
class Joiner;
class SessionPool;
struct Snapshots;
class Work;
}  // namespace client

// PEM files, for an address that starts with tls://. They are read for each new connection.
struct TlsOptions {
  std::string ca;  // the authorities that may have signed the daemon's certificate
  std::string certificate;
  std::string key;
};

struct ClientOptions {
  // Shown to operators. The default is the program's name.
  std::string application;

  // How long begin() and outcome() wait for a daemon that is not there, as during a restart.
  std::chrono::milliseconds connect_timeout = std::chrono::seconds(2);

  // How long they wait in all, once a daemon has said that it is draining for a restart, or a
  // standby that a new leader may be on its way.
  std::chrono::milliseconds restart_timeout = std::chrono::seconds(30);

  TlsOptions tls;
};

struct TransactionOptions {
  // From begin() to the decision, at most a day. Then the daemon rolls the transaction back and
  // ends the connections that are still in it.
  std::chrono::milliseconds timeout = std::chrono::seconds(60);

  Isolation isolation = Isolation::Default;
  bool read_only = false;

  // How long commit() waits for a decision, and then again for a database that is down.
  std::chrono::milliseconds patience = std::chrono::seconds(10);

  // The id of the first attempt at this work. A deadlock's victim is its youngest member, and with
  // this a rerun keeps its age. Client::run() sets it.
  std::string rerun_of;
};

// For one joiner's branches. The timeout is the initiator's.
struct JoinOptions {
  Isolation isolation = Isolation::Default;
  bool read_only = false;

  // How long it waits for a daemon that does not answer, and for a database that is down.
  std::chrono::milliseconds patience = std::chrono::seconds(10);
};

// Overrides the transaction's options for one branch.
struct BranchOptions {
  std::optional<Isolation> isolation;
  std::optional<bool> read_only;
};

// What commit() waits for.
enum class Until {
  Visible,  // every database has committed

  // The outcome can no longer change, which is about one disk sync sooner. Other readers may not
  // see the work yet. The connections stay tmd's until finish() or the Transaction's destructor.
  Durable,
};

struct Receipt {
  std::string id;

  // Resources where the work is not known to be visible yet. The daemon finishes them.
  std::vector<std::string> pending;
};

// Belongs to one thread at a time. Enlisted connections stay the application's, and must outlive
// the transaction. Once it has ended, each is either idle or visibly broken.
class Transaction {
 public:
  Transaction(Transaction&&) noexcept;
  Transaction& operator=(Transaction&&) noexcept;
  ~Transaction();  // rolls back, or finishes a commit

  const std::string& id() const noexcept { return id_; }

  // Lets whoever holds it join, so keep it out of logs. It is the same each time, and safe in a URL
  // or an HTTP header. Throws RolledBack.
  //
  // After a call that did not clearly succeed, roll back, and never repeat it in this transaction:
  // its work may be prepared all the same, and would be committed.
  std::string token();

  // Has commit() roll back unless there were exactly so many joins, in all processes. That catches
  // a call that a proxy repeated, and a service that never joined. Throws RolledBack.
  void expect_joins(unsigned joins);

  // Starts a branch on a connection that is not in a transaction. Throws UsageError, which changes
  // nothing, or RolledBack, which ends the transaction.
  template <class Handle>
  void enlist(std::string_view resource, Handle* handle, const BranchOptions& options = {}) {
    enlist(resource, handle ? Driver<Handle>::borrow(handle) : nullptr, options);
  }
  void enlist(std::string_view resource, std::unique_ptr<Participant> connection,
              const BranchOptions& options = {});

  // Throws RolledBack, OutcomeUnknown or HeuristicMixed.
  Receipt commit(Until until = Until::Visible);

  // After commit(): waits until the work is visible. Throws HeuristicMixed.
  Receipt finish();

  // Does nothing if the transaction is already rolled back. Only with a switch can it throw
  // HeuristicMixed.
  void rollback();

 private:
  friend class Client;
  friend struct client::Snapshots;
  explicit Transaction(std::unique_ptr<client::Work> work);
  client::Work& work();

  std::string id_;
  std::unique_ptr<client::Work> work_;
};

// One process's share in a transaction that another began. If it ends without having prepared, the
// whole transaction is rolled back. Belongs to one thread at a time.
class Part {
 public:
  Part(Part&&) noexcept;
  Part& operator=(Part&&) noexcept;
  ~Part();  // rolls back if it has not prepared; else leaves, unless it has a callback

  const std::string& id() const noexcept { return id_; }
  const std::string& token() const noexcept { return token_; }  // to pass further along

  // As Transaction's.
  template <class Handle>
  void enlist(std::string_view resource, Handle* handle, const BranchOptions& options = {}) {
    enlist(resource, handle ? Driver<Handle>::borrow(handle) : nullptr, options);
  }
  void enlist(std::string_view resource, std::unique_ptr<Participant> connection,
              const BranchOptions& options = {});

  // Call it before you answer the initiator. From then on a thread of the library has the
  // connections, until the outcome is there. Throws RolledBack.
  void prepare();

  // After prepare(), these give Committed, RolledBack, Mixed, or Unknown if the daemon stayed away.
  // The connections are then the application's again.
  Outcome wait();
  std::optional<Outcome> wait_for(std::chrono::milliseconds longest);

  // The callback runs once: on the library's thread, or on this one if the outcome is there. It
  // must not throw. The Part need not outlive it, but the connections must.
  void on_outcome(std::function<void(Outcome)> callback);

  // Stops waiting, and has the daemon finish what is still prepared. A connection to MySQL or
  // MariaDB may have to be closed for that. Gives Unknown, unless the outcome was there.
  Outcome leave();

  // Before prepare(). Does nothing if the part is already rolled back.
  void rollback();

 private:
  friend class Client;
  explicit Part(std::unique_ptr<client::Work> work);
  client::Joiner& joiner();

  std::string id_;
  std::string token_;
  std::unique_ptr<client::Joiner> joiner_;
};

// A connection for Client::snapshot(), and the resource that it leads to.
struct Source {
  template <class Handle>
  Source(std::string_view resource, Handle* handle)
      : enlist([resource, handle](Transaction& tx) { tx.enlist(resource, handle); }) {}

  std::function<void(Transaction&)> enlist;
};

// Shareable between threads, and cheap to copy. It connects when needed, and again after a restart
// of the daemon.
class Client {
 public:
  // `socket` is a path, tls://HOST:PORT or tcp://HOST:PORT. For a group of daemons it is all their
  // addresses, separated by commas, and the client follows whichever leads.
  explicit Client(std::string socket, ClientOptions options = {});

  // Throws Unavailable.
  Transaction begin(const TransactionOptions& options = {}) const;

  // Takes part in the transaction whose token() this is. Throws JoinRefused or Unavailable.
  Part join(std::string_view token, const JoinOptions& options = {}) const;

  // Begins a transaction, calls `body` and commits. After a deadlock, a serialization failure or
  // another retryable rollback it starts over, whether `body` threw or not, `attempts` times in
  // all. `body` enlists its connections each time, and does not end the transaction.
  Receipt run(const std::function<void(Transaction&)>& body, const TransactionOptions& options = {},
              int attempts = 10) const;

  // A read-only transaction whose connections see every other one wholly or not at all. commit()
  // ends it, and throws if it did not last. This needs the snapshot role. Throws RolledBack,
  // UsageError or Unavailable.
  Transaction snapshot(std::initializer_list<Source> sources,
                       const TransactionOptions& options = {}) const;

  // The same, for what `enlist` enlists. All commits wait while it runs, so it does nothing else.
  Transaction snapshot(const std::function<void(Transaction&)>& enlist,
                       const TransactionOptions& options = {}) const;

  // What became of a transaction. Throws Unavailable.
  Outcome outcome(std::string_view id_or_token) const;

  // Starts a saga that the daemon's config defines, or finds the one that has this key. `input` is
  // a JSON object. Throws SagaConflict, UsageError or Unavailable, which start nothing, or
  // OutcomeUnknown, after which it is safe to call again.
  Saga start_saga(std::string_view name, std::string_view key, std::string_view input,
                  const SagaOptions& options = {}) const;

  // Nothing if it was never started, or ended too long ago. Throws UsageError or Unavailable.
  std::optional<Saga> saga(std::string_view name, std::string_view key,
                           const SagaOptions& options = {}) const;

 private:
  std::shared_ptr<client::SessionPool> sessions_;
};

}  // namespace tmd
