#include "query/duckdb_types.h"

#include <arrow/array/array_base.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/buffer_builder.h>
#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>
#include <arrow/util/bit_util.h>

#include "base/text.h"
#include "formats/read_fault.h"

namespace lakeload {
namespace {

struct Primitive {
  const char* name;
  duckdb_type id;
};

Primitive PrimitiveOf(TypeKind kind) {
  switch (kind) {
    case TypeKind::kBoolean: return {"BOOLEAN", DUCKDB_TYPE_BOOLEAN};
    case TypeKind::kByte: return {"TINYINT", DUCKDB_TYPE_TINYINT};
    case TypeKind::kShort: return {"SMALLINT", DUCKDB_TYPE_SMALLINT};
    case TypeKind::kLong:
    case TypeKind::kDayTimeInterval: return {"BIGINT", DUCKDB_TYPE_BIGINT};
    case TypeKind::kFloat: return {"FLOAT", DUCKDB_TYPE_FLOAT};
    case TypeKind::kDouble: return {"DOUBLE", DUCKDB_TYPE_DOUBLE};
    case TypeKind::kString: return {"VARCHAR", DUCKDB_TYPE_VARCHAR};
    case TypeKind::kBinary:
    case TypeKind::kVariant: return {"BLOB", DUCKDB_TYPE_BLOB};
    case TypeKind::kDate: return {"DATE", DUCKDB_TYPE_DATE};
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampNtz: return {"TIMESTAMP", DUCKDB_TYPE_TIMESTAMP};
    default: return {"INTEGER", DUCKDB_TYPE_INTEGER};
  }
}

// The type with the same layout that DuckDB reads as we want it to.
DataType AsDuckDbSeesIt(const DataType& type) {
  if (type.Is(TypeKind::kTimestamp)) return TypeKind::kTimestampNtz;
  if (!type.IsNested()) return type;
  Schema children;
  for (const Field& child : type.children())
    children.push_back({Format("f{}", children.size()), AsDuckDbSeesIt(child.type)});
  if (type.Is(TypeKind::kArray)) return DataType::Array(children[0].type);
  const DataType fields = DataType::Struct(std::move(children));
  return type.Is(TypeKind::kMap) ? DataType::Array(fields) : fields;
}

Status Check(duckdb_error_data error) {
  if (error == nullptr) return {};
  const DuckHandle<duckdb_error_data, &DuckDbLibrary::destroy_error_data> owned(error);
  return FromDuckDbMessage(Duck().error_data_message(error));
}

// Memory that DuckDB has exported, and frees once no buffer holds the export.
class ExportedBuffer final : public arrow::Buffer {
 public:
  ExportedBuffer(const void* bytes, int64_t size, std::shared_ptr<ArrowArray> owner)
      : Buffer(static_cast<const uint8_t*>(bytes), size), owner_(std::move(owner)) {}

