#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "delta/actions.h"
#include "types/data_type.h"
#include "types/value.h"

// Actions as the JSON lines of a commit and as the rows of a checkpoint.

namespace lakeload {

inline constexpr std::string_view kCorruptLog = "DELTA_LOG_CORRUPT";

/// Which actions a reader wants. Skipping the rest is what keeps a snapshot cheap to open.
enum class ActionScope : uint8_t {
  kCommitInfo,
  /// Protocol, metadata and `txn`.
  kTableState,
  /// All that a checkpoint holds.
  kAllState,
  /// That, and `cdc`.
  kChangeFeed,
};

/// What table features add to a commit's `commitInfo`.
struct CommitMarks {
  /// Its timestamp is the in-commit timestamp. When a commit is read, that one takes the other's place.
  bool has_in_commit_timestamp = false;
  std::optional<bool> preserves_row_ids;
};

/// `path` is for messages.
Result<Actions> ActionsFromJson(std::string_view lines, ActionScope scope, std::string_view path);
std::string ActionsToJson(const Actions& actions, const CommitMarks& marks = {});

/// A struct column for each kind of action in the scope.
Schema ActionColumns(ActionScope scope);
/// Adds the action that `value`, from the column named `kind`, stands for.
void AddActionValue(std::string_view kind, const Value& value, Actions& actions);
/// Calls `visit` with the column name and value of each action, in the order in which a commit lists them.
void VisitActionValues(const Actions& actions, const std::function<void(std::string_view, Value)>& visit);

}  // namespace lakeload
