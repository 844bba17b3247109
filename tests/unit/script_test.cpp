// How "tmctl run" reads a script.
#include "admin-cli/script.hpp"

#include <algorithm>

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "tests/unit/complaint.hpp"

namespace tmd::test {
namespace {

using cli::Statement;
using testing::ElementsAre;
using testing::HasSubstr;
using Texts = std::vector<std::string>;

std::vector<Statement> read(const std::string& script) {
  return cli::read_script(script, "a.sql", {{"pg", Dialect::PostgreSQL}, {"my", Dialect::MySQL}});
}

Texts split(const std::string& database, const std::string& script) {
  Texts texts;
  const std::string whole = "\\on " + database + '\n' + script;
  for (const Statement& statement : read(whole)) {
    texts.push_back(statement.sql);
  }
  return texts;
}

std::string complaint(const std::string& script) {
  return complaint_of([&] { read(script); });
}

// Pieces of statements, each with a semicolon or a quotation mark that must not count.
const Texts kPostgresPieces{"'a;''\n\\on my\n'",
                            "'ends in \\'",
                            "E'\\';'' \\\\'",
                            "date'\\'",
                            "\"a;\"\"'\"",
                            "$$;'$$",
                            "$a$ $$;$b$\n\\on my\n$a$",
                            "a$b$",
                            "$1",
                            "/* ; /* ' */ ; */ 1",
                            "--;'\n1",
                            "(DELETE FROM a; COMMIT)",
                            "1 # 2"};
const Texts kMysqlPieces{"'a;''\\';\n\\on pg\n'",
                         "\"\\\";\"",
                         "`a;``\\`",
                         "$$",
                         "1--1",
                         "/* ; /* ' */ 1",
                         "#;'\n1",
                         "-- ;'\n1",
                         "/*!1 ';*/' */",
                         "\\N"};

TEST(Script, KnowsEachStatementsDatabaseAndLine) {
  EXPECT_THAT(read("# a\n-- b\n\\on pg\nSELECT\n1;; /* c */ SELECT 2 -- d\n"
                   "  \\on my; -- e\n\n-- f\nSELECT 3 ;\n-- g"),
              ElementsAre(Statement{"pg", 4, "SELECT\n1"}, Statement{"pg", 5, "SELECT 2"},
                          Statement{"my", 9, "SELECT 3"}));
}

TEST(Script, NeedsNoOnWithOneDatabase) {
  EXPECT_THAT(cli::read_script("SELECT 1", "", {{"my", Dialect::MySQL}}),
              ElementsAre(Statement{"my", 1, "SELECT 1"}));
}

TEST(Script, KeepsAFunctionsBodyTogether) {
  const std::string function =
      "CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; SELECT 2; "
      "END";
  EXPECT_THAT(split("pg", function + "; SELECT 3"), ElementsAre(function, "SELECT 3"));
}

TEST(Script, KeepsCommentsThatMysqlRuns) {
  EXPECT_THAT(split("my", "/*!40101 SET @a = 1 */;"), ElementsAre("/*!40101 SET @a = 1 */"));
}

TEST(Script, RefusesTransactionControl) {
  for (const std::string database : {"pg", "my"}) {
    for (const char* sql : {"BEGIN", "start transaction", "Commit", "END", "abort", "ROLLBACK",
                            "/* TO */ rollback -- TO", "ROLLBACK AND CHAIN", "COMMIT PREPARED 'a'",
                            "PREPARE/**/TRANSACTION 'a'", "XA END 'a'"}) {
      EXPECT_THAT(complaint("\\on " + database + "\nSELECT 1;\n" + sql + "\n;"),
                  testing::ContainsRegex("a.sql:3: [A-Z]+ is not allowed"))
          << sql;
    }
  }
  EXPECT_THAT(complaint("\\on my\n/*!50000COMMIT*/"), HasSubstr("COMMIT is not allowed"));
}

TEST(Script, AllowsWhatOnlyLooksLikeIt) {
  for (const char* sql : {"SAVEPOINT a", "ROLLBACK TO a", "rollback work to savepoint a",
                          "PREPARE a AS SELECT 1", "SELECT 'COMMIT'", "COPY stdin FROM '/a'"}) {
    EXPECT_THAT(split("pg", sql), ElementsAre(sql));
  }
}

TEST(Script, ComplaintsNameLineAndCause) {
  for (const auto& [script, expected] : std::initializer_list<std::pair<std::string, const char*>>{
           {"\\on pg\n-- nothing\n;", ":1: the script has no statements"},
           {"\nSELECT 1", ":2: no database is chosen"},
           {"\n\\on other", ":2: unknown database \"other\""},
           {"\\on", ":1: \\on takes one name"},
           {"\\on pg SELECT 1;", ":1: \\on takes one name"},
           {"\\on pg\nSELECT 1 \\gset", ":2: unknown command \"\\gset\""},
           {"\\on pg\nSELECT\n'a;\n", ":3: unterminated quotation"},
           {"\\on pg\nSELECT $a$ $b$", ":2: unterminated quotation"},
           {"\\on my\nSELECT 'a\\'", ":2: unterminated quotation"},
           {"\\on pg\n/* /* */", ":2: unterminated comment"},
           {"\\on my\n/*/", ":2: unterminated comment"},
           {"\\on pg\nSELECT (1;\nSELECT 2;", ":2: unclosed parenthesis"},
           {"\\on pg\nCOPY a (b) FROM stdin;\n1\n\\.", ":2: COPY with STDIN or STDOUT"},
           {"\\on pg\nSELECT 'caf\xe9'", ":2: the script is not UTF-8"},
           {std::string("\\\0o\0n\0", 6), ":1: the script is not UTF-8"},
           {"\\on pg\n-- a\rROLLBACK;", ":2: carriage return"}}) {
    EXPECT_THAT(complaint(script), HasSubstr(expected));
  }
}

TEST(Script, ReadsBackWhatWasWrittenWithAnyLineEnds) {
  EXPECT_TRUE(rc::check([] {
    std::string script;
    std::vector<Statement> written;
    for (int count = *rc::gen::inRange(1, 20); count > 0; --count) {
      Statement statement{.database = *rc::gen::element("pg", "my"), .sql = "SELECT"};
      const Texts& pieces = statement.database == "pg" ? kPostgresPieces : kMysqlPieces;
      for (const std::string& piece : *rc::gen::container<Texts>(rc::gen::elementOf(pieces))) {
        statement.sql += ' ' + piece;
      }
      if (written.empty() || written.back().database != statement.database) {
        script += "\n\\on " + statement.database + '\n';
      }
      script += *rc::gen::element("", "\n\n", "-- ';\n", " /* ; */ ", ";");
      statement.line = 1 + std::ranges::count(script, '\n');
      script += statement.sql + ';';
      written.push_back(statement);
    }
    RC_ASSERT(read(script) == written);

    std::string windows = "\xef\xbb\xbf";
    for (const char c : script) windows += c == '\n' ? "\r\n" : std::string(1, c);
    RC_ASSERT(read(windows) == written);
  }));
}

TEST(Script, AnyTextIsRefusedOrSplitsTheSameAgain) {
  const Texts fragments{"'", "\"", "`", "$",  "$$", "\\", "/*", "*/", "/*!",
                        "-", "#",  ";", "\n", " ",  "E",  "(",  ")",  "END"};
  EXPECT_TRUE(rc::check([&] {
    const std::string database = *rc::gen::element("pg", "my");
    for (int attempt = 0; attempt < 50; ++attempt) {
      std::string script = "a";
      for (const auto& part : *rc::gen::container<Texts>(8, rc::gen::elementOf(fragments))) {
        script += part;
      }
      Texts statements;
      complaint_of([&] { statements = split(database, script); });
      for (const std::string& sql : statements) RC_ASSERT(split(database, sql + ";") == Texts{sql});
    }
  }));
}

}  // namespace
}  // namespace tmd::test
