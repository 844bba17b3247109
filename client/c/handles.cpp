// client/c/handles.cpp: switches and the application's own drivers, in the C API.
#include <utility>

#include <tmd/xopen.hpp>

#include "client/c/border.hpp"
#include "client/c/driver.hpp"

using namespace tmd;
using namespace tmd::c;

struct tmd_switch : Switch {
  using Switch::Switch;
};

struct tmd_results {
  std::vector<Result> list;
  bool spoiled = false;  // something could not be added
};

namespace {

using State = Participant::State;

static_assert(TMD_STATE_IDLE == static_cast<int>(State::Idle) &&
              TMD_STATE_IN_TRANSACTION == static_cast<int>(State::InTransaction) &&
              TMD_STATE_BROKEN == static_cast<int>(State::Broken) &&
              TMD_STATE_UNKNOWN == static_cast<int>(State::Unknown));

// A reply that is not whole counts as a lost connection.
std::vector<Result> whole(tmd_results results) {
  if (!results.spoiled && !results.list.empty()) return std::move(results.list);
  return {{.error = DatabaseError{.message = "the driver gave no usable result"}}};
}

template <class Base>
class Custom : public Base {
 public:
  explicit Custom(const tmd_connection& calls) : calls_(calls) {}

  Dialect dialect() const override {
    return calls_.dialect == TMD_POSTGRESQL ? Dialect::PostgreSQL : Dialect::MySQL;
  }

  State state() const override { return static_cast<State>(calls_.state(calls_.context)); }

  void close() noexcept override { calls_.close(calls_.context); }

  std::optional<DatabaseError> last_error() const override {
    tmd_results results;
    if (calls_.last_error) calls_.last_error(calls_.context, &results);
    return results.list.empty() ? std::nullopt : results.list.back().error;
  }

 protected:
  tmd_connection calls_;
};

class BlockingCustom final : public Custom<Connection> {
 public:
  using Custom::Custom;

  Result run(const std::string& sql) override {
    tmd_results results;
    calls_.run(calls_.context, sql.c_str(), &results);
    return whole(std::move(results)).back();
  }
};

class PipelinedCustom final : public Custom<PipelinedConnection> {
 public:
  using Custom::Custom;

  void send(std::span<const std::string> statements) override {
    calls_.send(calls_.context, c_strings(statements).data(), statements.size());
  }

  std::vector<Result> receive(Deadline deadline) override {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(std::clamp<Deadline::duration>(
        deadline - Deadline::clock::now(), {}, std::chrono::days(1)));
    tmd_results results;
    calls_.receive(calls_.context, left.count(), &results);
    return whole(std::move(results));
  }
};

std::unique_ptr<Participant> borrow_custom(void* connection) {
  const tmd_connection calls = read_options(static_cast<const tmd_connection*>(connection));
  required(calls.state, "the connection's state");
  required(calls.close, "the connection's close");
  if (static_cast<unsigned>(calls.dialect) > TMD_MYSQL) {
    refuse_argument("dialect", "is not a tmd_dialect");
  }
  if (calls.send && calls.receive) return std::make_unique<PipelinedCustom>(calls);
  required(calls.run, "the connection's run");
  return std::make_unique<BlockingCustom>(calls);
}

constexpr tmd_driver kCustomDriver{borrow_custom};

template <class Change>
void add_to(tmd_results* results, Change change) {
  if (results && guarded([&] { change(results->list); }) != TMD_OK) results->spoiled = true;
}

}  // namespace

tmd_status tmd_switch_open(const tmd_switch_options* options, tmd_switch** opened) {
  return guarded([&] {
    tmd_switch*& result = cleared(opened, "opened");
    const tmd_switch_options c = read_options(required(options, "options"));
    result = new tmd_switch(
        {or_empty(c.library), or_empty(c.symbol), c.table, or_empty(c.open), or_empty(c.close)});
  });
}

void tmd_switch_close(tmd_switch* opened) {
  guarded([&] { delete opened; });
}

tmd_state tmd_switch_state(const tmd_switch* opened) {
  return opened ? static_cast<tmd_state>(opened->state()) : TMD_STATE_BROKEN;
}

int tmd_switch_rmid(const tmd_switch* opened) { return opened ? opened->rmid() : 0; }

int tmd_switch_last_code(const tmd_switch* opened) { return opened ? opened->last_code() : 0; }

tmd_handle tmd_xopen(tmd_switch* opened) {
  return {&kDriver<Switch>, static_cast<Switch*>(opened)};
}

tmd_handle tmd_custom(const tmd_connection* connection) {
  return {&kCustomDriver, const_cast<tmd_connection*>(connection)};
}

void tmd_add_result(tmd_results* results, const char* tag) {
  add_to(results, [&](std::vector<Result>& list) { list.push_back({or_empty(tag)}); });
}

void tmd_add_row(tmd_results* results, const char* const* values, size_t count) {
  add_to(results, [&](std::vector<Result>& list) {
    if (list.empty()) refuse_argument("a row", "comes before its result");
    std::vector<std::string>& row = list.back().rows.emplace_back();
    for (const char* value : std::span(required(values, "values"), count)) {
      row.push_back(or_empty(value));
    }
  });
}

void tmd_add_error(tmd_results* results, const char* sqlstate, int code, const char* message) {
  add_to(results, [&](std::vector<Result>& list) {
    list.push_back({.error = DatabaseError{or_empty(sqlstate), code, or_empty(message)}});
  });
}
