#include "bench/bitronix.hpp"

#include <memory>
#include <string>

namespace tmd::bench {
namespace {

// HotSpot's best compiler takes up a method after about 15,000 calls.
constexpr std::size_t kTransfersToWarmUp = 20'000;

std::string class_path() {
  std::string path;
  for (const char* jar : {"btm", "geronimo-jta-1.2-spec", "slf4j-api", "slf4j-nop", "postgresql",
                          "mariadb-java-client"}) {
    path.append("/usr/share/java/").append(jar).append(".jar:");
  }
  return path;
}

Runner warmed_up(const Arena& arena, Resources resources,
                 const std::vector<std::string>& settings) {
  const auto folder = std::make_shared<test::TempDir>();
  test::Command command{{"java", "-cp", class_path()}};
  for (const std::string& setting : settings)
    command.arguments.push_back("-Dbitronix.tm." + setting);
  command.arguments.insert(command.arguments.end(),
                           {test::source_dir() / "bench/Bitronix.java", folder->path(),
                            resources == Resources::Databases ? "databases" : "do-nothing"});
  const Runner run = outsider(arena, command);
  for (std::size_t transfers = 0; transfers < kTransfersToWarmUp;) {
    transfers += run({.clients = 32, .length = std::chrono::seconds(2)}).size();
  }
  return [folder, run](const Load& load) { return run(load); };
}

}  // namespace

std::vector<Contender> bitronix(const Arena& arena, Resources resources) {
  const auto with = [&](const char* name, const std::vector<std::string>& settings) {
    return Contender{name, [=, &arena] { return warmed_up(arena, resources, settings); }, true};
  };
  const auto tuned = [&](const std::string& parallel) {
    return with("Bitronix, tuned", {"journal.disk.filterLogStatus=true",
                                    "journal.disk.maxLogSize=256", "2pc.async=" + parallel});
  };
  return {with("Bitronix", {}), tuned("false"), tuned("true")};
}

}  // namespace tmd::bench
