#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "delta/log/log_segment.h"
#include "delta/table_changes.h"
#include "support/faulty_storage.h"
#include "support/support.h"

namespace lakeload {

using Strings = std::vector<std::string>;

// A table whose log names data files that do not exist.
class TableFixture : public testing::Test {
 protected:
  static TableDefinition Definition(Properties properties = {}) {
    return {.schema = {{"id", TypeKind::kLong}}, .properties = std::move(properties)};
  }

  static Changes Adding(std::string path) { return {.operation = "WRITE", .adds = {{.path = std::move(path)}}}; }

  void Create(Properties properties = {}) {
    ASSERT_TRUE(Must(CreateTable(storage.env(), location, Definition(std::move(properties)))));
  }

  Snapshot Latest() { return Must(Snapshot::Open(storage.env(), location)); }

  void Append(std::string path) {
    ASSERT_EQ(Must(TryCommit(Latest(), Adding(std::move(path)))), CommitOutcome::kCommitted);
  }

  // Commits without any check, as another engine might.
  void ForeignCommit(const Actions& actions) {
    Must(storage.Replace(CommitPath(location, Latest().version() + 1), ActionsToJson(actions)));
  }

  void DeleteCommitsBefore(int64_t version) {
    for (int64_t old = 0; old < version; ++old) Must(storage.Delete(CommitPath(location, old)));
  }

  Strings Paths() {
    Strings paths;
    for (const AddFile& file : Must(Latest().Files())) paths.push_back(file.path);
    std::ranges::sort(paths);
    return paths;
  }

  TempFolder folder;
  std::string location = folder / "table";
  FaultyStorage storage;
};

}  // namespace lakeload
