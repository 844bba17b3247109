// client/c/tx/link.hpp: a connection that tx_open() makes for the application.
//
// Each SQL driver is a library of its own, so that a program links only those that it uses. It
// adds its Linker when it is loaded.
#pragma once

#include <memory>
#include <string_view>

#include "client/c/driver.hpp"
#include "xa/resource.hpp"

namespace tmd::c {

// An SQL connection keeps its address for life, because the application keeps a pointer to it.
class Link {
 public:
  virtual ~Link() = default;

  // For the first time, or again. Throws xa::ResourceError, or one of tmd's errors.
  virtual void connect() = 0;

  virtual tmd_handle handle() = 0;
  virtual bool broken() = 0;

  // Makes it broken, so that no more work is done on it.
  virtual void cut() {
    if (!broken()) dynamic_cast<Connection&>(*borrow(handle())).close();
  }

  // In a transaction: whether its branch is known to be beyond committing.
  virtual bool doomed() { return broken(); }

  // Whether its resource manager has said that it cannot tell how the last branch ended.
  virtual bool in_doubt() { return false; }
};

struct Linker {
  bool (*accepts)(std::string_view url);

  // Not connected yet. Throws xa::Problem if the URL is wrong.
  std::unique_ptr<Link> (*make)(const xa::ResourceConfig& config);

  Linker* next = nullptr;
};

template <class Kind>
std::unique_ptr<Link> make_link(const xa::ResourceConfig& config) {
  return std::make_unique<Kind>(config);
}

}  // namespace tmd::c

extern "C" {
void tmd_private_add_linker(tmd::c::Linker* linker);

// This thread's connection of that driver: to the resource, or the first if that is null.
void* tmd_private_connection(const tmd_driver* driver, const char* resource);
}
