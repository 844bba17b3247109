// examples/travel books both or neither, whichever process is killed at whichever stage.
#include <fmt/format.h>

#include <csignal>
#include <iostream>
#include <sstream>

#include "tests/fixtures/checks.hpp"
#include "tests/support/node.hpp"

namespace tmd::test {
namespace {

class WebService final : public Service {
 public:
  explicit WebService(std::function<Command(std::string port)> command)
      : Service(SIGTERM), command_(std::move(command)) {}

  std::string port() const { return std::to_string(port_.number()); }

 private:
  Command prepare_launch() override { return command_(port()); }
  bool ready() const override { return static_cast<bool>(connect_to(port_.number())); }

  std::function<Command(std::string)> command_;
  Port port_;
};

class Travel : public ServersTest {
 protected:
  enum class Stage {
    Working,   // the flight is prepared, and the hotel waits for its row
    Prepared,  // both services have answered
    Decided,   // the commit is granted, and neither service has heard
  };

  Travel() {
    daemon_.options.settings = fmt::format("[http]\nsocket = '{}'", http_socket_);
    for (Service* service : services_) service->start();
  }

  ~Travel() override {
    if (HasFailure()) std::cout << daemon_.log() << flights_.log() << hotels_.log();
  }

  static Address load(const Server& server, const std::string& name) {
    static int loads = 0;
    Address database = server.create_database(name + std::to_string(++loads));
    std::istringstream script(read_file(source_dir() / "examples/travel" / (name + ".sql")));
    for (std::string line; std::getline(script, line);) connect(database)->exec(line);
    return database;
  }

  Command portal() {
    return {{built_program("travel"), "portal", daemon_.socket(), flights_.port(), hotels_.port(),
             std::to_string(++trip_)}};
  }

  void reach(Stage stage, Process& portal, Session& guest) {
    ASSERT_TRUE(eventually_shows(daemon_, {"--json", "list"}, "joined by hotels"));
    if (stage == Stage::Working) return;
    portal.pause();
    guest.exec("ROLLBACK");
    ASSERT_TRUE(eventually_shows(daemon_, {"--json", "list"}, "prepared by hotels"));
    ASSERT_TRUE(
        eventually([&] { return hotels_.process().out().find(answered()) != std::string::npos; }));
    if (stage == Stage::Prepared) return;
    flights_.pause();
    hotels_.pause();
    portal.resume();
    ASSERT_TRUE(eventually_shows(daemon_, {"--json", "list"}, "COMMITTED"));
  }

  // A null victim is the portal.
  void expect_after_killing(Service* victim, Stage stage, bool booked) {
    SCOPED_TRACE(fmt::format("trip {}", trip_ + 1));
    const auto guest = connect(hotels_database_);
    guest->exec("BEGIN");
    guest->exec("SELECT * FROM rooms FOR UPDATE");
    Process booking(portal());
    ASSERT_NO_FATAL_FAILURE(reach(stage, booking, *guest));

    victim ? victim->kill() : booking.kill();
    borrow(*guest)->close();
    for (Service* service : services_) service->paused() ? service->resume() : service->start();
    if (booking.paused()) booking.resume();
    EXPECT_EQ(booking.wait(), !victim ? kSignalled + SIGKILL : booked ? 0 : 1) << booking.out();
    expect_booked(booked);
  }

  void expect_booked(bool booked) {
    EXPECT_TRUE(eventually([&] {
      return daemon_.tmctl({"list"}).out.find("tmd1-") == std::string::npos &&
             postgres.prepared().empty() && mysql.prepared().empty();
    }));
    bookings_ += booked;
    for (const auto& [database, table] :
         {std::pair{flights_database_, "seats"}, {hotels_database_, "rooms"}}) {
      const auto session = connect(database);
      EXPECT_EQ(session->number(fmt::format("SELECT free FROM {} FOR UPDATE", table)),
                100 - bookings_);
      EXPECT_EQ(
          session->number(fmt::format("SELECT COUNT(*) FROM bookings WHERE trip = {}", trip_)),
          booked);
    }
  }

  std::string answered() const { return fmt::format("trip {} PREPARED", trip_); }

  Address flights_database_ = load(postgres, "flights");
  Address hotels_database_ = load(mysql, "hotels");
  Daemon daemon_{{{{"flights", flights_database_.url()}, {"hotels", hotels_database_.url()}}}};
  std::string http_socket_ = daemon_.folder() / "http.sock";
  WebService flights_{[this](std::string port) -> Command {
    return {{built_program("travel"), "flights", daemon_.socket(), flights_database_.url(),
             std::move(port)}};
  }};
  WebService hotels_{[this](std::string port) {
    return node("examples/travel/hotels.js",
                {http_socket_, hotels_database_.url(), std::move(port)});
  }};
  std::array<Service*, 5> services_{&postgres, &mysql, &daemon_, &flights_, &hotels_};
  int trip_ = 0;
  int bookings_ = 0;
};

TEST_F(Travel, BooksBothOrNeither) {
  EXPECT_EQ(must_run(portal()), "booked\n");
  expect_booked(true);

  connect(hotels_database_)->exec("INSERT INTO bookings VALUES (2)");
  EXPECT_THAT(run(portal()).out, testing::StartsWith("not booked: Duplicate"));
  connect(hotels_database_)->exec("DELETE FROM bookings WHERE trip = 2");
  expect_booked(false);

  expect_after_killing(nullptr, Stage::Working, false);
  expect_after_killing(&flights_, Stage::Working, true);
  expect_after_killing(&hotels_, Stage::Working, false);
  expect_after_killing(&daemon_, Stage::Working, false);

  expect_after_killing(nullptr, Stage::Prepared, false);
  expect_after_killing(&flights_, Stage::Prepared, true);
  expect_after_killing(&hotels_, Stage::Prepared, true);
  expect_after_killing(&daemon_, Stage::Prepared, false);

  expect_after_killing(nullptr, Stage::Decided, true);
  for (Service* victim : services_) expect_after_killing(victim, Stage::Decided, true);
}

}  // namespace
}  // namespace tmd::test
