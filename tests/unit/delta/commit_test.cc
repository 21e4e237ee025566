#include <thread>

#include "delta/features.h"
#include "delta/schema/schema_json.h"
#include "support/table_fixture.h"
#include "table/transaction.h"

namespace lakeload {
namespace {

class CommitTest : public TableFixture {
 protected:
  void FaultOnNextWrite(Fault fault) {
    storage.on_write = [fault](const std::string&) mutable { return std::exchange(fault, Fault::kNone); };
  }

  std::string CreationError(const TableDefinition& definition) {
    std::string error = ErrorOf(CreateTable(storage.env(), location, definition));
    EXPECT_FALSE(Must(storage.Stat(location)));
    return error;
  }
};

TEST_F(CommitTest, AStaleBaseConflicts) {
  Create();
  const Snapshot stale = Latest();
  Append("a");
  EXPECT_EQ(Must(TryCommit(stale, Adding("b"))), CommitOutcome::kConflict);
  EXPECT_FALSE(Must(CreateTable(storage.env(), location, Definition())));
  EXPECT_EQ(Paths(), Strings{"a"});
}

TEST_F(CommitTest, RecognisesItsOwnEntry) {
  Create();
  for (const Fault fault : {Fault::kLoseReply, Fault::kLoseRequest, Fault::kSendTwice}) {
    const Snapshot base = Latest();
    FaultOnNextWrite(fault);
    EXPECT_EQ(Must(TryCommit(base, Adding(std::to_string(base.version())))), CommitOutcome::kCommitted);
  }
  EXPECT_EQ(Paths(), (Strings{"0", "1", "2"}));
}

TEST_F(CommitTest, SaysUnknownWhenStorageNeverConfirms) {
  Create();
  for (const Fault fault : {Fault::kLoseRequest, Fault::kLoseReply}) {
    storage.on_write = [&](const std::string& path) { return path.contains(kLogFolder) ? fault : Fault::kNone; };
    EXPECT_TRUE(Contains(ErrorOf(CommitToTable(Latest(), [](const Snapshot&) { return Adding("a"); })),
                         kCommitOutcomeUnknown.name));
  }
  EXPECT_EQ(Latest().version(), 1);
}

TEST_F(CommitTest, AFailedCheckpointIsOnlyANotice) {
  Create({{"delta.checkpointInterval", "1"}});
  storage.on_write = [](const std::string& path) { return path.contains("checkpoint") ? Fault::kFail : Fault::kNone; };
  std::string notice;
  const Monitor monitor{.on_notice = [&](const std::string& text) { notice = text; }};
  EXPECT_EQ(Must(TryCommit(Latest(), Adding("a"), monitor)), CommitOutcome::kCommitted);
  EXPECT_TRUE(Contains(notice, "Version 1 is committed, but has no checkpoint"));
}

TEST_F(CommitTest, NeverTakesAVersionThatWasCleanedUp) {
  Create({{"delta.checkpointInterval", "2"}});
  const Snapshot paused = Latest();
  Append("a");
  Append("b");
  DeleteCommitsBefore(2);
  EXPECT_FALSE(Must(CreateTable(storage.env(), location, Definition())));
  EXPECT_EQ(Must(CommitToTable(paused, [](const Snapshot&) { return Adding("c"); })), 3);
  EXPECT_EQ(Paths(), (Strings{"a", "b", "c"}));
}

TEST_F(CommitTest, ClaimsNoSuccessIfCleanUpPassesDuringThePut) {
  Create({{"delta.checkpointInterval", "2"}});
  bool first = true;
  storage.on_write = [&](const std::string&) {
    if (std::exchange(first, false)) {
      Append("a");
      Append("b");
      DeleteCommitsBefore(2);
    }
    return Fault::kNone;
  };
  EXPECT_EQ(Must(TryCommit(Latest(), Adding("c"))), CommitOutcome::kUnknown);
}

TEST_F(CommitTest, NoticesThatTheTableWasDroppedAndCreatedAgain) {
  Create();
  const Snapshot dropped = Latest();
  Must(storage.DeleteTree(location));
  Create({{"other", "table"}});
  EXPECT_EQ(Must(TryCommit(dropped, Adding("a"))), CommitOutcome::kConflict);
  EXPECT_EQ(Must(dropped.Refresh()).metadata().id, Latest().metadata().id);
}

TEST_F(CommitTest, RacingWritersAllSucceed) {
  Create({{"delta.checkpointInterval", "7"}});
  std::vector<std::jthread> writers(8);
  for (int writer = 0; writer < 8; ++writer) {
    writers[writer] = std::jthread([&, writer] {
      for (int i = 0; i < 8; ++i) {
        const auto build = [&](const Snapshot&) { return Adding(Format("{}-{}", writer, i)); };
        EXPECT_EQ(ErrorOf(CommitToTable(Latest(), build)), "no error");
      }
    });
  }
  writers.clear();
  EXPECT_EQ(Latest().version(), 64);
  EXPECT_EQ(Paths().size(), 64);
}

TEST_F(CommitTest, CancellingCommitsNothing) {
  Create();
  const Monitor monitor{.cancelled = true};
  EXPECT_TRUE(
      Contains(ErrorOf(CommitToTable(Latest(), [](const Snapshot&) { return Adding("a"); }, monitor)), "CANCELLED"));
  EXPECT_EQ(Latest().version(), 0);
}

TEST_F(CommitTest, TruncateRespectsAppendOnly) {
  Create();
  Append("a");
  Must(CommitToTable(Latest(), TruncationOf));
  EXPECT_EQ(Paths(), Strings{});
  Changes changes = Adding("b");
  changes.metadata = Latest().metadata();
  changes.metadata->configuration["DELTA.APPENDONLY"] = "true";
  Must(TryCommit(Latest(), changes));
  EXPECT_TRUE(Contains(ErrorOf(CommitToTable(Latest(), TruncationOf)), "DELTA_CANNOT_MODIFY_APPEND_ONLY"));
}

TEST_F(CommitTest, RaisesTheProtocolOnlyAsNeeded) {
  ASSERT_TRUE(Must(CreateTable(storage.env(), location, {})));
  EXPECT_EQ(Latest().protocol(), (Protocol{1, 2}));
  Metadata metadata = Latest().metadata();
  metadata.configuration["delta.enableChangeDataFeed"] = "true";
  Must(TryCommit(Latest(), {.metadata = metadata}));
  EXPECT_EQ(Latest().protocol(), (Protocol{1, 4}));
  metadata.schema_json = SchemaToJson({{"times", DataType::Array(TypeKind::kTimestampNtz)}});
  Must(TryCommit(Latest(), {.metadata = metadata}));
  EXPECT_EQ(Latest().protocol(), (Protocol{3, 7, Strings{"timestampNtz"},
                                           Strings{"appendOnly", "changeDataFeed", "checkConstraints",
                                                   "generatedColumns", "invariants", "timestampNtz"}}));
}

TEST_F(CommitTest, ProtocolRequestsAreNotStored) {
  Create({{"delta.feature.timestampntz", "supported"}, {"delta.minWriterVersion", "7"}});
  EXPECT_EQ(Latest().protocol().reader_features, Strings{"timestampNtz"});
  EXPECT_EQ(Latest().metadata().configuration, Properties());
}

TEST_F(CommitTest, RefusesFeaturesByName) {
  Create();
  const Metadata plain = Latest().metadata();
  const auto error_with = [&](const Protocol& protocol, const Metadata& metadata) {
    ForeignCommit({.protocol = protocol, .metadata = metadata});
    return ErrorOf(TryCommit(Latest(), Adding("a")));
  };
  Metadata mapped = plain;
  mapped.configuration["delta.columnMapping.mode"] = "name";
  EXPECT_TRUE(Contains(error_with({1, 2}, mapped), "columnMapping (in a property"));
  EXPECT_TRUE(Contains(error_with({2, 5}, mapped), "has no physical name"));
  EXPECT_TRUE(Contains(error_with({1, 7, {}, Strings{"collations"}}, plain), "collations"));
  EXPECT_EQ(error_with({2, 6}, plain), "no error");
  EXPECT_EQ(error_with({3, 7, Strings{"deletionVectors"}, Strings{"deletionVectors"}}, plain), "no error");

  ForeignCommit({.protocol = Protocol{3, 7, Strings{"catalogManaged"}, Strings{"catalogManaged"}}});
  EXPECT_TRUE(Contains(ErrorOf(Snapshot::Open(storage.env(), location)), "catalogManaged"));
}

TEST_F(CommitTest, RefusesInvalidDefinitions) {
  const DataType number = TypeKind::kInt;
  EXPECT_TRUE(Contains(CreationError({{{"s", DataType::Struct({{"a", number}, {"A", number}})}}}), "two columns s.A"));
  EXPECT_TRUE(Contains(CreationError({{{"a", DataType::Array(TypeKind::kNull)}}}), "DELTA_UNSUPPORTED_DATA_TYPES"));
  EXPECT_TRUE(Contains(CreationError({{{"a", number}}, {"A"}}), "ALL_PARTITION_COLUMNS_NOT_ALLOWED"));
  EXPECT_TRUE(Contains(CreationError({{{"a", number}}, {"b"}}), "DELTA_PARTITION_COLUMN_NOT_FOUND"));
  EXPECT_TRUE(Contains(CreationError({{{"a", number}, {"_l", number}}, {"_L"}}), "VACUUM would delete _ledger"));
  EXPECT_TRUE(Contains(CreationError(Definition({{"delta.apendOnly", "true"}})), "`delta.appendOnly`"));
  EXPECT_TRUE(Contains(CreationError(Definition({{"delta.checkpointInterval", "0"}})), "a positive whole number"));
  EXPECT_TRUE(Contains(CreationError(Definition({{"delta.logRetentionDuration", "1 month"}})), "a duration"));
  EXPECT_TRUE(Contains(CreationError(Definition({{"delta.enableIcebergCompatV2", "true"}})), "icebergCompatV2"));
}

}  // namespace
}  // namespace lakeload
