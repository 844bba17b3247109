// admin-cli/saga_view.hpp: sagas, for people.
#pragma once

#include <string>

#include "xa/sagas.pb.h"

namespace tmd::cli {

// With its input and timeline, if it has them.
std::string to_text(const wire::Saga& saga);
std::string to_text(const wire::SagaListing& listing);

}  // namespace tmd::cli
