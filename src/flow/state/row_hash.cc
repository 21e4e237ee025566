#include "flow/state/row_hash.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/builder_primitive.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/text.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

uint64_t Hash(std::string_view bytes, uint64_t seed) { return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed); }
uint64_t HashNumber(auto number, uint64_t seed) { return XXH3_64bits_withSeed(&number, sizeof number, seed); }

uint64_t HashCell(const arrow::Array& column, int64_t row, const DataType& type, uint64_t seed) {
  if (type.Is(TypeKind::kString) || type.Is(TypeKind::kBinary))
    return Hash(static_cast<const arrow::BinaryArray&>(column).GetView(row), seed);
  const Value value = ValueAt(column, row);
  if (type.IsIntegral() || type.IsDatetime()) return HashNumber(value.integer(), seed);
  if (type.IsFloating()) return HashNumber(value.real(), seed);
  if (type.Is(TypeKind::kDecimal)) return HashNumber(value.decimal(), seed);
  std::string json;
  AppendValueJson(value, type, TimeZone(), json);
  return Hash(json, seed);
}

}  // namespace

TypedExpr RowHash(std::span<const BoundColumn> columns) {
  TypedExprs args;
  Schema fields;
  for (const BoundColumn& column : columns) {
    args.push_back(column.Ref());
    fields.push_back({ToLower(column.name), column.type});
  }
  return NativeArrays(TypeKind::kLong, std::move(args),
                      [fields](std::span<const ArrayPtr> arrays, int64_t rows) -> Result<ArrayPtr> {
                        std::vector<uint64_t> sums(rows);
                        for (size_t i = 0; i < arrays.size(); ++i) {
                          const uint64_t seed = Hash(fields[i].name, 0);
                          for (int64_t row = 0; row < rows; ++row)
                            sums[row] += arrays[i]->IsValid(row) ? HashCell(*arrays[i], row, fields[i].type, seed) : 0;
                        }
                        arrow::Int64Builder hashes;
                        TRY(FromArrow(hashes.Reserve(rows)));
                        for (const uint64_t sum : sums) hashes.UnsafeAppend(static_cast<int64_t>(sum >> 2));
                        return FromArrow(hashes.Finish());
                      });
}

}  // namespace lakeload
