// tmd/pqxx.hpp: a branch that is also a libpqxx transaction. Link tmd::postgres, and libpqxx.
//
//   tmd::Transaction tx = client.begin();
//   tmd::PqxxBranch orders(tx, "orders", connection);
//   place_order(orders);   // takes a pqxx::transaction_base& or a pqxx::dbtransaction&
//   tx.commit();
//
// tmd's own statements go over the PGconn* inside, so the branch prepares beside the others.
//
// Invariant: the libpqxx side sends no statement of its own, so nothing that the application does
// to it leaves the server's transaction. It can only make the branch vote no.
#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <libpq-events.h>
#include <pqxx/pqxx>

#include <tmd/client.hpp>
#include <tmd/detail/private_member.hpp>
#include <tmd/postgres.hpp>

#if PQXX_VERSION_MAJOR < 8 && !(PQXX_VERSION_MAJOR == 7 && PQXX_VERSION_MINOR >= 7) && \
    !(PQXX_VERSION_MAJOR == 6 && PQXX_VERSION_MINOR == 4)
#error "tmd/pqxx.hpp needs libpqxx 6.4, or 7.7 or later"
#endif

namespace tmd {
namespace detail {

#if PQXX_VERSION_MAJOR == 6
using PqxxConnection = pqxx::connection_base;

struct PqxxInhibited {
  friend auto member(PqxxInhibited /*key*/);
};
template struct PrivateMember<PqxxInhibited, &PqxxConnection::m_inhibit_reactivation>;

// libpqxx 6 reconnects by itself, and the application's statements would then commit one by one.
class PqxxNoReconnect {
 public:
  explicit PqxxNoReconnect(PqxxConnection& connection)
      : inhibited_(connection.*member(PqxxInhibited{})), before_(std::exchange(inhibited_, true)) {}
  PqxxNoReconnect(const PqxxNoReconnect&) = delete;
  PqxxNoReconnect& operator=(const PqxxNoReconnect&) = delete;
  ~PqxxNoReconnect() { inhibited_ = before_; }

  void make_final() { before_ = true; }

