// client/c/part.cpp: joining another process's transaction, in the C API.
#include "client/c/border.hpp"
#include "client/c/driver.hpp"
#include "client/c/options.hpp"
#include "xa/messages.hpp"

using namespace tmd;
using namespace tmd::c;

struct tmd_part {
  Part part;
};

namespace {

Part& of(tmd_part* part) { return required(part, "part")->part; }

template <class Learn>
tmd_status with_outcome(tmd_outcome* outcome, Learn learn) {
  return guarded([&] {
    *required(outcome, "outcome") = TMD_IS_UNKNOWN;
    *outcome = to_c(learn());
  });
}

}  // namespace

tmd_status tmd_join(tmd_client* client, const char* token, const tmd_join_options* options,
                    tmd_part** part) {
  return guarded([&] {
    tmd_part*& result = cleared(part, "part");
    const Client& joiner = required(client, "client")->client;
    result = new tmd_part{joiner.join(required(token, "token"), from_c(options))};
  });
}

void tmd_part_free(tmd_part* part) {
  guarded([&] { delete part; });
}

const char* tmd_part_id(const tmd_part* part) { return part ? part->part.id().c_str() : ""; }

const char* tmd_part_token(const tmd_part* part) { return part ? part->part.token().c_str() : ""; }

tmd_status tmd_part_enlist(tmd_part* part, const char* resource, tmd_handle handle,
                           const tmd_branch_options* options) {
  return guarded(
      [&] { of(part).enlist(required(resource, "resource"), borrow(handle), from_c(options)); });
}

tmd_status tmd_part_prepare(tmd_part* part) {
  return guarded([&] { of(part).prepare(); });
}

tmd_status tmd_part_wait(tmd_part* part, tmd_outcome* outcome) {
  return with_outcome(outcome, [&] { return of(part).wait(); });
}

tmd_status tmd_part_wait_for(tmd_part* part, int64_t longest_ms, tmd_outcome* outcome) {
  const auto longest = std::clamp(xa::Duration(longest_ms), xa::Duration::zero(), xa::kMaxTimeout);
  return with_outcome(outcome,
                      [&] { return of(part).wait_for(longest).value_or(Outcome::InProgress); });
}

tmd_status tmd_part_on_outcome(tmd_part* part, void (*callback)(tmd_outcome, void*),
                               void* context) {
  return guarded([&] {
    required(callback, "callback");
    of(part).on_outcome([=](Outcome outcome) { callback(to_c(outcome), context); });
  });
}

tmd_status tmd_part_leave(tmd_part* part, tmd_outcome* outcome) {
  return with_outcome(outcome, [&] { return of(part).leave(); });
}

tmd_status tmd_part_rollback(tmd_part* part) {
  return guarded([&] { of(part).rollback(); });
}
