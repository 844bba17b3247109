// The flight service: POST /book/TRIP takes a seat, in the transaction whose token is in a header.
#include <libpq-fe.h>

#include <iostream>
#include <memory>
#include <thread>

#include <tmd/client.hpp>
#include <tmd/postgres.hpp>

#include "travel.hpp"

namespace travel {
namespace {

using Request = http::request<http::string_body>;

void take_seat(PGconn* connection, const std::string& trip) {
  const char* value = trip.c_str();
  const std::unique_ptr<PGresult, void (*)(PGresult*)> result(
      PQexecParams(connection,
                   "WITH seat AS (UPDATE seats SET free = free - 1) "
                   "INSERT INTO bookings VALUES ($1)",
                   1, nullptr, &value, nullptr, nullptr, 0),
      PQclear);
  if (PQresultStatus(result.get()) != PGRES_COMMAND_OK) {
    throw std::runtime_error(PQerrorMessage(connection));
  }
}

// An exception before prepare() has returned rolls back the whole trip.
void book_flight(const tmd::Client& client, const std::string& url, const Request& request) {
  constexpr std::string_view kPath = "/book/";
  const std::string target(request.target());
  if (request.method() != http::verb::post || !target.starts_with(kPath)) {
    throw std::runtime_error("only POST /book/TRIP is served");
  }
  const std::string trip = target.substr(kPath.size());
  const std::shared_ptr<PGconn> connection(PQconnectdb(url.c_str()), PQfinish);

  tmd::Part part = client.join(std::string(request[kTokenHeader]));
  part.enlist("flights", connection.get());
  take_seat(connection.get(), trip);
  part.prepare();

  // The callback keeps the connection until the outcome is there.
  part.on_outcome([connection, trip](tmd::Outcome outcome) {
    std::cout << "trip " + trip + ' ' + std::string(to_string(outcome)) + '\n' << std::flush;
  });
}

void answer(tcp::socket socket, const tmd::Client& client, const std::string& url) {
  http::response<http::string_body> response;
  try {
    boost::beast::flat_buffer buffer;
    Request request;
    http::read(socket, buffer, request);
    book_flight(client, url, request);
  } catch (const std::exception& error) {
    response.result(http::status::conflict);
    response.body() = error.what();
  }
  response.keep_alive(false);
  response.prepare_payload();
  boost::system::error_code caller_is_gone;
  http::write(socket, response, caller_is_gone);
}

}  // namespace

void serve_flights(const std::string& socket, const std::string& url, std::uint16_t port) {
  const tmd::Client client(socket, {.application = "flights"});
  boost::asio::io_context io;
  for (tcp::acceptor acceptor(io, on_this_host(port));;) {
    std::thread(answer, acceptor.accept(), client, url).detach();
  }
}

}  // namespace travel
