// The C API, function by function.
#include <tmd/mysql.h>
#include <tmd/postgres.h>

#include <future>

#include "tests/database/xopen/queue.hpp"

namespace tmd::test {
namespace {

template <class Object>
struct Owned {
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  explicit Owned(void (*free)(Object*)) : free(free) {}
  ~Owned() { free(get); }

  void (*free)(Object*);
  Object* get = nullptr;
};

// A driver written against the C API alone, on top of one of the library's.
struct Carrier {
  explicit Carrier(Session& session) : inner(borrow(session)) {}

  static Connection& of(void* self) { return *static_cast<Carrier*>(self)->inner; }
  static PipelinedConnection& pipe(void* self) {
    return dynamic_cast<PipelinedConnection&>(of(self));
  }

  static void add(const Result& result, tmd_results* results) {
    if (const auto& error = result.error) {
      return tmd_add_error(results, error->sqlstate.c_str(), error->code, error->message.c_str());
    }
    tmd_add_result(results, result.tag.c_str());
    for (const std::vector<std::string>& row : result.rows) {
      std::vector<const char*> values(row.size());
      std::ranges::transform(row, values.begin(), &std::string::c_str);
      tmd_add_row(results, values.data(), values.size());
    }
  }

  tmd_connection blocking() {
    return {.size = sizeof(tmd_connection),
            .context = this,
            .dialect = inner->dialect() == Dialect::MySQL ? TMD_MYSQL : TMD_POSTGRESQL,
            .state = [](void* self) { return static_cast<tmd_state>(of(self).state()); },
            .close = [](void* self) { of(self).close(); },
            .run = [](void* self, const char* sql,
                      tmd_results* results) { add(of(self).run(sql), results); },
            .last_error =
                [](void* self, tmd_results* results) {
                  if (const auto error = of(self).last_error()) add({.error = error}, results);
                }};
  }

  tmd_connection pipelined() {
    tmd_connection calls = blocking();
    calls.run = nullptr;
    calls.send = [](void* self, const char* const* statements, size_t count) {
      pipe(self).send(std::vector<std::string>(statements, statements + count));
    };
    calls.receive = [](void* self, int64_t timeout_ms, tmd_results* results) {
      const auto until = std::chrono::steady_clock::now() + std::chrono::milliseconds(timeout_ms);
      for (const Result& result : pipe(self).receive(until)) add(result, results);
    };
    return calls;
  }

  std::unique_ptr<Connection> inner;
};

class CApi : public QueueTest {
 public:
  tmd_handle orders() const { return tmd_postgres(teller.orders.get()); }
  tmd_handle stock() const { return tmd_mysql(dynamic_cast<MysqlSession&>(*teller.stock).get()); }

  std::string stage(tmd_transaction* tx, tmd_handle first, tmd_handle second) {
    EXPECT_EQ(tmd_enlist(tx, "orders", first, nullptr), TMD_OK) << tmd_last_error()->message;
    EXPECT_EQ(tmd_enlist(tx, "stock", second, nullptr), TMD_OK) << tmd_last_error()->message;
    book(teller.orders, tmd_transaction_id(tx), {1, -10});
    book(*teller.stock, tmd_transaction_id(tx), {1, 10});
    return tmd_transaction_id(tx);
  }

  // In place of the last.
  tmd_transaction* begin(const tmd_transaction_options* options = nullptr) {
    tmd_transaction_free(tx_.get);
    EXPECT_EQ(tmd_begin(client_.get, options, &tx_.get), TMD_OK) << tmd_last_error()->message;
    return tx_.get;
  }

 protected:
  CApi() { tmd_client_open(daemon.socket().c_str(), nullptr, &client_.get); }

