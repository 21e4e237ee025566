#include "types/variant/builder.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <span>
#include <utility>

#include "types/text/number_text.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

using enum VariantPrimitive;

template <typename T>
std::string_view BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

size_t WidthFor(size_t most) { return most < 1 << 8 ? 1 : most < 1 << 16 ? 2 : most < 1 << 24 ? 3 : 4; }

void Put(char*& out, size_t number, size_t width) {
  for (size_t i = 0; i < width; ++i) *out++ = static_cast<char>(number >> (8 * i));
}

}  // namespace

// Records tend to have the same names, so these are kept from one to the next.
struct VariantBuilder::Names {
  struct Use {
    uint64_t record = 0;
    uint32_t id = 0;
  };

  std::deque<std::string> kept;
  absl::flat_hash_map<std::string_view, Use> last_use;
  uint64_t record = 1;
  std::vector<std::string_view> in_record;
};

VariantBuilder::VariantBuilder() : names_(std::make_unique<Names>()) {}
VariantBuilder::~VariantBuilder() = default;

void VariantBuilder::Start() {
  constexpr size_t kMostKeptNames = 4096;
  if (names_->kept.size() > kMostKeptNames) *names_ = {};
  ++names_->record;
  names_->in_record.clear();
  value_.Resize(0);
  members_.clear();
  open_.clear();
  repeated_name_.reset();
}

void VariantBuilder::AddPrimitive(VariantPrimitive type, std::string_view bytes) {
  *value_.Extend(1) = static_cast<char>(std::to_underlying(type) << 2);
  value_.Append(bytes);
}

void VariantBuilder::AddText(VariantPrimitive type, std::string_view text) {
  AddPrimitive(type, BytesOf(static_cast<uint32_t>(text.size())));
  value_.Append(text);
}

void VariantBuilder::AddString(std::string_view text) {
  constexpr size_t kLongestShortString = 63;
  if (text.size() > kLongestShortString) return AddText(kString, text);
  *value_.Extend(1) = static_cast<char>((text.size() << 2) | std::to_underlying(VariantBasicType::kShortString));
  value_.Append(text);
}

void VariantBuilder::AddInteger(int64_t number) {
  const int size = std::in_range<int8_t>(number)    ? 0
                   : std::in_range<int16_t>(number) ? 1
                   : std::in_range<int32_t>(number) ? 2
                                                    : 3;
  AddPrimitive(static_cast<VariantPrimitive>(std::to_underlying(kInt8) + size), BytesOf(number).substr(0, 1 << size));
}

void VariantBuilder::AddDecimal(Int128 unscaled, int scale) {
  const auto fits = [&](int digits) {
    return scale <= digits && unscaled < kPowersOfTen.at(digits) && unscaled > -kPowersOfTen.at(digits);
  };
  const int size = fits(9) ? 0 : fits(18) ? 1 : 2;
  AddPrimitive(static_cast<VariantPrimitive>(std::to_underlying(kDecimal4) + size), BytesOf(static_cast<char>(scale)));
  value_.Append(BytesOf(unscaled).substr(0, 4 << size));
}

void VariantBuilder::AddNumber(std::string_view text) {
  const std::optional<NumberText> number = NumberText::Parse(text);
  if (!number) return AddPrimitive(kDouble, BytesOf(ParseSpecialReal(text).value_or(0)));
  const int scale = static_cast<int>(std::min<size_t>(number->fraction.size(), kMaxDecimalPrecision + 1));
  const bool is_exact = !number->has_exponent && scale <= kMaxDecimalPrecision;
  const Parsed<Int128> unscaled = is_exact ? number->Unscaled(scale, false) : std::unexpected(Misfit::kOutOfRange);
  if (!unscaled) return AddPrimitive(kDouble, BytesOf(NearestReal(text, TypeKind::kDouble)));
  if (scale == 0 && *unscaled >= INT64_MIN && *unscaled <= INT64_MAX)
    return AddInteger(static_cast<int64_t>(*unscaled));
  AddDecimal(*unscaled, scale);
}

void VariantBuilder::AddUntyped(std::string_view text) {
  if (text == "true" || text == "false") return AddBoolean(text == "true");
  const std::optional<NumberText> number = NumberText::Parse(text);
  if (!number || text.starts_with('+') || number->has_exponent || number->whole.empty()) return AddString(text);
  const bool is_code = number->whole.size() > 1 && number->whole[0] == '0';
  const bool may_mark_thousands = number->fraction.size() == 3 && number->whole.size() <= 3 && number->whole != "0";
  const bool is_too_long = number->whole.size() + number->fraction.size() > kMaxDecimalPrecision;
  is_code || may_mark_thousands || is_too_long || text.ends_with('.') ? AddString(text) : AddNumber(text);
}

