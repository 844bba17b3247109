#include "client/python/native/connection.hpp"

#include <algorithm>
#include <stdexcept>

namespace tmd::python {
namespace {

std::optional<DatabaseError> error_from(const Ref& error) {
  if (error.is_none()) return std::nullopt;
  return DatabaseError{error.attribute("sqlstate").text(),
                       static_cast<int>(error.attribute("code").number()),
                       error.attribute("message").text()};
}

Result result_from(const Ref& source) {
  Result result{.tag = source.attribute("tag").text(),
                .error = error_from(source.attribute("error"))};
  for (const Ref& row : source.attribute("rows").items()) {
    std::vector<std::string>& values = result.rows.emplace_back();
    for (const Ref& value : row.items()) values.push_back(value.is_none() ? "" : value.text());
  }
  return result;
}

Connection::State state_from(const Ref& state) {
  const std::string name = state.text();
  if (name == "idle") return Connection::State::Idle;
  if (name == "in transaction") return Connection::State::InTransaction;
  return name == "unknown" ? Connection::State::Unknown : Connection::State::Broken;
}

// Kind is Connection or PipelinedConnection.
template <class Kind>
class Adapted : public Kind {
 public:
  Adapted(Ref self, std::shared_ptr<Ties> ties)
      : self_(std::move(self)),
        ties_(std::move(ties)),
        dialect_(self_.attribute("dialect").text() == "postgresql" ? Dialect::PostgreSQL
                                                                   : Dialect::MySQL) {}

  ~Adapted() override {
    const WithGil gil;
    insist("release");
    self_ = {};
    ties_.reset();
  }

  Dialect dialect() const override { return dialect_; }

  Connection::State state() const override {
    auto state = Connection::State::Broken;
    attempt([&] { state = state_from(call("state")); });
    return state;
  }

  std::optional<DatabaseError> last_error() const override {
    std::optional<DatabaseError> error;
    attempt([&] { error = error_from(call("last_error")); });
    return error;
  }

  Result run(const std::string& sql) override {
    Result result;
    exchange([&] { result = result_from(call("run", to_python(sql))); });
    return result;
  }

  void close() noexcept override { insist("close"); }

 protected:
  template <class... Refs>
  Ref call(const char* method, const Refs&... arguments) const {
    return self_.attribute(method)(arguments...);
  }

  // For a method that talks to the server. If it fails, a reply may be half read.
  template <class Action>
  void exchange(const Action& action) {
    if (const std::optional<std::string> failure = attempt(action)) {
      close();
      throw std::runtime_error(*failure);
    }
  }

 private:
  // Returns why it failed.
  template <class Action>
  std::optional<std::string> attempt(const Action& action) const {
    const WithGil gil;
    if (ties_->cut) return "the transaction was dropped";
    // A signal that came while the library waited would otherwise break off the action.
    while (PyErr_CheckSignals() < 0) PyList_Append(ties_->interrupts.get(), take_exception().get());
    try {
      action();
      return std::nullopt;
    } catch (const Raised&) {
      const Ref& list =
          PyErr_ExceptionMatches(PyExc_Exception) ? ties_->failures : ties_->interrupts;
      const Ref exception = take_exception();
      PyList_Append(list.get(), exception.get());
      return "the driver raised " + Ref(PyType_GetName(Py_TYPE(exception.get()))).text();
    }
  }

  // For a method that must take effect, even if Ctrl-C breaks it off.
  void insist(const char* method) {
    const auto action = [&] { call(method); };
    if (attempt(action)) attempt(action);
  }

  Ref self_;
  std::shared_ptr<Ties> ties_;
  Dialect dialect_;
};

class Pipelined final : public Adapted<PipelinedConnection> {
 public:
  using Adapted::Adapted;

  void send(std::span<const std::string> statements) override {
    exchange([&] { call("send", to_python(std::vector(statements.begin(), statements.end()))); });
  }

  std::vector<Result> receive(Deadline deadline) override {
    std::vector<Result> results;
    exchange([&] {
      for (const Ref& result : call("receive", seconds_until(deadline)).items()) {
        results.push_back(result_from(result));
      }
    });
    if (results.empty()) throw std::runtime_error("the driver received no result");
    return results;
  }

 private:
  static Ref seconds_until(Deadline deadline) {
    if (deadline == Deadline::max()) return none();
    const std::chrono::duration<double> left = deadline - Deadline::clock::now();
    return Ref(PyFloat_FromDouble(std::max(left.count(), 0.0)));
  }
};

}  // namespace

std::unique_ptr<Connection> adapt(Ref connection, bool pipelined, std::shared_ptr<Ties> ties) {
  if (pipelined) return std::make_unique<Pipelined>(std::move(connection), std::move(ties));
  return std::make_unique<Adapted<Connection>>(std::move(connection), std::move(ties));
}

}  // namespace tmd::python
