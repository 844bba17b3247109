// How tmctl lays out what it prints.
#include <gtest/gtest.h>

#include "admin-cli/output.hpp"
#include "admin-cli/utf8.hpp"

namespace tmd::test {
namespace {

using namespace std::chrono_literals;

TEST(TmctlOutput, AlignsCharactersAndDisarmsControls) {
  EXPECT_EQ(cli::to_text({{"NAME", "N", "NOTE"}, {"Zoë", "12", ""}, {"a\nb", "", "\x1b[2J"}}),
            "NAME    N   NOTE\n"
            "Zoë     12\n"
            "a\\x0ab      \\x1b[2J\n");
}

TEST(TmctlOutput, SpellsOutBytesThatAreNotUtf8) {
  EXPECT_EQ(cli::as_utf8("é\xff!\xed\xa0\x80\xc3"), "é\\xff!\\xed\\xa0\\x80\\xc3");
}

TEST(TmctlOutput, ShowsTimes) {
  EXPECT_EQ(cli::age(-5ms), "0 ms");
  EXPECT_EQ(cli::age(119999ms), "119 s");
  EXPECT_EQ(cli::age(2min), "2 min");
  EXPECT_EQ(cli::age(72h), "3 d");
  EXPECT_EQ(cli::timestamp(xa::Time(24h + 61500ms)), "1970-01-02 00:01:01 UTC");
}

}  // namespace
}  // namespace tmd::test
