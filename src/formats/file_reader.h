#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <map>
#include "base/monitor.h"
#include "formats/options.h"
#include "formats/read_fault.h"
#include "formats/schema_evidence.h"
#include "storage/storage.h"
#include "types/arrays.h"

namespace lakeload {

enum class ColumnOrigin : uint8_t {
  kContent,
  /// A `name=value` folder above the file or, where there is none, the content.
  kFolder,
  /// A field of `_metadata` or, without a name, all of it.
  kMetadata,
  kRescued,
  kCorruptRecord,
};

/// What matters of a column's values only if the type that they show is used.
struct InferenceRemarks {
  /// The values have two readings.
  std::optional<Error> doubt;
  std::string notice;
  /// As in TextEvidence.
  bool has_styled_number = false;
  bool has_decimal_comma = false;
};

/// One column of the batches. One that a file lacks is `if_missing`. Several may read the same column of the file,
/// if all of them are primitive.
struct ReadColumn {
  std::string name;
  DataType type;
  ColumnOrigin origin = ColumnOrigin::kContent;
  /// Only CSV is given casts.
  Conversion conversion = Conversion::kExact;
  /// With kInferred and a nested type: the part of it that was given.
  DataType declared;
  /// Of to_date and to_timestamp.
  std::optional<DatetimePattern> pattern;
  Value if_missing;
  /// How the `declared` part is converted.
  Conversion declared_conversion = Conversion::kExact;
  InferenceRemarks remarks;

  [[nodiscard]] bool IsInFile() const { return origin == ColumnOrigin::kContent || origin == ColumnOrigin::kFolder; }
};

Schema SchemaOf(const std::vector<ReadColumn>& columns);

size_t CountLeaves(const Schema& schema);

/// What helps to tell a file's header from its rows.
struct HeaderHints {
  /// The names that a header would have, in lower case and sorted.
  std::vector<std::string> names;
  /// Columns are `_c0`, `_c1` and so on, even under a header.
  bool by_position = false;
  /// With `by_position`: where the file's columns go, in order. Each file must have that many.
  std::vector<std::string> targets;
  /// The names of the columns of a file that has no header, in place of `_c0`, `_c1` and so on.
  std::vector<std::string> headerless_names;
  /// The columns that earlier files have filled, as they are spelled. A file's names are matched with these.
  std::vector<std::string> columns;
  /// The columns and fields that are given as a MAP or a VARIANT, so that the names below them are data.
  std::vector<std::pair<std::vector<std::string>, TypeKind>> maps;
};

/// How one whole file writes its numbers.
struct NumberConventions {
  NumberStyle style = NumberStyle::kUnknown;
  /// Whether no column of numbers has two currencies. Nothing until a value has raised the question.
  std::optional<bool> keeps_to_one_currency;

  bool operator==(const NumberConventions&) const = default;
};

struct ReadRequest {
  ReadOptions options;
  HeaderHints hints;
  std::vector<ReadColumn> columns;
  /// The session's, for casts.
  TimeZone zone;
  /// Set if every column is wanted: one that is neither read nor listed here is then a ReadFault.
  std::optional<std::vector<std::string>> unwanted;
  /// Such columns are rescued, and so are the fields that a struct's type lacks. Otherwise the columns are schema
  /// drift, and so are the fields, in a column with kInferred.
  bool rescues_extras = false;
  /// A value that an inferred type cannot hold is no schema drift, but does not fit.
  bool has_final_types = false;
  /// A name in another letter case is another name.
  bool case_sensitive = false;
  /// A broken record is schema drift, since it would have given the files a corrupt-record column.
  bool may_gain_corrupt_column = false;
  /// The types were inferred from all records, so what does not fit is no news of the schema.
  bool has_seen_all_records = false;
  /// A WHERE may leave out a row of totals, whose label it must then be able to see.
  bool has_filter = false;
  /// The table's numbers came with decimal commas, so no format makes a point likely.
  bool has_met_decimal_comma = false;
  /// A sheet's number cells are read as NULL.
  bool reads_only_text = false;
  /// Of the current file, once a value has needed them.
  std::optional<NumberConventions> numbers;
  /// Other spellings of columns' names, such as `order id` for `order_id`. Both are in lower case.
  std::map<std::string, std::string> aliases;
  /// As SQL spells it, for advice.
  std::string table_name;

  /// What a name is matched by.
  [[nodiscard]] std::string MatchKey(std::string_view name) const;
  /// Whether a column of the file that is not read is a ReadFault.
  [[nodiscard]] bool IsExtra(std::string_view name) const;
};

TextRules RulesFor(Conversion conversion, const ReadRequest& request,
                   const std::optional<DatetimePattern>& pattern = {});

/// For text that does not fit. The caller adds where it stands.
ReadFault MisfitFault(Misfit misfit, std::string_view text, const DataType& type, const TextRules& rules);

/// For a file whose header or schema has a column that is schema drift.
Failure NewColumnFailure(const std::string& path, std::string_view column);

Failure TooManyColumnsFailure(const std::string& path);

/// The records of a file that start in these bytes.
struct ByteRange {
  int64_t begin = 0;
  int64_t end = INT64_MAX;
  /// Where the first of them starts, if that is known. Otherwise the reader guesses, and the caller has to check
  /// ReadSummary::first_record against the range before.
  std::optional<int64_t> first_record;
};

struct ReadSummary {
  /// Offsets of the first record at or after the range's begin, and after its end. kNoRecord if there is none.
  static constexpr int64_t kNoRecord = INT64_MAX;
  int64_t first_record = kNoRecord;
  int64_t next_record = kNoRecord;
  int64_t empty_rows = 0;
  /// The format or the separator is one that goes with a decimal point.
  bool suggests_point = false;
  /// What users should know of the file. Each is a sentence that the names of files will follow.
  std::vector<std::string> notes;

  void Note(std::string note);
};

enum class SurveyDepth : uint8_t { kSample, kWhole };

/// Reads files of one format, one after another. The request and the current file must outlive their use.
///
/// A file that cannot be entered in the middle gives all its records to the range that starts at 0, and none to others.
class FileReader {
 public:
  /// The request's columns are all in the file.
  static Result<std::unique_ptr<FileReader>> For(const ReadRequest& request);
  virtual ~FileReader() = default;

  virtual Status Start(InputFile& file, const ByteRange& range) = 0;
  /// A row for each record, whatever its faults, which are added in any order. Null at the end of the range.
  virtual Result<BatchPtr> Next(ReadFaults& faults) = 0;
  /// The line on which a row of the last batch starts or, in a file without lines, its number. Both count from 1.
  virtual Result<int64_t> LineOf(int64_t row) = 0;
  /// That row's record, as the file has it or else as JSON.
  virtual Result<std::string> RecordOf(int64_t row) = 0;
  /// Of the current range, so far.
  [[nodiscard]] virtual const ReadSummary& summary() const = 0;

  /// Adds the range's columns and, if the options infer types, what its values show. Ignores the request's columns.
  virtual Status Survey(InputFile& file, const ByteRange& range, SurveyDepth depth, SchemaEvidence& evidence,
                        const Monitor& monitor) = 0;
};

}  // namespace lakeload
