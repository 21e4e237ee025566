#include "lakeload/rows.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/c/bridge.h>
#include <arrow/compute/cast.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <arrow/array/concatenate.h>
#include "base/text.h"
#include "commands/session/result_rows.h"
#include "formats/json/variant.h"
#include "formats/typed/stored_array.h"
#include "plan/functions/functions.h"
#include "plan/held_functions.h"
#include "plan/held_rows.h"
#include "sql/parser.h"
#include "types/store.h"
#include "types/text/value_text.h"
#include "types/variant/convert.h"

namespace lakeload {
namespace {

constexpr size_t kBatchRows = 2048;
constexpr int kMostDepth = 128;

Result<DataType> TypeOf(const arrow::DataType& type, int depth);

Result<Schema> SchemaOf(const arrow::FieldVector& fields, int depth) {
  if (depth > kMostDepth || fields.empty() || fields.size() > kMaxColumns) {
    return Fail("UNSUPPORTED_ARROWTYPE", "Rows and structs have 1 to {} fields, and nest at most {} deep.", kMaxColumns,
                kMostDepth);
  }
  Schema schema;
  for (const auto& field : fields) schema.push_back({field->name(), TRY(TypeOf(*field->type(), depth + 1))});
  return schema;
}

Result<DataType> TypeOf(const arrow::DataType& type, int depth) {
  using enum arrow::Type::type;
  switch (type.id()) {
    case DURATION: return TypeKind::kDayTimeInterval;
    case DICTIONARY: return TypeOf(*static_cast<const arrow::DictionaryType&>(type).value_type(), depth);
    case LIST:
    case LARGE_LIST:
    case FIXED_SIZE_LIST: return DataType::Array(TRY(SchemaOf(type.fields(), depth))[0].type);
    case STRUCT: return DataType::Struct(TRY(SchemaOf(type.fields(), depth)));
    case MAP: {
      const Schema entry = TRY(SchemaOf(type.field(0)->type()->fields(), depth));
      return DataType::Map(entry[0].type, entry[1].type);
    }
    default: break;
  }
  if (type.num_fields() == 0 && type.id() != EXTENSION) {
    const DataPtr empty = TRY(FromArrow(arrow::MakeEmptyArray(type.GetSharedPtr())))->data();
    if (const std::optional<DataType> leaf = LeafTypeOf(*TRY(Simplify(empty)))) return *leaf;
  }
  return Fail("UNSUPPORTED_ARROWTYPE", "SQL has no type for Arrow's {}. Cast the column first.", type.ToString());
}

// Other libraries get a VARIANT as its JSON.
DataType WithJsonTexts(const DataType& type) {
  if (!type.IsNested()) return type.Is(TypeKind::kVariant) ? TypeKind::kString : type;
  Schema children = type.children();
  for (Field& child : children) child.type = WithJsonTexts(child.type);
  return type.WithChildren(std::move(children));
}

Value WithJsonTexts(const Value& value, const DataType& type) {
  if (value.is_null() || !HoldsVariant(type)) return value;
  if (!type.IsNested()) return ValueToText(value, type);
  Value::Items items;
  for (const Value& item : value.items()) items.push_back(WithJsonTexts(item, ItemType(type, items.size())));
  return Value(std::move(items));
}

Result<ArrayPtr> WithJsonTexts(const ArrayPtr& array, const DataType& type) {
  if (!HoldsVariant(type)) return array;
  int64_t failed_row = 0;
  const auto convert = [&](const Value& value) { return WithJsonTexts(value, type); };
  return MapValues(*array, WithJsonTexts(type), convert, failed_row);
}

// Arrow's type of the same meaning, where our layout is a plain number.
std::shared_ptr<arrow::DataType> ExchangedType(const DataType& type) {
  return type.Is(TypeKind::kDayTimeInterval) ? arrow::duration(arrow::TimeUnit::MICRO) : ToArrow(WithJsonTexts(type));
}

arrow::Result<ArrayPtr> InOurLayout(ArrayPtr array, const DataType& type) {
  ARROW_RETURN_NOT_OK(array->ValidateFull());
  // Arrow cannot look values up in a dictionary of string views, which is what Polars gives.
  if (array->type_id() == arrow::Type::DICTIONARY && type.Is(TypeKind::kString)) {
    ARROW_ASSIGN_OR_RAISE(array, arrow::compute::Cast(*array, arrow::dictionary(arrow::int64(), arrow::utf8())));
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr cast, arrow::compute::Cast(*array, ExchangedType(type)));
  return cast->View(ToArrow(type));
}

template <typename T>
Result<T> Imported(arrow::Result<T> result, std::string_view what) {
  if (result.ok()) return std::move(result).ValueUnsafe();
  return Fail("INVALID_ARROW_DATA", "Cannot take {}: {}", what, result.status().message());
}

Cell ToCell(const Value& value, const DataType& type) {
  if (value.is_null()) return {};
  if (type.Is(TypeKind::kBoolean)) return {value.boolean()};
  if (type.IsFloating()) return {value.real()};
  if (type.Is(TypeKind::kDecimal) || type.Is(TypeKind::kVariant)) return {ValueToText(value, type)};
  if (type.Is(TypeKind::kString)) return {value.text()};
  if (type.Is(TypeKind::kBinary)) return {Cell::Bytes{value.text()}};
  if (!type.IsNested()) return {value.integer()};
  Cell::Items items;
  items.reserve(value.items().size());
  for (const Value& item : value.items()) items.push_back(ToCell(item, ItemType(type, items.size())));
  return {std::move(items)};
}

Result<Value> ToValue(const Cell& cell, const DataType& type);

Result<Value> ToNested(const Cell::Items& cells, const DataType& type) {
  const size_t width = type.children().size();
  if (type.Is(TypeKind::kStruct) ? cells.size() != width : cells.size() % width != 0)
    return Fail("FIELD_STRUCT_LENGTH_MISMATCH", "There are {} values for {}.", cells.size(), type.ToSql());
  Value::Items items;
  for (const Cell& cell : cells) {
    const Field& field = type.children()[items.size() % width];
    const bool is_key = type.Is(TypeKind::kMap) && items.size() % 2 == 0;
    Result<Value> item = ToValue(cell, field.type);
    if (!item) return Fail(item.error(), "In {}: {}", QuoteName(field.name), item.error().message);
    if (item->is_null() && (is_key || !field.nullable))
      return Fail("FIELD_NOT_NULLABLE", "{} cannot be NULL.", QuoteName(field.name));
    items.push_back(*std::move(item));
  }
  return Value(std::move(items));
}

Result<Value> ToValue(const Cell& cell, const DataType& type) {
  if (std::holds_alternative<std::monostate>(cell.value)) return Value();
  if (const auto* truth = std::get_if<bool>(&cell.value); truth != nullptr && type.Is(TypeKind::kBoolean))
    return Value(*truth);
  if (const auto* number = std::get_if<int64_t>(&cell.value)) {
    if (type.IsTimestamp() || type.Is(TypeKind::kDayTimeInterval)) return Value(*number);
    if (type.IsNumeric()) return StoreValue(*number, TypeKind::kLong, type, {});
    if (type.Is(TypeKind::kDate) || type.IsInterval()) return StoreValue(*number, TypeKind::kLong, TypeKind::kInt, {});
  }
  if (const auto* real = std::get_if<double>(&cell.value); real != nullptr && type.IsNumeric())
    return StoreValue(*real, TypeKind::kDouble, type, {});
  if (const auto* text = std::get_if<std::string>(&cell.value)) {
    if (FindInvalidUtf8(*text)) return Fail("INVALID_UTF8_STRING", "The text is not UTF-8.");
    if (type.Is(TypeKind::kString)) return Value(*text);
    if (type.Is(TypeKind::kVariant)) return Value(TRY(JsonToVariant(*text)));
    if (type.IsNumeric()) return StoreValue(*text, TypeKind::kString, type, {});
  }
  if (const auto* bytes = std::get_if<Cell::Bytes>(&cell.value); bytes != nullptr && type.Is(TypeKind::kBinary))
    return Value(bytes->bytes);
  if (const auto* items = std::get_if<Cell::Items>(&cell.value); items != nullptr && type.IsNested())
    return ToNested(*items, type);
  return Fail("CANNOT_ACCEPT_OBJECT_IN_TYPE", "The value is of another kind than {}.", type.ToSql());
}

}  // namespace

Result<std::vector<ResultColumn>> ParseColumns(std::string_view text) {
  return ResultColumnsOf(TRY(ParseDdlSchema(text)));
}

Result<Rows> Rows::FromArrow(ArrowArrayStream* stream) {
  const auto reader = TRY(Imported(arrow::ImportRecordBatchReader(stream), "the stream"));
  Schema schema = TRY(SchemaOf(reader->schema()->fields(), 0));
  const std::shared_ptr<arrow::Schema> layout = ToArrowSchema(schema);
  std::vector<BatchPtr> batches;
  while (const BatchPtr batch = TRY(Imported(reader->Next(), "the stream"))) {
    if (batch->num_rows() == 0) continue;
    std::vector<ArrayPtr> columns;
    for (int i = 0; const Field& field : schema)
      columns.push_back(TRY(Imported(InOurLayout(batch->column(i++), field.type), QuoteName(field.name))));
    batches.push_back(arrow::RecordBatch::Make(layout, batch->num_rows(), std::move(columns)));
  }
  return Rows(HoldRows(std::move(schema), std::move(batches)));
}

Result<Rows> Rows::FromCells(std::string_view columns, size_t count, const std::function<Cell(size_t)>& row_at) {
  Schema schema = TRY(ParseDdlSchema(columns));
  if (schema.empty()) return Fail("CANNOT_INFER_EMPTY_SCHEMA", "Rows need at least one column.");
  const DataType row_type = DataType::Struct(schema);
  std::vector<BatchPtr> batches;
  std::vector<Row> rows;
  for (size_t i = 0; i < count; ++i) {
    const Result<Value> row = ToValue(row_at(i), row_type);
    if (!row) return Fail(row.error(), "Row {}: {}", i + 1, row.error().message);
    rows.push_back(row->is_null() ? Row(schema.size()) : row->items());
    if (rows.size() == kBatchRows || i + 1 == count)
      batches.push_back(TRY(BatchFromRows(schema, std::exchange(rows, {}))));
  }
  return Rows(HoldRows(std::move(schema), std::move(batches)));
}

std::vector<ResultColumn> Rows::columns() const { return ResultColumnsOf(held_->schema); }

int64_t Rows::size() const {
  int64_t count = 0;
  for (const BatchPtr& batch : held_->batches) count += batch->num_rows();
  return count;
}

std::string Rows::Relation() const { return Format("held_rows('{}')", held_->key); }

void Rows::ForEach(const std::function<void(std::span<const Cell>)>& take, int64_t first, int64_t count) const {
  std::vector<Cell> cells(held_->schema.size());
  for (const BatchPtr& batch : held_->batches) {
    const int64_t skipped = std::min(first, batch->num_rows());
    first -= skipped;
    for (int64_t row = skipped; row < batch->num_rows(); ++row) {
      if (count-- <= 0) return;
      const std::vector<ArrayPtr>& columns = batch->columns();
      for (size_t i = 0; i < cells.size(); ++i) cells[i] = ToCell(ValueAt(*columns[i], row), held_->schema[i].type);
      take(cells);
    }
  }
}

Status Rows::ToArrow(ArrowArrayStream* stream) const {
  arrow::FieldVector fields;
  for (const Field& field : held_->schema) fields.push_back(arrow::field(field.name, ExchangedType(field.type)));
  const std::shared_ptr<arrow::Schema> schema = arrow::schema(fields);
  std::vector<BatchPtr> batches;
  for (const BatchPtr& batch : held_->batches) {
    std::vector<ArrayPtr> columns = batch->columns();
    for (size_t i = 0; i < columns.size(); ++i)
      columns[i] =
          TRY(lakeload::FromArrow(TRY(WithJsonTexts(columns[i], held_->schema[i].type))->View(fields[i]->type())));
    batches.push_back(arrow::RecordBatch::Make(schema, batch->num_rows(), std::move(columns)));
  }
  const auto reader = TRY(lakeload::FromArrow(arrow::RecordBatchReader::Make(std::move(batches), schema)));
  return lakeload::FromArrow(arrow::ExportRecordBatchReader(reader, stream));
}

Result<UserFunction> UserFunction::Create(std::string_view name, std::string_view type, bool is_volatile, Body body) {
  HeldFunction function{ToLower(name), TRY(ParseDataType(type)), is_volatile};
  if (HoldsVariant(function.result))
    return Fail("UNSUPPORTED_FEATURE.VARIANT",
                "A function cannot give a VARIANT. Give JSON, and call parse_json on it.");
  if (KindOfFunction(function.name))
    return Fail("ROUTINE_ALREADY_EXISTS", "{} is a function of SQL. Choose another name.", QuoteName(name));
  function.compute = [body = std::move(body), layout = ToArrow(function.result)](
                         const Schema& schema, const BatchPtr& arguments) -> Result<ArrayPtr> {
    const Rows results = TRY(body(Rows(HoldRows(schema, {arguments}))));
    arrow::ArrayVector parts;
    for (const BatchPtr& batch : results.held_->batches) parts.push_back(batch->column(0));
    if (results.size() != arguments->num_rows() || !ToArrow(results.held_->schema[0].type)->Equals(layout))
      return Fail("SCHEMA_MISMATCH_FOR_PANDAS_UDF", "A function must give one value of its type for each row.");
    if (parts.empty()) return FromArrow(arrow::MakeEmptyArray(layout));
    return parts.size() == 1 ? parts[0] : FromArrow(arrow::Concatenate(parts));
  };
  return UserFunction(HoldFunction(std::move(function)));
}

}  // namespace lakeload
