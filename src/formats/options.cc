#include "formats/options.h"

#include <algorithm>
#include <charconv>
#include <utility>
#include <vector>

#include "base/text.h"
#include "formats/byte_stream.h"

namespace lakeload {
namespace {

// An option as the user gave it.
struct Setting {
  std::string_view name;
  std::string_view value;

  [[nodiscard]] Failure Invalid(std::string_view expected) const {
    return Fail("INVALID_OPTIONS.INVALID_VALUE", "The option {} is {}, but it must be {}.", name, Quoted(value),
                expected);
  }

  // Spark reads a backslash and a letter in these values as an escape, even after SQL has resolved its own.
  [[nodiscard]] std::string Unescaped() const {
    if (value == "\\u0000") return {'\0'};
    return ReplaceAll(ReplaceAll(ReplaceAll(ReplaceAll(value, "\\t", "\t"), "\\r", "\r"), "\\n", "\n"), "\\\\", "\\");
  }

  template <typename Flag>
  Status Into(Flag& target) const {
    target = TRY(ParseFlag(name, value));
    return {};
  }

  Status Into(std::string& target) const {
    target = value;
    return {};
  }

  Status Into(std::optional<std::string>& target) const { return Into(target.emplace()); }

  Status Into(int64_t& target, int64_t least, int64_t most) const {
    const auto [end, error] = std::from_chars(value.begin(), value.end(), target);
    if (error != std::errc() || end != value.end() || target < least || target > most) {
      return Invalid(Format("a whole number from {} to {}", least, most));
    }
    return {};
  }

  Status Into(std::optional<char>& target) const {
    const std::string text = Unescaped();
    if (text.size() > 1) return Invalid("one ASCII character, or empty for none");
    target = text.empty() || text[0] == '\0' ? std::nullopt : std::optional(text[0]);
    return {};
  }

  Status Into(std::optional<DatetimePattern>& target) const {
    target = TRY(DatetimePattern::Compile(value));
    return CheckFilePattern(*target);
  }

  Status Into(std::optional<DatetimeText>& target) const {
    target = ParseSqlTimestamp(value);
    if (!target) return Invalid("a timestamp such as '2026-10-24T08:30:00'");
    return {};
  }

  // For an option of which only one value can be honoured.
  [[nodiscard]] Status Only(std::string_view supported) const {
    if (EqualsIgnoreCase(value, supported)) return {};
    return Fail("UNSUPPORTED_OPTION", "Lakeload supports the option {} only as '{}'.", name, supported);
  }

  // `choices` name the enumerators from `first` on.
  template <typename Enum>
  Status Choose(Enum& target, std::string_view choices, int first = 0) const {
    for (const std::string_view choice : Split(choices, ' ')) {
      target = static_cast<Enum>(first++);
      if (EqualsIgnoreCase(choice, value)) return {};
    }
    return Invalid("one of " + ReplaceAll(choices, " ", ", "));
  }

