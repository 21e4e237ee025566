#include "sources/files/executors/wire.h"

#include <bit>

#include "types/text/value_text.h"

namespace lakeload {
void WireWriter::Number(uint64_t number) {
  for (; number >= 0x80; number >>= 7) bytes_ += static_cast<char>(number | 0x80);
  bytes_ += static_cast<char>(number);
}

uint64_t WireReader::Number() {
  uint64_t number = 0;
  for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    number |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return number;
  }
  Break();
  return 0;
}

size_t WireReader::Count() {
  const uint64_t count = Number();
  if (count <= rest_.size()) return count;
  Break();
  return 0;
}

void WireReader::Break(Error error) {
  if (!fault_) fault_ = std::move(error);
  rest_ = {};
}

Status WireReader::Finish() {
  if (!rest_.empty()) Break();
  return fault_ ? Failure(*fault_) : Status();
}

void WireWriter::operator()(std::string_view text) {
  Number(text.size());
  bytes_ += text;
}

void WireReader::operator()(std::string& text) {
  const size_t size = Count();
  text = rest_.substr(0, size);
  rest_.remove_prefix(size);
}

void WireWriter::operator()(const DataType& type) {
  (*this)(type.kind());
  if (type.Is(TypeKind::kDecimal)) Each(type.precision(), type.scale());
  if (type.IsInterval()) Each(type.first_field(), type.last_field());
  if (type.IsNested()) (*this)(type.children());
}

void WireReader::operator()(DataType& type) {
  type = Read<TypeKind>();
  if (type.Is(TypeKind::kDecimal)) {
    type = std::apply(DataType::Decimal, Read<std::pair<int, int>>());
  } else if (type.IsInterval()) {
    type = std::apply(DataType::Interval, Read<std::pair<IntervalField, IntervalField>>());
  } else if (type.IsNested()) {
    type = type.WithChildren(Read<Schema>());
  }
}

void WireWriter::operator()(const Value& value, const DataType& type) {
  (*this)(!value.is_null());
  if (value.is_null()) return;
  if (type.IsNested()) {
    Number(value.items().size());
    for (size_t i = 0; i < value.items().size(); ++i) (*this)(value.items()[i], ItemType(type, i));
  } else if (type.HasBytes()) {
    (*this)(value.text());
  } else if (type.Is(TypeKind::kDecimal)) {
    Each(static_cast<int64_t>(value.decimal() >> 64), static_cast<uint64_t>(value.decimal()));
  } else if (type.IsFloating()) {
    Number(std::bit_cast<uint64_t>(value.real()));
  } else if (type.Is(TypeKind::kBoolean)) {
    (*this)(value.boolean());
  } else {
    (*this)(value.integer());
  }
}

void WireReader::operator()(Value& value, const DataType& type) {
  if (!Read<bool>()) return;
  if (type.IsNested()) {
    Value::Items items(Count());
    if (!items.empty() && type.children().empty()) return Break();
    for (size_t i = 0; i < items.size(); ++i) (*this)(items[i], ItemType(type, i));
    value = Value(std::move(items));
  } else if (type.HasBytes()) {
    value = Read<std::string>();
  } else if (type.Is(TypeKind::kDecimal)) {
    const auto [high, low] = Read<std::pair<int64_t, uint64_t>>();
    value = (Int128{high} << 64) | low;
  } else if (type.IsFloating()) {
    value = std::bit_cast<double>(Number());
  } else if (type.Is(TypeKind::kBoolean)) {
    value = Read<bool>();
  } else {
    value = Read<int64_t>();
  }
}

}  // namespace lakeload
