#include "formats/schema_evidence.h"

#include <algorithm>

#include "base/text.h"
#include "types/merge.h"

namespace lakeload {

SchemaEvidence& SchemaEvidence::Column(std::string_view name) {
  if (likely_next_ >= order_.size()) likely_next_ = 0;
  if (order_.empty() || order_[likely_next_]->name_ != name) {
    const auto [entry, is_new] = by_lower_name_.try_emplace(ToLower(name), order_.size());
    if (is_new) order_.emplace_back(&columns_.emplace_back())->name_ = name;
    likely_next_ = entry->second;
  }
  return *order_[likely_next_++];
}

SchemaEvidence& SchemaEvidence::Element() { return element_.empty() ? element_.emplace_back() : element_.front(); }

void SchemaEvidence::Declare(const DataType& type) {
  const std::optional<DataType> merged = MergeTypes(declared_, type);
  (merged ? declared_ : clashing_) = merged.value_or(type);
}

void SchemaEvidence::Merge(const SchemaEvidence& later) {
  const std::string example = text.example();
  text.Merge(later.text);
  if (place.empty() || example != text.example()) place = later.place;
  is_string |= later.is_string;
  is_struct |= later.is_struct;
  repeats |= later.repeats;
  has_broken_record |= later.has_broken_record;
  Declare(later.declared_);
  Declare(later.clashing_);
  for (const SchemaEvidence& element : later.element_) Element().Merge(element);
  for (const SchemaEvidence& column : later.columns_) Column(column.name_).Merge(column);
}

void SchemaEvidence::Rename(std::string_view from, std::string_view to) {
  auto entry = by_lower_name_.extract(ToLower(from));
  if (!entry) return;
  entry.key() = ToLower(to);
  order_[entry.mapped()]->name_ = to;
  by_lower_name_.insert(std::move(entry));
}

void SchemaEvidence::ForEach(const std::function<void(SchemaEvidence&)>& visit) {
  visit(*this);
  for (SchemaEvidence& element : element_) element.ForEach(visit);
  for (SchemaEvidence& column : columns_) column.ForEach(visit);
}

DataType SchemaEvidence::PrimitiveType(const ReadOptions& options) const {
  DataType type = is_string ? TypeKind::kString : text.Type(options.json.prefers_decimal);
  if (type.Is(TypeKind::kNull)) return type;
  if (options.json.primitives_as_string || !options.infer_types) return TypeKind::kString;
  return type.Is(TypeKind::kInt) && RecordsNameFields(options.format) ? TypeKind::kLong : type;
}

Result<DataType> SchemaEvidence::Type(const ReadOptions& options) const {
  if (!clashing_.Is(TypeKind::kNull)) {
    return Fail("CANNOT_MERGE_SCHEMAS",
                "The column {} is {} in one file and {} in another. Load them apart, with PATTERN.", QuoteName(name_),
                declared_.ToSql(), clashing_.ToSql());
  }
  if (!declared_.Is(TypeKind::kNull)) return declared_;
  const bool has_fields = is_struct || !columns_.empty();
  DataType primitive = PrimitiveType(options);
  const bool has_text = !primitive.Is(TypeKind::kNull);
  if (has_fields && has_text && options.format == FileFormat::kXml) {
    SchemaEvidence mixed;
    mixed.Merge(*this);
    SchemaEvidence& value = mixed.Column(options.xml.value_tag);
    value.text.Merge(std::exchange(mixed.text, {}));
    value.is_string |= std::exchange(mixed.is_string, false);
    return mixed.Type(options);
  }
  // STRING holds any JSON.
  if (int{has_fields} + int{has_text} + std::ssize(element_) > 1) return TypeKind::kString;
  if (!element_.empty()) {
    const DataType element = TRY(element_.front().Type(options));
    return element.Is(TypeKind::kNull) && options.json.drop_null_fields ? element : DataType::Array(element);
  }
  if (!has_fields) return primitive;
  Schema fields = TRY(ToSchema(options));
  return fields.empty() ? DataType() : DataType::Struct(std::move(fields));
}

Result<Schema> SchemaEvidence::ToSchema(const ReadOptions& options) const {
  Schema schema;
  for (const SchemaEvidence& column : columns_) {
    const DataType type = TRY(column.Type(options));
    schema.push_back({column.name_, column.repeats ? DataType::Array(type) : type});
  }
  if (RecordsNameFields(options.format) && !options.changes.is_debezium) std::ranges::sort(schema, {}, &Field::name);
  return schema;
}

}  // namespace lakeload
