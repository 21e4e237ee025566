#include "plan/reader_call.h"

namespace lakeload {

Failure ReaderSignature::Misused(const SqlSource& source, SourceSpan span) const {
  return source.FailAt(span, "WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "Write {}, with no NULL.", usage);
}

Result<ReaderArguments> ReaderSignature::Bind(const PlanContext& context, const SqlSource& source,
                                              const Expr& call) const {
  if (has_subject && call.children.empty()) return Misused(source, call.span);
  ReaderArguments arguments;
  for (const Expr& arg : call.children) {
    const bool is_subject = has_subject && &arg == call.children.data();
    if (is_subject == (arg.kind == ExprKind::kNamedArgument)) return Misused(source, arg.span);
    const Value value =
        TRY(Binder(context, source).BindConstant(is_subject ? arg : arg.children[0], TypeKind::kString));
    if (value.is_null()) return Misused(source, arg.span);
    if (is_subject) {
      arguments.subject = {value.text(), arg.span};
    } else {
      arguments.options.push_back({{arg.name, arg.span}, {value.text(), arg.span}});
    }
  }
  return arguments;
}

}  // namespace lakeload
