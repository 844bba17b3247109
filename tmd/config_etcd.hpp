// tmd/config_etcd.hpp: the config's keys for a log in etcd. They are at the top of the file.
#pragma once

#include <array>

#include "journal/etcd/options.hpp"
#include "settings/section.hpp"

namespace tmd::daemon {

inline constexpr auto kEtcdKeys = std::to_array<std::string_view>(
    {"etcd", "etcd_prefix", "etcd_ca", "etcd_certificate", "etcd_key", "etcd_user",
     "etcd_password_file", "etcd_lease_seconds", "etcd_compaction", "etcd_history_seconds",
     "name"});

// These throw xa::Problem.
std::optional<etcd::Options> read_etcd(const settings::Section& top);
std::string read_member_name(const settings::Section& top);

}  // namespace tmd::daemon
