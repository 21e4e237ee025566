#include "formats/json/values.h"

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/util/base64.h>

#include "base/text.h"

namespace lakeload {
namespace {

JsonToken KindOf(std::string_view cell) {
  if (cell.begin()[-1] == '"') return kJsonString;
  if (cell[0] == '{' || cell[0] == '[') return kJsonNested;
  return cell[0] == 't' || cell[0] == 'f' ? kJsonTruth : kJsonNumber;
}

// The tokens that ConvertCells may be left to read.
int PlainTokens(const DataType& type, const TextRules& rules) {
  if (type.Is(TypeKind::kString) || type.Is(TypeKind::kNull)) return 0xFF;
  if (type.Is(TypeKind::kBinary)) return 0;
  if (type.IsNumeric()) return kJsonNumber;
  if (type.IsDatetime()) return kJsonString;
  return rules.conversion == Conversion::kInferred ? kJsonTruth : 0xFF;
}

Parsed<Value> DecodeBase64(std::string_view text) {
  std::string bytes = arrow::util::base64_decode(text);
  // The decoder stops at the first bad character without a word.
  const auto unpadded = [](std::string_view code) { return code.substr(0, code.find_last_not_of('=') + 1); };
  if (unpadded(arrow::util::base64_encode(bytes)) != unpadded(text)) return std::unexpected(Misfit::kMalformed);
  return Value(std::move(bytes));
}

Parsed<Value> FromEpochSeconds(std::string_view text) {
  constexpr int64_t kYear1 = -62'135'596'800;
  constexpr int64_t kYear10000 = 253'402'300'800;
  const Parsed<Value> seconds =
      ParseText(text, DataType::Decimal(kMaxDecimalPrecision, 6), {.number_style = NumberStyle::kPlain});
  if (!seconds) return seconds;
  // A larger number is likelier milliseconds.
  const Int128 whole = seconds->decimal() / kMicrosPerSecond;
  if (whole < kYear1 || whole >= kYear10000) return std::unexpected(Misfit::kOutOfRange);
  return static_cast<int64_t>(seconds->decimal());
}

Parsed<Value> ParseCell(std::string_view cell, const DataType& type, const TextRules& rules,
                        const TextRules& plain_rules) {
  const JsonToken kind = KindOf(cell);
  if ((kind & PlainTokens(type, rules)) != 0) return ParseText(cell, type, plain_rules);
  if (rules.conversion == Conversion::kInferred) return std::unexpected(Misfit::kMalformed);
  if (type.Is(TypeKind::kBinary)) return kind == kJsonString ? DecodeBase64(cell) : std::unexpected(Misfit::kMalformed);
  return kind == kJsonNumber && type.Is(TypeKind::kTimestamp) ? FromEpochSeconds(cell) : ParseText(cell, type, rules);
}

}  // namespace

JsonToken ClassifyBareToken(std::string_view token, const JsonOptions& options) {
  const char* at = token.begin() + (token.starts_with('-') ? 1 : 0);
  const auto digits = [&] {
    const char* const start = at;
    while (at != token.end() && IsDigit(*at)) ++at;
    return at - start;
  };
  const auto take = [&](char one, char other) {
    const bool is_next = at != token.end() && (*at == one || *at == other);
    at += is_next ? 1 : 0;
    return is_next;
  };
  if (const auto whole = digits(); whole > 0) {
    if (whole > 1 && at[-whole] == '0' && !options.leading_zeros) return kJsonInvalid;
    if (take('.', '.') && digits() == 0) return kJsonInvalid;
    if (take('e', 'E') && (take('+', '-'), digits() == 0)) return kJsonInvalid;
    return at == token.end() ? kJsonNumber : kJsonInvalid;
  }
  if (token == "null") return kJsonNull;
  if (token == "true" || token == "false") return kJsonTruth;
  const bool is_special = std::ranges::contains(Split("NaN Infinity -Infinity +Infinity +INF -INF", ' '), token);
  return is_special && options.non_numeric_numbers ? kJsonNumber : kJsonInvalid;
}

Result<std::shared_ptr<arrow::ArrayData>> JsonSyntax::Convert(Cells cells, uint8_t marks, const DataType& type,
                                                              const TextRules& rules,
                                                              std::vector<CellMisfit>& misfits) {
  TextRules plain_rules = rules;
  plain_rules.number_style = NumberStyle::kPlain;
  if ((marks & ~PlainTokens(type, rules)) == 0) return ConvertCells(cells, type, plain_rules, misfits);
  // A number that comes as a string is text like any other.
  if (marks == kJsonString && type.IsNumeric() && rules.conversion != Conversion::kInferred)
    return ConvertCells(cells, type, rules, misfits);
  std::vector<Value> values(cells.size());
  for (uint32_t row = 0; row < cells.size(); ++row) {
    if (cells[row].data() == nullptr) continue;
    Parsed<Value> value = ParseCell(cells[row], type, rules, plain_rules);
    if (!value) misfits.push_back({row, value.error()});
    values[row] = std::move(value).value_or(Value());
  }
  return TRY(ArrayFromValues(type, values))->data();
}

ReadFault JsonSyntax::Explain(std::string_view cell, Misfit misfit, const DataType& type, const TextRules& rules) {
  ReadFault fault = MisfitFault(misfit, cell, type, rules);
  if (KindOf(cell) != kJsonString) fault.json = cell;
  if (KindOf(cell) == kJsonNumber && type.Is(TypeKind::kTimestamp) && misfit == Misfit::kOutOfRange) {
    fault.why = Format(
        "{} is outside the years 1 to 9999, as a number counts seconds since 1970. For milliseconds, make the column a "
        "BIGINT with schemaHints, and SELECT timestamp_millis() of it.",
        Quoted(cell));
    fault.mending_type = {};
  }
  // JSON has no nullValue.
  if (const size_t hint = fault.why.find(" If it means \"no value\""); hint != std::string::npos) fault.why.erase(hint);
  return fault;
}

}  // namespace lakeload
