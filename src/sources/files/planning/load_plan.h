#pragma once

#include <optional>
#include <vector>

#include "flow/write_plan.h"
#include "formats/source/survey.h"
#include "plan/binder.h"
#include "sql/query.h"

namespace lakeload {

/// How a statement turns the columns of files into those of a table.
struct LoadShape {
  /// What the spans point into.
  SqlSource source;
  /// Of the path, for errors about all of the files.
  SourceSpan source_span;
  /// Empty for all columns.
  std::vector<SelectItem> select;
  std::optional<Expr> where;
  /// In place of the select list, for a stream: its STREAM relation gives the files' columns.
  QueryPtr query;
  bool by_position = false;
  std::vector<Identifier> columns;
  /// The table may gain columns.
  bool merge_schema = false;
  /// Its columns may get wider types.
  bool widens_types = false;
  ReadOptions options;
  /// As SQL spells it, for advice.
  std::string table_name;
  /// Of a stream, for the rejects that cannot be traced to one file.
  std::string shown_root;
};

/// The files of a load, as the one source of a query. Whoever runs that sets `read`.
struct LoadSource final : RowSource {
  Schema columns;
  std::function<Result<StreamPtr>(std::span<const size_t> columns)> read;

  [[nodiscard]] const Schema& schema() const override { return columns; }
  Result<int64_t> EstimateRows() override { return 1'000'000; }
  Result<SourceParts> Read(std::vector<size_t> picks) override {
    return SourceParts{1, [this, picks = std::move(picks)](size_t) { return read(picks); }};
  }
};

/// Its inputs are the columns of `whole`'s result, or else those that are read.
struct LoadPlan : WritePlan {
  /// For a select list that does not work row by row, as one with an aggregate or a window: it runs once, over all
  /// files.
  struct WholeQuery {
    /// Has the columns that are read.
    std::shared_ptr<LoadSource> source;
    BoundQuery query;
  };

  ReadRequest read;
  std::optional<WholeQuery> whole;
  /// Of a stream: as PathColumnOf.
  std::string path_column;
  /// What users should know once the load has committed.
  std::vector<std::string> notices;
};

/// The table's column that the select list fills with `_metadata.file_path`, or with all of `_metadata`. Empty if none.
std::string PathColumnOf(const LoadShape& shape, const Schema& table);

/// A request without columns, for surveying the files.
Result<ReadRequest> SurveyRequest(const PlanContext& context, const LoadShape& shape, const Schema& table);

/// Reading by a plan from a sample fails with kSchemaDrift where the rest of the files would have given another.
Result<LoadPlan> PlanLoad(const PlanContext& context, const LoadShape& shape, const Schema& table,
                          const SourceSchema& source);

}  // namespace lakeload
