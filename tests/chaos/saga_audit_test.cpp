// The audit of sagas can fail.
#include "tests/chaos/saga_audit.hpp"

#include <gtest/gtest.h>

namespace tmd::test {
namespace {

TEST(SagaAudit, FindsAnEffectThatIsMissingRepeatedOrLeftStanding) {
  const Deeds whole{"a.action", "a.confirm", "b.action"};
  const Deeds undone{"a.action", "a.compensation"};
  EXPECT_EQ(audit_saga(true, whole, whole), "");
  EXPECT_EQ(audit_saga(false, undone, whole), "");
  EXPECT_EQ(audit_saga(false, {}, whole), "");
  EXPECT_NE(audit_saga(true, undone, whole), "");
  EXPECT_NE(audit_saga(false, whole, whole), "");
  for (const Deeds& wrong : {Deeds{"a.action"},
                             {"a.compensation"},
                             {"a.action", "b.action"},
                             {"a.action", "a.action", "a.compensation"},
                             {"a.action", "a.compensation", "a.compensation"},
                             {"a.action", "a.compensation", "a.confirm"},
                             {"a.action", "a.confirm", "b.action", "b.action"}}) {
    EXPECT_NE(audit_saga(true, wrong, whole), "");
    EXPECT_NE(audit_saga(false, wrong, whole), "");
  }
}

}  // namespace
}  // namespace tmd::test