  Owned<tmd_client> client_{tmd_client_free};
  Owned<tmd_transaction> tx_{tmd_transaction_free};
  Owned<tmd_receipt> receipt_{tmd_receipt_free};
};

TEST_F(CApi, CommitsRollsBackAndTellsTheOutcome) {
  const std::string kept = stage(begin(), orders(), stock());
  ASSERT_EQ(tmd_commit(tx_.get, &receipt_.get), TMD_OK);
  EXPECT_EQ(receipt_.get->id, kept);
  EXPECT_EQ(receipt_.get->pending[0], nullptr);
  EXPECT_EQ(tmd_rollback(tx_.get), TMD_USAGE_ERROR);
  EXPECT_EQ(tmd_last_error()->misuse, TMD_ALREADY_ENDED);
  tmd_outcome outcome{};
  EXPECT_EQ(tmd_outcome_of(client_.get, kept.c_str(), &outcome), TMD_OK);
  EXPECT_STREQ(tmd_outcome_name(outcome), "committed");

  const std::string early = stage(begin(), orders(), stock());
  EXPECT_EQ(tmd_commit_durable(tx_.get, nullptr), TMD_OK);
  EXPECT_EQ(tmd_finish(tx_.get, nullptr), TMD_OK);
  const std::string freed = stage(begin(), orders(), stock());
  const std::string dropped = stage(begin(), orders(), stock());
  EXPECT_EQ(tmd_rollback(tx_.get), TMD_OK);
  for (const std::string& id : {kept, early}) expect_committed(id);
  for (const std::string& id : {freed, dropped}) expect_rolled_back(id);
}

TEST_F(CApi, AnErrorCarriesItsCauseOnItsOwnThread) {
  const tmd_transaction_options reading{.size = sizeof reading, .access = TMD_READ_ONLY};
  const tmd_branch_options strict{.size = sizeof strict, .isolation = TMD_SERIALIZABLE};
  ASSERT_EQ(tmd_enlist(begin(&reading), "orders", orders(), &strict), TMD_OK);
  EXPECT_EQ(teller.orders.scalar("SHOW transaction_isolation"), "serializable");
  EXPECT_THROW(book(teller.orders, "x", {}), SqlError);
  EXPECT_EQ(tmd_commit(tx_.get, &receipt_.get), TMD_ROLLED_BACK);
  EXPECT_EQ(receipt_.get, nullptr);

  const tmd_error& error = *tmd_last_error();
  EXPECT_STREQ(error.id, tmd_transaction_id(tx_.get));
  EXPECT_STREQ(error.resource, "orders");
  EXPECT_STREQ(error.sqlstate, "25006");
  EXPECT_FALSE(error.retryable);
  EXPECT_EQ(std::async(std::launch::async, [] { return tmd_last_error()->status; }).get(), TMD_OK);
}

TEST_F(CApi, ASwitchAndItsDamage) {
  const SwitchOptions source = queue_options();
  const tmd_switch_options options{.size = sizeof options,
                                   .library = source.library.c_str(),
                                   .symbol = source.symbol.c_str(),
                                   .open = source.open.c_str()};
  Owned<tmd_switch> queue(tmd_switch_close);
  ASSERT_EQ(tmd_switch_open(&options, &queue.get), TMD_OK);
  stage(begin(), orders(), stock());
  ASSERT_EQ(tmd_enlist(tx_.get, "queue", tmd_xopen(queue.get), nullptr), TMD_OK);
  EXPECT_EQ(tmd_switch_state(queue.get), TMD_STATE_IN_TRANSACTION);
  EXPECT_GT(tmd_switch_rmid(queue.get), 0);
  script->write(1);
  script->add({Side::App, Verb::Commit, XA_HEURMIX});
  EXPECT_EQ(tmd_commit(tx_.get, nullptr), TMD_HEURISTIC_MIXED);
  EXPECT_STREQ(tmd_last_error()->damaged[0], "queue");
  EXPECT_EQ(tmd_last_error()->damaged[1], nullptr);
  EXPECT_EQ(tmd_switch_last_code(queue.get), XA_HEURMIX);
}

TEST_F(CApi, RefusesBadArguments) {
  tmd_transaction* tx = begin();
  tmd_transaction* none = tx;
  tmd_outcome outcome{};
  const auto begin_with = [&](tmd_transaction_options options) {
    return tmd_begin(client_.get, &options, &none);
  };
  constexpr size_t kSize = sizeof(tmd_transaction_options);
  const tmd_connection hollow{.size = sizeof hollow};
  for (const tmd_status status : {
           tmd_begin(nullptr, nullptr, &none),
           tmd_begin(client_.get, nullptr, nullptr),
           begin_with({}),
           begin_with({.size = sizeof(void*)}),
           begin_with({.size = kSize, .timeout_ms = -1}),
           begin_with({.size = kSize, .patience_ms = INT64_MAX}),
           begin_with({.size = kSize, .isolation = static_cast<tmd_isolation>(7)}),
           tmd_enlist(tx, nullptr, orders(), nullptr),
           tmd_enlist(tx, "orders", tmd_postgres(nullptr), nullptr),
           tmd_enlist(tx, "orders", {}, nullptr),
           tmd_enlist(tx, "orders", stock(), nullptr),
           tmd_enlist(tx, "orders", tmd_custom(&hollow), nullptr),
           tmd_commit(nullptr, nullptr),
           tmd_run(client_.get, nullptr, nullptr, nullptr, 0, nullptr),
           tmd_outcome_of(client_.get, "no id", &outcome),
           tmd_part_prepare(nullptr),
       }) {
    EXPECT_EQ(status, TMD_USAGE_ERROR);
  }
  EXPECT_EQ(none, nullptr);
  const std::string id = stage(tx, orders(), stock());
  EXPECT_EQ(tmd_commit(tx, nullptr), TMD_OK);
  expect_committed(id);
}

TEST_F(CApi, TakesTheOptionsOfANewerHeader) {
  struct {
    tmd_transaction_options known;
    int64_t added;
  } newer{{.size = sizeof newer}, 0};
  begin(&newer.known);
  newer.added = 1;
  tmd_transaction* none = nullptr;
  EXPECT_EQ(tmd_begin(client_.get, &newer.known, &none), TMD_USAGE_ERROR);
  EXPECT_THAT(tmd_last_error()->message, HasSubstr("later version"));
}

TEST_F(CApi, SaysWhenThereIsNoDaemon) {
  const tmd_client_options options{.size = sizeof options, .connect_timeout_ms = TMD_NO_WAIT};
  Owned<tmd_client> lonely(tmd_client_free);
  ASSERT_EQ(tmd_client_open((folder / "none.sock").c_str(), &options, &lonely.get), TMD_OK);
  EXPECT_EQ(tmd_begin(lonely.get, nullptr, &tx_.get), TMD_UNAVAILABLE);
  EXPECT_THAT(tmd_last_error()->hint, HasSubstr("tmd is running"));
}

TEST_F(CApi, ASnapshotKeepsItsView) {
  const std::array sources{tmd_source{"orders", orders()}, tmd_source{"stock", stock()}};
  tmd_transaction* snapshot = nullptr;
  ASSERT_TRUE(eventually([&] {
    return tmd_snapshot(client_.get, sources.data(), sources.size(), nullptr, &snapshot) == TMD_OK;
  }));
  Teller(bank).transfer(client);
  EXPECT_EQ(teller.stock->number("SELECT COUNT(*) FROM ledger"), 0);
  EXPECT_EQ(tmd_commit(snapshot, nullptr), TMD_OK);
  tmd_transaction_free(snapshot);
}

TEST_F(CApi, RunStartsOverOnlyAfterAConflict) {
  struct Attempts {
    CApi& test;
    const char* first_failure;
    int count = 0;
  };
  const tmd_body body = [](tmd_transaction* tx, void* context) {
    auto& [test, failure, count] = *static_cast<Attempts*>(context);
    test.stage(tx, test.orders(), test.stock());
    if (++count > 1) return TMD_OK;
    const std::string raise = fmt::format("DO $$BEGIN RAISE SQLSTATE '{}'; END$$", failure);
    PQclear(PQexec(test.teller.orders.get(), raise.c_str()));
    return TMD_ABANDONED;
  };
  Attempts conflict{*this, "40001"};
  ASSERT_EQ(tmd_run(client_.get, body, &conflict, nullptr, 0, &receipt_.get), TMD_OK);
  EXPECT_EQ(conflict.count, 2);
  expect_committed(receipt_.get->id);

  Attempts violation{*this, "23505"};
  EXPECT_EQ(tmd_run(client_.get, body, &violation, nullptr, 0, nullptr), TMD_ABANDONED);
  EXPECT_EQ(violation.count, 1);
  EXPECT_EQ(tmd_last_error()->status, TMD_ABANDONED);

  const tmd_body throws = [](tmd_transaction*, void*) -> tmd_status { throw 7; };
  EXPECT_EQ(tmd_run(client_.get, throws, nullptr, nullptr, 0, nullptr), TMD_FAILED);
}

TEST_F(CApi, TakesTheApplicationsOwnDrivers) {
  Carrier first(teller.orders);
  Carrier second(*teller.stock);
  for (const auto make : {&Carrier::blocking, &Carrier::pipelined}) {
    const std::array calls{(first.*make)(), (second.*make)()};
    const std::string id = stage(begin(), tmd_custom(&calls[0]), tmd_custom(&calls[1]));
    EXPECT_EQ(tmd_commit(tx_.get, nullptr), TMD_OK) << tmd_last_error()->message;
    expect_committed(id);

    stage(begin(), tmd_custom(&calls[0]), tmd_custom(&calls[1]));
    EXPECT_THROW(teller.orders.exec("SELECT 1 / 0"), SqlError);
    EXPECT_EQ(tmd_commit(tx_.get, nullptr), TMD_ROLLED_BACK);
    EXPECT_STREQ(tmd_last_error()->sqlstate, "22012");
  }
  tmd_connection mute = first.blocking();
  mute.run = [](void*, const char*, tmd_results*) {};
  EXPECT_EQ(tmd_enlist(begin(), "orders", tmd_custom(&mute), nullptr), TMD_ROLLED_BACK);
}

TEST_F(CApi, MissesAJoinThatItExpects) {
  ASSERT_EQ(tmd_expect_joins(begin(), 1), TMD_OK);
  EXPECT_EQ(tmd_commit(tx_.get, nullptr), TMD_ROLLED_BACK);
}

TEST_F(CApi, Joins) {
  enum class Way { Wait, Callback, Leave, Rollback };
  for (const Way way : {Way::Wait, Way::Callback, Way::Leave, Way::Rollback}) {
    Owned<tmd_part> part(tmd_part_free);
    const char* token = nullptr;
    ASSERT_EQ(tmd_token(begin(), &token), TMD_OK);
    ASSERT_EQ(tmd_join(client_.get, token, nullptr, &part.get), TMD_OK);
    EXPECT_STREQ(tmd_part_token(part.get), token);
    const std::string id = tmd_part_id(part.get);
    ASSERT_EQ(tmd_enlist(tx_.get, "stock", stock(), nullptr), TMD_OK);
    ASSERT_EQ(tmd_part_enlist(part.get, "orders", orders(), nullptr), TMD_OK);
    book(teller.orders, id, {1, -10});
    book(*teller.stock, id, {1, 10});
    if (way == Way::Rollback) {
      EXPECT_EQ(tmd_part_rollback(part.get), TMD_OK);
      EXPECT_EQ(tmd_commit(tx_.get, nullptr), TMD_ROLLED_BACK);
      tmd_part* late = nullptr;
      EXPECT_EQ(tmd_join(client_.get, token, nullptr, &late), TMD_JOIN_REFUSED);
      continue;
    }

    ASSERT_EQ(tmd_part_prepare(part.get), TMD_OK);
    tmd_outcome outcome{};
    tmd_part_wait_for(part.get, 0, &outcome);
    EXPECT_EQ(outcome, TMD_IS_IN_PROGRESS);
    std::promise<tmd_outcome> told;
    const auto tell = [](tmd_outcome news, void* to) {
      static_cast<std::promise<tmd_outcome>*>(to)->set_value(news);
    };
    if (way == Way::Callback) tmd_part_on_outcome(part.get, tell, &told);
    if (way == Way::Leave) tmd_part_leave(part.get, &outcome);
    EXPECT_EQ(tmd_commit(tx_.get, nullptr), TMD_OK);
    if (way == Way::Callback) outcome = told.get_future().get();
    if (way == Way::Wait) tmd_part_wait(part.get, &outcome);
    EXPECT_EQ(outcome, way == Way::Leave ? TMD_IS_UNKNOWN : TMD_IS_COMMITTED);
    expect_committed(id);
  }
}

}  // namespace
}  // namespace tmd::test
