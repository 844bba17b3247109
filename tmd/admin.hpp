// tmd/admin.hpp: the operators' requests, and those about sagas. It checks the caller's role, and
// hands each request to the part that answers it.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "recovery/engine.hpp"
#include "tmd/clock.hpp"
#include "tmd/config.hpp"

namespace tmd::wire {
class Response;
}

namespace tmd::sagas {
class Service;
}

namespace tmd::outbox {
class Service;
}

namespace tmd::daemon {

// Who the transport says is at the other end.
struct Caller {
  std::string identity;
  bool admin = false;
  bool takes_snapshots = false;
  std::set<std::string> sagas;  // of those that are restricted, the ones that it may use
};

xa::ProtocolError lacks_admin_role(const Caller& caller);

class Group;

// What answering an operator may use. All of it belongs to the engine's thread.
struct AdminContext {
  const Config& config;
  const Clock& clock;
  recovery::Engine& engine;
  recovery::Runtime& runtime;
  sagas::Service& sagas;

  // From any thread: runs the continuation on the engine's.
  std::function<void(recovery::Continuation)> post;

  // Asks every client to open a new session for its next transaction.
  std::function<void()> renew_sessions;

  Group* group = nullptr;             // if the log is in etcd
  outbox::Service* outbox = nullptr;  // if there are routes
};

// Called once, on the engine's thread, now or later.
using Respond = std::function<void(const wire::Response&)>;

class Inspections;

class Admin {
 public:
  explicit Admin(AdminContext context);

  // `answer` gets the encoded response. Throws xa::ProtocolError.
  void handle(const Caller& caller, std::string_view bytes,
              std::function<void(const std::string&)> answer);

  // Destroying them waits for the looks that are under way.
  std::shared_ptr<Inspections> release_inspections() { return std::move(inspections_); }

 private:
  AdminContext context_;
  std::shared_ptr<Inspections> inspections_;
};

}  // namespace tmd::daemon
