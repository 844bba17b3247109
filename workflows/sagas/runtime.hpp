// workflows/sagas/runtime.hpp: all that sagas need from the world. The daemon provides it with the
// log and with threads; the simulation, with models.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "workflows/sagas/saga.hpp"
#include "workflows/sagas/values.hpp"
#include "xa/actions.hpp"
#include "xa/log.hpp"

namespace tmd::sagas {

// Names the guard row of an SQL step: SAGA/KEY/STEP.ID. So the row says whose it is, even if the
// log has lost that saga.
std::string guard_id(const std::string& name, const Step& step, const std::string& saga_id);
std::string record_name_in(const std::string& guard_id);
std::string saga_id_in(const std::string& guard_id);

// One call, with its own copy of all that it needs.
struct Errand {
  SharedDefinition definition;
  std::size_t position = 0;
  Call call = Call::Action;
  std::string key;
  std::string id;
  std::string input;
  std::vector<std::string> results;

  const Step& step() const { return definition->steps[position]; }
  Values values() const;
  std::string guard_row() const;
};

struct Access {
  std::string obstacle;      // why nothing may be called there now; empty if it may
  std::size_t capacity = 0;  // calls at a time
};

// No call comes back before it returns. Reads and writes of the log keep their order.
class Runtime {
 public:
  using Records = std::optional<std::vector<xa::SagaRecord>>;  // none if the log cannot be read
  using Read = std::function<void(Records, Time)>;

  virtual ~Runtime() = default;

  // Waits out any failure. A read that is asked for before `durable` may miss the changes.
  virtual void write(xa::SagaChanges changes, std::function<void(Time)> durable) = 0;

  // Why nothing new should be put into the log; empty if all is well.
  virtual std::string log_trouble() const = 0;

  // Whether the databases have had their say on whether the log is an older copy.
  virtual bool log_judged() const = 0;

  // Whether that database may still have guard rows of sagas that the log has lost, unbeknown.
  virtual bool unsearched(const std::string& resource) const = 0;

  // As xa::Log's.
  virtual void find(std::vector<std::string> names, Read read) = 0;
  virtual void read_finished(xa::SagaMark after, Time before, std::size_t limit, Read read) = 0;

  virtual Access access(const Place& place, Time now) = 0;

  // These two need a place without an obstacle.
  virtual void call(Errand errand, std::function<void(StepResult, Time)> done) = 0;
  virtual void erase_guards(const std::string& resource, std::vector<std::string> ids,
                            std::function<void(bool erased, Time)> done) = 0;

  // The database bears a stamp of all that was durable before this. None if it has left the config.
  virtual std::optional<Time> stamped(const std::string& resource) const = 0;

  virtual void say(xa::Severity severity, const std::string& text) = 0;
};

}  // namespace tmd::sagas
