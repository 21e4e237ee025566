#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <vector>

#include "machine.h"

namespace lakeload::simulation {

using Json = nlohmann::json;
/// A row is known by its id: `source.edition.index`.
using Ids = std::multiset<std::string>;

inline constexpr const char* kTable = "/t";
inline constexpr const char* kLog = "/t/_delta_log";
inline constexpr int kRowsInASource = 2;

std::string InTable(std::string_view relative, std::string_view table = kTable);
std::string CommitFile(int64_t version, std::string_view table = kTable);
/// Only some sources have the column `extra`.
inline bool HasExtra(int source) { return source % 3 != 1; }

struct Version {
  std::string content;
  std::string operation;
  int64_t micros = 0;
  Json protocol;
  Json metadata;
  /// The `add` actions, by path.
  std::map<std::string, Json> files;
  /// The manifest that the log points to, and then its segments and its sinks' state.
  std::vector<std::string> ledger;
  /// What there should be.
  Ids rows;
  std::set<int> loaded;
};

/// Judges each commit as it appears. It reads the log and the rows with none of the product's code.
class Oracle {
 public:
  /// Is given all rows of the table after each commit, and its `commitInfo`. Without one, each load must add whole
  /// sources that are new.
  using Judge = std::function<void(const Ids& rows, const Json& info)>;

  explicit Oracle(Machine& machine, Judge judge = {}, std::string table = kTable)
      : machine_(machine), judge_(std::move(judge)), table_(std::move(table)) {}

  void OnPut(const std::string& path, Actor* by);
  void OnPowerLoss();
  /// The actor has been told that its commits succeeded.
  void Acknowledge(const Actor& actor);
  /// The newest version has all the files that it names, whole.
  void CheckBytes();
  /// A reader that knows only the files gets the rows that there should be.
  void CheckRows();

  [[nodiscard]] const std::vector<Version>& versions() const { return versions_; }
  [[nodiscard]] const Version& head() const { return versions_.back(); }
  /// The newest version that no power loss may take away.
  [[nodiscard]] int64_t acknowledged() const { return acknowledged_; }
  /// The versions of the checkpoints that are in the log.
  [[nodiscard]] std::vector<int64_t> Checkpoints() const;

 private:
  std::vector<std::string> ReadColumn(const std::string& path, const std::string& column);
  const Ids& RowsOf(const std::string& file);
  void Apply(const Json& action, Version& next, Ids& added);
  void JudgeLoad(const Ids& added, Version& next);

  Machine& machine_;
  Judge judge_;
  std::string table_;
  std::string log_ = InTable("_delta_log", table_);
  std::vector<Version> versions_;
  int64_t acknowledged_ = 0;
  std::map<std::string, Ids> rows_by_file_;
  // Of each file that a commit has named, as it was then.
  std::map<std::string, size_t> sizes_;
};

}  // namespace lakeload::simulation
