#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "plan/bind/frame.h"
#include "plan/session_objects.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

using Path = std::span<const std::string>;

bool HasQualifier(const BoundColumn& column, Path qualifier) {
  return qualifier.size() <= column.qualifier.size() &&
         std::ranges::equal(qualifier, Path(column.qualifier).last(qualifier.size()), EqualsIgnoreCase);
}

struct Match {
  TypedExpr expr;
  // How many parts of the path it took. The rest are fields.
  size_t parts = 1;
};

using MaybeMatch = Result<std::optional<Match>>;

MaybeMatch FindColumn(const Frame& frame, std::span<const BoundColumn> columns, const Expr& name) {
  const Path path = name.path;
  for (size_t parts = std::min<size_t>(path.size(), 4); parts > 0; --parts) {
    const BoundColumn* found = nullptr;
    for (const BoundColumn& column : columns) {
      if (!EqualsIgnoreCase(column.name, path[parts - 1]) || !HasQualifier(column, path.first(parts - 1))) continue;
      if (found != nullptr && found->hidden == column.hidden && found->id != column.id) {
        return frame.source.FailAt(name.span, "AMBIGUOUS_REFERENCE",
                                   "{} could be {} or {}. Put its table's name or alias before it.",
                                   SpellName(name.path), Join(found->qualifier, ".") + "." + found->name,
                                   Join(column.qualifier, ".") + "." + column.name);
      }
      if (found == nullptr || found->hidden) found = &column;
    }
    if (found != nullptr) return Match{SignedRef(*found), parts};
  }
  return std::nullopt;
}

MaybeMatch FindAlias(const Frame& frame, std::span<const SelectedExpr> aliases, const Expr& name, size_t parts = 1) {
  const SelectedExpr* found = nullptr;
  for (const SelectedExpr& alias : aliases) {
    if (!EqualsIgnoreCase(alias.name, name.path[parts - 1])) continue;
    if (found != nullptr && found->expr.signature != alias.expr.signature) {
      return frame.source.FailAt(name.span, "AMBIGUOUS_REFERENCE", "Two columns of the result are named {}.",
                                 QuoteName(alias.name));
    }
    found = &alias;
  }
  if (found == nullptr) return std::nullopt;
  TRY(frame.At(name.span, frame.named_queries.CountCopy(found->expr)));
  return Match{found->expr, parts};
}

MaybeMatch FindInScopes(const Frame& frame, const Scope& scope, const Expr& name) {
  std::optional<Match> match =
      scope.aliases_first && name.path.size() == 1 ? TRY(FindAlias(frame, scope.aliases, name)) : std::nullopt;
  if (!match) match = TRY(FindColumn(frame, scope.columns, name));
  if (!match) match = TRY(FindAlias(frame, scope.aliases, name));
  if (!match && name.path.size() > 1 && !scope.function.empty() && EqualsIgnoreCase(scope.function, name.path[0]))
    match = TRY(FindAlias(frame, scope.aliases, name, /*parts=*/2));
  if (match || scope.outer == nullptr) return match;
  match = TRY(FindInScopes(frame, *scope.outer, name));
  if (match && scope.correlated != nullptr) scope.correlated->push_back(match->expr);
  return match;
}

MaybeMatch FindVariable(const Frame& frame, const Expr& name) {
  const PlanContext& context = frame.context;
  if (context.objects == nullptr) return std::nullopt;
  const size_t parts = VariableNameLength(name.path);
  const auto found = context.objects->variables.find(ToLower(name.path[parts - 1]));
  if (found == context.objects->variables.end()) return std::nullopt;
  if (context.is_stored) return frame.source.Locate(name.span, TemporaryInStoredText("variable", found->first).error());
  return Match{Signed(Constant(found->second.value, found->second.type), "variable " + found->first, {}), parts};
}

