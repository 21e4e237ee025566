#include "plan/functions/from_json.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/util.h>
#include <arrow/type.h>
#include <arrow/util/base64.h>

#include <algorithm>

#include "base/text.h"
#include "formats/json/variant.h"
#include "plan/functions/json_tree.h"
#include "plan/row_function.h"
#include "types/cast.h"
#include "types/variant/convert.h"

namespace lakeload {
namespace {

using enum TypeKind;
using Json = JsonNode::Kind;
using Token = JsonCursor::Token;

// Nothing if it does not fit.
std::optional<Value> ReadScalar(const JsonNode& node, const DataType& type, const FromJsonOptions& options) {
  if (type.Is(kString)) return node.ToText(true);
  const bool is_text = node.kind == Json::kString;
  if (is_text && type.Is(kBinary)) return arrow::util::base64_decode(node.text);
  if (const std::optional<DatetimePattern>& pattern = options.PatternFor(type);
      is_text && type.IsDatetime() && pattern) {
    const std::optional<DatetimeText> parsed = pattern->ParseAsSpark(node.text);
    const Parsed<int64_t> moment = parsed ? parsed->To(type.kind(), options.zone) : std::unexpected(Misfit::kMalformed);
    return moment ? std::optional<Value>(*moment) : std::nullopt;
  }
  if (node.kind == Json::kInteger && type.Is(kTimestamp)) {
    const Result<Value> moment = CastValue(NearestReal(node.text, kDouble), kDouble, type);
    return moment ? std::optional(*moment) : std::nullopt;
  }
  const bool is_number = node.kind == Json::kInteger || node.kind == Json::kReal;
  const bool fits = is_text
                        ? type.IsDatetime() || type.Is(kDecimal) || (type.IsFloating() && ParseSpecialReal(node.text))
                        : (is_number && type.IsNumeric()) || (node.kind == Json::kBoolean && type.Is(kBoolean));
  const Parsed<Value> value = CastText(node.text, type, options.zone);
  return fits && value ? std::optional(*value) : std::nullopt;
}

// The values of one type, for all rows. What turns out not to fit is taken back.
class JsonColumn {
 public:
  explicit JsonColumn(const DataType& type) : type_(type), values_(type.IsNested() ? kBoolean : type) {
    children_.reserve(type.children().size());
    for (const Field& child : type.children()) children_.emplace_back(child.type);
  }

  [[nodiscard]] const DataType& type() const { return type_; }
  [[nodiscard]] size_t size() const { return values_.size(); }
  /// Of a nested type it holds only which values are NULL.
  ColumnWriter& values() { return values_; }
  std::vector<JsonColumn>& children() { return children_; }

  /// Makes a nested value of what the children have gained. Fields that gained nothing are NULL.
  void Close(bool is_null = false) {
    is_null ? values_.PutNull() : values_.Put(true);
    if (type_.Is(kStruct)) {
      for (JsonColumn& field : children_) {
        if (field.size() < size()) field.PutNull();
      }
    } else if (type_.IsNested()) {
      ends_.push_back(static_cast<int32_t>(children_.back().size()));
    }
  }

  void PutNull() { Close(/*is_null=*/true); }

  void Truncate(size_t count) {
    values_.Truncate(count);
    const bool is_list = type_.Is(kArray) || type_.Is(kMap);
    if (is_list) ends_.resize(count + 1);
    for (JsonColumn& child : children_) child.Truncate(is_list ? ends_.back() : count);
  }

  Result<std::shared_ptr<arrow::ArrayData>> Finish() {
    if (!values_.error().message.empty()) return Failure(values_.error());
    std::shared_ptr<arrow::ArrayData> data = TRY(values_.Finish())->data();
    if (!type_.IsNested()) return data;
    data->type = ToArrow(type_);
    data->buffers.resize(1);
    if (!type_.Is(kStruct)) data->buffers.push_back(arrow::Buffer::FromVector(std::move(ends_)));
    for (JsonColumn& child : children_) data->child_data.push_back(TRY(child.Finish()));
    if (type_.Is(kMap)) {
      data->child_data = {arrow::ArrayData::Make(data->type->field(0)->type(), data->child_data[0]->length, {nullptr},
                                                 data->child_data, 0)};
    }
    return data;
  }

 private:
  const DataType& type_;
  ColumnWriter values_;
  std::vector<int32_t> ends_ = {0};
  std::vector<JsonColumn> children_;
};

class JsonReader {
 public:
  explicit JsonReader(const FromJsonOptions& options) : options_(options) {}

  /// Adds one value, and says whether all of the text fitted.
  bool ReadRow(std::string_view text, JsonColumn& column) {
    in_.StartOnCopy(text);
    misfits_ = 0;
    const size_t row = column.size();
    Token first;
    const bool can_fit = in_.Read(first) && (first.kind == kJsonNested || column.type().Is(kVariant));
    const bool is_lone_element = first.IsObject() && column.type().Is(kArray);
    if (can_fit && Add(is_lone_element ? column.children()[0] : column, first) == kFits) {
      if (is_lone_element) column.Close();
      return misfits_ == 0;
    }
    column.Truncate(row);
    column.Close(/*is_null=*/!column.type().Is(kStruct));
    return false;
  }

