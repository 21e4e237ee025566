#include "sql/spell.h"

#include <array>
#include <utility>

#include "base/text.h"
#include "lakeload/quoting.h"
#include "sql/lexer.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

std::string Spell(const Identifier& name) { return name.text; }
std::string Spell(const QueryPtr& query) { return "{" + Spell(*query) + "}"; }
std::string Spell(const SortKey& key) {
  return Spell(key.expr) + (key.descending ? " desc" : "") + (key.nulls_first ? "" : " last");
}
std::string Spell(const SelectItem& item);
std::string Spell(const Relation& relation);
std::string Spell(const WindowSpec& window);
std::string Spell(const NamedWindow& named) { return named.name.text + Spell(named.window); }
std::string Spell(const Grouping& grouping);
std::string Spell(const LateralView& view);
std::string Spell(const CommonTable& table);
std::string Spell(const std::vector<Expr>& row);

template <typename T>
std::string Part(std::string_view label, const std::vector<T>& items) {
  std::vector<std::string> parts;
  parts.reserve(items.size());
  for (const T& item : items) parts.push_back(Spell(item));
  return items.empty() ? "" : std::string(label) + Join(parts, ", ");
}

template <typename T>
std::string Part(std::string_view label, const std::optional<T>& item) {
  return item ? std::string(label) + Spell(*item) : "";
}

std::string Spell(const std::vector<Expr>& row) { return "(" + Part("", row) + ")"; }
std::string Spell(const SelectItem& item) { return Spell(item.expr) + Part(" as ", item.aliases); }

std::string Spell(const FrameBound& bound) {
  return std::array{"-", "0", "+"}.at(std::to_underlying(bound.side)) + Part("", bound.offset);
}

std::string Spell(const WindowSpec& window) {
  const auto& frame = window.frame;
  return "[" + Part("", window.reference) + Part("by ", window.partition_by) + Part(" order ", window.order_by) +
         (frame ? (frame->counts_rows ? " rows " : " range ") + Spell(frame->start) + ".." + Spell(frame->end) : "") +
         "]";
}

std::string Spell(const Grouping& grouping) {
  return Part(std::array{"", "rollup", "cube", "sets"}.at(std::to_underlying(grouping.kind)), grouping.sets);
}

std::string Spell(const LateralView& view) {
  return (view.outer ? "outer " : "") + Spell(view.generator) + Part(" ", view.alias) +
         Part(" of ", view.column_aliases);
}

std::string Spell(const CommonTable& table) {
  return table.name.text + Part(" of ", table.column_aliases) + " " + Spell(table.query);
}

std::string Spell(const Relation::Table& table) {
  return Join(table.name.parts, ".") + Part("@v", table.version) + Part("@", table.timestamp);
}
std::string Spell(const Relation::Function& function) { return Spell(function.call); }
std::string Spell(const Relation::Subquery& subquery) { return Spell(subquery.query); }
std::string Spell(const Relation::Joined& join) {
  const std::array kinds = {"inner", "cross", "left", "right", "full", "semi", "anti"};
  return Format("{}{}({}{}{})", join.natural ? "natural " : "", kinds.at(std::to_underlying(join.kind)),
                Part("", join.inputs), Part(" on ", join.on), Part(" using ", join.using_columns));
}

std::string Spell(const Relation& relation) {
  return (relation.lateral ? "lateral " : "") +
         std::visit([](const auto& form) { return Spell(form); }, relation.form) + Part(" as ", relation.alias) +
         Part(" of ", relation.column_aliases);
}

std::string Spell(const SelectBlock& select) {
  return Part(select.distinct ? "distinct " : "", select.items) + Part(" from ", select.from) +
         Part(" view ", select.lateral_views) + Part(" where ", select.where) +
         (select.group_by_all ? " group all" : "") + Part(" group ", select.group_by) +
         Part(" having ", select.having) + Part(" qualify ", select.qualify) + Part(" window ", select.windows);
}
std::string Spell(const ValuesBlock& values) { return Part("values ", values.rows); }
std::string Spell(const SetOperation& operation) {
  return std::array{"union", "intersect", "except"}.at(std::to_underlying(operation.kind)) +
         Part(operation.all ? " all " : " ", operation.inputs);
}

std::string Spell(const CallClauses& clauses) {
  return std::string(clauses.distinct ? " distinct" : "") + (clauses.ignore_nulls ? " ignoring" : "") +
         Part(" within ", clauses.within_group) + Part(" filter ", clauses.filter) + Part(" over ", clauses.over);
}

}  // namespace

std::string Spell(const Expr& expr) {
  switch (expr.kind) {
    case ExprKind::kLiteral:
      if (expr.value.is_null()) return "null";
      return expr.type.Is(TypeKind::kString) ? QuoteString(expr.value.text()) : ValueToText(expr.value, expr.type);
    case ExprKind::kColumn: return Join(expr.path, ".");
    case ExprKind::kStar: return Join(expr.path, ".") + "*" + Part(" except ", expr.children);
    case ExprKind::kCall: return expr.name + Spell(expr.children) + (expr.clauses ? Spell(*expr.clauses) : "");
    case ExprKind::kCast: return expr.type.ToSql() + Spell(expr.children);
    case ExprKind::kTryCast: return "try " + expr.type.ToSql() + Spell(expr.children);
    case ExprKind::kNamedArgument: return expr.name + Part(" => ", expr.children);
    case ExprKind::kLambda: return Join(expr.path, " ") + Part(" -> ", expr.children);
    case ExprKind::kSubquery: return Spell(expr.query);
  }
  std::unreachable();
}

std::string Spell(const Query& query) {
  return std::visit([](const auto& body) { return Spell(body); }, query.body) + Part(" order ", query.order_by) +
         Part(" limit ", query.limit) + Part(" offset ", query.offset) + Part(" with ", query.with);
}

Result<Statement> ParseFirst(std::string_view script, const SqlBindings& variables, const SqlBindings& parameters) {
  return TRY(ScriptParser(script, variables, parameters).Next()).value().statement;
}

}  // namespace lakeload
