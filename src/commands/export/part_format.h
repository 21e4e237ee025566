#pragma once

#include <map>
#include <memory>
#include <string>

#include "formats/parquet/writer.h"
#include "plan/binder.h"

namespace lakeload {

/// One file of an export. Without Finish it never appears.
class PartWriter {
 public:
  virtual ~PartWriter() = default;
  virtual Status Write(const arrow::RecordBatch& batch) = 0;
  virtual Status Finish() = 0;
};

/// How an export's rows become files. The lines of CSV and JSON are those of to_csv and to_json.
class PartFormat {
 public:
  /// `name` and the options' keys are in lower case.
  static Result<PartFormat> For(const PlanContext& context, const std::string& name,
                                std::map<std::string, std::string> options, std::span<const BoundColumn> columns);

  /// What the query must give for a PartWriter: the columns themselves, or their line.
  [[nodiscard]] const TypedExprs& selected() const { return selected_; }
  /// Such as `.csv.gz`.
  [[nodiscard]] const std::string& ending() const { return ending_; }
  [[nodiscard]] Result<std::unique_ptr<PartWriter>> Open(std::unique_ptr<OutputFile> file) const;

 private:
  Status SetParquet(const std::map<std::string, std::string>& options, const std::string& compression);
  Status SetText(const PlanContext& context, const std::string& name, std::map<std::string, std::string> options);

  Schema schema_;
  TypedExprs selected_;
  std::string ending_;
  std::optional<ParquetWriteOptions> parquet_;
  bool is_gzip_ = false;
  std::string header_;
  std::string line_end_ = "\n";
};

Status CheckNamesDiffer(const Schema& schema);
/// Fails for columns that a Parquet file cannot have.
Status CheckParquetTypes(const Schema& schema);

}  // namespace lakeload