void VariantBuilder::AddNested(const Value& value, const DataType& type) {
  const Value::Items& items = value.items();
  Open();
  for (size_t i = 0; i < items.size(); ++i) {
    if (type.Is(TypeKind::kArray)) NextElement();
    if (type.Is(TypeKind::kStruct)) NextField(type.children()[i].name);
    if (type.Is(TypeKind::kMap)) NextField(ValueToText(items[i++], ItemType(type, 0)));
    Add(items[i], ItemType(type, i));
  }
  type.Is(TypeKind::kArray) ? CloseArray() : CloseObject();
}

void VariantBuilder::Add(const Value& value, const DataType& type) {
  if (value.is_null()) return AddNull();
  switch (type.kind()) {
    case TypeKind::kBoolean: return AddBoolean(value.boolean());
    case TypeKind::kDecimal: return AddDecimal(value.decimal(), type.scale());
    case TypeKind::kFloat: return AddPrimitive(kFloat, BytesOf(static_cast<float>(value.real())));
    case TypeKind::kDouble: return AddPrimitive(kDouble, BytesOf(value.real()));
    case TypeKind::kString: return AddString(value.text());
    case TypeKind::kBinary: return AddText(kBinary, value.text());
    case TypeKind::kDate: return AddPrimitive(kDate, BytesOf(static_cast<int32_t>(value.integer())));
    case TypeKind::kTimestamp: return AddPrimitive(kTimestamp, BytesOf(value.integer()));
    case TypeKind::kTimestampNtz: return AddPrimitive(kTimestampNtz, BytesOf(value.integer()));
    case TypeKind::kVariant: return Add(VariantView(value.text()));
    default: return type.IsNested() ? AddNested(value, type) : AddInteger(value.integer());
  }
}

void VariantBuilder::Add(const VariantView& view) {
  if (!view.is_nested()) return value_.Append(view.value());
  Open();
  for (size_t i = 0, count = view.size(); i < count; ++i) {
    view.is_object() ? NextField(view.NameAt(i)) : NextElement();
    Add(view.At(i));
  }
  view.is_object() ? CloseObject() : CloseArray();
}

void VariantBuilder::Open() { open_.push_back({members_.size(), value_.size()}); }

void VariantBuilder::NextField(std::string_view name) {
  auto known = names_->last_use.find(name);
  if (known == names_->last_use.end()) known = names_->last_use.try_emplace(names_->kept.emplace_back(name)).first;
  Names::Use& use = known->second;
  if (use.record != names_->record) {
    use = {names_->record, static_cast<uint32_t>(names_->in_record.size())};
    names_->in_record.push_back(known->first);
  }
  members_.push_back({known->first, use.id, value_.size()});
}

void VariantBuilder::NextElement() { members_.push_back({.start = value_.size()}); }

void VariantBuilder::CloseObject() {
  const std::span fields = std::span(members_).subspan(open_.back().first_member);
  std::ranges::sort(fields, {}, &Member::name);
  if (const auto twin = std::ranges::adjacent_find(fields, {}, &Member::id); twin != fields.end())
    repeated_name_ = twin->name;
  Close(VariantBasicType::kObject);
}

void VariantBuilder::CloseArray() { Close(VariantBasicType::kArray); }

// The header's size depends on the values, which are therefore moved to make room for it.
void VariantBuilder::Close(VariantBasicType type) {
  const auto [first_member, start] = open_.back();
  open_.pop_back();
  const std::span members = std::span(members_).subspan(first_member);
  const bool is_object = type == VariantBasicType::kObject;
  const size_t bytes = value_.size() - start;
  const size_t count_width = members.size() > UINT8_MAX ? 4 : 1;
  const size_t id_width = is_object ? WidthFor(names_->in_record.size()) : 0;
  const size_t offset_width = WidthFor(bytes);
  const size_t header_bytes = 1 + count_width + (members.size() * (id_width + offset_width)) + offset_width;
  value_.Extend(header_bytes);
  char* out = value_.data() + start;
  std::memmove(out + header_bytes, out, bytes);

  const size_t is_large = count_width == 4 ? 1 : 0;
  const size_t widths = (is_object ? (is_large << 4) | ((id_width - 1) << 2) : is_large << 2) | (offset_width - 1);
  Put(out, (widths << 2) | std::to_underlying(type), 1);
  Put(out, members.size(), count_width);
  for (const Member& member : members) Put(out, member.id, id_width);
  for (const Member& member : members) Put(out, member.start - start, offset_width);
  Put(out, bytes, offset_width);
  members_.resize(first_member);
}

std::string_view VariantBuilder::Finish() {
  const std::vector<std::string_view>& names = names_->in_record;
  size_t bytes = 0;
  for (const std::string_view name : names) bytes += name.size();
  const size_t width = WidthFor(std::max(bytes, names.size()));
  whole_.Resize(0);
  char* out = whole_.Extend(1 + ((names.size() + 2) * width));
  Put(out, kVariantVersion | ((width - 1) << 6), 1);
  Put(out, names.size(), width);
  size_t offset = 0;
  for (const std::string_view name : names) Put(out, std::exchange(offset, offset + name.size()), width);
  Put(out, offset, width);
  for (const std::string_view name : names) whole_.Append(name);
  whole_.Append(value_.view());
  return whole_.view();
}

}  // namespace lakeload
