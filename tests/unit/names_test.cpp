// Ids, XIDs, gids and frames: what is written can be read back, and nothing else can.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "adapters/mysql/sql.hpp"
#include "adapters/mysql/xid.hpp"
#include "adapters/postgres/sql.hpp"
#include "adapters/xopen/xid.hpp"
#include "xa/wire.hpp"

namespace tmd::xa {
namespace {

template <class Number>
Number any() {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<Number>());
}

TxId any_id() {
  const auto limit = static_cast<std::uint64_t>(kLatestBegin.time_since_epoch().count());
  return {any<LogId>(), Time{Duration{any<std::uint64_t>() % limit}}, any<std::uint32_t>(),
          any<SessionId>(), any<std::uint32_t>()};
}

TEST(Ids, KeepTheSpellingThatDatabasesHaveStored) {
  const BranchId branch{{35, Time{Duration{36}}, 7, 12, 4182}, 1, "orders"};
  EXPECT_EQ(branch.str(), "tmd1-000000000000z-000000010-7-c-386.1.orders");
  EXPECT_EQ(stable_hash("a"), 0xaf63dc4c8601ec8c);  // the published value for FNV-1a
}

RC_GTEST_PROP(SwitchXids, OursAreKnownEvenWithoutTheirLengths, ()) {
  const BranchId branch{any_id(), any<std::uint8_t>(), "queue"};
  XID xid = xopen::xid_of(branch);
  RC_ASSERT(xopen::read_xid(xid).id == branch);
  ++xid.formatID;
  RC_ASSERT(!xopen::read_xid(xid).id);
  xid.formatID = xid.gtrid_length = xid.bqual_length = 0;
  RC_ASSERT(xopen::read_xid(xid).id == branch);
}

RC_GTEST_PROP(SwitchXids, AnyOtherHasAPlainName, (const std::string& data)) {
  XID xid{any<long>(), *rc::gen::inRange(-2, 70), *rc::gen::inRange(-2, 70), {}};
  data.copy(xid.data, XIDDATASIZE);
  const PreparedBranch read = xopen::read_xid(xid);
  RC_ASSERT(!read.id && read.name.find_first_not_of("-0123456789abcdef:") == std::string::npos);
}

TEST(Ids, TheLongestFitsEveryServer) {
  const BranchId branch{
      {~LogId{}, kLatestBegin, ~0U, ~0U, ~0U}, kBranchNumbers, std::string(kMaxResourceName, 'r')};
  EXPECT_EQ(BranchId::parse(branch.str()), branch);
  EXPECT_LE(branch.short_name().size(), 63U);
  EXPECT_LE(branch.qualifier().size(), 64U);
  EXPECT_LE(branch.str().size(), 128U);
}

RC_GTEST_PROP(Ids, HaveExactlyOneSpelling, (char stray)) {
  const BranchId branch{any_id(), any<BranchNumber>(), "orders"};
  std::string text = branch.str();
  RC_ASSERT(BranchId::parse(text) == branch);
  text.insert(*rc::gen::inRange<std::size_t>(0, text.size() + 1), 1, stray);
  const std::optional<BranchId> other = BranchId::parse(text);
  if (other) RC_ASSERT(other->str() == text);
}

RC_GTEST_PROP(Ids, SortAroundTheBoundaryOfTheirBeginTime, ()) {
  const TxId id = any_id();
  RC_ASSERT(id_boundary(id.log, id.begun) < id.str());
  RC_ASSERT(id.str() < id_boundary(id.log, id.begun + Duration{1}));
}

RC_GTEST_PROP(ForeignNames, AreDistinctAndPrintable,
              (const std::string& left, const std::string& right)) {
  const auto xid = [](const std::string& gtrid, const std::string& bqual) {
    const std::vector<std::string> row{"1", std::to_string(gtrid.size()),
                                       std::to_string(bqual.size()), gtrid + bqual};
    return mysql::read_xid(row).name;
  };
  RC_ASSERT((xid(left, right) == xid(right, left)) == (left == right));
  RC_ASSERT((postgres::name_of_gid(left) == postgres::name_of_gid(right)) == (left == right));
  for (const std::string& name : {xid(left, right), postgres::name_of_gid(left)}) {
    RC_ASSERT(printable(name) == name);
  }
}

TEST(ForeignNames, AnXidIsOursOnlyWithOurFormatAndSplit) {
  const BranchId branch{{.log = 1}, 0, "stock"};
  const auto read = [](int format, std::size_t split, const std::string& data) {
    const std::vector<std::string> row{std::to_string(format), std::to_string(split), "", data};
    return mysql::read_xid(row).id;
  };
  EXPECT_EQ(read(mysql::kFormatId, 64, mysql::xid_data(branch)), branch);
  EXPECT_FALSE(read(1, 64, mysql::xid_data(branch)));
  EXPECT_FALSE(read(mysql::kFormatId, 63, mysql::xid_data(branch)));
  EXPECT_FALSE(read(mysql::kFormatId, 64, '~' + mysql::xid_data(branch).substr(0, 127)));
}

RC_GTEST_PROP(Frames, SurviveBeingCutAnywhere, (const std::vector<std::string>& messages)) {
  std::string stream;
  for (const std::string& message : messages) append_frame(stream, message);
  std::vector<std::string> read;
  std::string buffer;
  for (const char byte : stream) {
    std::string_view rest = buffer += byte;
    if (const auto frame = take_frame(rest, kMaxRequestSize)) {
      read.emplace_back(*frame);
      buffer = std::string(rest);
    }
  }
  RC_ASSERT(read == messages);
}

RC_GTEST_PROP(Frames, CarryAReasonInAnyEncoding, (const std::string& reason)) {
  const Request read = decode_request(encode(Release{Outcome::RolledBack, reason, {1}}));
  RC_ASSERT(std::get<Release>(read).reason == utf8(reason));
}

}  // namespace
}  // namespace tmd::xa
