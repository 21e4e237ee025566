#include "sources/log/mysql/json.h"

#include <arrow/util/base64.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "base/format.h"
#include "base/text.h"
#include "sources/database/mysql_types.h"
#include "sources/log/mysql/numbers.h"
#include "sources/log/mysql/values.h"

namespace lakeload::binlog {
namespace {

enum JsonType : uint8_t {
  kSmallObject,
  kLargeObject,
  kSmallArray,
  kLargeArray,
  kLiteral,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kDouble,
  kString,
  kOpaque = 15,
};

// The server allows 100.
constexpr int kMostDepth = 200;

// The server's escapes are in lower case.
void AppendString(std::string_view text, std::string& out) {
  size_t at = out.size();
  AppendJsonString(text, out);
  for (; (at = out.find('\\', at)) != std::string::npos; at += 2) {
    if (out[at + 1] == 'u') out[at + 5] |= 0x20;
  }
}

// The shortest digits. An exponent is for tiny numbers, and for large ones without a fraction.
void AppendDouble(double number, std::string& out) {
  if (!std::isfinite(number)) ByteCursor::Refuse("a JSON number is not finite");
  const double size = std::abs(number);
  const bool is_whole = size == std::floor(size);
  const bool has_exponent = is_whole ? size >= 1e15 : size < 1e-15;
  std::array<char, 48> buffer{};
  const std::chars_format format = has_exponent ? std::chars_format::scientific : std::chars_format::fixed;
  const std::string_view text(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), number, format).ptr);
  out += has_exponent ? ReplaceAll(text, "+", "") : text;
  if (is_whole && !has_exponent) out += ".0";
}

// A value of one of SQL's types.
void AppendOpaque(MysqlType type, std::string_view stored, std::string& out) {
  ByteCursor bytes(stored);
  if (type == MysqlType::kDecimal) {
    const auto precision = static_cast<int>(TakeLittle(bytes, 1));
    AppendDecimal(bytes, precision, static_cast<int>(TakeLittle(bytes, 1)), out);
    return;
  }
  std::string text;
  switch (type) {
    case MysqlType::kDate: AppendDate(TakeSigned(bytes, 8), text); break;
    case MysqlType::kTime: AppendTime(TakeSigned(bytes, 8), 6, text); break;
    case MysqlType::kDatetime:
    case MysqlType::kTimestamp: AppendDatetime(TakeSigned(bytes, 8), 6, text); break;
    case MysqlType::kVarString: text = stored; break;
    default:
      constexpr size_t kBytesPerLine = 57;
      text = Format("base64:type{}:", static_cast<int>(type));
      for (size_t at = 0; at < stored.size(); at += kBytesPerLine)
        text += (at > 0 ? "\n" : "") + arrow::util::base64_encode(stored.substr(at, kBytesPerLine));
  }
  AppendString(text, out);
}

class Printer {
 public:
  Printer(size_t size, std::string& out) : unspent_(size), out_(out) {}

  void Print(uint64_t type, ByteCursor bytes, int depth) {
    switch (type) {
      case kSmallObject:
      case kLargeObject:
      case kSmallArray:
      case kLargeArray: PrintItems(type, TakeRest(bytes), depth); break;
      case kLiteral: out_ += std::array{"null", "true", "false"}.at(TakeLittle(bytes, 1)); break;
      case kInt16:
      case kInt32:
      case kInt64: AppendSigned(TakeSigned(bytes, 2U << (type - kInt16) / 2), out_); break;
      case kUint16:
      case kUint32:
      case kUint64: AppendNumber(TakeLittle(bytes, 2U << (type - kUint16) / 2), out_); break;
      case kDouble: AppendDouble(std::bit_cast<double>(TakeLittle(bytes, 8)), out_); break;
      case kString: AppendString(Spend(bytes, bytes.Unsigned()), out_); break;
      case kOpaque: {
        const auto inner = static_cast<MysqlType>(TakeLittle(bytes, 1));
        AppendOpaque(inner, Spend(bytes, bytes.Unsigned()), out_);
        break;
      }
      default: ByteCursor::Refuse("a JSON value has an unknown type");
    }
  }

 private:
  // Damaged offsets could lead to the same bytes again and again.
  std::string_view Spend(ByteCursor& bytes, uint64_t size) {
    if (size > unspent_) ByteCursor::Refuse("JSON values overlap");
    unspent_ -= size;
    return bytes.Take(size);
  }

  // The count and the size, an entry for each key, one for each value, and then what those point to.
  void PrintItems(uint64_t type, std::string_view stored, int depth) {
    if (depth > kMostDepth) ByteCursor::Refuse("JSON is nested too deeply");
    const bool is_object = type <= kLargeObject;
    const size_t width = type == kLargeObject || type == kLargeArray ? 4 : 2;
    ByteCursor header(stored);
    const uint64_t count = TakeLittle(header, width);
    stored = stored.substr(0, TakeLittle(header, width));
    ByteCursor keys(Spend(header, is_object ? count * (width + 2) : 0));
    ByteCursor values(Spend(header, count * (1 + width)));
    out_ += is_object ? '{' : '[';
    for (uint64_t i = 0; i < count; ++i) {
      if (i > 0) out_ += ", ";
      if (is_object) {
        ByteCursor key(stored.substr(TakeLittle(keys, width)));
        AppendString(Spend(key, TakeLittle(keys, 2)), out_);
        out_ += ": ";
      }
      const uint64_t item = TakeLittle(values, 1);
      const bool is_inline = item >= kLiteral && item <= (width == 4 ? kUint32 : kUint16);
      Print(item, ByteCursor(is_inline ? values.Take(width) : stored.substr(TakeLittle(values, width))), depth + 1);
    }
    out_ += is_object ? '}' : ']';
  }

  size_t unspent_;
  std::string& out_;
};

}  // namespace

void AppendJson(std::string_view stored, std::string& out) {
  // Outside of strict mode, a column that is NOT NULL can be left without a value.
  if (stored.empty()) {
    out += "null";
    return;
  }
  Printer(stored.size(), out).Print(static_cast<uint8_t>(stored[0]), ByteCursor(stored.substr(1)), 0);
}

}  // namespace lakeload::binlog
