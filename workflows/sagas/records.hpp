// workflows/sagas/records.hpp: sagas and their definitions, to and from the log.
//
// A definition is kept once, as a note under its digest, and is never deleted.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <string_view>

#include "workflows/sagas/saga.hpp"
#include "xa/log.hpp"

namespace tmd::sagas {

// 128 bits of SHA-256, in hexadecimal.
std::string digest_of(std::string_view bytes);

// A saga's name has no slash.
inline std::string record_name(std::string_view saga, std::string_view key) {
  return std::string(saga).append(1, '/').append(key);
}

std::string encode(const Definition& definition);
xa::SagaRecord encode(const SagaState& saga);

// The definitions that are in the log, or on their way there.
class Catalog {
 public:
  // These two throw xa::LogError.
  explicit Catalog(const std::map<std::string, std::string>& notes);
  SagaState decode(const xa::SagaRecord& record) const;

  // Adds its note, unless the log has that.
  void keep(const SharedDefinition& definition, xa::SagaChanges& changes);

  bool empty() const { return by_digest_.empty(); }

 private:
  std::map<std::string, SharedDefinition> by_digest_;
};

// Starts the name of the note on a saga that the log has lost. It holds the id, or nothing once the
// saga is back.
inline const std::string kLostNote = "lost/";

// What an incarnation finds in the log.
struct Legacy {
  // Takes the sagas out of `state`. Throws xa::LogError.
  explicit Legacy(xa::LogState& state);

  xa::LogId log;
  Catalog catalog;
  std::deque<SagaState> unfinished;         // oldest first
  std::map<std::string, std::string> lost;  // their ids, by name
  std::map<std::string, std::string> notes;
};

}  // namespace tmd::sagas
