#include "formats/debezium/connect_value.h"

#include <arrow/util/base64.h>

#include <algorithm>
#include <charconv>
#include <ranges>

#include "base/text.h"
#include "formats/read_fault.h"
#include "types/calendar.h"
#include "types/cast.h"
#include "types/store.h"
#include "types/text/datetime_text.h"
#include "types/text/value_text.h"
#include "types/type_change.h"

namespace lakeload {
namespace {

using Spelling = ConnectField::Spelling;
using Token = JsonCursor::Token;

// PostgreSQL's infinities become these, as they do in read_database.
constexpr int64_t kFirstDay = ToDays({1, 1, 1});
constexpr int64_t kLastDay = ToDays({9999, 12, 31});
constexpr int64_t kFirstMicros = kFirstDay * kMicrosPerDay;
constexpr int64_t kLastMicros = ((kLastDay + 1) * kMicrosPerDay) - 1;

Failure Misspelled(const Token& token, const ConnectField& field) {
  return Fail(kMalformedRecord, "{} is not the {} that the event's schema states.", Quoted(token.text),
              field.type.ToSql());
}

std::optional<int64_t> IntegerOf(const Token& token) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(token.text.begin(), token.text.end(), number);
  if (token.kind != kJsonNumber || error != std::errc() || end != token.text.end()) return std::nullopt;
  return number;
}

std::optional<std::string> BinaryOf(const Token& token) {
  // Arrow's decoder stops silently at anything else.
  const std::string_view digits = token.text.substr(0, token.text.find_last_not_of('=') + 1);
  const auto is_digit = [](char c) { return IsAsciiLetter(c) || IsDigit(c) || c == '+' || c == '/'; };
  if (token.kind != kJsonString || token.text.size() % 4 != 0 || token.text.size() - digits.size() > 2 ||
      !std::ranges::all_of(digits, is_digit))
    return std::nullopt;
  return arrow::util::base64_decode(token.text);
}

std::optional<std::string> DecimalText(std::string bytes, int64_t scale) {
  // The work grows with the square of the size.
  constexpr size_t kMostBytes = 4096;
  constexpr int64_t kMostScale = 20'000;
  constexpr uint64_t kLimb = 1'000'000'000;
  if (bytes.empty() || bytes.size() > kMostBytes || scale < -kMostScale || scale > kMostScale) return std::nullopt;
  const bool is_negative = static_cast<int8_t>(bytes[0]) < 0;
  std::vector<uint32_t> limbs = {0};
  for (size_t i = 0; i < bytes.size(); ++i) {
    uint64_t carry = static_cast<uint8_t>(is_negative ? ~bytes[i] : bytes[i]);
    if (is_negative && i + 1 == bytes.size()) ++carry;
    for (uint32_t& limb : limbs) {
      carry += uint64_t{limb} * 256;
      limb = static_cast<uint32_t>(carry % kLimb);
      carry /= kLimb;
    }
    if (carry > 0) limbs.push_back(static_cast<uint32_t>(carry));
  }
  std::string text = std::to_string(limbs.back());
  for (const uint32_t limb : limbs | std::views::reverse | std::views::drop(1)) text += Format("{:09}", limb);
  if (scale < 0 && text != "0") text.append(-scale, '0');
  if (scale >= std::ssize(text)) text.insert(0, scale + 1 - text.size(), '0');
  if (scale > 0) text.insert(text.size() - scale, ".");
  return is_negative ? '-' + text : text;
}

std::optional<Value> Cast(std::string_view text, const DataType& type) {
  Parsed<Value> value = CastText(text, type, {});
  return value ? std::optional(*std::move(value)) : std::nullopt;
}

std::optional<Value> ReadDecimal(const Token& token, const ConnectField& field) {
  // The converter writes numbers if its decimal.format is NUMERIC.
  if (token.kind == kJsonNumber) return Cast(token.text, field.type);
  const std::optional<std::string> text =
      BinaryOf(token).and_then([&](std::string bytes) { return DecimalText(std::move(bytes), field.scale); });
  return text ? Cast(*text, field.type) : std::nullopt;
}

std::string FractionText(int64_t nanos) {
  std::string text = Format(".{:09}", nanos);
  return text.erase(text.find_last_not_of(".0") + 1);
}

// MySQL's times can be negative, and longer than a day.
std::optional<Value> TimeText(int64_t count, int64_t unit_nanos) {
  constexpr int64_t kSecondNanos = 1'000'000'000;
  int64_t nanos = 0;
  if (__builtin_mul_overflow(count, count < 0 ? -unit_nanos : unit_nanos, &nanos)) return std::nullopt;
  const int64_t seconds = nanos / kSecondNanos;
  return Format("{}{:02}:{:02}:{:02}{}", count < 0 ? "-" : "", seconds / 3600, seconds / 60 % 60, seconds % 60,
                FractionText(nanos % kSecondNanos));
}

std::optional<Value> DateOf(int64_t days) {
  // These stand for PostgreSQL's infinities. Earlier connectors had the last for the future.
  constexpr int64_t kPast = -2'147'472'691;
  if (days == kPast) return kFirstDay;
  if (days == 2'146'033'979 || days == kPast - 1) return kLastDay;
  return days >= INT32_MIN && days <= INT32_MAX ? std::optional<Value>(days) : std::nullopt;
}

std::string_view WithoutZ(std::string_view text) { return text.substr(0, text.size() - (text.ends_with('Z') ? 1 : 0)); }

std::optional<Value> ReadPlain(const Token& token, const DataType& type) {
  if (type.Is(TypeKind::kBinary)) return BinaryOf(token);
  if (type.Is(TypeKind::kString)) return token.kind == kJsonString ? std::optional<Value>(token.text) : std::nullopt;
  const bool fits = type.Is(TypeKind::kBoolean)
                        ? token.kind == kJsonTruth
                        : type.IsNumeric() && (token.kind == kJsonNumber ||
                                               (type.IsFloating() && ParseSpecialReal(token.text).has_value()));
  return fits ? Cast(token.text, type) : std::nullopt;
}

std::optional<Value> ReadScalar(const Token& token, const ConnectField& field) {
  switch (field.spelling) {
    case Spelling::kPlain: return ReadPlain(token, field.type);
    case Spelling::kDecimal: return ReadDecimal(token, field);
    case Spelling::kDate: return IntegerOf(token).and_then(DateOf);
    case Spelling::kTime: return IntegerOf(token).and_then([&](int64_t n) { return TimeText(n, field.unit_nanos); });
    case Spelling::kIsoDate:
      return Cast(WithoutZ(token.text), field.type).and_then([](const Value& day) { return DateOf(day.integer()); });
    default: return std::nullopt;
  }
}

struct Moment {
  int64_t micros = 0;
  int64_t nanos = 0;
  bool is_infinite = false;
};

Moment Infinite(bool is_past) { return {is_past ? kFirstMicros : kLastMicros, 0, true}; }

std::optional<Moment> MomentOf(const Token& token, const ConnectField& field) {
  if (field.spelling == Spelling::kLocalTimestamp) {
    // That of PostgreSQL's driver, whatever the unit.
    constexpr int64_t kInfinity = 9'223'372'036'825'200'000;
    const std::optional<int64_t> count = IntegerOf(token);
    if (!count) return std::nullopt;
    if (*count >= kInfinity || *count <= -kInfinity) return Infinite(*count < 0);
    if (field.unit_nanos == 1) return Moment{FloorDiv(*count, 1000), FloorMod(*count, 1000)};
    Moment moment;
    if (__builtin_mul_overflow(*count, field.unit_nanos / 1000, &moment.micros)) return std::nullopt;
    return moment;
  }
  if (token.kind != kJsonString) return std::nullopt;
  if (token.text == "infinity" || token.text == "-infinity") return Infinite(token.text[0] == '-');
  const std::optional<Value> micros = Cast(token.text, TypeKind::kTimestamp);
  if (!micros) return std::nullopt;
  const std::string_view rest = token.text.substr(token.text.find('.') + 1);
  std::string digits(rest.begin(), token.text.contains('.') ? std::ranges::find_if_not(rest, IsDigit) : rest.begin());
  digits.resize(9, '0');
  return Moment{micros->integer(), std::stoi(digits.substr(6))};
}

bool IsPlaceholder(const Value& value, const DataType& type) {
  constexpr std::string_view kPlaceholder = "__debezium_unavailable_value";
  // In an array of UUIDs, it is the one that Java derives from that name.
  constexpr std::string_view kUuid = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";
  if (value.is_null()) return false;
  if (type.HasBytes()) return value.text() == kPlaceholder || value.text() == kUuid;
  if ((!type.Is(TypeKind::kArray) && !type.Is(TypeKind::kMap)) || value.items().empty()) return false;
  const DataType& item = type.children()[0].type;
  if (!item.IsIntegral()) return value.items().size() <= 2 && IsPlaceholder(value.items()[0], item);
  return std::ranges::equal(value.items(), kPlaceholder,
                            [](const Value& byte, char c) { return byte == Value(int{c}); });
}

bool Skip(JsonCursor& in, const Token& token) {
  const auto skip_next = [&](auto... /*name*/) {
    Token next;
    return in.Read(next) && Skip(in, next);
  };
  return token.kind != kJsonNested || (token.IsObject() ? in.EachField(skip_next) : in.EachElement(skip_next));
}

}  // namespace

std::optional<std::string_view> TakeJson(JsonCursor& in) {
  Token token;
  if (!in.Read(token)) return std::nullopt;
  const char* const start = in.token_start();
  if (!Skip(in, token)) return std::nullopt;
  return std::string_view(start, in.position());
}

Result<Value> ConnectValueReader::Read(std::string_view json, const ConnectField& field, const DataType& to) {
  in_.Start(json);
  // These two can hold more of a timestamp than the usual type.
  if (field.type.IsTimestamp() && (to.Is(TypeKind::kString) || to.Is(TypeKind::kTimestampNtz))) {
    Token token;
    return in_.Read(token) && token.kind == kJsonNull ? Value() : ReadTimestamp(token, field, to);
  }
  Value value = TRY(ReadNext(field));
  if (field.type == to) return value;
  return StoreIfPossible(value, field.type, to, zone_);
}

Result<Value> ConnectValueReader::ReadNext(const ConnectField& field) {
  Token token;
  if (!in_.Read(token)) return Misspelled({}, field);
  if (token.kind == kJsonNull) return Value();
  if (field.type.IsTimestamp()) return ReadTimestamp(token, field, field.type);
  if (field.spelling == Spelling::kVariableDecimal && token.IsObject()) return ReadVariableDecimal();
  if (token.kind == kJsonNested) return ReadNested(token, field);
  std::optional<Value> value = ReadScalar(token, field);
  if (!value) return Misspelled(token, field);
  return *std::move(value);
}

Result<Value> ConnectValueReader::ReadNested(const Token& start, const ConnectField& field) {
  const std::vector<ConnectField>& children = field.children;
  Value::Items items(field.type.Is(TypeKind::kStruct) ? children.size() : 0);
  std::optional<Error> error;
  const auto read = [&](const ConnectField& child, size_t slot) {
    Result<Value> value = ReadNext(child);
    if (!value) error = value.error();
    items.resize(std::max(items.size(), slot + 1));
    items[slot] = std::move(value).value_or(Value());
    return !error;
  };
  const auto read_member = [&](std::string_view name) {
    const ConnectField* child = field.Find(name);
    return child != nullptr && read(*child, child - children.data());
  };
  const auto read_entry = [&](std::string_view key) {
    items.emplace_back(key);
    return read(children[1], items.size());
  };
  // A map whose keys are no strings is an array of pairs.
  const auto read_pair = [&] {
    Token pair;
    const size_t key = items.size();
    const auto read_part = [&] { return items.size() < key + 2 && read(children[items.size() - key], items.size()); };
    return in_.Read(pair) && pair.kind == kJsonNested && !pair.IsObject() && in_.EachElement(read_part) &&
           items.size() == key + 2 && !items[key].is_null();
  };
  bool is_read = false;
  if (field.type.Is(TypeKind::kStruct)) is_read = start.IsObject() && in_.EachField(read_member);
  if (field.type.Is(TypeKind::kArray))
    is_read = !start.IsObject() && in_.EachElement([&] { return read(children[0], items.size()); });
  if (field.type.Is(TypeKind::kMap)) {
    is_read = start.IsObject() ? children[0].type.Is(TypeKind::kString) && in_.EachField(read_entry)
                               : in_.EachElement(read_pair);
  }
  if (error) return Failure(*error);
  if (!is_read) return Misspelled(start, field);
  return Value(std::move(items));
}

Result<Value> ConnectValueReader::ReadVariableDecimal() {
  std::optional<int64_t> scale;
  std::optional<std::string> bytes;
  const bool is_read = in_.EachField([&](std::string_view name) {
    const bool is_scale = name == "scale";
    Token token;
    if (!in_.Read(token) || token.kind == kJsonNested) return false;
    if (is_scale) scale = IntegerOf(token);
    if (!is_scale) bytes = BinaryOf(token);
    return true;
  });
  std::optional<std::string> text = is_read && scale && bytes ? DecimalText(*bytes, *scale) : std::nullopt;
  if (!text) return Fail(kMalformedRecord, "It is no decimal with a scale, or has over 9,800 digits.");
  return *std::move(text);
}

Result<Value> ConnectValueReader::ReadTimestamp(const Token& token, const ConnectField& field, const DataType& to) {
  const std::optional<Moment> moment = MomentOf(token, field);
  // Some room is left for a zone's offset.
  constexpr int64_t kMostMicros = INT64_MAX - (2 * kMicrosPerDay);
  if (!moment || moment->micros > kMostMicros || moment->micros < -kMostMicros) return Misspelled(token, field);
  const bool is_local = field.spelling != Spelling::kIsoTimestamp;
  if (to.Is(TypeKind::kString)) {
    if (moment->is_infinite) return moment->micros < 0 ? "-infinity" : "infinity";
    if (!is_local) return token.text;
    const int64_t fraction = FloorMod(moment->micros, kMicrosPerSecond);
    return TimestampToText(moment->micros - fraction) + FractionText((fraction * 1000) + moment->nanos);
  }
  has_cut_time |= moment->nanos != 0;
  if (moment->is_infinite || is_local == to.Is(TypeKind::kTimestampNtz)) return moment->micros;
  return is_local ? zone_.ToUtc(moment->micros) : zone_.ToLocal(moment->micros);
}

std::string ConnectValueReader::Decoded(std::string_view json, const ConnectField& field) {
  const DataType type = field.type.IsTimestamp() ? TypeKind::kString : field.type;
  const Result<Value> value = Read(json, field, type);
  std::string text(value ? "" : json);
  if (value) AppendValueJson(*value, type, zone_, text);
  return text;
}

bool ConnectValueReader::IsUnavailable(std::string_view json, const ConnectField& field) {
  // This spares nearly all values a second reading.
  constexpr size_t kShortest = 30;
  constexpr size_t kLongest = 200;
  if (json.size() < kShortest || json.size() > kLongest || !(field.type.HasBytes() || field.type.IsNested()))
    return false;
  return IsPlaceholder(Read(json, field, field.type).value_or(Value()), field.type);
}

Result<Value> StoreIfPossible(const Value& value, const DataType& from, const DataType& to, const TimeZone& zone) {
  if (value.is_null()) return value;
  // StoreValue would take the nearest FLOAT.
  if (from.Is(TypeKind::kDouble) && to.Is(TypeKind::kFloat)) return ChangeType(value, from, to, zone);
  if (CanStore(from, to)) return StoreValue(value, from, to, zone);
  return Fail(kMalformedRecord, "The event's {} cannot be stored as {}.", from.ToSql(), to.ToSql());
}

}  // namespace lakeload
