#include "plan/reader_call.h"
#include <algorithm>
#include "base/text.h"

namespace lakeload {

Result<std::vector<std::string>> ParseNames(std::string_view list) {
  if (list.starts_with('[') && list.ends_with(']')) list = list.substr(1, list.size() - 2);
  std::vector<std::string> names = {""};
  bool is_quoted = false;
  for (const char c : list) {
    is_quoted ^= c == '`';
    if (c == ',' && !is_quoted) {
      names.emplace_back();
    } else if (c != '`') {
      names.back() += c;
    }
  }
  for (std::string& name : names) name = std::string(Trim(name));
  if (std::ranges::contains(names, "")) return Fail("INVALID_OPTIONS", "Write the columns' names with commas between.");
  return names;
}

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
