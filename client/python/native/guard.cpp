#include "client/python/native/guard.hpp"

#include <tmd/inbox.hpp>

#include "client/python/native/calls.hpp"
#include "client/python/native/connection.hpp"

namespace tmd::python {
namespace {

// One call of a guard from Python. It is made and destroyed with the GIL.
class GuardCall {
 public:
  explicit GuardCall(PyObject* post) {
    PyObject *interrupts{}, *failures{};
    const char *schema{}, *isolation{};
    long long keep{};
    parse(post, "OsLzOO", &connection_, &schema, &keep, &isolation, &interrupts, &failures);
    ties_ = std::make_shared<Ties>(Ties{Ref::share(interrupts), Ref::share(failures)});
    options_ = {schema, std::chrono::seconds(keep),
                isolation_named(isolation).value_or(Isolation::Default)};
  }

  // Raises what the application's work raised, after the rollback.
  template <class Action>
  auto run(const Action& action) {
    const auto borrow = [this] {
      const WithGil gil;
      return adapt(Ref::share(connection_), false, ties_);
    };
    try {
      return without_gil([&] { return action(Guard(borrow, options_)); });
    } catch (const WorkFailed&) {
      raise(failure_);
    }
  }

  // Inside run(). `work` gets the GIL, and returns a Reply.
  template <class Work>
  std::string call_back(const Work& work) {
    const WithGil gil;
    try {
      const std::vector<Ref> reply = work().items();
      if (reply.at(0).number() == 0) throw Refusal(reply.at(1).text());
      return reply.at(1).text();
    } catch (const Raised&) {
      failure_ = take_exception();
      throw WorkFailed{};
    }
  }

 private:
  struct WorkFailed {};

  PyObject* connection_ = nullptr;
  std::shared_ptr<Ties> ties_;
  GuardOptions options_;
  Ref failure_;
};

const char* verdict_name(Guarded::Verdict verdict) {
  switch (verdict) {
    case Guarded::Verdict::Ran: return "ran";
    case Guarded::Verdict::Repeated: return "repeated";
    case Guarded::Verdict::Needless: return "needless";
    case Guarded::Verdict::Refused: break;
  }
  return "refused";
}

}  // namespace

Ref create_guard_table(PyObject* post) {
  GuardCall(post).run([](const Guard& guard) { guard.create_table(); });
  return none();
}

Ref prune_guard(PyObject* post) {
  return Ref(
      PyLong_FromSize_t(GuardCall(post).run([](const Guard& guard) { return guard.prune(); })));
}

Ref guarded(PyObject* arguments) {
  PyObject *post{}, *body{};
  const char* id{};
  Py_ssize_t size{};
  int step{};
  parse(arguments, "Os#pO", &post, &id, &size, &step, &body);
  GuardCall call(post);
  const auto work = [&] { return call.call_back([&] { return Ref::share(body)(); }); };
  const Guarded answer = call.run([&](const Guard& guard) {
    return step ? guard.step({id, id + size}, work) : guard.once({id, id + size}, work);
  });
  return to_python(std::vector<std::string>{verdict_name(answer.verdict), answer.result});
}

Ref consume(PyObject* arguments) {
  PyObject *post{}, *body{};
  const char* topic{};
  Py_ssize_t size{}, most{};
  parse(arguments, "Os#nO", &post, &topic, &size, &most, &body);
  GuardCall call(post);
  const auto handler = [&](const InboxMessage& message) {
    call.call_back([&] {
      const Ref payload(
          PyBytes_FromStringAndSize(message.payload.data(), std::ssize(message.payload)));
      return Ref::share(body)(to_python(message.id), to_python(message.key), payload);
    });
  };
  return Ref(PyLong_FromSize_t(call.run([&](const Guard& guard) {
    return Inbox(guard).consume({topic, topic + size}, handler, most);
  })));
}

}  // namespace tmd::python
