#include "table/void_columns.h"

#include <arrow/array/data.h>
#include <arrow/record_batch.h>

namespace lakeload {
namespace {

arrow::ArrayDataVector KeptArrays(const arrow::ArrayDataVector& arrays, const Schema& fields) {
  arrow::ArrayDataVector kept;
  for (size_t i = 0; i < fields.size(); ++i) {
    const DataType& type = fields[i].type;
    if (type.Is(TypeKind::kNull)) continue;
    arrow::ArrayData* parent = kept.emplace_back(arrays[i]->Copy()).get();
    if (!type.IsNested()) continue;
    parent->type = ToArrow(type.WithChildren(WithoutVoidFields(type.children())));
    // A map's keys and values lie in a struct of its entries.
    if (type.Is(TypeKind::kMap)) {
      parent->child_data[0] = parent->child_data[0]->Copy();
      parent->child_data[0]->type = parent->type->field(0)->type();
      parent = parent->child_data[0].get();
    }
    parent->child_data = KeptArrays(parent->child_data, type.children());
  }
  return kept;
}

}  // namespace

Schema WithoutVoidFields(const Schema& schema) {
  Schema kept;
  for (Field field : schema) {
    if (field.type.Is(TypeKind::kNull)) continue;
    if (field.type.IsNested()) field.type = field.type.WithChildren(WithoutVoidFields(field.type.children()));
    kept.push_back(std::move(field));
  }
  return kept;
}

BatchPtr WithoutVoidFields(const arrow::RecordBatch& batch, const Schema& schema) {
  return arrow::RecordBatch::Make(ToArrowSchema(WithoutVoidFields(schema)), batch.num_rows(),
                                  KeptArrays(batch.column_data(), schema));
}

}  // namespace lakeload
