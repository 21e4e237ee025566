#include "catalog/catalog.h"

#include <filesystem>

#include "catalog/resolver.h"
#include "catalog/sqlite_file.h"
#include "support/support.h"

namespace lakeload {
namespace {

class CatalogTest : public testing::Test {
 protected:
  std::string CreateVolume(const std::string& name, const std::string& location = {}) {
    const CatalogObject volume{ObjectKind::kVolume, {"main", "default", name}, location, !location.empty()};
    Must(catalog->Create(volume, [](const std::string& path) { return LocalStorage().CreateFolder(path); }));
    return Must(catalog->Get(volume.kind, volume.name)).location;
  }

  Result<ResolvedPath> Resolve(std::string_view text) { return Resolver(*catalog).ResolvePath(text); }

  TempFolder folder;
  std::unique_ptr<Catalog> catalog = Must(Catalog::Open(LocalEnv(), folder / "w"));
};

TEST_F(CatalogTest, AMovedWarehouseKeepsItsVolumesAndKeys) {
  const std::string key = catalog->KeyOf(CreateVolume("v") + "/a.csv");
  catalog.reset();
  std::filesystem::rename(folder / "w", folder / "moved");
  catalog = Must(Catalog::Open(LocalEnv(), folder / "moved"));

  const std::string path = Must(Resolve("/Volumes/main/default/v/a.csv")).path;
  EXPECT_TRUE(path.starts_with(folder / "moved/volumes/"));
  EXPECT_EQ(catalog->KeyOf(path), key);
  EXPECT_EQ(catalog->PathOf(key), path);
  EXPECT_EQ(catalog->KeyOf(folder / "moved2/a.csv"), folder / "moved2/a.csv");
  EXPECT_EQ(catalog->PathOf(folder / "moved2/a.csv"), folder / "moved2/a.csv");
}

TEST_F(CatalogTest, EverySpellingOfAVolumePathIsOnePath) {
  CreateVolume("v", folder / "landing");
  for (const char* text : {"/Volumes/main/default/v/A*.csv", "dbfs:/Volumes/MAIN/default/V//x/../A*.csv/"}) {
    const ResolvedPath path = Must(Resolve(text));
    EXPECT_EQ(path.path, folder / "landing/A*.csv");
    EXPECT_EQ(path.shown, "/Volumes/main/default/v/A*.csv");
  }
  for (const char* text : {"/Volumes/main/default/v/x/../../v", "/Volumes/main/default", "/Volumes/../a/b/c"}) {
    EXPECT_TRUE(Contains(ErrorOf(Resolve(text)), "[INVALID_VOLUME_PATH]"));
  }
  EXPECT_EQ(Must(Resolve("file:" + folder / "./landing")).shown, folder / "landing");
}

TEST_F(CatalogTest, AFailedPreparationLeavesNoName) {
  const CatalogObject table{ObjectKind::kTable, {"main", "default", "t"}};
  EXPECT_EQ(ErrorOf(catalog->Create(table, [](const std::string&) -> Status { return Fail("X", "No."); })), "[X] No.");
  EXPECT_FALSE(Must(catalog->Find(table.kind, table.name)));
  EXPECT_TRUE(Must(catalog->Create(table)));
  EXPECT_FALSE(Must(catalog->Create(table)));
}

TEST_F(CatalogTest, AnotherProcessFinishesAnInterruptedDrop) {
  const std::string managed = CreateVolume("managed");
  const std::string external = CreateVolume("external", folder / "w/mine");
  std::filesystem::create_directory_symlink(external, managed + "/link");
  const std::string kept = folder.Write("w/mine/a.csv", "a");
  EXPECT_TRUE(Must(catalog->Drop(ObjectKind::kCatalog, {"main"}, true, /*purges=*/true)));

  Must(Must(Catalog::Open(LocalEnv(), folder / "w"))->EmptyTrash());
  EXPECT_FALSE(std::filesystem::exists(managed));
  EXPECT_TRUE(std::filesystem::exists(kept));
}

TEST_F(CatalogTest, ADropSparesNamesThatStartAlike) {
  for (const char* name : {"a", "a-b", "ab", "a0"}) Must(catalog->Create({ObjectKind::kCatalog, {name}}));
  Must(catalog->Drop(ObjectKind::kCatalog, {"a"}, true));
  EXPECT_FALSE(Must(catalog->Find(ObjectKind::kSchema, {"a", "default"})));
  for (const char* name : {"a-b", "ab", "a0"}) EXPECT_TRUE(Must(catalog->Find(ObjectKind::kSchema, {name, "default"})));
}

TEST_F(CatalogTest, RefusesAFileItCannotRead) {
  Must(Must(SqliteFile::Open(folder / "w/catalog.sqlite"))->Run("PRAGMA user_version = 99"));
  EXPECT_TRUE(Contains(ErrorOf(Catalog::Open(LocalEnv(), folder / "w")), "[UNSUPPORTED_CATALOG_VERSION]"));
  folder.Write("bad/catalog.sqlite", std::string(4096, 'x'));
  EXPECT_TRUE(Contains(ErrorOf(Catalog::Open(LocalEnv(), folder / "bad")), "[CATALOG_CORRUPT]"));
}

}  // namespace
}  // namespace lakeload
