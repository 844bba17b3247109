// tmd/detail/private_member.hpp: reaches the C handle that a C++ driver keeps to itself.
//
//   struct Handle { friend auto member(Handle); };
//   template struct PrivateMember<Handle, &Driver::handle_>;
//   driver.*member(Handle{})
//
// An explicit instantiation may name a private member. A release that renames it fails to compile.
#pragma once

namespace tmd::detail {

template <class Key, auto kMember>
struct PrivateMember {
  friend auto member(Key /*key*/) { return kMember; }
};

}  // namespace tmd::detail
