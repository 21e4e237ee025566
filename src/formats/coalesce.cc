#include "formats/coalesce.h"

#include <arrow/array/array_base.h>

#include <vector>

namespace lakeload {

Result<ArrayPtr> Coalesce(const DataType& type, const ArrayPtr& first, const ArrayPtr& second) {
  if (first->null_count() == first->length()) return second;
  if (first->null_count() == 0 || second->null_count() == second->length()) return first;
  std::vector<Value> values;
  values.reserve(first->length());
  for (int64_t row = 0; row < first->length(); ++row)
    values.push_back(ValueAt(first->IsValid(row) ? *first : *second, row));
  return ArrayFromValues(type, values);
}

}  // namespace lakeload
