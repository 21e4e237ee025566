#include "commands/tables/edit_fields.h"

#include "base/text.h"
#include "plan/changes/change_plan.h"

namespace lakeload {

Status EditSiblings(const SqlSource& source, Schema& fields, const QualifiedName& path, const FieldsEdit& edit,
                    bool takes_items, size_t depth) {
  if (depth + 1 == path.parts.size()) return edit(fields);
  Field& parent = fields[TRY(FieldNamed(source, fields, path.parts[depth], path.span))];
  if (depth + 2 == path.parts.size() && !parent.type.Is(TypeKind::kStruct) &&
      !(takes_items && parent.type.IsNested())) {
    return source.FailAt(path.span, "DELTA_ADD_COLUMN_PARENT_NOT_STRUCT", "{} is no struct.", QuoteName(parent.name));
  }
  Schema children = parent.type.children();
  TRY(EditSiblings(source, children, path, edit, takes_items, depth + 1));
  parent.type = parent.type.WithChildren(std::move(children));
  return {};
}

}  // namespace lakeload
