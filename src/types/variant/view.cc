#include "types/variant/view.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "base/format.h"
#include "base/text.h"
#include "types/calendar.h"
#include "types/text/datetime_text.h"
#include "types/text/number_text.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

using enum VariantPrimitive;

constexpr size_t kLengthBytes = 4;
// What follows the first byte of each primitive. Text has a length there, and then its bytes.
constexpr auto kPrimitiveBytes =
    std::to_array<size_t>({0, 0, 0, 1, 2, 4, 8, 8, 5, 9, 17, 4, 8, 8, 4, 4, 4, 8, 8, 8, 16});

// These three never read past the end, whatever the offsets claim.
std::string_view Part(std::string_view bytes, size_t start, size_t size = std::string_view::npos) {
  return bytes.substr(std::min(start, bytes.size()), size);
}

template <typename T>
T Fixed(std::string_view bytes, size_t start, size_t width = sizeof(T)) {
  std::array<char, sizeof(T)> raw{};
  Part(bytes, start).copy(raw.data(), width);
  return std::bit_cast<T>(raw);
}

size_t Unsigned(std::string_view bytes, size_t start, size_t width) { return Fixed<uint32_t>(bytes, start, width); }

struct Dictionary {
  explicit Dictionary(std::string_view metadata)
      : bytes(metadata), width((Unsigned(metadata, 0, 1) >> 6) + 1), count(Unsigned(metadata, 1, width)) {}

  // Where a name starts. `count` gives the end of the metadata.
  [[nodiscard]] size_t StartOf(size_t id) const {
    return 1 + ((count + 2) * width) + Unsigned(bytes, 1 + ((id + 1) * width), width);
  }

  std::string_view bytes;
  size_t width;
  size_t count;
};

VariantView::Scalar DecimalScalar(Int128 unscaled, int scale) {
  for (; scale > 0 && unscaled % 10 == 0; --scale) unscaled /= 10;
  const auto digits =
      std::ranges::upper_bound(kPowersOfTen, unscaled < 0 ? -unscaled : unscaled) - kPowersOfTen.begin();
  return {unscaled, DataType::Decimal(std::max({static_cast<int>(digits), scale, 1}), scale)};
}

Int128 UnscaledOf(std::string_view value, VariantPrimitive type) {
  if (type == kDecimal4) return Fixed<int32_t>(value, 2);
  return type == kDecimal8 ? Fixed<int64_t>(value, 2) : Fixed<Int128>(value, 2);
}

std::string NanosToText(int64_t nanos) {
  constexpr int64_t kPerSecond = 1'000'000'000;
  return Format("{}.{:09}", TimestampToText(FloorDiv(nanos, kPerSecond) * kMicrosPerSecond),
                FloorMod(nanos, kPerSecond));
}

std::string UuidToText(std::string_view bytes) {
  std::string text = ToLower(ToHex(bytes));
  for (const size_t at : {8, 13, 18, 23}) text.insert(at, 1, '-');
  return text;
}

}  // namespace

struct VariantView::Layout {
  size_t count = 0;
  size_t id_width = 0;
  size_t offset_width = 0;
  // Where each list starts.
  size_t ids = 0;
  size_t offsets = 0;
  size_t values = 0;
};

VariantView::VariantView(std::string_view bytes) {
  const Dictionary names(bytes);
  metadata_ = bytes.substr(0, names.StartOf(names.count));
  value_ = bytes.substr(metadata_.size());
}

VariantBasicType VariantView::basic_type() const { return static_cast<VariantBasicType>(Unsigned(value_, 0, 1) & 3); }

VariantView::Layout VariantView::layout() const {
  const size_t header = Unsigned(value_, 0, 1) >> 2;
  const bool is_large = (header & (is_object() ? 16 : 4)) != 0;
  Layout parts{.count = Unsigned(value_, 1, is_large ? 4 : 1),
               .id_width = is_object() ? ((header >> 2) & 3) + 1 : 0,
               .offset_width = (header & 3) + 1,
               .ids = is_large ? 5U : 2U};
  parts.offsets = parts.ids + (parts.count * parts.id_width);
  parts.values = parts.offsets + ((parts.count + 1) * parts.offset_width);
  return parts;
}

size_t VariantView::ByteSize() const {
  if (is_nested()) {
    const Layout parts = layout();
    return parts.values + Unsigned(value_, parts.values - parts.offset_width, parts.offset_width);
  }
  const size_t header = Unsigned(value_, 0, 1) >> 2;
  if (basic_type() == VariantBasicType::kShortString) return 1 + header;
  if (header >= kPrimitiveBytes.size()) return SIZE_MAX;
  const auto type = static_cast<VariantPrimitive>(header);
  return 1 + kPrimitiveBytes.at(header) + (type == kString || type == kBinary ? Unsigned(value_, 1, kLengthBytes) : 0);
}

std::string_view VariantView::value() const { return value_.substr(0, ByteSize()); }

size_t VariantView::size() const { return layout().count; }

VariantView VariantView::At(size_t index) const {
  const Layout parts = layout();
  const size_t offset = Unsigned(value_, parts.offsets + (index * parts.offset_width), parts.offset_width);
  return {metadata_, Part(value_, parts.values + offset)};
}

std::string_view VariantView::NameOf(size_t id) const {
  const Dictionary names(metadata_);
  return Part(metadata_, names.StartOf(id), names.StartOf(id + 1) - names.StartOf(id));
}

