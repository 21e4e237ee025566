#pragma once

#include <optional>
#include <span>

#include "formats/source/survey.h"
#include "ledger/stream_checkpoint.h"
#include "sources/files/stream/stream_options.h"

namespace lakeload {

/// The columns of a stream of files, and how they evolve.
class StreamSchema {
 public:
  /// Without a location nothing is stored.
  StreamSchema(Env env, const Monitor& monitor, FileStreamOptions options, std::optional<std::string> location)
      : env_(env), monitor_(monitor), options_(std::move(options)), location_(std::move(location)) {}

  /// Takes up what other processes have stored.
  Status Refresh();
  [[nodiscard]] bool is_known() const { return stored_.has_value(); }

  /// For a stream without a schema: infers and stores one from the last of these files, if they show any column.
  Status Infer(std::span<const SourceFile* const> files, const ReadRequest& request);

  /// For planning a batch of these files. With kSample, reading fails with kSchemaDrift where they call for a change;
  /// kWhole then makes it, or fails as the mode says. A first schema is only a draft until Confirm.
  Result<SourceSchema> ForBatch(std::span<const SourceFile* const> files, const ReadRequest& request,
                                SurveyDepth depth);
  /// Stores the draft. False if another process was first, whose schema then holds.
  Result<bool> Confirm();

 private:
  struct Draft {
    StoredSchema schema;
    /// A column has shown no value, and is only assumed to be STRING.
    bool assumes_types = false;
  };

  Result<Draft> Survey(std::span<const SourceFile* const> files, const ReadRequest& request, SurveyDepth depth);
  Status KeepRemarks(std::vector<ReadColumn> added, const ReadRequest& request, SurveyDepth depth);
  Status Evolve(std::span<const SourceFile* const> files, const ReadRequest& request);
  [[nodiscard]] Result<SourceSchema> ColumnsOf(const StoredSchema& schema, const ReadRequest& request) const;
  [[nodiscard]] bool MayGainColumns() const {
    return options_.evolution == EvolutionMode::kAddNewColumns || options_.evolution == EvolutionMode::kWidenTypes;
  }

  Env env_;
  const Monitor& monitor_;
  FileStreamOptions options_;
  std::optional<std::string> location_;
  std::optional<StoredSchema> stored_;
  std::optional<StoredSchema> draft_;
  // Of the last survey, for the batch that brings its columns into the table.
  std::map<std::string, InferenceRemarks> remarks_;
  std::map<std::string, std::string> aliases_;
};

/// Inference looks at no more than the newest so many files, and bytes.
inline constexpr size_t kSchemaSampleFiles = 1000;
inline constexpr int64_t kSchemaSampleBytes = int64_t{50} << 30;

/// The columns that a stream has, or would start with, and no rows. The last is the hidden `_metadata`.
Result<BoundQuery> DescribeFileStream(const PlanContext& context, const SqlSource& source, const Relation& relation);

}  // namespace lakeload