 private:
  bool& inhibited_;
  bool before_;
};
#else
using PqxxConnection = pqxx::connection;

struct PqxxNoReconnect {
  explicit PqxxNoReconnect(PqxxConnection& /*never_reconnects*/) {}
  void make_final() {}
};
#endif

struct PqxxHandle {
  friend auto member(PqxxHandle /*key*/);
};
template struct PrivateMember<PqxxHandle, &PqxxConnection::m_conn>;

}  // namespace detail

// It and its Transaction may be destroyed in either order. It is closed, as libpqxx's transactions
// are, once the Transaction begins to end.
//
// The branch votes no after commit(), which throws pqxx::usage_error; after abort(); if an
// exception destroys it; and if a stream or a pipeline on it is still open.
class PqxxBranch final : public pqxx::dbtransaction {
 public:
  // `tx` is a Transaction or a Part. Throws as its enlist() does, and pqxx::usage_error if another
  // libpqxx transaction has the connection.
  template <class Enlister>
  PqxxBranch(Enlister& tx, std::string_view resource, detail::PqxxConnection& connection,
             const BranchOptions& options = {})
#if PQXX_VERSION_MAJOR == 6
      : namedclass("tmd branch", std::string(resource)), dbtransaction(connection) {
#else
      : dbtransaction(connection, resource) {
#endif
    try {
      open();
      auto carrier = std::make_unique<Carrier>(connection);
      Carrier& enlisted = *carrier;
      tx.enlist(resource, std::move(carrier), options);
      enlisted.branch = this;
      carrier_ = &enlisted;
    } catch (...) {
      shut();
      throw;
    }
  }

  ~PqxxBranch() override {
    if (std::uncaught_exceptions() > exceptions_) object("an exception destroyed its PqxxBranch");
    Carrier* carrier = carrier_;
    part();
    if (carrier) carrier->reserve(conn());
  }

 private:
  // What the Transaction holds.
  class Carrier final : public PipelinedConnection {
   public:
    explicit Carrier(detail::PqxxConnection& connection)
        : handle_(static_cast<PGconn*>(connection.*member(detail::PqxxHandle{}))),
          hold_(std::make_unique<Hold>(connection)),
          libpq_(Driver<PGconn>::borrow(handle_)) {
      PQregisterEventProc(handle_, &on_event, "tmd pqxx", nullptr);  // once; later calls do nothing
      if (!PQinstanceData(handle_, &on_event)) PQsetInstanceData(handle_, &on_event, this);
    }
    Carrier(const Carrier&) = delete;
    Carrier& operator=(const Carrier&) = delete;
    ~Carrier() override {
      part();
      if (PQinstanceData(handle_, &on_event) == this)
        PQsetInstanceData(handle_, &on_event, nullptr);
    }

    // Keeps libpqxx from beginning another transaction inside the branch.
    void reserve(detail::PqxxConnection& connection) noexcept try {
      if (handle_) hold_->placeholder.emplace(connection, "reserved for tmd");
    } catch (const std::exception&) {
      // One has begun already. That takes an abort(), after which the branch votes no.
    }

    Dialect dialect() const override { return Dialect::PostgreSQL; }
    State state() const override { return libpq_->state(); }
    std::optional<DatabaseError> last_error() const override { return libpq_->last_error(); }
    void close() noexcept override { libpq_->close(); }

    // The server's own error says more than an objection, and may make a rerun worth while.
    void send(std::span<const std::string> statements) override {
      part();
      refusing_ = !objection.empty() && !statements.back().starts_with("ROLLBACK") && !last_error();
      if (!refusing_) libpq_->send(statements);
    }

    std::vector<Result> receive(Deadline deadline) override {
      if (!refusing_) return libpq_->receive(deadline);
      constexpr const char* kInvalidTermination = "2D000";
      return {{{}, {}, DatabaseError{kInvalidTermination, 0, objection}}};
    }

    PqxxBranch* branch = nullptr;
    std::string objection;  // why it votes no

   private:
    void part() const {
      if (branch) branch->part();
    }

    // What must be undone on the libpqxx connection, at the latest while that is being closed.
    struct Hold {
      explicit Hold(detail::PqxxConnection& connection) : no_reconnect(connection) {}

      detail::PqxxNoReconnect no_reconnect;
      std::optional<pqxx::nontransaction> placeholder;
    };

    static int on_event(PGEventId event, void* details, void* /*unused*/) {
      if (event != PGEVT_CONNDESTROY) return 1;
      PGconn* handle = static_cast<PGEventConnDestroy*>(details)->conn;
      if (auto* self = static_cast<Carrier*>(PQinstanceData(handle, &on_event))) {
        self->handle_ = nullptr;
        self->hold_->no_reconnect.make_final();
        self->hold_.reset();
      }
      return 1;
    }

    PGconn* handle_;
    std::unique_ptr<Hold> hold_;
    std::unique_ptr<PipelinedConnection> libpq_;
    bool refusing_ = false;
  };

  struct OnlyTmdCommits : pqxx::usage_error {
    OnlyTmdCommits() : usage_error("only tmd::Transaction::commit() may commit a tmd branch") {}
  };

  void object(std::string reason) {
    if (carrier_ && carrier_->objection.empty()) carrier_->objection = std::move(reason);
  }

  // commit() is the one way to ask libpqxx whether it would let this transaction commit.
  void part() {
    if (Carrier* carrier = std::exchange(carrier_, nullptr)) {
      carrier->branch = nullptr;
      try {
        commit();
      } catch (const OnlyTmdCommits&) {
        // It would.
      } catch (const std::exception& error) {
        if (carrier->objection.empty()) carrier->objection = error.what();
      }
    }
    shut();
  }

  [[noreturn]] void committing() {
    object("the application called commit() on its PqxxBranch");
    throw OnlyTmdCommits();
  }

  void aborting() { object("the application called abort() on its PqxxBranch"); }

#if PQXX_VERSION_MAJOR == 6
  // As libpqxx's own transactions do, it first revives a connection that is lazy or was lost.
  void open() {
#include <pqxx/internal/ignore-deprecated-pre.hxx>
    conn().activate();
#include <pqxx/internal/ignore-deprecated-post.hxx>
    Begin();
  }
  void shut() { End(); }
  void do_begin() override {}
  void do_commit() override { committing(); }
  void do_abort() override { aborting(); }

  // Its base would call abort() after an error, which would hide the cause.
  pqxx::result do_exec(const char* query) override { return direct_exec(query); }
#else
  void open() { register_transaction(); }
  void shut() { close(); }
#if PQXX_VERSION_MAJOR == 7
  void do_commit() override { committing(); }
  void do_abort() override { aborting(); }
#else
  void do_commit(pqxx::sl /*place*/) override { committing(); }
  void do_abort(pqxx::sl /*place*/) override { aborting(); }
#endif
#endif

  Carrier* carrier_ = nullptr;  // from the start of the branch until either side is done
  int exceptions_ = std::uncaught_exceptions();
};

}  // namespace tmd
