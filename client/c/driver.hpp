// client/c/driver.hpp: what a tmd_handle points to.
#pragma once

#include <memory>

#include <tmd/tmd.h>
#include <tmd/connection.hpp>

struct tmd_driver {
  std::unique_ptr<tmd::Participant> (*borrow)(void* connection);
};

namespace tmd::c {

template <class Handle>
inline constexpr tmd_driver kDriver{[](void* connection) -> std::unique_ptr<Participant> {
  return Driver<Handle>::borrow(static_cast<Handle*>(connection));
}};

// Null for a null connection, which enlist() then refuses.
inline std::unique_ptr<Participant> borrow(tmd_handle handle) {
  return handle.driver && handle.connection ? handle.driver->borrow(handle.connection) : nullptr;
}

}  // namespace tmd::c
