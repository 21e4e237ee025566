#include "sources/log/mysql/row_image.h"

#include <array>
#include <bit>
#include <charconv>

#include "sources/log/mysql/json.h"
#include "sources/log/mysql/numbers.h"
#include "sources/log/mysql/values.h"

namespace lakeload::binlog {
namespace {

using enum MysqlType;

void AppendInteger(const Column& column, ByteCursor& bytes, size_t size, std::string& text) {
  column.is_unsigned ? AppendNumber(TakeLittle(bytes, size), text) : AppendSigned(TakeSigned(bytes, size), text);
}

template <typename Real>
void AppendReal(Real number, std::string& text) {
  std::array<char, 32> digits{};
  text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

std::string_view DayCell(const Column& column, PackedTime time, std::string& text) {
  if (!HasDay(time)) return {};
  column.type == kDate ? AppendDate(time, text) : AppendDatetime(time, column.scale, text);
  if (column.type == kLoggedTimestamp) text += 'Z';
  return text;
}

void AppendLabels(const Column& column, uint64_t number, std::string& text) {
  // 0 is what a wrong label becomes outside of strict mode.
  if (column.type == kEnum) {
    if (number > 0) text += column.labels.at(number - 1);
    return;
  }
  for (; number > 0; number &= number - 1)
    (text += text.empty() ? "" : ",") += column.labels.at(std::countr_zero(number));
}

// A cell that is not among the bytes is written to `text`.
Result<std::string_view> TakeCell(const Column& column, ByteCursor& bytes, std::string& text) {
  switch (column.type) {
    case kTiny: AppendInteger(column, bytes, 1, text); break;
    case kShort: AppendInteger(column, bytes, 2, text); break;
    case kMedium: AppendInteger(column, bytes, 3, text); break;
    case kInt: AppendInteger(column, bytes, 4, text); break;
    case kBig: AppendInteger(column, bytes, 8, text); break;
    case kFloat: AppendReal(std::bit_cast<float>(static_cast<uint32_t>(TakeLittle(bytes, 4))), text); break;
    case kDouble: AppendReal(std::bit_cast<double>(TakeLittle(bytes, 8)), text); break;
    case kDecimal: AppendDecimal(bytes, column.length, column.scale, text); break;
    case kBit:
      if (column.length != 1) return bytes.Take((column.length + 7) / 8);
      AppendNumber(TakeLittle(bytes, 1), text);
      break;
    case kYear: {
      const uint64_t year = TakeLittle(bytes, 1);
      AppendNumber(year > 0 ? 1900 + year : 0, text);
      break;
    }
    case kDate: return DayCell(column, TakeDate(bytes), text);
    case kLoggedDatetime: return DayCell(column, TakeDatetime(bytes, column.scale), text);
    case kLoggedTimestamp: return DayCell(column, TakeTimestamp(bytes, column.scale), text);
    case kLoggedTime: AppendTime(TakeTime(bytes, column.scale), column.scale, text); break;
    case kEnum:
    case kSet: AppendLabels(column, TakeLittle(bytes, column.prefix_bytes), text); break;
    case kJson: AppendJson(bytes.Take(TakeLittle(bytes, column.prefix_bytes)), text); break;
    default:
      const std::string_view stored = bytes.Take(TakeLittle(bytes, column.prefix_bytes));
      if (column.charset != nullptr) {
        TRY(column.charset->Append(stored, text));
      } else if (column.type == kChar && column.is_binary) {
        // The log drops the zeros that fill a BINARY.
        (text = stored).resize(column.length);
      } else {
        return stored;
      }
  }
  return text;
}

}  // namespace

Status RowImage::Read(std::span<const Column> columns, ByteCursor& bytes) {
  cells_.assign(columns.size(), {});
  texts_.resize(columns.size());
  const std::string_view nulls = bytes.Take((columns.size() + 7) / 8);
  for (size_t i = 0; i < columns.size(); ++i) {
    texts_[i].clear();
    if (!HasBit(nulls, i)) cells_[i] = TRY(TakeCell(columns[i], bytes, texts_[i]));
  }
  return {};
}

}  // namespace lakeload::binlog