Failure Unresolved(const Frame& frame, const Scope& innermost, const Expr& name) {
  constexpr size_t kMostListed = 12;
  std::vector<std::string> names;
  for (const Scope* scope = &innermost; scope != nullptr; scope = scope->outer) {
    for (const BoundColumn& column : scope->columns) {
      const bool qualify = name.path.size() > 1 && !column.qualifier.empty();
      if (!column.hidden) names.push_back(qualify ? column.qualifier.back() + "." + column.name : column.name);
    }
    for (const SelectedExpr& alias : scope->aliases) names.push_back(alias.name);
  }
  if (names.empty()) {
    return frame.source.FailAt(name.span, {"UNRESOLVED_COLUMN.WITHOUT_SUGGESTION", ErrorKind::kUnresolvedColumn},
                               "There is no column {} here. If it is meant as text, put it in single quotes.",
                               SpellName(name.path));
  }
  std::string help = Suggestion(Join(name.path, "."), names);
  if (help.empty()) {
    help = Format(" The columns are {}{}.", Join(Path(names).first(std::min(names.size(), kMostListed)), ", "),
                  names.size() > kMostListed ? " and more" : "");
  }
  return frame.source.FailAt(name.span, kUnresolvedColumn, "There is no column {}.{}", SpellName(name.path), help);
}

Result<std::vector<SelectedExpr>> FieldsOf(const Frame& frame, SourceSpan span, const TypedExpr& parent) {
  if (!parent.type.Is(TypeKind::kStruct)) {
    return frame.source.FailAt(span, "INVALID_USAGE_OF_STAR_OR_REGEX",
                               "Only a STRUCT has fields to list, and this is {}.", parent.type.ToSql());
  }
  std::vector<SelectedExpr> fields;
  for (const Field& field : parent.type.children())
    fields.push_back({field.name, TRY(BindField(frame, span, parent, field.name)), span});
  return fields;
}

// Takes a column out of `items`, or a field out of one of them.
Status Except(const Frame& frame, SourceSpan span, Path path, std::vector<SelectedExpr>& items) {
  const auto found =
      std::ranges::find_if(items, [&](const SelectedExpr& item) { return EqualsIgnoreCase(item.name, path[0]); });
  if (found == items.end()) {
    const std::vector<std::string> names(std::from_range, items | std::views::transform(&SelectedExpr::name));
    return frame.source.FailAt(span, kUnresolvedColumn, "* has no column {}.{}", QuoteName(path[0]),
                               Suggestion(path[0], names));
  }
  if (path.size() == 1) {
    items.erase(found);
    return {};
  }
  std::vector<SelectedExpr> fields = TRY(FieldsOf(frame, span, found->expr));
  TRY(Except(frame, span, path.subspan(1), fields));
  Call call{.name = "struct", .session = frame.context.session};
  for (SelectedExpr& field : fields) {
    call.args.push_back(std::move(field.expr));
    call.arg_names.push_back(field.name);
  }
  found->expr = Signed(TRY(frame.At(span, BindFunction(std::move(call)))), "except " + Join(path, "."),
                       {&found->expr.signature, 1});
  return {};
}

std::string CallName(const Expr& call) {
  const std::vector<std::string> args(std::from_range, call.children | std::views::transform(DefaultName));
  const std::string& name = call.name;
  if (name == ".") return args[0] + "." + args[1];
  if (name == ":") return args[1].substr(args[1].rfind('.') + 1);
  if (name == "[]") return Format("{}[{}]", args[0], args[1]);
  if (name == "not" && args.size() == 1) return Format("(NOT {})", args[0]);
  if ((name == "isnull" || name == "isnotnull") && args.size() == 1)
    return Format("({} IS {}NULL)", args[0], name == "isnull" ? "" : "NOT ");
  if (name == "negative" && args.size() == 1) return Format("(- {})", args[0]);
  if (name == "and" || name == "or" || !IsAsciiLetter(name[0]))
    return "(" + Join(args, " " + ToUpper(name) + " ") + ")";
  if (name == "count" && args == std::vector<std::string>{"*"}) return "count(1)";
  return Format("{}({}{})", name, call.clauses && call.clauses->distinct ? "DISTINCT " : "", Join(args, ", "));
}

}  // namespace

