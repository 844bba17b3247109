// tests/support/hooks.cpp: decorators for blocking and for pipelined connections.
#include "tests/support/hooks.hpp"

#include <algorithm>
#include <utility>

namespace tmd::test {
namespace {

template <class Interface>
class Hooked : public Interface {
 public:
  Hooked(std::unique_ptr<Connection> inner, Hooks hooks)
      : inner_(std::move(inner)), hooks_(std::move(hooks)) {}

  Dialect dialect() const override { return inner_->dialect(); }
  Connection::State state() const override { return inner_->state(); }
  void close() noexcept override { inner_->close(); }
  std::optional<DatabaseError> last_error() const override { return inner_->last_error(); }

 protected:
  Interface& inner() { return static_cast<Interface&>(*inner_); }

  void fire(Hook::Moment moment, std::span<const std::string> statements) const {
    for (const Hook& hook : hooks_) {
      const auto matches = [&](const std::string& sql) {
        return sql.find(hook.text) != std::string::npos;
      };
      if (hook.moment == moment && std::any_of(statements.begin(), statements.end(), matches)) {
        hook.action();
      }
    }
  }

 private:
  std::unique_ptr<Connection> inner_;
  Hooks hooks_;
};

class HookedBlocking : public Hooked<Connection> {
 public:
  using Hooked::Hooked;

  Result run(const std::string& sql) override {
    fire(Hook::Moment::Before, {&sql, 1});
    Result result = inner().run(sql);
    fire(Hook::Moment::After, {&sql, 1});
    return result;
  }
};

class HookedPipeline : public Hooked<PipelinedConnection> {
 public:
  using Hooked::Hooked;

  void send(std::span<const std::string> statements) override {
    fire(Hook::Moment::Before, statements);
    sent_.insert(sent_.end(), statements.begin(), statements.end());
    inner().send(statements);
  }

  std::vector<Result> receive(Deadline deadline) override {
    std::vector<Result> results = inner().receive(deadline);
    fire(Hook::Moment::After, std::exchange(sent_, {}));
    return results;
  }

 private:
  std::vector<std::string> sent_;
};

}  // namespace

Hook before(std::string text, std::function<void()> action) {
  return {Hook::Moment::Before, std::move(text), std::move(action)};
}

Hook after(std::string text, std::function<void()> action) {
  return {Hook::Moment::After, std::move(text), std::move(action)};
}

std::unique_ptr<Connection> hooked(std::unique_ptr<Connection> connection, Hooks hooks) {
  if (dynamic_cast<PipelinedConnection*>(connection.get())) {
    return std::make_unique<HookedPipeline>(std::move(connection), std::move(hooks));
  }
  return std::make_unique<HookedBlocking>(std::move(connection), std::move(hooks));
}

}  // namespace tmd::test
