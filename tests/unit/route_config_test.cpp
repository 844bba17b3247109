// The [outbox.NAME] tables of the daemon's config.
#include <gmock/gmock.h>

#include "tests/support/files.hpp"
#include "tests/unit/complaint.hpp"
#include "tmd/config.hpp"

namespace tmd::test {
namespace {

class RouteConfig : public testing::Test {
 protected:
  daemon::Config load(const std::string& route) {
    write_file(folder_ / "tmd.toml",
               "[resources.orders]\nurl = 'postgresql://db1/orders'\n"
               "[resources.stock]\nurl = 'mysql://db2/stock'\n"
               "[resources.bare]\nurl = 'mysql://db2/bare'\nwitness = false\n"
               "[outbox.bills]\nfrom = 'orders'\ntopic = 'bill'\n" +
                   route);
    return daemon::load_config(folder_ / "tmd.toml");
  }

  TempDir folder_;
};

TEST_F(RouteConfig, NeedsTablesOnlyWhereARouteBeginsOrEnds) {
  const auto tables = [](const daemon::Config& config, const std::string& resource) {
    std::string names;
    const xa::ResourceInfo& info = config.work_logins.at(resource).owner.info;
    for (const xa::WorkTable& table : daemon::work_tables(config, info)) {
      names += table.name.substr(table.name.rfind('.'));
    }
    return names;
  };
  const daemon::Config to_inbox = load("to = 'resource:stock'");
  EXPECT_EQ(tables(to_inbox, "orders"), ".tmd_outbox");
  EXPECT_EQ(tables(to_inbox, "stock"), ".tmd_inbox.tmd_guard");
  EXPECT_EQ(tables(load("to = 'https://hooks.example/'"), "stock"), "");
}

TEST_F(RouteConfig, ADestinationIsShownWithoutSecrets) {
  const outbox::Route broker = load("to = 'amqps://me:p%40ss@[::1]/shop'").routes.at(0);
  const auto& target = std::get<outbox::AmqpTarget>(broker.to);
  EXPECT_EQ(broker.shown_to, "amqps://[::1]:5671");
  EXPECT_THAT((std::array{target.user, target.password, target.vhost, target.routing_key}),
              testing::ElementsAre("me", "p@ss", "shop", "bill"));
  EXPECT_THAT(load("to = 'https://hooks.example/hush?key=hush'").routes.at(0).shown_to,
              testing::AllOf(testing::StartsWith("https://hooks.example"),
                             testing::Not(testing::HasSubstr("hush"))));
}

TEST_F(RouteConfig, AMistakeIsNamedAndShowsNoSecret) {
  for (const auto& mistake : std::initializer_list<std::pair<std::string, const char*>>{
           {"", "is missing"},
           {"to = 'kafka://me:hush@broker'", "must start with resource:"},
           {"to = 'resource:nowhere'", "must name a resource"},
           {"to = 'resource:bare'", "must name a resource"},
           {"to = 'resource:stock'\nexchange = 'x'", "exchange"},
           {"to = 'resource:stock'\nmax_payload_bytes = 0", "max_payload_bytes"},
           {"to = 'https://me:hush@hooks.example/'", "password"},
           {"to = 'http://hooks.example/'\nca = 'ca.pem'", "needs https://"},
           {"to = 'amqp://me:hush@broker:port/'", "invalid AMQP URL"},
           {"to = 'amqp://'", "invalid AMQP URL"},
           {"to = 'amqp://me:hush@/shop'", "invalid AMQP URL"},
           {"to = 'amqp://me:hu@sh@broker/'", "invalid AMQP URL"},
           {"to = 'resource:stock'\n[outbox.'a/b']", "a route's name"},
           {"to = 'resource:stock'\n[outbox.copy]\nfrom = 'orders'\ntopic = 'bill'\n"
            "to = 'amqp://broker'",
            "has it already"}}) {
    EXPECT_THAT(complaint_of([&] { load(mistake.first); }),
                testing::AllOf(testing::HasSubstr(mistake.second),
                               testing::Not(testing::HasSubstr("hush"))));
  }
}

}  // namespace
}  // namespace tmd::test
