// client/joiner.hpp: a Part. Once it has prepared, another thread waits for the outcome and
// finishes its branches, so that the initiator's commit never depends on a call of wait().
//
// Invariant: from prepare() until there is an outcome, only that thread touches the Work and the
// application's connections. The destructor returns only after that, unless a callback tells.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "client/work.hpp"

namespace tmd::client {

class Joiner {
 public:
  explicit Joiner(std::unique_ptr<Work> work);
  Joiner(const Joiner&) = delete;
  Joiner& operator=(const Joiner&) = delete;
  ~Joiner();

  // For as long as it has not prepared.
  Work& work(std::string_view action);

  // As Part's.
  void prepare();
  std::optional<Outcome> wait_for(std::chrono::milliseconds longest);
  void on_outcome(std::function<void(Outcome)> callback);
  void rollback();
  Outcome leave();

 private:
  struct Vigil;

  Vigil& vigil(std::string_view action);

  Origin origin_;
  std::string id_;
  std::unique_ptr<Work> work_;    // until it has prepared
  std::shared_ptr<Vigil> vigil_;  // from then on
  bool has_callback_ = false;
};

}  // namespace tmd::client
