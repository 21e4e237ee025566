#include "sources/files/load.h"

#include <arrow/record_batch.h>

#include <filesystem>
#include <fstream>

#include "delta/data_files.h"
#include "formats/parquet/reader.h"
#include "support/table_fixture.h"

namespace lakeload {
namespace {

class LoadTest : public TableFixture {
 protected:
  Result<LoadResult> Copy(Env env) {
    const FileKeys paths = {std::identity(), [](std::string_view key) { return std::string(key); }};
    const LoadRequest request{.selection = {.root = folder / "in", .shown_root = "in"}, .keys = paths};
    Monitor monitor;
    const auto catalog = Must(Catalog::Open(LocalEnv(), folder / "warehouse"));
    const Resolver resolver(*catalog);
    Engine engine(catalog->warehouse(), monitor);
    return Load({env, resolver, monitor}, engine, Must(Snapshot::Open(env, location)), request);
  }

  std::vector<int64_t> Ids() {
    std::vector<int64_t> ids;
    for (const std::string& path : Paths()) {
      const auto batches =
          Must(Must(ParquetReader::Open(Must(storage.Open(ResolveFilePath(location, path)))))->Read(Latest().schema()));
      while (const BatchPtr batch = Must(batches->Next())) {
        for (int64_t row = 0; row < batch->num_rows(); ++row) ids.push_back(ValueAt(*batch->column(0), row).integer());
      }
    }
    std::ranges::sort(ids);
    return ids;
  }

  void Land(int64_t id) { folder.Write(Format("in/{}.csv", id), Format("id\n{}\n", id)); }
};

TEST_F(LoadTest, AFaultAtAnyWriteLoadsAllOrNothing) {
  Create({{"delta.checkpointInterval", "1"}});
  std::vector<int64_t> expected;
  for (const Fault fault : {Fault::kFail, Fault::kLoseReply, Fault::kLoseRequest, Fault::kSendTwice}) {
    int writes = 1;
    for (int faulty = 0; faulty < writes; ++faulty) {
      const std::vector<int64_t> before = expected;
      Land(expected.emplace_back(std::ssize(expected)));
      writes = 0;
      storage.on_write = [&](const std::string&) { return writes++ == faulty ? fault : Fault::kNone; };
      const Result<LoadResult> loaded = Copy(storage.env());
      storage.on_write = [](const std::string&) { return Fault::kNone; };
      if (loaded || loaded.error().error_class != kCommitOutcomeUnknown.name) {
        ASSERT_EQ(Ids(), loaded ? expected : before) << ErrorOf(loaded);
      }
      Must(Copy(LocalEnv()));
      ASSERT_EQ(Ids(), expected);
      if (!loaded) ++writes;
    }
  }
  EXPECT_GT(expected.size(), 20U);
}

TEST_F(LoadTest, TheLoserOfARaceLoadsOnlyWhatIsLeft) {
  Create();
  Land(1);
  Land(2);
  std::filesystem::create_directory(folder / "in/more");
  std::filesystem::rename(folder / "in/2.csv", folder / "in/more/2.csv");
  bool raced = false;
  storage.on_write = [&](const std::string& path) {
    if (path.contains("_delta_log") && !std::exchange(raced, true)) {
      std::filesystem::rename(folder / "in/more", folder / "in/_more");
      EXPECT_EQ(Must(Copy(LocalEnv())).rows, 1);
      std::filesystem::rename(folder / "in/_more", folder / "in/more");
    }
    return Fault::kNone;
  };
  EXPECT_EQ(Must(Copy(storage.env())).rows, 1);
  EXPECT_EQ(Ids(), (std::vector<int64_t>{1, 2}));
}

TEST_F(LoadTest, AFileThatGrowsWhileItsRowsAreWrittenIsLeftWhole) {
  Create();
  Land(0);
  std::string content = "id\n";
  // Enough for a row group, which is written while the file is still being read.
  constexpr int64_t kRows = 1'200'000;
  for (int64_t i = 0; i < kRows; ++i) content += "1\n";
  const std::string path = folder.Write("in/growing.csv", content);
  storage.on_write = [&](const std::string&) {
    if (!content.empty()) std::ofstream(path, std::ios::app) << "1\n";
    content.clear();
    return Fault::kNone;
  };
  EXPECT_EQ(Must(Copy(storage.env())).rows, 1);
  EXPECT_EQ(Ids(), std::vector<int64_t>{0});
  EXPECT_EQ(Must(Copy(storage.env())).rows, kRows + 1);
}

}  // namespace
}  // namespace lakeload
