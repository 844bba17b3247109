// How tmctl lays out what it prints.
#include <google/protobuf/util/json_util.h>
#include <gtest/gtest.h>

#include "admin-cli/output.hpp"
#include "admin-cli/utf8.hpp"
#include "xa/tmd.pb.h"

namespace tmd::test {
namespace {

using namespace std::chrono_literals;

TEST(TmctlOutput, AlignsCharactersAndDisarmsControls) {
  EXPECT_EQ(cli::to_text({{"NAME", "N", "NOTE"}, {"Zoë", "12", ""}, {"a\nb", "", "\x1b[2J"}}),
            "NAME    N   NOTE\n"
            "Zoë     12\n"
            "a\\x0ab      \\x1b[2J\n");
}

TEST(TmctlOutput, WritesALongListLikeAShortOne) {
  for (const int length : {1000, 1001, 2000, 2500}) {
    wire::Listing listing;
    listing.set_now(7);
    for (int n = 0; n < length; ++n) {
      listing.add_transactions()->set_reason(R"("unclaimed":[])" + std::to_string(n));
      listing.add_unclaimed()->set_name(std::to_string(n));
    }
    wire::Listing read;
    ASSERT_TRUE(google::protobuf::util::JsonStringToMessage(cli::to_json(listing), &read).ok());
    EXPECT_TRUE(read.SerializeAsString() == listing.SerializeAsString()) << length;
  }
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
