#include <sys/stat.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>

#include "storage/path.h"
#include "support/support.h"

namespace lakeload {
namespace {

using Names = std::vector<std::string>;

class LocalStorageTest : public testing::Test {
 protected:
  Names NamesIn(const std::string& path) { return Must(storage.ListNames(path, "")); }
  std::string Content(std::string_view name) { return Must(ReadWholeFile(storage, folder / name)); }

  Storage& storage = LocalStorage();
  TempFolder folder;
};

TEST_F(LocalStorageTest, GivesEachLocationOneSpelling) {
  const std::string file = folder.Write("real/a.csv", "");
  std::filesystem::create_directory_symlink(folder / "real", folder / "link");
  for (const std::string& spelling :
       {folder / "link/a.csv", folder / "real/../real/./a.csv", "file:" + file, "file://" + file}) {
    EXPECT_EQ(Must(storage.Canonical(spelling)), file) << spelling;
  }
  EXPECT_EQ(Must(storage.Canonical(folder / "link/not/yet/")), folder / "real/not/yet");
}

TEST_F(LocalStorageTest, RefusesAUrlWithoutRepeatingIt) {
  const std::string error = ErrorOf(storage.Canonical("ftp://user:secret@127.0.0.1/data"));
  EXPECT_TRUE(Contains(error, "[UNSUPPORTED_STORAGE]"));
  EXPECT_FALSE(error.contains("secret"));
}

TEST_F(LocalStorageTest, ListsFilesAndFoldersInOrder) {
  folder.Write("b.csv", "123");
  folder.Write("a/inner.csv", "");
  std::filesystem::create_symlink(folder / "nowhere", folder / "dangling");
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);

  const std::vector<FileInfo> entries = Must(storage.List(folder.path()));
  ASSERT_EQ(entries.size(), 2);
  EXPECT_TRUE(entries[0].is_folder);
  EXPECT_EQ(entries[1].path, folder / "b.csv");
  EXPECT_EQ(entries[1].size, 3);
  EXPECT_EQ(Must(storage.ListNames(folder.path(), "b.csv")), (Names{"b.csv", "dangling", "pipe"}));
  EXPECT_TRUE(Contains(ErrorOf(storage.Open(folder / "pipe")), "not a regular file"));
  EXPECT_TRUE(Contains(ErrorOf(storage.List(folder / "missing")), kPathNotFound.name));
  EXPECT_FALSE(Must(storage.Stat(folder / "b.csv/below")));
}

TEST_F(LocalStorageTest, ReadsTheFileThatWasOpened) {
  const auto file = Must(storage.Open(folder.Write("a", "first")));
  EXPECT_FALSE(Must(file->HasChanged()));
  Must(storage.Replace(folder / "a", "second version"));
  std::string buffer(10, '-');
  EXPECT_EQ(Must(file->ReadAt(2, buffer)), 3);
  EXPECT_EQ(buffer, "rst-------");
}

TEST_F(LocalStorageTest, NoticesAWriter) {
  std::ofstream writer(folder / "a");
  const auto file = Must(storage.Open(folder / "a"));
  EXPECT_NE(file->IsOpenForWriting(), false);
  writer << "more";
  writer.close();
  EXPECT_NE(file->IsOpenForWriting(), true);
  EXPECT_TRUE(Must(file->HasChanged()));
}

TEST_F(LocalStorageTest, KeepsOnlyFilesThatWereClosed) {
  Must(Must(storage.Create(folder / "new/abandoned"))->Append("x"));
  const auto kept = Must(storage.Create(folder / "new/kept"));
  Must(kept->Append("y"));
  Must(kept->Close());
  EXPECT_TRUE(Contains(ErrorOf(storage.Create(folder / "new/kept")), "PATH_ALREADY_EXISTS"));
  EXPECT_EQ(NamesIn(folder / "new"), Names{"kept"});
  EXPECT_EQ(Content("new/kept"), "y");
}

TEST_F(LocalStorageTest, OneOfManyRacingPutsWins) {
  std::atomic<int> winners = 0;
  std::atomic<int> winner = -1;
  std::vector<std::jthread> threads(8);
  for (int i = 0; i < 8; ++i) {
    threads[i] = std::jthread([&, i] {
      if (storage.PutIfAbsent(folder / "log/entry", std::to_string(i)) != PutOutcome::kCreated) return;
      ++winners;
      winner = i;
    });
  }
  threads.clear();
  EXPECT_EQ(winners, 1);
  EXPECT_EQ(Content("log/entry"), std::to_string(winner));
  EXPECT_EQ(NamesIn(folder / "log"), Names{"entry"});
}

TEST_F(LocalStorageTest, CopiesOverAFileOnlyWhenAllowed) {
  const std::string large((1 << 20) + 5, 'x');
  folder.Write("from", large);
  folder.Write("to", "old");
  EXPECT_TRUE(Contains(ErrorOf(storage.Copy(folder / "from", folder / "to", false)), "PATH_ALREADY_EXISTS"));
  EXPECT_EQ(Content("to"), "old");
  Must(storage.Copy(folder / "from", folder / "to", true));
  EXPECT_EQ(Content("to"), large);
  EXPECT_EQ(NamesIn(folder.path()), (Names{"from", "to"}));
}

TEST_F(LocalStorageTest, DeletesATreeWithoutFollowingLinks) {
  folder.Write("outside/keep", "x");
  folder.Write("tree/inner/file", "");
  std::filesystem::create_directory_symlink(folder / "outside", folder / "tree/link");
  Must(storage.DeleteTree(folder / "tree"));
  Must(storage.Delete(folder / "tree"));
  EXPECT_EQ(NamesIn(folder.path()), Names{"outside"});
  EXPECT_EQ(Content("outside/keep"), "x");
}

TEST(PathTest, ComparesWholeNames) {
  EXPECT_TRUE(IsWithin("/a/b/c", "/a/b"));
  EXPECT_FALSE(IsWithin("/a/bc", "/a/b"));
  EXPECT_EQ(RelativePath("/a/b/c", "/"), "a/b/c");
  EXPECT_EQ(ParentPath("/a"), "/");
  EXPECT_EQ(JoinPath("/", "a"), "/a");
}

}  // namespace
}  // namespace lakeload