  Status NameInto(std::optional<std::string>& target) const { return value.empty() ? Invalid("a name") : Into(target); }
};

Status SetSeparator(ReadOptions& options, Setting setting) {
  constexpr size_t kLongestSeparator = 32;
  const std::string& separator = options.csv.separator.emplace(setting.Unescaped());
  if (separator.empty() || separator.size() > kLongestSeparator) return setting.Invalid("1 to 32 bytes long");
  return {};
}

Status SetLineEnd(ReadOptions& options, Setting setting) {
  if (setting.Unescaped() == "\r\n") return {};
  if (setting.Unescaped().size() != 1) return setting.Invalid("one ASCII character or '\\r\\n'");
  return setting.Into(options.line_end);
}

Status SetEncoding(ReadOptions& options, Setting setting) {
  if (!IsKnownEncoding(setting.value)) return setting.Invalid("an encoding such as 'UTF-16' or 'windows-1252'");
  return setting.Into(options.encoding);
}

Status SetCompression(ReadOptions& options, Setting setting) {
  int choice = 0;
  TRY(setting.Choose(choice, "auto none uncompressed gzip gz zstd bzip2 bz2 xz zip tar"));
  options.compression = ToLower(setting.value);
  return {};
}

Status SetQuote(ReadOptions& options, Setting setting) {
  options.csv.states_quote = true;
  return setting.Into(options.csv.quote);
}

Status SetSkipRows(ReadOptions& options, Setting setting) {
  options.csv.states_skip_rows = true;
  return setting.Into(options.csv.skip_rows, 0, INT32_MAX);
}

Status SetLocale(ReadOptions& options, Setting setting) {
  const std::optional<NumberStyle> style = NumberStyleOfLocale(setting.value);
  if (!style) return setting.Invalid("a language tag such as 'en-US' or 'de-DE'");
  options.text.number_style = *style;
  return {};
}

Status SetTimeZone(ReadOptions& options, Setting setting) {
  options.text.zone = TRY(TimeZone::Named(setting.value));
  return {};
}

Status SetFolderColumns(ReadOptions& options, Setting setting) {
  std::vector<std::string>& names = options.schema.folder_columns.emplace();
  for (const std::string_view name : Split(setting.value, ',')) {
    if (!Trim(name).empty()) names.emplace_back(Trim(name));
  }
  return {};
}

Status SetEvolutionMode(ReadOptions& options, Setting setting) {
  int mode = 0;
  TRY(setting.Choose(mode, "none rescue addNewColumns addNewColumnsWithTypeWidening failOnNewColumns"));
  if (mode < 2) options.schema.rescues = mode == 1;
  return {};
}

Status SetHeaderRows(ReadOptions& options, Setting setting) {
  int64_t rows = 0;
  TRY(setting.Into(rows, 0, 1));
  options.csv.header = rows == 1;
  return {};
}

// Every value is looked at where the sample misleads, so no ratio changes the result.
Status CheckRatio(ReadOptions& /*options*/, Setting setting) {
  double ratio = 0;
  const bool is_number = std::from_chars(setting.value.begin(), setting.value.end(), ratio).ptr == setting.value.end();
  return is_number && ratio > 0 && ratio <= 1 ? Status() : setting.Invalid("above 0, and at most 1");
}

constexpr unsigned Bit(FileFormat format) { return 1U << std::to_underlying(format); }
constexpr unsigned kCsv = Bit(FileFormat::kCsv);
constexpr unsigned kJson = Bit(FileFormat::kJson);
constexpr unsigned kXml = Bit(FileFormat::kXml);
constexpr unsigned kExcel = Bit(FileFormat::kExcel);
constexpr unsigned kText = Bit(FileFormat::kText);
constexpr unsigned kParquet = Bit(FileFormat::kParquet);
constexpr unsigned kAvro = Bit(FileFormat::kAvro);
constexpr unsigned kTextual = kCsv | kJson | kXml | kExcel;
constexpr unsigned kAll = (Bit(FileFormat::kBinaryFile) << 1) - 1;
constexpr std::string_view kRebaseModes = "CORRECTED LEGACY EXCEPTION";

struct Option {
  std::string_view name;
  unsigned formats = kAll;
  std::string_view default_value;
  /// For the reference page and, where the option is refused, for the error.
  std::string_view meaning;
  /// Null for an option of Databricks that Lakeload lacks.
  Status (*apply)(ReadOptions&, Setting) = nullptr;
};

// clang-format off
#define APPLY(...) []([[maybe_unused]] ReadOptions& o, Setting s) { return s.__VA_ARGS__; }
constexpr auto kOptions = std::to_array<Option>({
    {"recursiveFileLookup", kAll, "true", "Whether plain subfolders are read.", APPLY(Into(o.listing.recursive))},
    {"pathGlobFilter", kAll, "", "A glob that file names must match.", APPLY(Into(o.listing.name_filter))},
    {"fileNamePattern", kAll, "", "The same as pathGlobFilter.", APPLY(Into(o.listing.name_filter))},
    {"archivePathFilter", kAll, "", "A glob that the members of an archive must match, as PATTERN is for files.",
     APPLY(Into(o.listing.member_filter))},
    {"modifiedAfter", kAll, "", "Only files with a later time.", APPLY(Into(o.listing.modified_after))},
    {"modifiedBefore", kAll, "", "Only files with an earlier time.", APPLY(Into(o.listing.modified_before))},
    {"ignoreMissingFiles", kAll, "", "Whether a file that is gone is passed over. By default a listed one is, and one in "
     "FILES is an error.", APPLY(Into(o.listing.ignore_missing_files))},
    {"useStrictGlobber", kAll, "true, but false in cloud_files", "If false, a * that starts a name in the path may "
     "stand for folders too.", APPLY(Into(o.listing.strict_glob))},
    {"ignoredPathSegmentRegex", kAll, "", "Refused. Choose files with PATTERN or pathGlobFilter."},
    {"partitionColumns", kAll, "all", "Which name=value folders become columns.", SetFolderColumns},
    {"schema", kAll, "", "The columns to read, such as 'id INT, name STRING'.", APPLY(NameInto(o.schema.given))},
    {"schemaHints", kAll, "", "Types in place of the inferred ones, such as 'id BIGINT, user.born DATE, "
     "tags.element INT'.", APPLY(Into(o.schema.hints))},
    {"mergeSchema", kAll, "true", "Whether any file may bring new columns, or only the first.",
     APPLY(Into(o.merge_schema))},
    {"schemaEvolutionMode", kAll, "", "none gives no rescued column, and rescue gives one. The other modes change "
     "nothing in one statement.", SetEvolutionMode},
    {"inferSchema", kCsv | kXml | kExcel, "true, but false for CSV in COPY INTO", "Whether types are inferred, or all "
     "are STRING.", APPLY(Into(o.infer_types))},
    {"inferColumnTypes", kTextual, "", "The same, also for JSON.", APPLY(Into(o.infer_types))},
    {"samplingRatio", kTextual, "1", "Checked, but changes no result: every value counts.", CheckRatio},
    {"mode", kAll, "", "PERMISSIVE keeps a bad record with NULLs, DROPMALFORMED drops it, and FAILFAST fails.",
     APPLY(Choose(o.faults.mode, "PERMISSIVE DROPMALFORMED FAILFAST", 1))},
    {"rescuedDataColumn", kAll, "_rescued_data where read_files infers", "The column for values that fit no other.",
     APPLY(NameInto(o.faults.rescued_column))},
    {"readerCaseSensitive", kAll, "true", "With a rescued column, whether a name in another letter case is rescued.",
     APPLY(Into(o.faults.case_sensitive))},
    {"columnNameOfCorruptRecord", kAll, "_corrupt_record", "The column for the text of a bad record.",
     APPLY(NameInto(o.faults.corrupt_column))},
    {"badRecordsPath", kAll, "", "A folder in which bad records and corrupt files are listed as JSON. They are not "
     "loaded.", APPLY(NameInto(o.faults.bad_records_path))},
    {"ignoreCorruptFiles", kAll, "false", "Whether a damaged file is passed over whole, until the next run.",
     APPLY(Into(o.faults.ignore_corrupt_files))},
    {"singleVariantColumn", kCsv | kJson | kXml, "", "The name of a VARIANT column that takes each record whole.",
     APPLY(NameInto(o.schema.single_variant))},
    {"compression", kAll, "from each file", "Checked, but changes no result: a file's content tells it.",
     SetCompression},
    {"encoding", kTextual | kText, "UTF-8", "The encoding, unless a byte-order mark tells it.", SetEncoding},
    {"charset", kTextual | kText, "", "The same as encoding.", SetEncoding},
    {"lineSep", kCsv | kJson | kText, "CR, LF or CRLF", "The one character that ends a line.", SetLineEnd},
    {"multiLine", kCsv | kJson | kXml, "false", "Records may span lines without it. With it, JSON is never read line "
     "by line.", APPLY(Into(o.json.multi_line))},
    {"locale", kAll, "from each file", "How text writes numbers: 1,234.5 for en-US, 1.234,5 for de-DE.", SetLocale},
    {"timeZone", kAll, "the session's", "The zone of timestamps that have none.", SetTimeZone},
    {"dateFormat", kAll, "", "The Java pattern of dates in text.", APPLY(Into(o.text.date_pattern))},
    {"timestampFormat", kAll, "", "The Java pattern of timestamps in text.", APPLY(Into(o.text.timestamp_pattern))},
    {"timestampNTZFormat", kTextual, "", "Refused. timestampFormat holds for both kinds of timestamp."},
    {"nullValue", kCsv | kXml | kExcel, "", "Text that stands for NULL.", APPLY(Into(o.null_value))},
    {"preferDate", kCsv | kXml | kExcel, "true", "Whether inference may give DATE.", APPLY(Into(o.text.prefer_date))},
    {"header", kCsv | kExcel, "true where read_files infers, else by the names", "Whether the first row names the "
     "columns.", APPLY(Into(o.csv.header))},
    {"skipRows", kCsv | kExcel, "from each file", "Lines to pass over before the header.", SetSkipRows},
    {"skipFooter", kCsv | kExcel, "", "Rows to drop at the end, not counting empty ones. With 0, a last row of totals "
     "is loaded.", APPLY(Into(o.csv.skip_footer.emplace(), 0, 1'000'000))},
    {"sep", kCsv | kExcel, "from each file", "What stands between fields.", SetSeparator},
    {"delimiter", kCsv | kExcel, "", "The same as sep.", SetSeparator},
    {"quote", kCsv, "\"", "The quote, or empty for none.", SetQuote},
    {"escape", kCsv, "", "What escapes a quote, besides doubling it; and, outside quotes, what MySQL escapes.",
     APPLY(Into(o.csv.escape))},
    {"charToEscapeQuoteEscaping", kCsv, "", "Refused. The escape character escapes itself."},
    {"comment", kCsv, "", "The character that starts a comment line.", APPLY(Into(o.csv.comment))},
    {"emptyValue", kCsv, "", "What an empty field in quotes stands for.", APPLY(Into(o.csv.empty_value))},
    {"nanValue", kCsv, "NaN", "Another spelling of NaN.", APPLY(Into(o.text.nan_text))},
    {"positiveInf", kCsv, "Inf", "Another spelling of infinity.", APPLY(Into(o.text.infinity_text))},
    {"negativeInf", kCsv, "-Inf", "The same for negative infinity.", APPLY(Into(o.text.negative_infinity_text))},
    {"ignoreLeadingWhiteSpace", kCsv, "false", "Whether space before a value is cut.", APPLY(Into(o.csv.trim_leading))},
    {"ignoreTrailingWhiteSpace", kCsv, "false", "The same for space after it.", APPLY(Into(o.csv.trim_trailing))},
    {"maxColumns", kCsv, "20480", "A lower limit on columns.", APPLY(Into(o.csv.max_columns, 1, kMaxColumns))},
    {"maxCharsPerColumn", kCsv, "-1", "A limit on a value's length.", APPLY(Into(o.csv.max_chars, -1, INT32_MAX))},
    {"enforceSchema", kCsv, "false", "Only false: a header's names always count.", APPLY(Only("false"))},
    {"unescapedQuoteHandling", kCsv, "RAISE_ERROR", "Only RAISE_ERROR: text after a closing quote makes a bad record.",
     APPLY(Only("RAISE_ERROR"))},
    {"allowSingleQuotes", kJson, "true", "Whether strings may stand in single quotes.",
     APPLY(Into(o.json.single_quotes))},
    {"allowNonNumericNumbers", kJson, "true", "Whether NaN and Infinity are numbers.",
     APPLY(Into(o.json.non_numeric_numbers))},
    {"allowComments", kJson, "false", "Whether // and /* */ are comments.", APPLY(Into(o.json.comments))},
    {"allowUnquotedFieldNames", kJson, "false", "Whether names may lack quotes.", APPLY(Into(o.json.unquoted_names))},
    {"allowUnquotedControlChars", kJson, "false", "Whether strings may hold tabs and the like unescaped.",
     APPLY(Into(o.json.control_characters))},
    {"allowNumericLeadingZeros", kJson, "false", "Whether 007 is a number.", APPLY(Into(o.json.leading_zeros))},
    {"allowBackslashEscapingAnyCharacter", kJson, "false", "Whether a backslash may stand before any character.",
     APPLY(Into(o.json.any_escape))},
    {"primitivesAsString", kJson, "false", "Whether numbers and truth values are inferred as STRING.",
     APPLY(Into(o.json.primitives_as_string))},
    {"prefersDecimal", kJson, "false", "Whether fractions are inferred as DECIMAL.", APPLY(Into(o.json.prefers_decimal))},
    {"inferTimestamp", kJson, "false", "Whether strings may be inferred as TIMESTAMP.",
     APPLY(Into(o.json.infer_timestamps))},
    {"dropFieldIfAllNull", kJson, "false", "Whether read_files leaves out a field without values, as COPY INTO does; "
     "and both, one with only empty arrays.", APPLY(Into(o.json.drop_null_fields))},
    {"changeFormat", kJson, "", "With debezium, each record is a change event, and gives the row that it changes.",
     APPLY(Choose(o.changes.is_debezium, "none debezium"))},
    {"sourceTable", kJson, "", "With changeFormat, the table whose changes are read, such as public.orders. It may "
     "end in *.", APPLY(NameInto(o.changes.table))},
    {"unavailableValues", kJson, "error", "With changeFormat, null gives NULL for a large value that an event leaves "
     "out.", APPLY(Choose(o.changes.nulls_unavailable, "error null"))},
    {"rowTag", kXml, "required", "The element that is a row.", APPLY(NameInto(o.xml.row_tag))},
    {"attributePrefix", kXml, "_", "What stands before an attribute's name.", APPLY(Into(o.xml.attribute_prefix))},
    {"valueTag", kXml, "_VALUE", "The field for text beside attributes or children.", APPLY(Into(o.xml.value_tag))},
    {"excludeAttribute", kXml, "false", "Whether attributes are left out.", APPLY(Into(o.xml.exclude_attributes))},
    {"ignoreSurroundingSpaces", kXml, "true", "Whether space around a value is cut.", APPLY(Into(o.xml.trim))},
    {"ignoreNamespace", kXml, "false", "Whether prefixes are cut from names.", APPLY(Into(o.xml.ignore_namespace))},
    {"rowValidationXSDPath", kXml, "", "Refused. Check rows with a schema and CHECK constraints."},
    {"dataAddress", kExcel, "from each workbook", "A sheet, a range or both, such as Sheet1!A1:D9. The sheet * "
     "is all.",
     APPLY(NameInto(o.excel.data_address))},
    {"headerRows", kExcel, "", "1 or 0: the same as header.", SetHeaderRows},
    {"operation", kExcel, "readSheet", "Only readSheet.", APPLY(Only("readSheet"))},
    {"ignoreMissingSheet", kExcel, "false", "Whether a workbook without the sheet has no rows, or is an error.",
     APPLY(Into(o.excel.ignore_missing_sheet))},
    {"wholeText", kText, "false", "Whether a file is one row.", APPLY(Into(o.whole_text))},
    {"avroSchema", kAvro, "", "An Avro schema, in JSON, that says which fields to read.", APPLY(NameInto(o.avro_schema))},
    {"datetimeRebaseMode", kParquet | kAvro, "CORRECTED", "For dates before 1582 in files that do not name their "
     "calendar: LEGACY is Julian, EXCEPTION fails.", APPLY(Choose(o.datetime_rebase, kRebaseModes))},
    {"int96RebaseMode", kParquet, "CORRECTED", "The same for INT96 timestamps.",
     APPLY(Choose(o.int96_rebase, kRebaseModes))},
});
#undef APPLY
// clang-format on

}  // namespace

Result<bool> ParseFlag(std::string_view name, std::string_view value) {
  const bool is_true = EqualsIgnoreCase(value, "true");
  if (!is_true && !EqualsIgnoreCase(value, "false")) return Setting{name, value}.Invalid("'true' or 'false'");
  return is_true;
}

Status SetReadOption(ReadOptions& options, std::string_view name, std::string_view value, const Monitor& monitor) {
  const auto* option =
      std::ranges::find_if(kOptions, [&](const Option& known) { return EqualsIgnoreCase(known.name, name); });
  if (option == kOptions.end()) {
    std::vector<std::string> names;
    names.reserve(kOptions.size());
    for (const Option& known : kOptions) names.emplace_back(known.name);
    return Fail("INVALID_OPTIONS.UNKNOWN_OPTION", "{} is no format option.{}", Quoted(name), Suggestion(name, names));
  }
  if ((option->formats & Bit(options.format)) == 0) {
    monitor.Notice(Format("The option {} has no effect on {} files.", option->name, FormatName(options.format)));
    return {};
  }
  if (option->apply == nullptr) return Fail("UNSUPPORTED_OPTION", "The option {}: {}", option->name, option->meaning);
  return option->apply(options, {option->name, value});
}

std::vector<OptionReference> ListReadOptions() {
  std::vector<OptionReference> references;
  for (const Option& option : kOptions) {
    std::vector<std::string> formats;
    for (unsigned bit = 0; option.formats >> bit != 0; ++bit) {
      if ((option.formats >> bit & 1) != 0) formats.emplace_back(FormatName(static_cast<FileFormat>(bit)));
    }
    references.push_back(
        {option.name, option.formats == kAll ? "all" : Join(formats, ", "), option.default_value, option.meaning});
  }
  return references;
}

Status CheckReadOptions(const ReadOptions& options) {
  if (options.format == FileFormat::kXml && !options.xml.row_tag) {
    return Fail("XML_ROW_TAG_MISSING", "XML needs the option rowTag: the name of the element that is a row.");
  }
  const ChangeOptions& changes = options.changes;
  if (!changes.is_debezium && (changes.table || changes.nulls_unavailable))
    return Fail("INVALID_OPTIONS.INVALID_VALUE", "sourceTable and unavailableValues need changeFormat 'debezium'.");
  if (changes.is_debezium && options.schema.single_variant)
    return Fail("INVALID_OPTIONS.INVALID_VALUE", "Give only one of changeFormat and singleVariantColumn.");
  if (options.format != FileFormat::kCsv) return {};
  const CsvOptions& csv = options.csv;
  const std::string line_ends = options.line_end ? std::string(1, *options.line_end) : "\r\n";
  const std::string separator = csv.separator.value_or(",");
  const auto clashes = [&](std::optional<char> mark) {
    return mark && (separator.contains(*mark) || line_ends.contains(*mark));
  };
  if (separator.find_first_of(line_ends) != std::string::npos || clashes(csv.quote) || clashes(csv.comment) ||
      clashes(csv.escape) || (csv.quote && csv.quote == csv.comment)) {
    return Fail(
        "INVALID_OPTIONS.INVALID_VALUE",
        "The options sep, quote, comment and lineSep must not share a character, nor escape one of sep or lineSep.");
  }
  return {};
}

}  // namespace lakeload
