// Runs the portal or the flight service. README.md has the commands.
#include <boost/lexical_cast.hpp>
#include <iostream>
#include <vector>

#include "travel.hpp"

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const auto port = [&](int at) { return boost::lexical_cast<std::uint16_t>(words[at]); };
  if (words.size() == 4 && words[0] == "flights")
    travel::serve_flights(words[1], words[2], port(3));
  if (words.size() == 5 && words[0] == "portal") {
    return travel::book_trip(words[1], port(2), port(3), boost::lexical_cast<int>(words[4]));
  }
  std::cerr << "usage: travel flights TMD_SOCKET POSTGRESQL_URL PORT\n"
               "       travel portal TMD_SOCKET FLIGHTS_PORT HOTELS_PORT TRIP\n";
  return 2;
} catch (const std::exception& error) {
  std::cerr << "ERROR:  " << error.what() << '\n';
  return 2;
}