 private:
  // After kMisfit the column has gained a NULL, and after kMalformed anything.
  enum Outcome : uint8_t { kFits, kMisfit, kMalformed };

  Outcome Read(JsonColumn& column) {
    Token token;
    return in_.Read(token) ? Add(column, token) : kMalformed;
  }

  Outcome Add(JsonColumn& column, const Token& token) {
    const DataType& type = column.type();
    if (type.Is(kVariant)) return AddVariant(column, token);
    if (token.kind == kJsonNested && type.IsNested() && token.IsObject() != type.Is(kArray))
      return type.Is(kStruct) ? ReadStruct(column) : ReadList(column);
    if (token.kind == kJsonString ? AddPlainString(column, token.text) : AddPlainWord(column, token)) return kFits;
    if (!node_.Read(in_, token)) return kMalformed;
    std::optional<Value> value = type.IsNested() ? std::nullopt : ReadScalar(node_, type, options_);
    if (value) {
      column.values().Put(*std::move(value));
      return kFits;
    }
    column.PutNull();
    ++misfits_;
    return kMisfit;
  }

  Outcome AddVariant(JsonColumn& column, const Token& token) {
    variant_.Start();
    if (!AddJson(in_, token, variant_) || variant_.repeated_name()) return kMalformed;
    column.values().Put(variant_.Finish());
    return kFits;
  }

  Outcome ReadStruct(JsonColumn& column) {
    const Schema& fields = column.type().children();
    const size_t row = column.size();
    size_t next = 0;
    const bool is_json = in_.EachField([&](std::string_view name) {
      // Names mostly come in the schema's order.
      if (next >= fields.size() || fields[next].name != name)
        next = std::ranges::find(fields, name, &Field::name) - fields.begin();
      if (Token token; next == fields.size()) return in_.Read(token) && node_.Read(in_, token);
      JsonColumn& field = column.children()[next++];
      // Of a name that comes twice, the last value holds.
      if (field.size() > row) field.Truncate(row);
      return Read(field) != kMalformed;
    });
    column.Close();
    return is_json ? kFits : kMalformed;
  }

  Outcome ReadList(JsonColumn& column) {
    Outcome worst = kFits;
    const auto read_item = [&] {
      worst = std::max(worst, Read(column.children().back()));
      return worst != kMalformed;
    };
    const auto read_entry = [&](std::string_view key) { return column.children()[0].values().Put(key) && read_item(); };
    if (!(column.type().Is(kMap) ? in_.EachField(read_entry) : in_.EachElement(read_item))) return kMalformed;
    if (worst == kMisfit) column.Truncate(column.size());
    column.Close(/*is_null=*/worst == kMisfit);
    return worst;
  }

  // This and the next take the usual spellings, and leave the rest to ReadScalar.
  bool AddPlainString(JsonColumn& column, std::string_view text) {
    const DataType& type = column.type();
    if (type.Is(kString)) return column.values().Put(text);
    if (!type.IsDatetime() || options_.PatternFor(type)) return false;
    int64_t moment = 0;
    if (type.Is(kDate)) return text.size() == 10 && ReadPlainDate(text.begin(), moment) && column.values().Put(moment);
    const bool is_utc = type.Is(kTimestamp) && text.ends_with('Z');
    if (!ReadPlainTimestamp(text.substr(0, text.size() - size_t{is_utc}), moment)) return false;
    return column.values().Put(type.Is(kTimestamp) && !is_utc ? options_.zone.ToUtc(moment) : moment);
  }

  bool AddPlainWord(JsonColumn& column, const Token& token) {
    const DataType& type = column.type();
    if (token.kind == kJsonNull) {
      column.PutNull();
      return true;
    }
    if (type.Is(kBoolean)) return token.kind == kJsonTruth && column.values().Put(token.text[0] == 't');
    PlainNumber number;
    if (token.kind != kJsonNumber || !ReadPlainNumber(token.text, number)) return false;
    if (type.Is(kDouble) && number.digits < uint64_t{1} << 53) {
      // Both are exact, so the quotient is the nearest double.
      const double real = static_cast<double>(number.digits) / static_cast<double>(kSmallPowersOfTen[number.scale]);
      return column.values().Put(number.negative ? -real : real);
    }
    const bool fits = number.scale == 0 && (type.Is(kLong) || (type.Is(kInt) && number.digits <= INT32_MAX));
    return fits && column.values().Put(number.Signed());
  }

  const FromJsonOptions& options_;
  JsonCursor in_ = JsonCursor::Lenient();
  JsonNode node_;
  VariantBuilder variant_;
  int64_t misfits_ = 0;
};

}  // namespace

Result<ArrayPtr> FromJson(const arrow::Array& texts, const DataType& type, const FromJsonOptions& options) {
  const arrow::StringArray strings(texts.data());
  JsonColumn column(type);
  JsonReader reader(options);
  for (const std::optional<std::string_view> text : strings) {
    if (!text || Trim(*text).empty()) {
      column.PutNull();
    } else if (!reader.ReadRow(*text, column) && options.fails) {
      return Fail("MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION",
                  "{} is not JSON of the type {}. Leave out the mode FAILFAST to get NULL instead.", Quoted(*text),
                  type.ToSql());
    }
  }
  return arrow::MakeArray(TRY(column.Finish()));
}

}  // namespace lakeload
