// Each check of the messages' audit can fail.
#include "tests/chaos/mail_audit.hpp"

#include <gmock/gmock.h>

namespace tmd::test {
namespace {

TEST(MailAudit, FindsEachKindOfFault) {
  const auto audit = [](const std::vector<Letter>& effects) {
    return audit_mail("r", {{"a", 1}, {"a", 2}, {"", 3}, {"", 4}}, effects);
  };
  const auto only = [](const char* text) { return testing::ElementsAre(testing::HasSubstr(text)); };
  EXPECT_THAT(audit({{"", 4}, {"a", 1}, {"", 3}, {"a", 2}}), testing::IsEmpty());
  EXPECT_THAT(audit({{"a", 1}, {"", 3}, {"", 4}}), only("2 is lost"));
  EXPECT_THAT(audit({{"a", 2}, {"a", 1}, {"", 3}, {"", 4}}), only("1 was overtaken"));
  EXPECT_THAT(audit({{"a", 1}, {"a", 2}, {"", 3}, {"", 4}, {"", 3}}), only("3 took effect again"));
  EXPECT_THAT(audit({{"a", 1}, {"a", 2}, {"", 3}, {"", 4}, {"b", 5}}), only("never committed"));
  EXPECT_THAT(audit_mail("r", {}, {}), only("nothing was published"));
}

}  // namespace
}  // namespace tmd::test
