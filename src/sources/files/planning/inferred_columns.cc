#include "sources/files/planning/inferred_columns.h"

#include "base/text.h"

namespace lakeload {

void MarkInferred(Field& column, const InferenceRemarks& remarks) {
  column.metadata[std::string(kInferredKey)] = remarks.has_decimal_comma ? R"({"decimalComma":true})" : "{}";
}

bool WasInferred(const Field& column) { return column.metadata.contains(std::string(kInferredKey)); }

bool CameWithDecimalComma(const Field& column) {
  const auto mark = column.metadata.find(std::string(kInferredKey));
  return mark != column.metadata.end() && mark->second.contains("decimalComma");
}

std::optional<TypeConflict> FindTypeConflict(const DataType& stated, const Field& column, bool any_difference) {
  if (stated.Is(TypeKind::kNull) || stated == column.type) return std::nullopt;
  if (!stated.IsNested() || stated.kind() != column.type.kind()) {
    const bool loses_text = stated.Is(TypeKind::kString) && !column.type.Is(TypeKind::kBinary);
    if (!any_difference && !loses_text) return std::nullopt;
    return TypeConflict{QuoteName(column.name), stated, column.type};
  }
  for (const Field& child : stated.children()) {
    const std::optional<size_t> slot = FindField(column.type.children(), child.name);
    std::optional<TypeConflict> conflict =
        slot ? FindTypeConflict(child.type, column.type.children()[*slot], any_difference) : std::nullopt;
    if (!conflict) continue;
    conflict->path.insert(0, QuoteName(column.name) + '.');
    return conflict;
  }
  return std::nullopt;
}

}  // namespace lakeload
