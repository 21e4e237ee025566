#include "pipeline/updates.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "pipeline/polling.h"
#include "support/support.h"

namespace lakeload {
namespace {

class UpdatesTest : public testing::Test {
 protected:
  // `${DIR}` stands for the test's folder.
  void Sql(std::string_view script) { Must(session_.Execute(script, {.variables = {{"DIR", folder_.path()}}})); }

  bool Look() {
    const auto look = [&](const CommandContext& context) { return HasUpdates(context, {{"d"}}, seen_); };
    return Must(RunLook({}, *Must(SessionState::Open({folder_ / "warehouse"})), look));
  }

  // The first look must find something, and the second nothing.
  testing::AssertionResult FiresOnce() {
    if (!Look()) return testing::AssertionFailure() << "it does not fire";
    return Look() ? testing::AssertionFailure() << "it fires again" : testing::AssertionSuccess();
  }

  void SetUp() override {
    folder_.Write("in/a.json", R"({"n": 1})");
    Sql("CREATE TABLE t AS SELECT 1 AS m");
  }

  TempFolder folder_;
  Session session_ = Must(Session::Open({folder_ / "warehouse"}));
  SeenInputs seen_;
};

TEST_F(UpdatesTest, AViewFollowsAllItsInputs) {
  Sql(R"(CREATE VIEW v AS SELECT * FROM read_files('${DIR}/in', pathGlobFilter => '*.json');
         CREATE MATERIALIZED VIEW d AS
         SELECT n FROM v, information_schema.catalogs, explode(array(n)) WHERE n >= (SELECT min(m) FROM t))");
  EXPECT_TRUE(FiresOnce());
  // No inference could get past this file.
  const std::string added = folder_.Write("in/b.json", "\xFF{");
  EXPECT_TRUE(FiresOnce());
  std::filesystem::remove(added);
  EXPECT_TRUE(FiresOnce());
  Sql("INSERT INTO t VALUES (2)");
  EXPECT_TRUE(FiresOnce());
  folder_.Write("in/notes.txt", "not read");
  Sql("REFRESH TABLE d");
  EXPECT_FALSE(Look());
}

TEST_F(UpdatesTest, AStreamFollowsOnlyWhatArrives) {
  Sql(R"(CREATE STREAMING TABLE d AS SELECT * FROM t JOIN STREAM read_files('${DIR}/in', cleanSource => 'MOVE',
         `cleanSource.moveDestination` => '${DIR}/in/done', `cleanSource.retentionDuration` => '0 seconds') ON m = n)");
  folder_.Write("in/b.json", R"({"n": 2})");
  EXPECT_TRUE(FiresOnce());
  Sql("INSERT INTO t VALUES (2); REFRESH TABLE d; REFRESH TABLE d");
  ASSERT_TRUE(std::filesystem::exists(folder_ / "in/done/b.json"));
  EXPECT_FALSE(Look());
}

TEST_F(UpdatesTest, AViewOfALoadHistoryFollowsItsTable) {
  Sql("CREATE TABLE loaded (n INT); CREATE MATERIALIZED VIEW d AS SELECT count(*) AS n FROM load_history('loaded')");
  EXPECT_TRUE(FiresOnce());
  Sql("COPY INTO loaded FROM '${DIR}/in' FILEFORMAT = JSON");
  EXPECT_TRUE(FiresOnce());
}

}  // namespace
}  // namespace lakeload
