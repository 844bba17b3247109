// Sagas in the config, and the SQL and JSON that they are made of.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "tests/support/files.hpp"
#include "tests/unit/complaint.hpp"
#include "tmd/config.hpp"
#include "workflows/sagas/sql_text.hpp"
#include "workflows/sagas/values.hpp"

namespace tmd::test {
namespace {

using sagas::Json;
using testing::ElementsAre;
using testing::HasSubstr;

class SagaConfig : public testing::Test {
 protected:
  sagas::Definition load(const std::string& text) {
    write_file(folder_ / "tmd.toml",
               "[resources.pg]\nurl = 'postgresql://db1/a'\n[resources.my]\nurl = 'mysql://db2/b'\n"
               "[services.psp]\nurl = 'https://psp.test/'\ntimeout_ms = 7\n" +
                   text);
    return *daemon::load_config(folder_ / "tmd.toml").sagas.settings.definitions.at("s");
  }

  static std::string sql(const std::string& name, const std::string& more = "",
                         const std::string& action = "SELECT 1") {
    return fmt::format("[[sagas.s.steps]]\nname = '{}'\nresource = 'my'\naction = '{}'\n{}\n", name,
                       action, more);
  }

  static std::string call(const std::string& action, const std::string& more = "") {
    return fmt::format("[[sagas.s.steps]]\nname = 'h'\nservice = 'psp'\naction = {}\n{}\n", action,
                       more);
  }

