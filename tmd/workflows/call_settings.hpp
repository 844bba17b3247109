// tmd/workflows/call_settings.hpp: the config keys that sagas' steps and outbox routes share.
//
// Each function throws xa::Problem, and takes what the section does not set from `inherited`.
#pragma once

#include <array>
#include <string_view>

#include "settings/section.hpp"
#include "workflows/http.hpp"
#include "workflows/retry.hpp"

namespace tmd::daemon {

inline constexpr auto kRetryKeys =
    std::to_array<std::string_view>({"attempts", "backoff_ms", "max_backoff_ms"});
inline constexpr auto kPeerTlsKeys = std::to_array<std::string_view>({"ca", "certificate", "key"});

// Beside those of TLS.
inline constexpr auto kHttpCallKeys =
    std::to_array<std::string_view>({"timeout_ms", "secret_file", "authorization_file", "headers"});

workflows::RetryPolicy read_retry_policy(const settings::Section& section,
                                         workflows::RetryPolicy inherited = {});
xa::Duration read_timeout(const settings::Section& section, xa::Duration inherited);
workflows::PeerTls read_peer_tls(const settings::Section& section,
                                 workflows::PeerTls inherited = {});
workflows::HttpOptions read_http_options(const settings::Section& section,
                                         workflows::HttpOptions inherited = {});

}  // namespace tmd::daemon
