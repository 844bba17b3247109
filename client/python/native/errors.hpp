// client/python/native/errors.hpp: turns C++ exceptions into those of tmd/_errors.py.
#pragma once

namespace tmd::python {

// Call it in a catch block, with the GIL. It sets Python's error indicator.
void set_error_from_exception() noexcept;

}  // namespace tmd::python
