// tests/chaos/audit_test.cpp: the audit passes honest books, and catches each kind of tampering.
#include "tests/chaos/audit.hpp"

#include "tests/chaos/clerk.hpp"
#include "tests/fixtures/bank.hpp"

namespace tmd::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// A real client has committed one transfer and rolled back another.
class Audit : public BankTest {
 protected:
  void SetUp() override {
    BankTest::SetUp();
    const Process clerk_process([this] {
      Clerk clerk(Client(daemon.socket()), bank.orders, bank.stock);
      clerk.run({});
      clerk.run({.ending = Errand::Ending::Rollback});
    });
    ASSERT_EQ(clerk_process.wait(), 0) << clerk_process.err();
    hear(testimony, clerk_process.out());
    inquire_about_all(testimony, daemon.socket());
    ASSERT_EQ(testimony.size(), 2);
    committed = testimony.begin()->first;
    rolled_back = testimony.rbegin()->first;
  }

  Findings findings() const { return audit(testimony, read_books(bank)); }

  Findings findings_with(const std::string& forged_output) const {
    Testimony forged = testimony;
    hear(forged, forged_output);
    return audit(forged, read_books(bank));
  }

  void tamper(const Address& database, const std::string& sql) {
    skip_ending_check();
    connect(database)->exec(sql);
  }

  Testimony testimony;
  std::string committed;
  std::string rolled_back;
};

TEST_F(Audit, PassesHonestBooks) {
  EXPECT_THAT(findings(), IsEmpty());
  EXPECT_THAT(findings_with(committed + " answer roll"), IsEmpty()) << "a line cut short";
  EXPECT_TRUE(eventually([this] { return leftovers(bank, daemon.socket()).empty(); }));
}

TEST_F(Audit, CatchesForgedAnswers) {
  const auto expect_caught = [this](const std::string& id, const std::string& kind, Outcome lie) {
    const std::string line = id + " " + kind + " " + std::string(to_string(lie)) + "\n";
    EXPECT_THAT(findings_with(line), ElementsAre(HasSubstr(id))) << line;
  };
  for (const char* kind : {"answer", "inquiry"}) {
    expect_caught(committed, kind, Outcome::RolledBack);
    expect_caught(committed, kind, Outcome::Mixed);
    expect_caught(committed, kind, Outcome::Unknown);
    expect_caught(rolled_back, kind, Outcome::Committed);
    expect_caught(rolled_back, kind, Outcome::InProgress);
  }
  EXPECT_THAT(findings_with(committed + " breach it broke\n"), ElementsAre(HasSubstr("it broke")));
  EXPECT_THAT(findings_with(committed + " begun two-phase\n"), ElementsAre(HasSubstr("twice")));
}

TEST_F(Audit, CatchesRemovedRows) {
  tamper(bank.stock, "DELETE FROM ledger");
  EXPECT_THAT(findings(), ElementsAre("stock gained 10, but its ledger says 0",
                                      committed + " (two-phase): stock lacks it"));
  tamper(bank.orders, "DELETE FROM ledger");
  EXPECT_THAT(findings(), Contains(HasSubstr("its client was told \"committed\"")));
}

TEST_F(Audit, CatchesChangedAndAddedRows) {
  tamper(bank.orders, "UPDATE ledger SET amount = 0");
  tamper(bank.stock, "INSERT INTO ledger VALUES ('stray', 0)");
  EXPECT_THAT(findings(), ElementsAre(HasSubstr("orders gained -10"), "stray: no client began it",
                                      HasSubstr("another amount")));
}

TEST_F(Audit, CatchesLeftovers) {
  const ForkedTransfer stuck(bank, daemon.socket(), {after("XA PREPARE", pause_self)});
  ASSERT_TRUE(eventually([&] { return stuck.paused(); }));
  EXPECT_THAT(leftovers(bank, daemon.socket()),
              ElementsAre(HasSubstr("orders is prepared"), HasSubstr("stock is prepared"),
                          HasSubstr("locked in orders"), HasSubstr("locked in stock"),
                          HasSubstr(stuck.transaction_id())));
}

}  // namespace
}  // namespace tmd::test
