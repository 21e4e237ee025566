#include "ledger/ledger.h"

#include <random>
#include <thread>

#include "base/random.h"
#include "delta/data_files.h"
#include "delta/log/checkpoint.h"
#include "ledger/cleanup.h"
#include "ledger/restore.h"
#include "support/table_fixture.h"
#include "table/replace_table.h"
#include "table/transaction.h"

namespace lakeload {
namespace {

// Stands in for ingestion. The data file of a source file `KEY` is called `KEY.UUID`.
class LedgerTest : public TableFixture {
 protected:
  Status Replace(const std::vector<AddFile>& files = {}) {
    const Monitor monitor;
    Transaction transaction(storage.env(), location, monitor);
    return CreateOrReplaceTable(transaction, Definition(), files);
  }

  void SetUp() override { Create({{"delta.checkpointInterval", "5"}}); }

  static LedgerEntry Entry(const std::string& key) {
    return {key, 10, 20, ~uint64_t{0}, 30, 40, "file:" + key, "path", false, false, "copy"};
  }

  static Result<StagedEntries> Stage(const Ledger& ledger, const std::vector<LedgerEntry>& entries) {
    auto next = entries.begin();
    return ledger.Stage([&] { return next == entries.end() ? std::nullopt : std::optional(*next++); });
  }

  static Result<std::vector<std::shared_ptr<const LedgerEntry>>> Find(const Ledger& ledger, Strings keys) {
    std::ranges::sort(keys);
    return ledger.Find(std::vector<std::string_view>(keys.begin(), keys.end()));
  }

  Status Load(Strings keys, LoadKind kind = LoadKind::kNewFiles) {
    std::ranges::sort(keys);
    const ChangeBuilder build = [&](const Snapshot& table) -> Result<std::optional<Changes>> {
      const Ledger ledger = TRY(Ledger::Open(table));
      TRY(ledger.CheckKnown(kind));
      const auto found = TRY(Find(ledger, keys));
      Changes changes{.operation = "COPY INTO"};
      std::vector<LedgerEntry> entries;
      for (size_t i = 0; i < keys.size(); ++i) {
        if (found[i] && kind != LoadKind::kForce) continue;
        entries.push_back(Entry(keys[i]));
        entries.back().marked = kind == LoadKind::kMarkLoaded;
        if (!entries.back().marked) changes.adds.push_back({.path = EncodeFilePath(keys[i]) + "." + NewUuid()});
      }
      if (entries.empty() && !ledger.in_doubt()) return std::nullopt;
      changes.txns = {TRY(ledger.Record(TRY(Stage(ledger, entries)), kind))};
      return changes;
    };
    TRY(CommitToTable(TRY(Snapshot::Open(storage.env(), location)), build));
    return {};
  }

  Ledger Open() { return Must(Ledger::Open(Latest())); }

  // Those of the keys that the ledger holds.
  Strings Held(const Strings& keys) {
    Strings held;
    for (const auto& entry : Must(Find(Open(), keys))) {
      if (entry) held.push_back(entry->key);
    }
    return held;
  }

  // The keys whose rows the table holds, as often as it holds them.
  Strings Rows() {
    Strings keys = Paths();
    for (std::string& path : keys) path.resize(path.rfind('.'));
    std::ranges::sort(keys);
    return keys;
  }

  void ForeignRestore(int64_t version, const std::optional<Properties>& parameters = {}) {
    const Snapshot target = Must(Snapshot::Open(storage.env(), location, version));
    const std::vector<AddFile> then = Must(target.Files());
    const std::vector<AddFile> now = Must(Latest().Files());
    Actions actions{.metadata = target.metadata()};
    actions.commit_info = {.operation = "RESTORE",
                           .parameters = parameters.value_or(Properties{{"version", std::to_string(version)}})};
    for (const AddFile& file : then) {
      if (!std::ranges::contains(now, file.path, &AddFile::path)) actions.adds.push_back(file);
    }
    for (const AddFile& file : now) {
      if (!std::ranges::contains(then, file.path, &AddFile::path)) actions.removes.push_back(MakeRemoveFile(file, 0));
    }
    ForeignCommit(actions);
  }

  void ForeignReplace(std::vector<AddFile> files) {
    Must(TryCommit(Latest(), Must(ReplacementOf(Latest(), Definition(), std::move(files)))));
  }

