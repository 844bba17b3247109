// recovery/provenance.hpp: which log this is, which databases it belongs with, and whether it is
// known to lack decisions.
//
// Invariant: only an operator ends distrust. A log that once proved incomplete stays so after a
// restart, also when the database that showed it is out of reach.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "recovery/log_writer.hpp"
#include "recovery/survey.hpp"

namespace tmd::recovery {

class Provenance {
 public:
  Provenance(LogWriter& writer, const xa::LogState& state);

  xa::LogId log() const { return log_; }
  std::uint32_t incarnation() const { return current_.number; }
  bool shared() const { return shared_; }
  const std::string& distrust() const { return distrust_; }

  // Why this log cannot speak for the transaction; empty if it can.
  std::string disclaims(const TxId& id) const;

  // Whether the transaction may be that of a daemon which has taken over from this one.
  bool is_successors(const TxId& id) const { return shared_ && id.incarnation > current_.number; }

  Credentials credentials(const xa::ResourceInfo& resource) const;
  void learn(const std::string& resource, const Survey& survey);

  // The next survey accepts whichever database and stamp it finds.
  void pardon(const std::string& resource);

  // The next surveys accept whichever stamps they find, in the same databases.
  void trust_again(const std::vector<std::string>& resources);

  // Goes up with each pardon. A survey from before one is void.
  int pardons() const { return pardons_; }

 private:
  void bind(const std::string& resource, const xa::Binding& binding);

  LogWriter& writer_;
  xa::LogId log_;
  std::shared_ptr<const std::vector<xa::Incarnation>> earlier_;
  xa::Incarnation current_;
  bool shared_;
  std::map<std::string, xa::Binding> databases_;
  // At some time in this incarnation, with the last stamp.
  std::map<std::string, std::optional<xa::Incarnation>> admitted_;
  std::string distrust_;
  int pardons_ = 0;
};

}  // namespace tmd::recovery