 private:
  std::shared_ptr<ArrowArray> owner_;
};

// Arrow's importer stops at 64 levels, and a record may have 128. So it gets only the leaves.
Result<std::shared_ptr<arrow::ArrayData>> Import(ArrowArray& array, const std::shared_ptr<arrow::DataType>& layout,
                                                 const std::shared_ptr<ArrowArray>& owner) {
  if (!arrow::is_nested(layout->id())) {
    // Releasing this copy only lets go of the export.
    ArrowArray leaf = array;
    leaf.private_data = new std::shared_ptr<ArrowArray>(owner);
    leaf.release = [](ArrowArray* released) {
      delete static_cast<std::shared_ptr<ArrowArray>*>(released->private_data);
      released->release = nullptr;
    };
    return TRY(FromArrow(arrow::ImportArray(&leaf, layout)))->data();
  }
  if (array.n_children != layout->num_fields())
    return Fail("INTERNAL_ERROR", "DuckDB gave {} fields for {}.", array.n_children, layout->ToString());
  const int64_t end = array.offset + array.length;
  const auto buffer = [&](size_t index, int64_t size) -> std::shared_ptr<arrow::Buffer> {
    return array.buffers[index] == nullptr ? nullptr
                                           : std::make_shared<ExportedBuffer>(array.buffers[index], size, owner);
  };
  auto data = arrow::ArrayData::Make(layout, array.length, {buffer(0, arrow::bit_util::BytesForBits(end))},
                                     array.null_count, array.offset);
  if (layout->id() != arrow::Type::STRUCT) {
    static constexpr int32_t kNoItems = 0;
    data->buffers.push_back(end == 0 ? arrow::Buffer::Wrap(&kNoItems, 1)
                                     : buffer(1, (end + 1) * int64_t{sizeof(int32_t)}));
  }
  for (int i = 0; i < layout->num_fields(); ++i)
    data->child_data.push_back(TRY(Import(*array.children[i], layout->field(i)->type(), owner)));
  return data;
}

}  // namespace

std::string DuckTypeName(const DataType& type) {
  if (type.Is(TypeKind::kDecimal)) return type.ToSql();
  if (type.Is(TypeKind::kArray)) return DuckTypeName(type.children()[0].type) + "[]";
  if (!type.IsNested()) return PrimitiveOf(type.kind()).name;
  std::vector<std::string> fields;
  for (const Field& child : type.children())
    fields.push_back(Format("f{} {}", fields.size(), DuckTypeName(child.type)));
  return Format("STRUCT({}){}", Join(fields, ", "), type.Is(TypeKind::kMap) ? "[]" : "");
}

DuckType ToDuckType(const DataType& type) {
  if (type.Is(TypeKind::kDecimal)) return DuckType(Duck().create_decimal_type(type.precision(), type.scale()));
  if (!type.IsNested()) return DuckType(Duck().create_logical_type(PrimitiveOf(type.kind()).id));
  const DataType seen = AsDuckDbSeesIt(type);
  std::vector<DuckType> owned;
  std::vector<duckdb_logical_type> children;
  std::vector<const char*> names;
  for (const Field& child : seen.children()) {
    children.push_back(owned.emplace_back(ToDuckType(child.type)).get());
    names.push_back(child.name.c_str());
  }
  return DuckType(seen.Is(TypeKind::kArray)
                      ? Duck().create_list_type(children[0])
                      : Duck().create_struct_type(children.data(), names.data(), children.size()));
}

VectorBridge::VectorBridge(duckdb_connection connection) : connection_(connection) {
  Duck().connection_get_arrow_options(connection, options_.out());
}

Result<duckdb_arrow_converted_schema> VectorBridge::SchemaOf(const DataType& type) {
  const std::string name = DuckTypeName(type);
  const std::scoped_lock lock(mutex_);
  ImportedSchema& imported = schemas_[name];
  if (imported.get() != nullptr) return imported.get();
  ArrowSchema exported{};
  TRY(FromArrow(arrow::ExportSchema(*ToArrowSchema({{"column", AsDuckDbSeesIt(type)}}), &exported)));
  const Status converted = Check(Duck().schema_from_arrow(connection_, &exported, imported.out()));
  if (exported.release != nullptr) exported.release(&exported);
  TRY(Status(converted));
  return imported.get();
}

// A column at a time, since DuckDB ties the lifetime of a whole batch to its first vector.
Status VectorBridge::ToVector(const arrow::Array& array, const DataType& type, duckdb_vector vector) {
  const duckdb_arrow_converted_schema schema = TRY(SchemaOf(type));
  const BatchPtr batch = arrow::RecordBatch::Make(arrow::schema({arrow::field("", array.type())}), array.length(),
                                                  arrow::ArrayDataVector{array.data()});
  ArrowArray exported{};
  TRY(FromArrow(arrow::ExportRecordBatch(*batch, &exported)));
  DuckChunk chunk;
  TRY(Check(Duck().data_chunk_from_arrow(connection_, &exported, schema, chunk.out())));
  Duck().vector_reference_vector(vector, Duck().data_chunk_get_vector(chunk.get(), 0));
  return {};
}

Status VectorBridge::FillFromDictionary(const arrow::ArrayData& array, int64_t first, int64_t rows,
                                        duckdb_vector vector) {
  // NULL is an entry of DuckDB's dictionaries.
  const ArrayPtr entries = TRY(
      FromArrow(arrow::Concatenate({TRY(RepeatValue(TypeKind::kString, {}, 1)), arrow::MakeArray(array.dictionary)})));
  TRY(ToVector(*entries, TypeKind::kString, vector));
  const std::unique_ptr<_duckdb_selection_vector, void (*)(duckdb_selection_vector)> selection(
      Duck().create_selection_vector(rows), Duck().destroy_selection_vector);
  sel_t* const picks = Duck().selection_vector_get_data_ptr(selection.get());
  const uint32_t* const indices = array.GetValues<uint32_t>(1) + first;
  const uint8_t* const validity = array.MayHaveNulls() ? array.buffers[0]->data() : nullptr;
  const auto last = static_cast<uint32_t>(array.dictionary->length);
  uint32_t greatest = 0;
  for (int64_t row = 0; row < rows; ++row) {
    const bool is_valid = validity == nullptr || arrow::bit_util::GetBit(validity, array.offset + first + row);
    picks[row] = (indices[row] + 1) & -uint32_t{is_valid};
    greatest = std::max(greatest, picks[row]);
  }
  if (greatest > last)
    return Fail(kDamagedFile, "A data file of the table is damaged: a value is not in its dictionary.");
  Duck().slice_vector(vector, selection.get(), rows);
  return {};
}

Status VectorBridge::FillVector(const arrow::ArrayData& array, int64_t first, int64_t rows, const DataType& type,
                                duckdb_vector vector) {
  if (array.dictionary) return FillFromDictionary(array, first, rows, vector);
  if (!type.IsNumeric() && !type.IsDatetime())
    return ToVector(*arrow::MakeArray(array.Slice(first, rows)), type, vector);
  const int width = array.type->byte_width();
  const uint8_t* const values = array.buffers[1]->data() + ((array.offset + first) * width);
  void* const out = Duck().vector_get_data(vector);
  // DuckDB keeps a decimal in the narrowest integer that holds it.
  const auto narrow = [&]<typename T>(T* narrowed) {
    for (int64_t row = 0; row < rows; ++row) std::memcpy(narrowed + row, values + (row * width), sizeof(T));
  };
  if (!type.Is(TypeKind::kDecimal) || type.precision() > 18) {
    std::memcpy(out, values, rows * width);
  } else if (type.precision() > 9) {
    narrow(static_cast<int64_t*>(out));
  } else if (type.precision() > 4) {
    narrow(static_cast<int32_t*>(out));
  } else {
    narrow(static_cast<int16_t*>(out));
  }
  if (!array.MayHaveNulls()) return {};
  Duck().vector_ensure_validity_writable(vector);
  // The builder shifts the bits to the start of a byte.
  arrow::TypedBufferBuilder<bool> valid;
  TRY(FromArrow(valid.Reserve(rows)));
  valid.UnsafeAppend(array.buffers[0]->data(), array.offset + first, rows);
  std::copy_n(valid.data(), (rows + 7) / 8, reinterpret_cast<uint8_t*>(Duck().vector_get_validity(vector)));
  return {};
}

Result<BatchPtr> VectorBridge::ToBatch(duckdb_data_chunk chunk, const std::shared_ptr<arrow::Schema>& schema) const {
  const std::shared_ptr<ArrowArray> exported(new ArrowArray(), [](ArrowArray* array) {
    if (array->release != nullptr) array->release(array);
    delete array;
  });
  TRY(Check(Duck().data_chunk_to_arrow(options_.get(), chunk, exported.get())));
  if (exported->n_children != schema->num_fields())
    return Fail("INTERNAL_ERROR", "DuckDB gave {} columns for {}.", exported->n_children, schema->num_fields());
  arrow::ArrayDataVector columns;
  for (int i = 0; i < schema->num_fields(); ++i)
    columns.push_back(TRY(Import(*exported->children[i], schema->field(i)->type(), exported)));
  return arrow::RecordBatch::Make(schema, exported->length, std::move(columns));
}

}  // namespace lakeload
