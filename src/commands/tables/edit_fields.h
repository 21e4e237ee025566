#pragma once

#include <functional>

#include "sql/expr.h"

namespace lakeload {

using FieldsEdit = std::function<Status(Schema& siblings)>;

/// Edits the fields among which the last name of the path lies. As in Spark, `element`, `key` and `value` lead into
/// arrays and maps. Only with `takes_items` may the path end in one of those.
Status EditSiblings(const SqlSource& source, Schema& fields, const QualifiedName& path, const FieldsEdit& edit,
                    bool takes_items = false, size_t depth = 0);

}  // namespace lakeload
