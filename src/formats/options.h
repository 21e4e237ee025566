#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/monitor.h"
#include "formats/file_format.h"
#include "types/text/text_rules.h"

namespace lakeload {

struct CsvOptions {
  /// Nothing where the file is to show it.
  std::optional<bool> header;
  /// Without `header`: there is one, unless the first row looks like data, which is an error.
  bool assumes_header = false;
  std::optional<std::string> separator;
  std::optional<char> quote = '"';
  /// Besides a doubled quote.
  std::optional<char> escape;
  std::optional<char> comment;
  /// The user has said what quotes mean, so a quoted line break is one, whatever the lines look like.
  bool states_quote = false;
  int64_t skip_rows = 0;
  /// The user has said where the table starts.
  bool states_skip_rows = false;
  /// Nothing where a last row of totals is an error.
  std::optional<int64_t> skip_footer;
  /// The text stands for a sheet: its text cells are in quotes, and the others are spelled plainly.
  bool is_sheet = false;
  std::string empty_value;
  bool trim_leading = false;
  bool trim_trailing = false;
  int64_t max_columns = kMaxColumns;
  int64_t max_chars = -1;
};

struct JsonOptions {
  bool single_quotes = true;
  bool non_numeric_numbers = true;
  bool comments = false;
  bool unquoted_names = false;
  bool control_characters = false;
  bool leading_zeros = false;
  bool any_escape = false;
  bool primitives_as_string = false;
  bool prefers_decimal = false;
  bool infer_timestamps = false;
  bool drop_null_fields = false;
  bool multi_line = false;
};

/// For JSON whose records are events of change data capture.
struct ChangeOptions {
  bool is_debezium = false;
  /// Only the changes of tables whose names end so.
  std::optional<std::string> table;
  /// A value that an event leaves out as unchanged is NULL, and no fault.
  bool nulls_unavailable = false;
};

struct XmlOptions {
  std::optional<std::string> row_tag;
  std::string attribute_prefix = "_";
  std::string value_tag = "_VALUE";
  bool exclude_attributes = false;
  bool trim = true;
  bool ignore_namespace = false;
};

struct ExcelOptions {
  std::optional<std::string> data_address;
  bool ignore_missing_sheet = false;
};

/// Which calendar dates before 1582 are in, where a file does not say.
enum class RebaseMode : uint8_t { kCorrected, kLegacy, kException };

enum class ParserMode : uint8_t { kUnstated, kPermissive, kDropMalformed, kFailFast };

inline constexpr std::string_view kRescuedData = "_rescued_data";

/// What becomes of records and files that do not fit.
struct FaultOptions {
  ParserMode mode = ParserMode::kUnstated;
  std::optional<std::string> rescued_column;
  std::optional<std::string> corrupt_column;
  /// With a rescued column: a name in another letter case is rescued.
  bool case_sensitive = true;
  std::optional<std::string> bad_records_path;
  bool ignore_corrupt_files = false;
  /// Without a mode, a record that does not fit goes to the rejects, as in a stream.
  bool rejects_by_default = false;

  [[nodiscard]] bool SkipsCorruptFiles() const { return ignore_corrupt_files || bad_records_path; }
};

struct SchemaOptions {
  /// Both as the user wrote them.
  std::optional<std::string> given;
  std::optional<std::string> hints;
  /// The VARIANT column that takes each record whole.
  std::optional<std::string> single_variant;
  /// Nothing for all `name=value` folders.
  std::optional<std::vector<std::string>> folder_columns;
  /// From schemaEvolutionMode.
  std::optional<bool> rescues;
};

struct ListingOptions {
  std::optional<bool> recursive;
  std::optional<std::string> name_filter;
  /// A glob over the paths inside an archive.
  std::optional<std::string> member_filter;
  /// As the user wrote them, since the time zone may be set later.
  std::optional<DatetimeText> modified_after;
  std::optional<DatetimeText> modified_before;
  std::optional<bool> ignore_missing_files;
  /// Otherwise a `*` that starts a name in the path may stand for folders too.
  bool strict_glob = true;
};

struct ReadOptions {
  FileFormat format = FileFormat::kCsv;
  ListingOptions listing;
  SchemaOptions schema;
  FaultOptions faults;
  TextRules text;
  bool infer_types = false;
  /// Whether new columns may come from any file, or only from the first.
  bool merge_schema = true;
  std::optional<std::string> null_value;
  /// Nothing for UTF-8, or what a byte-order mark says.
  std::optional<std::string> encoding;
  /// In lower case. A file's content tells it, whatever this says.
  std::optional<std::string> compression;
  /// Nothing for any of CR, LF and CRLF.
  std::optional<char> line_end;

  /// EXCEL has these too.
  CsvOptions csv;
  JsonOptions json;
  ChangeOptions changes;
  XmlOptions xml;
  ExcelOptions excel;
  bool whole_text = false;
  std::optional<std::string> avro_schema;
  RebaseMode datetime_rebase = RebaseMode::kCorrected;
  RebaseMode int96_rebase = RebaseMode::kCorrected;
};

/// Checks and applies one of Databricks' format options. Names ignore letter case. An option of another format than
/// `options.format` has no effect, and the monitor is told so.
Status SetReadOption(ReadOptions& options, std::string_view name, std::string_view value, const Monitor& monitor = {});
/// Refuses options that contradict each other.
Status CheckReadOptions(const ReadOptions& options);

struct OptionReference {
  std::string_view name;
  /// With commas between them.
  std::string formats;
  std::string_view default_value;
  std::string_view meaning;
};
/// Every option, those that are refused too.
std::vector<OptionReference> ListReadOptions();

/// `true` or `false`, in any letter case.
Result<bool> ParseFlag(std::string_view name, std::string_view value);

}  // namespace lakeload
