#include <algorithm>
#include <array>

#include "base/text.h"
#include "formats/options.h"
#include "plan/functions/definition.h"
#include "types/calendar.h"
#include "types/text/datetime_pattern.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

using enum TypeKind;

// With Spark's defaults.
class CsvRecordWriter {
 public:
  explicit CsvRecordWriter(TimeZone zone) : zone_(std::move(zone)) {}

  Status SetOption(const std::string& name, const std::string& value) {
    if (name == "sep" || name == "delimiter") {
      separator_ = ReplaceAll(value, "\\t", "\t");
    } else if ((name == "quote" || name == "escape") && value.size() == 1) {
      (name == "quote" ? quote_ : escape_) = value[0];
    } else if (name == "nullvalue") {
      null_text_ = value;
    } else if (name == "emptyvalue") {
      empty_text_ = value;
    } else if (name == "quoteall") {
      quotes_all_ = TRY(ParseFlag(name, value));
    } else if (name == "ignoreleadingwhitespace" || name == "ignoretrailingwhitespace") {
      (name == "ignoreleadingwhitespace" ? trims_start_ : trims_end_) = TRY(ParseFlag(name, value));
    } else if (name == "timezone") {
      zone_ = TRY(TimeZone::Named(value));
    } else if (name == "dateformat" || name == "timestampformat" || name == "timestampntzformat") {
      patterns_[name == "dateformat"        ? kDate
                : name == "timestampformat" ? kTimestamp
                                            : kTimestampNtz] = TRY(DatetimePattern::Compile(value));
    } else {
      return Fail("INVALID_OPTIONS",
                  "The option {} is not supported with this value. There are sep, quote and escape (one character), "
                  "quoteAll, nullValue, emptyValue, ignoreLeadingWhiteSpace, ignoreTrailingWhiteSpace, dateFormat, "
                  "timestampFormat, timestampNTZFormat and timeZone.",
                  Quoted(name));
    }
    if (!separator_.empty() && !separator_.contains(quote_)) return {};
    return Fail("INVALID_OPTIONS", "The separator cannot be empty, or hold the quote.");
  }

  void Append(const Value& record, const Schema& fields, std::string& out) const {
    for (size_t i = 0; i < fields.size(); ++i) {
      const Value& value = record.items()[i];
      if (i > 0) out += separator_;
      if (value.is_null()) {
        out += null_text_;
      } else {
        AppendField(TextOf(value, fields[i].type), out);
      }
    }
  }

 private:
  [[nodiscard]] std::string TextOf(const Value& value, const DataType& type) const {
    if (!type.IsDatetime()) return ValueToText(value, type, zone_);
    return patterns_.at(type.kind())
        .Print(value.integer() * (type.Is(kDate) ? kMicrosPerDay : 1), type.Is(kTimestamp) ? zone_ : TimeZone());
  }

  void AppendField(std::string_view text, std::string& out) const {
    while (trims_start_ && !text.empty() && IsAsciiSpace(text.front())) text.remove_prefix(1);
    while (trims_end_ && !text.empty() && IsAsciiSpace(text.back())) text.remove_suffix(1);
    if (text.empty() && empty_text_) {
      out += *empty_text_;
      return;
    }
    const bool is_plain = !quotes_all_ && !text.empty() && text != null_text_ && !IsAsciiSpace(text.front()) &&
                          !text.contains(separator_) && !text.contains(quote_) &&
                          text.find_first_of("\r\n") == std::string_view::npos;
    if (is_plain) {
      out += text;
      return;
    }
    out += quote_;
    for (const char c : text) {
      if (c == quote_ || c == escape_) out += escape_;
      out += c;
    }
    out += quote_;
  }

  TimeZone zone_;
  std::string separator_ = ",";
  char quote_ = '"';
  char escape_ = '\\';
  std::string null_text_;
  std::optional<std::string> empty_text_;
  bool quotes_all_ = false;
  bool trims_start_ = true;
  bool trims_end_ = true;
  std::map<TypeKind, DatetimePattern> patterns_;
};

Result<TypedExpr> BindToCsv(Call& call) {
  CsvRecordWriter writer(call.session.zone);
  std::map<std::string, std::string> options = TRY(OptionsArgument(call, 1));
  options.insert({{"dateformat", "yyyy-MM-dd"},
                  {"timestampformat", "yyyy-MM-dd'T'HH:mm:ss.SSSXXX"},
                  {"timestampntzformat", "yyyy-MM-dd'T'HH:mm:ss.SSS"}});
  for (const auto& [name, value] : options) TRY(writer.SetOption(name, value));
  if (std::ranges::contains(call.args[0].type.children(), DataType(kBinary), &Field::type))
    return Fail("UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE", "CSV cannot hold BINARY. Select its base64 or hex.");
  call.args.resize(1);
  return Computed(call, kString, [writer](In row) -> std::string_view {
    std::string& out = row.Scratch();
    writer.Append(row[0], row.type(0).children(), out);
    return out;
  });
}

constexpr auto kFunctions = std::to_array<Function>({{"to_csv", "struct map<string,string>?", BindToCsv}});

}  // namespace

Functions CsvWriterFunctions() { return kFunctions; }

}  // namespace lakeload