bool IsNamed(const BoundColumn& column, Path path) {
  return EqualsIgnoreCase(column.name, path.back()) && HasQualifier(column, path.first(path.size() - 1));
}

TypedExpr SignedRef(const BoundColumn& column) {
  const auto id = static_cast<uint64_t>(column.id);
  return Signed(column.Ref(), "column", {&id, 1});
}

Result<TypedExpr> BindField(const Frame& frame, SourceSpan span, TypedExpr parent, const std::string& name) {
  const uint64_t signature = parent.signature;
  TypedExpr field = TRY(
      frame.At(span, BindOperator(".", {std::move(parent), Constant(name, TypeKind::kString)}, frame.context.session)));
  return Signed(std::move(field), "." + ToLower(name), {&signature, 1});
}

Result<TypedExpr> BindColumn(const Frame& frame, const Scope& scope, const Expr& column) {
  std::optional<Match> match = TRY(FindInScopes(frame, scope, column));
  if (!match) match = TRY(FindVariable(frame, column));
  if (!match) return Unresolved(frame, scope, column);
  for (const std::string& field : column.path | std::views::drop(match->parts)) {
    match->expr = TRY(BindField(frame, column.span, std::move(match->expr), field));
  }
  return std::move(match->expr);
}

Result<std::vector<SelectedExpr>> ExpandStar(const Frame& frame, const Scope& scope, const Expr& star) {
  std::vector<SelectedExpr> items;
  for (const BoundColumn& column : scope.columns) {
    // `t.*` also has the columns that USING merged.
    const bool shown = !column.hidden || (!star.path.empty() && column.name != "_metadata");
    if (shown && HasQualifier(column, star.path)) items.push_back({column.name, SignedRef(column), star.span});
  }
  if (items.empty() && star.path.empty())
    return frame.source.FailAt(star.span, "INVALID_USAGE_OF_STAR_OR_REGEX", "There are no columns for * here.");
  if (items.empty()) items = TRY(FieldsOf(frame, star.span, TRY(BindColumn(frame, scope, star))));
  for (const Expr& except : star.children) {
    const auto is_qualifier = [&](const BoundColumn& column) {
      return HasQualifier(column, Path(except.path).first(1));
    };
    const bool qualified = except.path.size() > 1 && std::ranges::any_of(scope.columns, is_qualifier);
    if (qualified && except.path.size() == 2) {
      const uint64_t signature = TRY(BindColumn(frame, scope, except)).signature;
      std::erase_if(items, [&](const SelectedExpr& item) { return item.expr.signature == signature; });
    } else {
      TRY(Except(frame, except.span, Path(except.path).subspan(qualified ? 1 : 0), items));
    }
  }
  return items;
}

std::string DefaultName(const Expr& expr) {
  switch (expr.kind) {
    case ExprKind::kLiteral: return ValueToText(expr.value, expr.type);
    case ExprKind::kColumn: return expr.path.back();
    case ExprKind::kStar: return "*";
    case ExprKind::kCall: return CallName(expr);
    case ExprKind::kCast:
    case ExprKind::kTryCast: {
      const Expr* inner = &expr;
      while (inner->kind == ExprKind::kCast || inner->kind == ExprKind::kTryCast) inner = inner->children.data();
      if (inner->kind == ExprKind::kColumn) return inner->path.back();
      return Format("{}CAST({} AS {})", expr.kind == ExprKind::kTryCast ? "TRY_" : "", DefaultName(expr.children[0]),
                    expr.type.ToSql());
    }
    case ExprKind::kNamedArgument: return DefaultName(expr.children[0]);
    case ExprKind::kLambda: return "lambdafunction()";
    case ExprKind::kSubquery: return "scalarsubquery()";
  }
  std::unreachable();
}

}  // namespace lakeload
