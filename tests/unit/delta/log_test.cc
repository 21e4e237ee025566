#include "delta/data_files.h"
#include "delta/log/checkpoint.h"
#include "delta/log/history.h"
#include "support/table_fixture.h"

namespace lakeload {
namespace {

using LogTest = TableFixture;

TEST_F(LogTest, TellsAMissingTableFromABrokenOne) {
  EXPECT_FALSE(Must(Snapshot::Find(storage.env(), location)));
  EXPECT_TRUE(Contains(ErrorOf(Snapshot::Open(storage.env(), location)), kNotADeltaTable.name));
  Create();
  Append("a");
  Append("b");
  Must(storage.Replace(CommitPath(location, 2), R"({"add":{"path":"b","si)"));
  EXPECT_TRUE(Contains(ErrorOf(Snapshot::Find(storage.env(), location)), "[DELTA_LOG_CORRUPT] Line 1 of"));
  Must(storage.Delete(CommitPath(location, 1)));
  EXPECT_TRUE(Contains(ErrorOf(Snapshot::Find(storage.env(), location)), "DELTA_VERSIONS_NOT_CONTIGUOUS"));
}

TEST_F(LogTest, ACommitThatIsCutOrHasAFlippedBitNeverGivesOtherFiles) {
  Create();
  Append("a");
  const std::string whole = Must(ReadWholeFile(storage, CommitPath(location, 1)));
  const auto files_with = [&](const std::string& content) {
    folder.Write("table/_delta_log/00000000000000000001.json", content);
    return Snapshot::Open(storage.env(), location).and_then(&Snapshot::Files);
  };
  const std::vector<AddFile> files = Must(files_with(whole));
  for (size_t at = 0; at < whole.size(); ++at) {
    ASSERT_TRUE(Contains(ErrorOf(files_with(whole.substr(0, at))), kCorruptLog)) << at;
    std::string flipped = whole;
    flipped[at] = static_cast<char>(flipped[at] ^ (1 << (at % 8)));
    ASSERT_EQ(files_with(flipped).value_or(files), files) << at;
  }
}

TEST_F(LogTest, AFlippedBitInACheckpointChangesNothing) {
  Create();
  Append("a");
  ForeignCommit({.txns = {{"other", 9, 10}}});
  const auto state = [&] {
    Actions actions = Must(Latest().ReconciledActions());
    for (AddFile& file : actions.adds) file.data_change = false;
    return ActionsToJson(actions);
  };
  const std::string expected = state();
  Must(WriteCheckpoint(Latest()));
  const std::string whole = Must(ReadWholeFile(storage, CheckpointPath(location, 2)));
  for (size_t at = 0; at < whole.size(); at += 7) {
    std::string flipped = whole;
    flipped[at] = static_cast<char>(flipped[at] ^ (1 << (at % 8)));
    folder.Write("table/_delta_log/00000000000000000002.checkpoint.parquet", flipped);
    ASSERT_EQ(state(), expected) << at;
  }
}

TEST_F(LogTest, OpensEachVersion) {
  Create({{"delta.checkpointInterval", "3"}});
  for (int i = 0; i < 7; ++i) Append(std::to_string(i));
  for (int64_t version = 0; version <= 7; ++version) {
    EXPECT_EQ(Must(Must(Snapshot::Open(storage.env(), location, version)).Files()).size(), version);
  }
  EXPECT_TRUE(Contains(ErrorOf(Snapshot::Open(storage.env(), location, 8)), "Its latest is 7"));
  DeleteCommitsBefore(6);
  EXPECT_EQ(Paths().size(), 7);
  EXPECT_TRUE(Contains(ErrorOf(Snapshot::Open(storage.env(), location, 2)), "DELTA_TRUNCATED_TRANSACTION_LOG"));
}

TEST_F(LogTest, ReadsOnlyWhatCameAfterTheCheckpointOrTheSnapshot) {
  Create({{"delta.checkpointInterval", "10"}});
  for (int i = 0; i < 21; ++i) Append(std::to_string(i));
  const Snapshot before = Latest();
  Append("last");
  Strings opened;
  storage.on_open = [&](const std::string& path) {
    if (!path.ends_with(kLastCheckpointName)) opened.push_back(path);
  };
  EXPECT_EQ(Latest().version(), 22);
  EXPECT_EQ(std::exchange(opened, {}),
            (Strings{CheckpointPath(location, 20), CommitPath(location, 21), CommitPath(location, 22)}));
  EXPECT_EQ(Must(before.Refresh()).version(), 22);
  EXPECT_EQ(opened, Strings{CommitPath(location, 22)});
}

TEST_F(LogTest, PassesOverPartialCheckpointsAndBadHints) {
  Create();
  Append("a");
  folder.Write("table/_delta_log/00000000000000000001.checkpoint.0000000001.0000000002.parquet", "half");
  for (const char* hint : {R"({"version":1,"parts":2})", R"({"version":99})", "{", "[]"}) {
    folder.Write("table/_delta_log/_last_checkpoint", hint);
    EXPECT_EQ(Paths(), Strings{"a"}) << hint;
  }
}

TEST_F(LogTest, CheckpointKeepsWhatOtherEnginesWrote) {
  Create();
  const int64_t now = SystemClock().NowMillis();
  const AddFile file{.path = "p=a%20b/f",
                     .partition_values = {{"p", "a b"}, {"q", std::nullopt}},
                     .size = 5,
                     .modification_time = 6,
                     .data_change = false,
                     .stats = R"({"numRecords":3})",
                     .tags = NullableProperties{{"ZCUBE_ID", "7"}},
                     .deletion_vector = DeletionVector{"u", "ab^-aqEH", 1, 40, 2},
                     .base_row_id = 8,
                     .default_row_commit_version = 1,
                     .clustering_provider = "liquid"};
  RemoveFile without_vector = MakeRemoveFile(file, now);
  without_vector.deletion_vector.reset();
  without_vector.data_change = false;
  ForeignCommit({.txns = {{"other", 9, 10}},
                 .domains = {{"kept", "{}"}, {"dropped", "{}", true}},
                 .removes = {without_vector, {.path = "expired", .deletion_timestamp = 1}},
                 .adds = {file}});
  const Metadata metadata = Latest().metadata();
  Must(WriteCheckpoint(Latest()));
  DeleteCommitsBefore(2);

  const Actions actions = Must(Latest().ReconciledActions());
  EXPECT_EQ(actions.protocol, Protocol());
  EXPECT_EQ(actions.metadata, metadata);
  EXPECT_EQ(actions.adds, std::vector{file});
  EXPECT_EQ(actions.removes, std::vector{without_vector});
  EXPECT_EQ(actions.txns, (std::vector<Txn>{{"other", 9, 10}}));
  EXPECT_EQ(actions.domains, (std::vector<DomainMetadata>{{"kept", "{}"}}));
}

TEST_F(LogTest, WritesNoCheckpointThatWouldLoseStatistics) {
  Create({{"delta.checkpoint.writeStatsAsJson", "false"}, {"delta.checkpointInterval", "1"}});
  Append("without-statistics");
  EXPECT_FALSE(Must(storage.Stat(CheckpointPath(location, 1))));
}

TEST_F(LogTest, HistoryTakesAnyCommitInfo) {
  Create();
  Must(storage.Replace(CommitPath(location, 1), R"({"commitInfo":{"timestamp":"noon","operation":"X",)"
                                                R"("operationParameters":{"n":1,"list":["a"]}}})"));
  const std::vector<HistoryEntry> history = Must(ReadHistory(Latest()));
  ASSERT_EQ(history.size(), 2);
  EXPECT_EQ(history[0].info.parameters, (Properties{{"n", "1"}, {"list", R"(["a"])"}}));
  EXPECT_EQ(history[0].timestamp_micros, Latest().modified_micros());
  EXPECT_EQ(history[1].info.operation, "CREATE TABLE");
  EXPECT_EQ(Must(ReadHistory(Latest(), 1)).size(), 1);
}

}  // namespace
}  // namespace lakeload
