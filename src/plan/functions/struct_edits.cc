// What PySpark's withField and dropFields call. SQL has no such functions, so their names are not listed.
#include <algorithm>
#include <span>

#include "base/text.h"
#include "plan/functions/definition.h"

namespace lakeload {
namespace {

// Sets the field at `path` or, without a value, drops it.
Result<TypedExpr> Edited(const Call& call, const TypedExpr& whole, std::span<const Value> path,
                         const TypedExpr* value) {
  if (!whole.type.Is(TypeKind::kStruct)) {
    return Fail("DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE", "Only a STRUCT has fields, and this is {}.",
                whole.type.ToSql());
  }
  const std::string& name = path[0].text();
  const auto field_of = [&](const std::string& field) {
    return Apply(call, ".", {whole, Constant(field, TypeKind::kString)});
  };
  std::optional<TypedExpr> changed = value != nullptr ? std::optional(*value) : std::nullopt;
  if (path.size() > 1) changed = TRY(Edited(call, TRY(field_of(name)), path.subspan(1), value));

  std::vector<std::string> names = FieldNames(whole.type.children());
  if (!FindField(whole.type.children(), name)) names.push_back(name);
  Call fields{.name = "struct", .session = call.session};
  for (const std::string& field : names) {
    const bool is_changed = EqualsIgnoreCase(field, name);
    if (is_changed && !changed) continue;
    fields.args.push_back(is_changed ? *changed : TRY(field_of(field)));
    fields.arg_names.push_back(is_changed ? name : field);
  }
  if (fields.args.empty()) return Fail("DATATYPE_MISMATCH.CANNOT_DROP_ALL_FIELDS", "A STRUCT must keep a field.");
  const TypedExpr rebuilt = TRY(BindFunction(std::move(fields)));
  return Form(rebuilt.type, "CASE WHEN $0 IS NOT NULL THEN $1 END", {whole, rebuilt});
}

Result<TypedExpr> BindEdit(Call& call) {
  const Value path = TRY(ConstantArgument(call, 1));
  if (path.is_null() || path.items().empty() || std::ranges::any_of(path.items(), &Value::is_null))
    return WrongType(call, 1, "the names that lead to a field");
  return Edited(call, call.args[0], path.items(), call.args.size() > 2 ? &call.args[2] : nullptr);
}

constexpr auto kFunctions = std::to_array<Function>({
    {"_with_field", "struct array<string> any", BindEdit},
    {"_without_field", "struct array<string>", BindEdit},
});

}  // namespace

Functions StructEditFunctions() { return kFunctions; }

}  // namespace lakeload
