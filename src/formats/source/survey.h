#pragma once

#include <span>
#include <string>
#include <vector>

#include "formats/source/slices.h"

namespace lakeload {

/// The columns of some files.
struct SourceSchema {
  /// With kInferred. One that showed no value is VOID, but after all records it is STRING, unless the format is JSON.
  std::vector<ReadColumn> columns;
  SurveyDepth depth = SurveyDepth::kSample;
  bool has_broken_record = false;
  /// For a stream, whose schema is settled before a batch: what in the files is schema drift.
  bool may_gain_columns = false;
  bool may_change_types = false;
  /// As in ReadRequest.
  std::map<std::string, std::string> aliases;
  /// If all records were looked at: the files in slices whose starts are known.
  std::vector<Task> tasks;
};

/// What the content shows. Files that are still being written are left out, and so are those that are corrupt and may
/// be.
Result<SourceSchema> SurveyFiles(Env env, std::span<const SourceFile* const> files, const ReadRequest& request,
                                 SurveyDepth depth, const Monitor& monitor);

/// Adds the columns that `name=value` folders give, whose types are always inferred.
Status AddFolderColumns(std::span<const SourceFile* const> files, const ReadOptions& options,
                        std::vector<ReadColumn>& columns);

/// Settles how a file writes its numbers, from all of its columns, those that the request does not read too. The
/// result is the same for every range of the file. Checking the currencies takes a pass over all of it.
Result<NumberConventions> SettleNumbers(const ReadRequest& request, InputFile& file, bool checks_currencies);

}  // namespace lakeload