  const Strings abc = {"a", "b", "c"};
};

TEST_F(LedgerTest, FindsTheNewestEntryWithItsVersion) {
  Must(Load({"a", "\xFF%41"}));
  Append("foreign.0");
  Must(Load({"a"}, LoadKind::kForce));
  for (int i = 0; i < 8; ++i) {
    const auto found = Must(Find(Open(), {"a", "absent", "\xFF%41"}));
    EXPECT_EQ(found[0]->version, 3);
    EXPECT_FALSE(found[1]);
    LedgerEntry expected = Entry("\xFF%41");
    expected.version = 1;
    expected.loaded_micros = found[2]->loaded_micros;
    EXPECT_EQ(*found[2], expected);
    EXPECT_NEAR(expected.loaded_micros, SystemClock().NowMicros(), 600e6);
    Must(Load({Format("more-{}", i)}));
  }
}

TEST_F(LedgerTest, KeepsFewSegments) {
  Strings all;
  for (int load = 0; load < 70; ++load) {
    Strings keys(load == 3 ? 9000 : 1 + (load % 3));
    for (std::string& key : keys) all.push_back(key = Format("{}-{}", all.size() % 97, all.size()));
    Must(Load(keys, LoadKind::kMarkLoaded));
    EXPECT_LE(Open().manifest().segments.size(), 14);
  }
  EXPECT_EQ(Held(all).size(), all.size());
}

TEST_F(LedgerTest, FindsMovedFilesAndSkipsSegmentsThatCannotMatch) {
  Must(Load({"/in/a.csv", "/in/b.csv", "/old/a.csv"}));
  const Ledger ledger = Open();
  EXPECT_EQ(Must(ledger.KeysOfLookalikes(std::vector<FileTraits>{{"/x/b.csv", "", 11, 20}, {"/x/a.csv", "", 10, 21}})),
            (Strings{"/in/a.csv", "/old/a.csv"}));
  storage.on_open = [](const std::string& path) { ADD_FAILURE() << path; };
  Must(ledger.KeysOfLookalikes(std::vector<FileTraits>{{"/x/a.csv", "", 10, 2'000'000}}));
  Must(Find(ledger, {"/a", "/z"}));
}

TEST_F(LedgerTest, StagedEntriesOutliveAConflict) {
  const Ledger first = Open();
  const StagedEntries staged = Must(Stage(first, {Entry("a")}));
  Must(first.Record(staged, LoadKind::kNewFiles));
  Must(Load({"b"}));
  EXPECT_EQ(Held(abc), Strings{"b"});
  EXPECT_TRUE(Open().Continues(first));
  Must(TryCommit(Latest(), {.txns = {Must(Open().Record(staged, LoadKind::kNewFiles))}}));
  EXPECT_EQ(Must(Find(Open(), {"a"}))[0]->version, 2);
}

TEST_F(LedgerTest, AMissingOrDamagedFileIsAnError) {
  Must(Load({"a"}));
  const std::string segment = LedgerPath(location, Open().manifest().segments[0].name);
  const std::string manifest = LedgerPath(location, Format("m-{}.json", CurrentManifestId(Latest()).value()));
  Must(storage.Replace(segment, "X" + Must(ReadWholeFile(storage, segment)).substr(1)));
  EXPECT_TRUE(Contains(ErrorOf(Load({"a"})), "its checksum is wrong"));
  Must(storage.Delete(segment));
  EXPECT_TRUE(Contains(ErrorOf(Load({"z"})), segment + " is missing"));
  Must(storage.Replace(manifest, R"({"formatVersion":3})"));
  EXPECT_TRUE(Contains(ErrorOf(Load({"a"})), "Upgrade Lakeload"));
  Must(storage.Replace(manifest, "{"));
  EXPECT_TRUE(Contains(ErrorOf(Load({"a"})), "is damaged"));
  Must(storage.Delete(manifest));
  EXPECT_TRUE(Contains(ErrorOf(Load({"a"})), manifest + " is missing"));
  Must(Replace());
  EXPECT_EQ(Held(abc), Strings{});
}

TEST_F(LedgerTest, AnyFlippedBitInAManifestIsAnError) {
  Must(Load({"a"}));
  const Snapshot table = Latest();
  const int64_t id = CurrentManifestId(table).value();
  const std::string whole = Must(ReadWholeFile(storage, ManifestPath(table, id)));
  for (size_t bit = 0; bit < 8 * whole.size(); ++bit) {
    std::string flipped = whole;
    flipped[bit / 8] = static_cast<char>(flipped[bit / 8] ^ (1 << (bit % 8)));
    folder.Write(Format("table/_ledger/m-{}.json", id), flipped);
    ASSERT_TRUE(Contains(ErrorOf(Ledger::Open(table)), "LEDGER_CORRUPT")) << flipped;
  }
}

TEST_F(LedgerTest, RestoreUndoesLoadsButNotMarks) {
  Must(Load({"a"}));
  Must(Load({"b"}));
  Must(Load({"c"}, LoadKind::kMarkLoaded));
  const Ledger before = Open();
  ForeignRestore(1);
  EXPECT_EQ(Held(abc), (Strings{"a", "c"}));
  EXPECT_FALSE(Open().Continues(before));
  ForeignRestore(0);
  EXPECT_EQ(Held(abc), Strings{"c"});
  Must(Load(abc));
  EXPECT_EQ(Rows(), (Strings{"a", "b"}));
  EXPECT_FALSE(Open().Continues(before));
}

TEST_F(LedgerTest, AnUnclearRestoreStopsLoads) {
  Must(Load({"a"}));
  Must(CommitToTable(Latest(), TruncationOf));
  Must(Load({"b"}));
  // Versions 0 and 2 are both empty, but only one has loaded `a`.
  ForeignRestore(2, Properties{{"version", ""}, {"timestamp", "2020-01-01 10:00:00.0"}});
  EXPECT_TRUE(Contains(ErrorOf(Load(abc)), "which loads the RESTORE of version 4 undid"));
  ForeignRestore(2);
  EXPECT_EQ(ErrorOf(Load({"b"})), "no error");
  EXPECT_EQ(Held(abc), (Strings{"a", "b"}));
}

TEST_F(LedgerTest, AnUnclearRestoreAcrossAReplaceStopsLoads) {
  Must(Load({"a"}));
  Must(Load({"b"}));
  Must(CommitToTable(Latest(), TruncationOf));
  ForeignRestore(1);
  ForeignReplace({});
  Must(WriteCheckpoint(Latest()));
  Must(TryCommit(Latest(), {.operation = "COPY INTO", .txns = {Must(Open().Record({}, LoadKind::kNewFiles))}}));
  ForeignRestore(1, Properties{{"version", ""}, {"timestamp", "2020-01-01 10:00:00.0"}});
  DeleteCommitsBefore(5);
  EXPECT_TRUE(Contains(ErrorOf(Load(abc)), "which loads the RESTORE of version 7 undid"));

  // Without rows, the table must not pass for a replaced one.
  Must(TryCommit(Latest(), {.operation = "TRUNCATE", .removes = {MakeRemoveFile(Must(Latest().Files()).at(0), 0)}}));
  ASSERT_TRUE(Must(Latest().Files()).empty());
  EXPECT_TRUE(Contains(ErrorOf(Load(abc)), "which loads the RESTORE of version 7 undid"));
}

TEST_F(LedgerTest, ARestoreVouchesForNoLedgerBehindARestoreThatLeftTheLog) {
  Must(Load({"a"}));
  Must(Load({"b"}));
  ForeignRestore(1);
  Append("foreign.0");
  Must(WriteCheckpoint(Latest()));
  const Snapshot target = Latest();
  Must(Load({"c"}));
  EXPECT_EQ(Must(RestorationOf(Latest(), target)).txns.size(), 1);
  // The manifest that the target points to still holds `b`.
  DeleteCommitsBefore(target.version());
  EXPECT_TRUE(Must(RestorationOf(Latest(), target)).txns.empty());
}

TEST_F(LedgerTest, KeepsTheSegmentsThatARestoreBringsBack) {
  for (const char* key : {"a", "b", "c", "d", "e"}) Must(Load({key}));
  ForeignRestore(3);
  DeleteCommitsBefore(5);
  for (const FileInfo& file : Must(UnusedLedgerFiles(Latest(), Must(storage.List(LedgerPath(location, ""))))))
    Must(storage.Delete(file.path));
  EXPECT_EQ(Held({"a", "b", "c", "d", "e"}), abc);
}

TEST_F(LedgerTest, TheTimeOfARestoreDecidesBetweenEqualVersions) {
  Must(Load({"a"}));
  SystemClock().SleepMicros(20'000);
  Must(CommitToTable(Latest(), TruncationOf));
  const int64_t millis = Latest().modified_micros() / 1000;
  Must(Load({"b"}));
  ForeignRestore(2, Properties{{"datetime", std::to_string(millis)}});
  EXPECT_FALSE(Open().in_doubt());
  EXPECT_EQ(Held(abc), Strings{"a"});
}

TEST_F(LedgerTest, WarnsWhenARestoreCouldGoUnseen) {
  Must(Load({"a"}));
  for (int i = 0; i < 4; ++i) Append(std::to_string(i));
  EXPECT_FALSE(Open().notice());
  DeleteCommitsBefore(5);
  EXPECT_TRUE(Open().notice());
  EXPECT_EQ(Held(abc), Strings{"a"});
}

TEST_F(LedgerTest, ReplaceEmptiesTheHistoryOnlyWithTheRows) {
  Must(Load({"a"}));
  const Ledger before = Open();
  Must(CommitToTable(Latest(), TruncationOf));
  Must(Replace({{.path = "new.0"}}));
  EXPECT_EQ(Held(abc), Strings{"a"});
  EXPECT_FALSE(Open().in_doubt());
  EXPECT_FALSE(Open().Continues(before));
  Must(Replace());
  Append("foreign.0");
  Must(Load(abc));
  EXPECT_EQ(Rows(), (Strings{"a", "b", "c", "foreign"}));
}

TEST_F(LedgerTest, AForeignReplaceWithRowsStopsLoads) {
  Must(Load({"a"}));
  ForeignReplace({});
  EXPECT_EQ(Held(abc), Strings{});
  Must(Load({"b"}));
  ForeignReplace({{.path = "new.0"}});
  EXPECT_TRUE(Contains(ErrorOf(Load(abc)), "Another engine replaced the table"));
  Must(Load({"b"}, LoadKind::kMarkLoaded));
  Must(Load(abc));
  EXPECT_EQ(Rows(), (Strings{"a", "c", "new"}));
}

TEST_F(LedgerTest, ADatabricksHistoryStopsLoadsUntilFilesAreMarked) {
  folder.Write("table/_delta_log/_copy_into_log/0", "");
  Must(Load({"a"}, LoadKind::kForce));
  EXPECT_TRUE(Contains(ErrorOf(Load(abc)), "'markLoaded'"));
  Must(Load({"b"}, LoadKind::kMarkLoaded));
  Must(Load(abc));
  EXPECT_EQ(Rows(), (Strings{"a", "c"}));
}

TEST_F(LedgerTest, EachWriteMayFail) {
  for (const Fault fault : {Fault::kFail, Fault::kLoseReply, Fault::kLoseRequest, Fault::kSendTwice}) {
    for (const bool lasts : {false, true}) {
      for (int failing = 0, writes = 1; failing < writes; ++failing) {
        SCOPED_TRACE(Format("fault {}, lasting {}, at write {}", std::to_underlying(fault), lasts, failing));
        location = folder / NewUuid();
        SetUp();
        // The fifth load merges segments and writes a checkpoint.
        for (const char* key : {"a", "b", "c", "d"}) Must(Load({key}));
        writes = 0;
        storage.on_write = [&](const std::string&) {
          ++writes;
          return writes == failing + 1 || (lasts && writes > failing) ? fault : Fault::kNone;
        };
        const Status status = Load({"e"});
        storage.on_write = FaultyStorage().on_write;
        if (!ErrorOf(status).contains(kCommitOutcomeUnknown.name)) {
          EXPECT_EQ(Rows().size(), status ? 5 : 4);
        }
        // A fault can cut the load short. Only a load that ends before the failing write ends the loop.
        if (writes > failing) writes = failing + 2;
        Must(Load({"a", "b", "c", "d", "e"}));
        ASSERT_EQ(Rows(), (Strings{"a", "b", "c", "d", "e"}));
      }
    }
  }
}

TEST_F(LedgerTest, RacingLoadersLoadEachFileOnce) {
  Strings keys;
  for (int i = 10; i < 40; ++i) keys.push_back(std::to_string(i));
  std::vector<std::jthread> loaders(4);
  for (unsigned seed = 0; seed < 4; ++seed) {
    loaders[seed] = std::jthread([&, seed] {
      Strings order = keys;
      std::ranges::shuffle(order, std::mt19937(seed));
      for (size_t i = 0; i < order.size(); i += 2) EXPECT_EQ(ErrorOf(Load({order[i], order[i + 1]})), "no error");
    });
  }
  loaders.clear();
  EXPECT_EQ(Rows(), keys);
}

TEST_F(LedgerTest, FollowsTheRowsThroughRandomRestoresAndReplaces) {
  Strings keys;
  for (int i = 10; i < 40; ++i) keys.push_back(std::to_string(i));
  for (unsigned seed = 0; seed < 5; ++seed) {
    SCOPED_TRACE(Format("seed {}", seed));
    location = folder / NewUuid();
    SetUp();
    std::mt19937 random(seed);
    for (int step = 0; step < 40; ++step) {
      const auto past = static_cast<int64_t>(random() % (Latest().version() + 1));
      switch (random() % 10) {
        case 0: ForeignRestore(past); break;
        case 1: ForeignRestore(past, Paths().empty() || past == 0 ? std::nullopt : std::optional(Properties())); break;
        case 2: Must(Replace()); break;
        default: Must(Load({keys[random() % keys.size()]}));
      }
      ASSERT_EQ(Held(keys), Rows()) << "step " << step;
    }
  }
}

}  // namespace
}  // namespace lakeload
