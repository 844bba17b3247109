// client/sagas.hpp: Client's calls for sagas, with the daemon's whole answers, for tmctl.
#pragma once

#include "client/session_pool.hpp"
#include "xa/tmd.pb.h"

namespace tmd::client {

wire::Saga start_saga(SessionPool& sessions, std::string_view name, std::string_view key,
                      std::string_view input, const SagaOptions& options);

std::optional<wire::Saga> find_saga(SessionPool& sessions, std::string_view name,
                                    std::string_view key, bool timeline,
                                    const SagaOptions& options);

}  // namespace tmd::client
