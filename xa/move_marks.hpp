// xa/move_marks.hpp: how the distrust of a log begins while it is moved to another backend, and
// afterwards. A tag follows that is new for each move.
#pragma once

#include <string_view>

namespace tmd::xa {

inline constexpr std::string_view kArriving =
    "the log is being moved here, and that has not finished";
inline constexpr std::string_view kDeparted = "the log has been moved away";

}  // namespace tmd::xa
