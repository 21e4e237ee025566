#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "formats/schema_evidence.h"
#include "formats/source/survey.h"
#include "types/merge.h"
#include "types/text/written_number.h"

namespace lakeload {
namespace {

// What the values of one column, or of one field at any depth, show.
struct ColumnNumbers {
  // Nothing if no type is given, so that the values have to tell.
  std::optional<bool> is_numeric;
  bool has_text = false;
  bool shows_point = false;
  bool shows_comma = false;
  // Such as 1.234 or 1,234.
  bool has_doubtful = false;
  // No program that writes 1.200 for a fraction writes 950 without one.
  bool has_whole = false;
  bool has_zero_after_point = false;
  std::string currency;
  bool has_two_currencies = false;

  void Add(std::string_view text) {
    const std::optional<WrittenNumber> number = WrittenNumber::Parse(text);
    // 01.10 is a day, whatever the style.
    const bool is_code = number && number->body.size() > 1 && number->body[0] == '0' && IsDigit(number->body[1]);
    if (!number || is_code || IsNetworkAddress(text)) {
      has_text |= !text.empty();
      return;
    }
    shows_point |= !number->as_comma;
    shows_comma |= !number->as_point;
    const bool is_doubtful = number->as_point && number->as_comma && number->DependsOnStyle();
    has_doubtful |= is_doubtful;
    has_whole |= !number->DependsOnStyle();
    has_zero_after_point |= is_doubtful && number->body.ends_with('0');
    if (currency.empty()) currency = number->currency;
    has_two_currencies |= !number->currency.empty() && number->currency != currency;
  }

  [[nodiscard]] bool HoldsNumbers() const { return is_numeric.value_or(!has_text); }
};

class NumberSurvey {
 public:
  // `given` is VOID where the type is inferred.
  void Add(const arrow::ArrayData& texts, const DataType& type, const DataType& given, const std::string& path) {
    if (type.IsNested()) {
      const arrow::ArrayDataVector& children =
          type.Is(TypeKind::kMap) ? texts.child_data[0]->child_data : texts.child_data;
      for (size_t i = 0; i < children.size(); ++i) {
        const Field& child = type.children()[i];
        const std::optional<size_t> slot = FindField(given.children(), child.name);
        Add(*children[i], child.type, slot ? given.children()[*slot].type : DataType(), path + '.' + child.name);
      }
      return;
    }
    ColumnNumbers& column = columns_[path];
    if (!given.Is(TypeKind::kNull)) column.is_numeric = given.IsNumeric();
    for (const std::optional<std::string_view> text : arrow::StringArray(texts.Copy())) {
      if (text) column.Add(Trim(*text));
    }
  }

  [[nodiscard]] bool ShowsAStyle() const {
    return Any([](const ColumnNumbers& column) { return column.shows_point || column.shows_comma; });
  }

  [[nodiscard]] NumberStyle Style(bool suggests_point) const {
    if (!ShowsAStyle()) {
      const bool looks_grouped =
          Any([](const ColumnNumbers& c) { return c.HoldsNumbers() && c.has_whole && c.has_zero_after_point; });
      return suggests_point && !looks_grouped ? NumberStyle::kLikelyPoint : NumberStyle::kUnknown;
    }
    bool point = Any([](const ColumnNumbers& c) { return c.shows_point; });
    bool comma = Any([](const ColumnNumbers& c) { return c.shows_comma; });
    // A version or a list among texts cannot change a column whose own values have only one reading.
    const bool depends_on_others = Any(
        [](const ColumnNumbers& c) { return c.HoldsNumbers() && c.has_doubtful && !c.shows_point && !c.shows_comma; });
    if (point && comma && !depends_on_others) {
      point = Any([](const ColumnNumbers& c) { return c.HoldsNumbers() && c.shows_point; });
      comma = Any([](const ColumnNumbers& c) { return c.HoldsNumbers() && c.shows_comma; });
    }
    if (point == comma) return NumberStyle::kUnknown;
    return point ? NumberStyle::kPoint : NumberStyle::kComma;
  }

  [[nodiscard]] bool KeepsToOneCurrency() const {
    return !Any([](const ColumnNumbers& column) { return column.is_numeric == true && column.has_two_currencies; });
  }

