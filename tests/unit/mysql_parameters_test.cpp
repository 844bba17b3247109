// Which values change their type on the way to MySQL.
#include <gtest/gtest.h>

#include "adapters/mysql/parameters.hpp"

namespace tmd::mysql {
namespace {

using ParameterKind = xa::SqlValue::Kind;

// Gives each parameter that value, and says what they become: "t" for text and "n" for a number.
std::string kinds_in(const std::string& sql, const xa::SqlValue& value) {
  std::string kinds;
  for (const xa::SqlValue& meant :
       parameters_as_meant({sql, std::vector(std::ranges::count(sql, '?'), value)})) {
    kinds += meant.kind == ParameterKind::Text ? 't' : 'n';
  }
  return kinds;
}

TEST(MysqlParameters, ANumberIsTextOnlyWhereItLooksRowsUp) {
  const xa::SqlValue zero{ParameterKind::Number, "0"};
  EXPECT_EQ(kinds_in("UPDATE t SET a = ? where t.`b`=? AND c >= ? AND d = ? + 1 LIMIT ?", zero),
            "ntnnn");
  EXPECT_EQ(kinds_in("DELETE FROM t WHERE a in (?, 'x', ?) OR f(?, ?) OR ? = ?", zero), "ttnnnn");
  EXPECT_EQ(kinds_in("INSERT INTO t VALUES (?) ON DUPLICATE KEY UPDATE a = ?", zero), "nn");
  EXPECT_EQ(kinds_in("SELECT 1 FROM t WHERE doc->'$.n' = ?", zero), "n");
}

TEST(MysqlParameters, DigitsAreANumberOnlyInArithmetic) {
  const std::string sql = "UPDATE t SET a = a - ?, b = ? * 2, c = ? WHERE d = ?";
  EXPECT_EQ(kinds_in(sql, {ParameterKind::Text, "-0.01"}), "nntt");
  for (const char* text : {"", "-", ".", "1.2.3", "2031-04-05"}) {
    EXPECT_EQ(kinds_in(sql, {ParameterKind::Text, text}), "tttt") << text;
  }
}

}  // namespace
}  // namespace tmd::mysql
