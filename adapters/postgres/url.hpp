// adapters/postgres/url.hpp: checks a postgresql:// URL before libpq connects with it.
//
// Invariant: no error shows a password, and none of libpq's later ones will show a piece of one
// that was not percent-encoded.
#pragma once

#include <string>
#include <string_view>

namespace tmd::postgres {

// Whether it starts with postgresql:// or postgres://.
bool is_url(std::string_view text);

// Throws xa::Problem.
void check_url(const std::string& url);

}  // namespace tmd::postgres