std::string_view VariantView::NameAt(size_t index) const {
  const Layout parts = layout();
  return NameOf(Unsigned(value_, parts.ids + (index * parts.id_width), parts.id_width));
}

// Not a binary search, as Spark sorts names by their UTF-16, and the format by their bytes.
std::optional<VariantView> VariantView::Find(std::string_view name) const {
  const Layout parts = is_object() ? layout() : Layout();
  for (size_t i = 0; i < parts.count; ++i) {
    if (NameOf(Unsigned(value_, parts.ids + (i * parts.id_width), parts.id_width)) == name) return At(i);
  }
  return std::nullopt;
}

bool VariantView::HasValidMetadata() const {
  const Dictionary names(metadata_);
  if ((Unsigned(metadata_, 0, 1) & 0xF) != kVariantVersion || names.StartOf(names.count) > metadata_.size())
    return false;
  for (size_t id = 0; id < names.count; ++id) {
    if (names.StartOf(id) > names.StartOf(id + 1) || FindInvalidUtf8(NameOf(id))) return false;
  }
  return true;
}

// `most_values` stops offsets that share bytes, with which a small value would stand for an endless one.
bool VariantView::HasValidValue(int depth, size_t& most_values) const {
  if (value_.empty() || ByteSize() > value_.size() || depth > kMaxVariantNesting || most_values-- == 0) return false;
  if (basic_type() == VariantBasicType::kShortString) return !FindInvalidUtf8(value().substr(1));
  if (!is_nested()) {
    const auto type = static_cast<VariantPrimitive>(Unsigned(value_, 0, 1) >> 2);
    if (type == kString) return !FindInvalidUtf8(value().substr(1 + kLengthBytes));
    return type < kDecimal4 || type > kDecimal16 ||
           (Unsigned(value_, 1, 1) <= kMaxDecimalPrecision &&
            InRange(UnscaledOf(value_, type), DataType::Decimal(kMaxDecimalPrecision, 0)));
  }
  const VariantView whole(metadata_, value());
  const Layout parts = layout();
  const size_t names = Dictionary(metadata_).count;
  for (size_t i = 0; i < parts.count; ++i) {
    if (is_object() && Unsigned(value_, parts.ids + (i * parts.id_width), parts.id_width) >= names) return false;
    if (!whole.At(i).HasValidValue(depth + 1, most_values)) return false;
  }
  return true;
}

bool VariantView::IsValid() const {
  size_t most_values = value_.size();
  return HasValidMetadata() && HasValidValue(0, most_values);
}

VariantView::Scalar VariantView::ToScalar() const {
  if (basic_type() == VariantBasicType::kShortString) return {value().substr(1), TypeKind::kString};
  const auto type = static_cast<VariantPrimitive>(Unsigned(value_, 0, 1) >> 2);
  const auto count = Fixed<int64_t>(value_, 1);
  switch (type) {
    case kTrue:
    case kFalse: return {type == kTrue, TypeKind::kBoolean};
    case kInt8: return {int64_t{Fixed<int8_t>(value_, 1)}, TypeKind::kLong};
    case kInt16: return {Fixed<int16_t>(value_, 1), TypeKind::kLong};
    case kInt32: return {Fixed<int32_t>(value_, 1), TypeKind::kLong};
    case kInt64: return {count, TypeKind::kLong};
    case kDouble: return {Fixed<double>(value_, 1), TypeKind::kDouble};
    case kFloat: return {double{Fixed<float>(value_, 1)}, TypeKind::kFloat};
    case kDecimal4:
    case kDecimal8:
    case kDecimal16: return DecimalScalar(UnscaledOf(value_, type), static_cast<int>(Unsigned(value_, 1, 1)));
    case kDate: return {Fixed<int32_t>(value_, 1), TypeKind::kDate};
    case kTimestamp: return {count, TypeKind::kTimestamp};
    case kTimestampNtz: return {count, TypeKind::kTimestampNtz};
    case kBinary: return {Part(value(), 1 + kLengthBytes), TypeKind::kBinary};
    case kString: return {Part(value(), 1 + kLengthBytes), TypeKind::kString};
    case kTime: return {TimestampToText(FloorMod(count, kMicrosPerDay)).substr(sizeof "1970-01-01"), TypeKind::kString};
    case kTimestampNanos: return {NanosToText(count) + "+00:00", TypeKind::kString};
    case kTimestampNtzNanos: return {NanosToText(count), TypeKind::kString};
    case kUuid: return {UuidToText(value().substr(1)), TypeKind::kString};
    default: return {};
  }
}

void VariantView::AppendJson(const TimeZone& zone, std::string& out) const {
  if (!is_nested()) {
    const auto [value, type] = ToScalar();
    if (!type.Is(TypeKind::kTimestamp)) return AppendValueJson(value, type, zone, out);
    const int64_t minutes = (zone.ToLocal(value.integer()) - value.integer()) / kMicrosPerMinute;
    out += Format(R"("{}{}{:02}:{:02}")", ValueToText(value, type, zone), minutes < 0 ? '-' : '+',
                  std::abs(minutes) / 60, std::abs(minutes) % 60);
    return;
  }
  out += is_object() ? '{' : '[';
  for (size_t i = 0, count = size(); i < count; ++i) {
    if (i > 0) out += ',';
    if (is_object()) {
      AppendJsonString(NameAt(i), out);
      out += ':';
    }
    At(i).AppendJson(zone, out);
  }
  out += is_object() ? '}' : ']';
}

}  // namespace lakeload
