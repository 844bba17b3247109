// tmd/sagas/workshop.hpp: the sagas' connections to one database, and its guard table.
//
// Invariant: before the first call, the log has a note that this database has the table. From then
// on tmd never creates it again, because an empty one would say that no step has run.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "recovery/engine.hpp"
#include "tmd/workflows/pool.hpp"
#include "workflows/sagas/runtime.hpp"
#include "xa/work.hpp"

namespace tmd::sagas {

struct Surroundings {
  recovery::Engine& engine;
  recovery::Runtime& runtime;
  std::function<void(recovery::Continuation)> post;  // from any thread to the engine's
};

// It belongs to the engine's thread, and opens nothing until it is asked for access.
class Workshop {
 public:
  using Job = std::function<recovery::Continuation(xa::WorkConnection&, const xa::Warrant&)>;

  static std::string note_name(const std::string& resource) { return "guard/" + resource; }

  // `noted` is the database that the log's note names, if any.
  Workshop(Surroundings surroundings, xa::WorkLogin login, std::string noted);

  Access access(Time now);

  // Needs access without an obstacle.
  void push(Job job);

 private:
  struct Bench {
    std::unique_ptr<xa::WorkConnection> connection;
    std::stop_token stop;
  };

  void provide_table(const xa::Warrant& warrant);
  void warn_of(const std::string& older_row) const;
  void take_table(const xa::Warrant& warrant, const std::string& gap, Time now);

  Surroundings around_;
  const xa::WorkLogin login_;
  std::string noted_;
  xa::Warrant warrant_;  // under which the table was found fit
  std::string gap_;
  Time look_at_;  // never, while a look is under way
  workflows::Pool<Bench> pool_;
};

}  // namespace tmd::sagas
