// What every Storage must do. It runs on a local folder, or in the bucket that LAKELOAD_TEST_BUCKET names.

#include <atomic>
#include <random>
#include <thread>

#include "base/random.h"
#include "cloud/cloud_storage.h"
#include "storage/path.h"
#include "support/support.h"

namespace lakeload {
namespace {

using Names = std::vector<std::string>;

class StorageContract : public testing::Test {
 protected:
  std::string At(std::string_view name) { return JoinPath(root, name); }
  std::string Content(std::string_view name) { return Must(ReadWholeFile(storage, At(name))); }
  void Put(std::string_view name, std::string_view content) { Must(storage.Replace(At(name), content)); }

  CloudStorage storage{LocalStorage(), SystemClock()};
  TempFolder local;
  const std::string bucket = EnvironmentVariable("LAKELOAD_TEST_BUCKET");
  const std::string root = bucket.empty() ? local / "root" : JoinPath(bucket, NewUuid());
};

std::string Noise(size_t size) {
  std::string bytes(size, '\0');
  for (size_t i = 0; i < size; ++i) bytes[i] = static_cast<char>((i * i >> 7) + (i >> 16));
  return bytes;
}

TEST_F(StorageContract, TellsFilesFromFoldersAndFromNothing) {
  EXPECT_FALSE(Must(storage.Stat(root)));
  EXPECT_EQ(storage.List(root).error().error_class, kPathNotFound.name);
  EXPECT_EQ(storage.Open(At("a")).error().error_class, kPathNotFound.name);
  Put("a", "12");
  Put("b/c/d", "");
  Put("b.x", "");
  EXPECT_TRUE(Must(storage.Stat(At("b/c"))).value().is_folder);
  EXPECT_FALSE(Must(storage.Stat(At("b/c/d"))).value().is_folder);
  EXPECT_EQ(Must(storage.ListNames(root, "")), (Names{"a", "b", "b.x"}));
  EXPECT_EQ(Must(storage.ListNames(root, "b")), (Names{"b", "b.x"}));
  EXPECT_EQ(Must(storage.ListNames(root, "b.x")), Names{"b.x"});
  const FileInfo listed = Must(storage.List(root))[0];
  const FileInfo found = Must(storage.Stat(At("a"))).value();
  EXPECT_EQ(std::tie(listed.path, listed.size, listed.modified_micros, listed.version),
            std::tie(found.path, found.size, found.modified_micros, found.version));
  EXPECT_NEAR(found.modified_micros, SystemClock().NowMicros(), 60'000'000);
}

TEST_F(StorageContract, KeepsOddNames) {
  const Names names = {"#1?.csv", "100%25 +&=,;:@", "<a>'b'", "São 😀"};
  for (const std::string& name : names) Put(name + "/" + name, name);
  EXPECT_EQ(Must(storage.ListNames(root, "")), names);
  for (const std::string& name : names) {
    EXPECT_EQ(Must(storage.ListNames(At(name), "")), Names{name});
    EXPECT_EQ(Content(name + "/" + name), name);
  }
}

TEST_F(StorageContract, NeverMixesTwoVersions) {
  Put("a", "old content");
  const std::unique_ptr<InputFile> file = Must(storage.OpenListed(Must(storage.List(root))[0]));
  Put("a", "new content");
  std::string bytes(11, '\0');
  if (file->ReadAt(0, bytes)) {
    EXPECT_EQ(bytes, "old content");
  } else {
    EXPECT_TRUE(Must(file->HasChanged()));
  }
}

TEST_F(StorageContract, ReadsAnyRangeOfALargeFile) {
  const std::string content = Noise((17 << 20) + 5);
  const std::unique_ptr<OutputFile> output = Must(storage.Create(At("large")));
  for (size_t at = 0; at < content.size(); at += 3'000'001)
    Must(output->Append(std::string_view(content).substr(at, 3'000'001)));
  Must(output->Close());
  EXPECT_TRUE(Content("large") == content);
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): each run is the same.
  const std::unique_ptr<InputFile> file = Must(storage.Open(At("large")));
  std::array<size_t, 3> readers = {0, 5 << 20, content.size() - 900'000};
  for (int i = 0; i < 200; ++i) {
    size_t& next = readers.at(random() % readers.size());
    if (random() % 30 == 0) next = random() % content.size();
    std::string bytes(random() % 300'000, '\0');
    bytes.resize(Must(file->ReadAt(static_cast<int64_t>(next), bytes)));
    ASSERT_TRUE(bytes == content.substr(next, bytes.size()) && (!bytes.empty() || next == content.size())) << next;
    next += bytes.size();
  }
}

TEST_F(StorageContract, KeepsOnlyFilesThatWereClosed) {
  for (const size_t size : {size_t{10}, size_t{9} << 20}) {
    Must(Must(storage.Create(At("a")))->Append(Noise(size)));
    EXPECT_FALSE(Must(storage.Stat(At("a"))));
  }
  std::unique_ptr<OutputFile> held = Must(storage.Hold(At("held")));
  EXPECT_TRUE(Must(storage.Stat(At("held"))));
  held.reset();
  EXPECT_FALSE(Must(storage.Stat(At("held"))));
}

TEST_F(StorageContract, OneOfManyRacingPutsWins) {
  std::atomic<int> winners = 0;
  std::atomic<int> winner = -1;
  {
    std::vector<std::jthread> threads(8);
    for (int i = 0; i < 8; ++i) {
      threads[i] = std::jthread([&, i] {
        if (Must(storage.PutIfAbsent(At("log/0"), std::to_string(i))) != PutOutcome::kCreated) return;
        ++winners;
        winner = i;
      });
    }
  }
  EXPECT_EQ(winners, 1);
  EXPECT_EQ(Content("log/0"), std::to_string(winner));
  EXPECT_EQ(Must(storage.ListNames(At("log"), "")), Names{"0"});
}

TEST_F(StorageContract, CopiesOverAFileOnlyWhenAllowed) {
  Put("a", "old");
  const std::string source = local.Write("source", "new");
  EXPECT_EQ(storage.Copy(source, At("a"), false).error().error_class, "PATH_ALREADY_EXISTS");
  EXPECT_EQ(Content("a"), "old");
  Must(storage.Copy(source, At("a"), true));
  Must(storage.Copy(At("a"), local / "back", false));
  EXPECT_EQ(Must(ReadWholeFile(storage, local / "back")), "new");
}

TEST_F(StorageContract, DeletesOnlyWhatIsNamed) {
  for (const char* name : {"a/b/c", "a/d", "ab", "e"}) Put(name, "x");
  Must(storage.DeleteTree(At("a")));
  Must(storage.Delete(At("e")));
  Must(storage.Delete(At("missing")));
  EXPECT_EQ(Must(storage.ListNames(root, "")), Names{"ab"});
}

TEST_F(StorageContract, DeletesAFileOnlyIfUnchanged) {
  Put("a", "old");
  const FileInfo old = Must(storage.List(root))[0];
  Put("a", "newer");
  EXPECT_FALSE(Must(storage.DeleteIfUnchanged(old)));
  const FileInfo newer = Must(storage.List(root))[0];
  EXPECT_TRUE(Must(storage.DeleteIfUnchanged(newer)));
  EXPECT_FALSE(Must(storage.Stat(At("a"))));
  EXPECT_FALSE(Must(storage.DeleteIfUnchanged(newer)));
}

TEST(CloudUrlTest, GivesEachLocationOneSpelling) {
  EXPECT_EQ(CanonicalUrl("S3A://bucket//a/./b/../c/"), "s3://bucket/a/c");
  EXPECT_EQ(CanonicalUrl("gs://bucket/a?[b]/x:y@z"), "gs://bucket/a?[b]/x:y@z");
  EXPECT_EQ(CanonicalUrl("wasbs://box@Shop.blob.core.windows.net/A"), "abfss://box@shop.dfs.core.windows.net/A");
  for (const char* url :
       {"s3://key:hunter2@bucket/a", "s3://key:hun/ter2@bucket", "s3://bucket/a?X-Amz-Signature=hunter2",
        "s3://bucket/..", "s3:///a", "abfss://box@shop.dfs.core.windows.net/a?sv=1&sig=hunter2",
        "abfss://box@shop.dfs.core.windows.net.example/a", "abfss://box", "ftp://u:hunter2@host"}) {
    const Result<std::string> refused = CanonicalUrl(url);
    ASSERT_FALSE(refused) << url;
    EXPECT_FALSE(refused.error().message.contains("ter2")) << url;
  }
}

}  // namespace
}  // namespace lakeload