  TempDir folder_;
};

TEST_F(SagaConfig, AStepInheritsWhatItDoesNotSet) {
  const sagas::Definition saga =
      load("[sagas.s]\nattempts = 3\n" +
           sql("a", "compensation = false\nattempts = 4", "DO :x, :y.0") + call("'POST /{z}'"));
  EXPECT_EQ(saga.steps[0].retry.attempts, 4);
  EXPECT_EQ(saga.steps[1].retry.attempts, 3);
  EXPECT_EQ(saga.steps[1].timeout, xa::Duration(7));
  EXPECT_TRUE(saga.steps[1].pivot) << "it is the last, and cannot be undone";
  EXPECT_THAT(saga.inputs, ElementsAre("x", "y.0", "z"));
}

TEST_F(SagaConfig, RefusesWhatCouldNotBeCarriedOut) {
  const std::string undo = "compensation = 'DO 1'";
  const std::string pivot = "pivot = true";
  for (const auto& [text, complaint] : std::vector<std::pair<std::string, std::string>>{
           {"[sagas.s]", "1 to 32 steps"},
           {"[sagas.'a/b']", "invalid name"},
           {sql("a") + sql("b"), "steps[1].compensation: is missing"},
           {sql("a", pivot) + sql("b", undo), "would never run"},
           {sql("a", fmt::format("{}\n{}", pivot, undo)), "would never run"},
           {sql("a", pivot) + sql("b", pivot), "an earlier step is the pivot"},
           {sql("a", undo) + sql("a"), "an earlier step has it"},
           {sql("a-b"), "digits and underscores"},
           {sql("a", "compensation = true"), "must be a string"},
           {sql("a", "", "DO :steps.a.id"), "\"steps.a.id\" is not known"},
           {sql("a", "compensation = 'DO :steps.b.id'") + sql("b"), "is not known"},
           {sql("a", "", "DO :saga.secret"), "is not known"},
           {sql("a", "", "DO 1; COMMIT"), "may not start with COMMIT"},
           {sql("a", "confirm = { sql = 'DO 1', rows = -1 }"), "from 0"},
           {sql("a", "service = 'psp'"), "either a resource or a service"},
           {sql("a", "fails_on = [400]"), "unknown key"},
           {"[[sagas.s.steps]]\nname = 'a'\nresource = 'no'", "must name a PostgreSQL or MySQL"},
           {"[[sagas.s.steps]]\nname = 'a'\nservice = 'no'", "no such service"},
           {"[[sagas.s.steps]]\nname = 'a'\nresource = 'pg'", "action: is missing"},
           {call("'POST https://elsewhere.test/'"), "a method and a path"},
           {call("'POST {where}'"), "a method and a path"},
           {call("'/charges'"), "a method and a path"},
           {call("'GET /{a-b}'"), "braces"},
           {call("{ request = 'GET /', body = '{}' }"), "a GET has none"},
           {call("{ request = 'PUT /', body = '{a}' }"), "body:"},
           {call("'GET /'", "fails_on = [404]\npending_on = [404]"), "overlaps"},
           {"[sagas.s]\ninput.a.b = 'text'\n" + sql("a"), "input.a.b: must be one of string"},
           {"[sagas.s]\ninput.a-b = 'string'\n" + sql("a"), "no step can refer"},
           {"[services.x]\nurl = 'https://x.test/?token=1'", "must have no query"},
           {"[sagas.s]\nusers = ['no such user']\n" + sql("a"), "sagas.s.users"}}) {
    EXPECT_THAT(complaint_of([&, config = text] { load(config); }), HasSubstr(complaint)) << text;
  }
}

std::vector<std::string> saga_statements(const std::string& text, Dialect dialect) {
  std::vector<std::string> lines;
  for (const sagas::Query& query : sagas::read_queries(text, dialect)) {
    std::string& line = lines.emplace_back(query.sql);
    for (const std::string& parameter : query.parameters) line += '|' + parameter;
  }
  return lines;
}

TEST(SagaSql, FindsParametersOnlyWhereTheServerWould) {
  EXPECT_THAT(saga_statements("SELECT ':a;', $$:b;$$, x::int, y[lo:hi], y[:i], :c.d. /* :e; */;\r\n"
                              "-- :f\r\nselect:g::text;",
                              Dialect::PostgreSQL),
              ElementsAre("SELECT ':a;', $$:b;$$, x::int, y[lo:hi], y[ $1],  $2. /* :e; */|i|c.d",
                          "select $1::text|g"));
  EXPECT_THAT(saga_statements(R"(DO 'it\':a', `:b`, @v:=:c # :d)", Dialect::MySQL),
              ElementsAre(R"(DO 'it\':a', `:b`, @v:=? # :d|c)"));
}

TEST(SagaSql, RefusesWhatCouldEndTheTransaction) {
  for (const Dialect dialect : {Dialect::PostgreSQL, Dialect::MySQL}) {
    for (const char* text :
         {"commit", "SELECT 1; END", "/* x */ ROLLBACK", "BEGIN", "START TRANSACTION", "",
          "CREATE TABLE t (a int)", "TRUNCATE t", "PREPARE TRANSACTION 'x'", "SET autocommit = 1",
          "XA START 'x'", "SELECT 'open", "SAVEPOINT x", "EXECUTE p"}) {
      EXPECT_THROW(sagas::read_queries(text, dialect), xa::Problem) << text;
    }
  }
  for (const char* text : {"CALL p()", "LOCK TABLES t WRITE", "/*! COMMIT */", "SELECT ?"}) {
    EXPECT_THROW(sagas::read_queries(text, Dialect::MySQL), xa::Problem) << text;
  }
  EXPECT_THROW(sagas::read_queries("SELECT $1", Dialect::PostgreSQL), xa::Problem);
}

TEST(SagaJson, HasOneSpellingAndKeepsEveryDigit) {
  EXPECT_EQ(Json::parse("\xef\xbb\xbf{ \"b\": [1.10, 1e3, 123456789012345678901234567890],\r\n"
                        "\"a\": \"\\u00e9\\/\" }")
                .str(),
            R"({"a":"é/","b":[1.10,1e3,123456789012345678901234567890]})");
  for (const std::string& text : {std::string(33, '[') + std::string(33, ']'), std::string(66, '1'),
                                  std::string("1\0", 2), std::string("\"\xff\""), std::string()}) {
    EXPECT_THROW(Json::parse(text), xa::Problem) << text;
  }
}

TEST(SagaJson, AnyValueStaysOneValueInABodyAndOnePartInAUrl) {
  EXPECT_TRUE(rc::check([] {
    const auto text = *rc::gen::container<std::string>(
        rc::gen::elementOf(std::string("ab{}.\"\\/?#%& \n\0", 15)));
    Json input = Json::object();
    input["a"] = Json::string(text);
    const sagas::Values values("s", "k", "id", Json::parse(input.str()));
    const Json body = Json::parse(values.fill(Json::parse(R"(["{a}", "<{a}>"])")).str());
    RC_ASSERT(body.members.size() == 2U);
    RC_ASSERT(body.members[0].value.text == text);
    RC_ASSERT(body.members[1].value.text == '<' + text + '>');
    if (text.find_first_not_of('.') == std::string::npos) {
      RC_ASSERT_THROWS_AS(values.fill_url("{a}"), xa::Problem);
    } else {
      RC_ASSERT(values.fill_url("{a}").find_first_of("/?#& \n") == std::string::npos);
    }
  }));
}

}  // namespace
}  // namespace tmd::test
