// recovery/inquiries.hpp: answers "what became of this transaction?".
//
// Invariant: the absence of a record is never "rolled back". A one-phase commit leaves none, and a
// pruned decision leaves none. Only a witness can then say "committed"; all else is "unknown".
#pragma once

#include <functional>
#include <string>

#include "recovery/scanner.hpp"

namespace tmd::recovery {

class Inquiries {
 public:
  using Answer = std::function<void(xa::Report)>;

  Inquiries(const xa::Coordinator& coordinator, const Scanner& scanner, LogWriter& log,
            const Provenance& provenance, WitnessSearch& search)
      : coordinator_(coordinator),
        scanner_(scanner),
        log_(log),
        provenance_(provenance),
        search_(search) {}

  void ask(const std::string& text, const Answer& answer);

 private:
  bool answered_from_memory(const TxId& id, const Answer& answer) const;
  void ask_witnesses(const TxId& id, bool below_horizon, const Answer& answer, Time now);

  const xa::Coordinator& coordinator_;
  const Scanner& scanner_;
  LogWriter& log_;
  const Provenance& provenance_;
  WitnessSearch& search_;
};

}  // namespace tmd::recovery
