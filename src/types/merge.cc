#include "types/merge.h"

#include <algorithm>
#include <map>

#include "base/text.h"

namespace lakeload {
namespace {

int WholeDigits(const DataType& type) {
  switch (type.kind()) {
    case TypeKind::kByte: return 3;
    case TypeKind::kShort: return 5;
    case TypeKind::kInt: return 10;
    case TypeKind::kLong: return 20;
    default: return type.precision() - type.scale();
  }
}

// `narrow` has the lower kind.
DataType MergePrimitives(const DataType& narrow, const DataType& wide) {
  if (wide.IsIntegral() && narrow.IsIntegral()) return wide;
  if (wide.IsFloating() && (narrow.IsFloating() || (narrow.IsIntegral() && !narrow.Is(TypeKind::kLong))))
    return TypeKind::kDouble;
  if (wide.Is(TypeKind::kDecimal) && narrow.IsNumeric()) {
    const int scale = std::max(narrow.scale(), wide.scale());
    const int precision = std::max(WholeDigits(narrow), WholeDigits(wide)) + scale;
    if (precision <= kMaxDecimalPrecision) return DataType::Decimal(precision, scale);
  }
  if (narrow.IsDatetime() && wide.IsDatetime()) return wide;
  return narrow.Is(TypeKind::kBinary) || wide.Is(TypeKind::kBinary) ? TypeKind::kBinary : TypeKind::kString;
}

// Of two types of one nested kind. `combine` gives nothing to give up.
template <typename Combine>
std::optional<DataType> CombineChildren(const DataType& left, const DataType& right, Combine combine) {
  Schema children = left.children();
  std::map<std::string, size_t> slots;
  for (size_t i = 0; i < children.size(); ++i) slots.emplace(ToLower(children[i].name), i);
  for (const Field& field : right.children()) {
    const auto [slot, is_new] = slots.emplace(ToLower(field.name), children.size());
    if (is_new) {
      children.push_back({field.name, field.type});
    } else if (const std::optional<DataType> type = combine(children[slot->second].type, field.type)) {
      children[slot->second].type = *type;
    } else {
      return std::nullopt;
    }
  }
  return left.WithChildren(std::move(children));
}

}  // namespace

std::optional<DataType> MergeTypes(const DataType& left, const DataType& right) {
  if (left == right || right.Is(TypeKind::kNull)) return left;
  if (left.Is(TypeKind::kNull)) return right;
  if (left.Is(TypeKind::kVariant) || right.Is(TypeKind::kVariant)) return TypeKind::kVariant;
  if (!left.IsNested() && !right.IsNested())
    return left.kind() < right.kind() ? MergePrimitives(left, right) : MergePrimitives(right, left);
  if (left.kind() != right.kind()) return std::nullopt;
  return CombineChildren(left, right, MergeTypes);
}

DataType WithNewFields(const DataType& type, const DataType& other) {
  if (!type.IsNested() || type.kind() != other.kind()) return type;
  return CombineChildren(type, other, WithNewFields).value_or(type);
}

DataType Widened(const DataType& type, const DataType& other) {
  if (type.IsNested() && type.kind() == other.kind()) {
    Schema children = type.children();
    for (Field& child : children) {
      if (const std::optional<size_t> slot = FindField(other.children(), child.name))
        child.type = Widened(child.type, other.children()[*slot].type);
    }
    return type.WithChildren(std::move(children));
  }
  if (type.Is(TypeKind::kDate) && other.Is(TypeKind::kTimestampNtz)) return other;
  if (!type.IsNumeric() || !other.IsNumeric()) return type;
  const DataType merged = MergeTypes(type, other).value_or(type);
  // Delta counts every smaller integer as ten digits.
  if (merged.Is(TypeKind::kDecimal) && type.kind() < TypeKind::kInt) return Widened(TypeKind::kInt, merged);
  return merged.IsNumeric() ? merged : type;
}

DataType WithoutVoid(const DataType& type) {
  if (!type.IsNested()) return type;
  Schema children;
  for (Field child : type.children()) {
    child.type = WithoutVoid(child.type);
    if (child.type.Is(TypeKind::kNull) && !type.Is(TypeKind::kStruct)) child.type = TypeKind::kString;
    if (!child.type.Is(TypeKind::kNull)) children.push_back(std::move(child));
  }
  return children.empty() ? DataType() : type.WithChildren(std::move(children));
}

DataType VoidAsString(const DataType& type) {
  if (!type.IsNested()) return type.Is(TypeKind::kNull) ? TypeKind::kString : type;
  Schema children = type.children();
  for (Field& child : children) child.type = VoidAsString(child.type);
  return type.WithChildren(std::move(children));
}

}  // namespace lakeload