 private:
  [[nodiscard]] bool Any(bool (*test)(const ColumnNumbers&)) const {
    return std::ranges::any_of(columns_, [&](const auto& entry) { return test(entry.second); });
  }

  std::map<std::string, ColumnNumbers> columns_;
};

DataType LeavesAsText(const DataType& type) {
  Schema children = type.children();
  for (Field& child : children) child.type = LeavesAsText(child.type);
  return type.IsNested() ? type.WithChildren(std::move(children)) : TypeKind::kString;
}

// Whether a stated type has text anywhere in it.
bool HoldsText(const DataType& type) {
  return type.Is(TypeKind::kString) ||
         std::ranges::any_of(type.children(), [](const Field& child) { return HoldsText(child.type); });
}

// The request for all text in the file. Each column's `declared` is the type that `request` gives it, if any.
Result<ReadRequest> AllAsText(const ReadRequest& request, InputFile& file) {
  ReadRequest as_text{.options = request.options, .hints = request.hints, .reads_only_text = true};
  as_text.options.infer_types = false;
  SchemaEvidence evidence;
  // The read itself reports an error, in its turn.
  std::ignore = TRY(FileReader::For(as_text))->Survey(file, {}, SurveyDepth::kSample, evidence, {});
  Schema fields = evidence.ToSchema(as_text.options).value_or(Schema());
  if (HasOwnTypes(request.options.format))
    std::erase_if(fields, [](const Field& field) { return !HoldsText(field.type); });

  std::map<std::string, size_t> slots;
  for (const Field& field : fields) {
    slots.emplace(request.MatchKey(field.name), as_text.columns.size());
    as_text.columns.push_back({field.name, LeavesAsText(field.type)});
  }
  for (const ReadColumn& column : request.columns) {
    const auto [slot, is_new] = slots.try_emplace(request.MatchKey(column.name), as_text.columns.size());
    // Past the sample, records may bring further fields.
    if (is_new && !RecordsNameFields(request.options.format)) {
      slots.erase(slot);
      continue;
    }
    if (is_new) as_text.columns.push_back({column.name});
    ReadColumn& text = as_text.columns[slot->second];
    text.type = LeavesAsText(WithNewFields(column.type, text.type));
    if (!text.declared.IsNumeric())
      text.declared = column.conversion == Conversion::kInferred ? column.declared : column.type;
  }
  return as_text;
}

}  // namespace

Result<NumberConventions> SettleNumbers(const ReadRequest& request, InputFile& file, bool checks_currencies) {
  // Of about 128 KB each. A later value that breaks the style is an error where it stands.
  constexpr int kBatchesToBeSure = 8;
  constexpr int kBatchesToTrustTheFormat = 32;
  const ReadRequest as_text = TRY(AllAsText(request, file));
  const std::unique_ptr<FileReader> reader = TRY(FileReader::For(as_text));
  TRY(reader->Start(file, {}));
  const bool suggests_point =
      (!IsFlat(request.options.format) || reader->summary().suggests_point) && !request.has_met_decimal_comma;
  std::optional<NumberStyle> style;
  if (request.options.text.number_style != NumberStyle::kUnknown) style = request.options.text.number_style;

  NumberSurvey survey;
  ReadFaults faults;
  for (int batches = 1; !style || checks_currencies; ++batches, faults.clear()) {
    const BatchPtr batch = reader->Next(faults).value_or(nullptr);
    if (!batch) break;
    for (int i = 0; i < batch->num_columns(); ++i) {
      const ReadColumn& column = as_text.columns[i];
      survey.Add(*batch->column_data(i), column.type, column.declared, column.name);
    }
    const bool is_sure =
        survey.ShowsAStyle() ? batches >= kBatchesToBeSure : suggests_point && batches >= kBatchesToTrustTheFormat;
    if (!style && is_sure) style = survey.Style(suggests_point);
  }
  return NumberConventions{style.value_or(survey.Style(suggests_point)),
                           checks_currencies ? std::optional(survey.KeepsToOneCurrency()) : std::nullopt};
}

}  // namespace lakeload
