#include "client/c/tx/profile.hpp"

#include <array>
#include <atomic>
#include <optional>
#include <utility>

#include <tmd/xopen/xa.h>
#include <tmd/xopen.hpp>

#include "settings/resources.hpp"
#include "xa/messages.hpp"

namespace tmd::c {
namespace {

using namespace std::string_view_literals;
using settings::Section;

constexpr std::array kProfileKeys{"socket"sv,    "application"sv, "default_timeout_seconds"sv,
                                  "reconnect"sv, "tls"sv,         "resources"sv};
constexpr std::array kTlsKeys{"ca"sv, "certificate"sv, "key"sv};
constexpr std::array kSqlKeys{"url"sv, "password_file"sv};

constinit std::atomic<Linker*> linkers = nullptr;

class SwitchLink final : public Link {
 public:
  explicit SwitchLink(const xa::SwitchConfig& config)
      : options_{config.library, config.symbol, nullptr, config.open, config.close} {}

  void connect() override { switch_.emplace(options_); }
  tmd_handle handle() override { return {&kDriver<Switch>, switch_ ? &*switch_ : nullptr}; }
  bool broken() override { return !switch_ || switch_->state() == Participant::State::Broken; }
  void cut() override { switch_.reset(); }
  bool in_doubt() override { return switch_ && switch_->last_code() == XA_HEURHAZ; }

 private:
  SwitchOptions options_;
  std::optional<Switch> switch_;
};

std::unique_ptr<Link> read_link(const Section& section) {
  if (settings::is_switch(section)) {
    return std::make_unique<SwitchLink>(settings::read_switch(section));
  }
  section.allow_only(kSqlKeys);
  const xa::ResourceConfig config = settings::read_login(section);
  for (const Linker* linker = linkers; linker; linker = linker->next) {
    if (!linker->accepts(config.url)) continue;
    return section.blaming("url", [&] { return linker->make(config); });
  }
  section.refuse("url", "this program has no driver for it",
                 "For postgresql://, link tmd-postgres and call tmd_tx_postgres(). For mysql:// or "
                 "mariadb://, link tmd-mysql and call tmd_tx_mysql().");
}

}  // namespace

Profile load_profile(const std::filesystem::path& file) {
  const Section top = Section::read(file);
  top.allow_only(kProfileKeys);

  Profile profile;
  profile.socket = top.text("socket").value_or(profile.socket);
  profile.client.application = top.text("application").value_or("");
  const auto longest = std::chrono::floor<std::chrono::seconds>(xa::kMaxTimeout);
  if (const auto seconds = top.count("default_timeout_seconds", longest.count())) {
    profile.default_timeout = std::chrono::seconds(*seconds);
  }
  profile.reconnect = top.flag("reconnect").value_or(profile.reconnect);
  if (const std::optional<Section> tls = top.section("tls")) {
    tls->allow_only(kTlsKeys);
    const auto pem = [&](std::string_view key) { return tls->path(key).value_or("").string(); };
    profile.client.tls = {pem("ca"), pem("certificate"), pem("key")};
  }
  for (const auto& [name, section] : settings::resource_sections(top)) {
    profile.links[name] = read_link(section);
  }
  return profile;
}

}  // namespace tmd::c

void tmd_private_add_linker(tmd::c::Linker* linker) {
  while (!tmd::c::linkers.compare_exchange_weak(linker->next, linker)) {
  }
}
