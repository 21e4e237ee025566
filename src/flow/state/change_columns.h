#pragma once

#include "flow/flow.h"

namespace lakeload {

/// Names the state that all AUTO CDC flows of a table share.
inline constexpr auto kChangesState = "changes";
inline constexpr std::string_view kStartColumn = "__START_AT";
inline constexpr std::string_view kEndColumn = "__END_AT";

/// What the source of an AUTO CDC flow writes its rows for: the columns that changes can set, with the table's types
/// and expectations, and room for each change's sequence and operation.
Result<BatchTarget> TargetForChanges(const BatchTarget& target);

/// How a batch of changes maps onto its table.
struct ChangeColumns {
  /// With the columns that the batch adds.
  Metadata metadata;
  Schema table;
  /// Those of the table's columns that changes can set, the keys first.
  Schema values;
  size_t key_count = 0;
  DataType sequence_type;
  /// By their index in `values`, those that the flow's query gives.
  std::map<size_t, GivenColumn> given;
  std::vector<size_t> tracked;
  std::vector<size_t> ignoring_nulls;

  static Result<ChangeColumns> Of(const AutoCdc& changes, const BatchTarget& target, const BatchOutput& batch,
                                  Clock& clock);

  /// Differs between flows that cannot share a table's state.
  [[nodiscard]] std::string Shape(const AutoCdc& changes) const;
};

}  // namespace lakeload
