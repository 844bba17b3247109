// tmd/sagas/strays.hpp: after a log was restored, finds the sagas that it has lost. Their guard
// rows are still in the databases, and nobody else would ever finish or compensate them.
//
// Invariant: a note in the log asks for the search, until its findings are in the audit trail
// and in notes of their own.
#pragma once

#include <map>
#include <set>
#include <string>

#include "recovery/log_writer.hpp"
#include "workflows/sagas/definition.hpp"

namespace tmd::sagas {

class Service;

class Strays {
 public:
  Strays(Service& service, recovery::LogWriter& log,
         const std::map<std::string, std::string>& notes);

  // Each begins once its database may be used.
  void search(const std::set<std::string>& resources);
  bool searching(const std::string& resource) const { return searches_.contains(resource); }

  void poll(Time now);

 private:
  struct Search {
    std::string after;  // the last row that is dealt with
    Time due;           // never, while a page is under way
  };

  void read_page(const std::string& resource);
  void look_up(const std::string& resource, const std::vector<std::string>& rows);
  void report(const std::string& resource, const std::string& name, const std::string& id,
              Time now);

  Service& service_;
  recovery::LogWriter& log_;
  std::map<std::string, Search> searches_;  // by resource
};

}  // namespace tmd::sagas
