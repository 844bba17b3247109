// The portal has no database. It begins the transaction, hands its token to each service, and
// commits.
#include <iostream>

#include <tmd/client.hpp>

#include "travel.hpp"

namespace travel {
namespace {

// It never tries again. After a failure the service may have prepared, so the trip is rolled back.
void call_service(std::uint16_t port, int trip, const std::string& token) {
  boost::asio::io_context io;
  tcp::socket socket(io);
  socket.connect(on_this_host(port));
  http::request<http::string_body> request(http::verb::post, "/book/" + std::to_string(trip), 11);
  request.set(http::field::host, "localhost");
  request.set(kTokenHeader, token);
  request.prepare_payload();
  http::write(socket, request);

  boost::beast::flat_buffer buffer;
  http::response<http::string_body> response;
  http::read(socket, buffer, response);
  if (response.result() != http::status::ok) throw std::runtime_error(response.body());
}

}  // namespace

int book_trip(const std::string& socket, std::uint16_t flights, std::uint16_t hotels,
              int trip) try {
  tmd::Transaction tx = tmd::Client(socket, {.application = "portal"}).begin();
  call_service(flights, trip, tx.token());
  call_service(hotels, trip, tx.token());
  tx.expect_joins(2);
  tx.commit();
  std::cout << "booked\n";
  return 0;
} catch (const tmd::OutcomeUnknown& error) {
  std::cout << "not known yet: ask about " << error.id() << '\n';
  return 3;
} catch (const tmd::HeuristicMixed& error) {
  std::cout << error.what() << '\n';
  return 4;
} catch (const std::exception& error) {
  std::cout << "not booked: " << error.what() << '\n';
  return 1;
}

}  // namespace travel
