#include "sources/files/planning/pushdown.h"

#include <algorithm>

#include "base/text.h"
#include "formats/source/source_reader.h"
#include "sources/files/planning/source_schema.h"

namespace lakeload {
namespace {

// Whether casting a column's text gives what casting its inferred value would.
bool CastsLikeItsText(const DataType& from, const ReadColumn& cast, const ReadOptions& options) {
  if (from.Is(TypeKind::kString)) return !cast.type.IsNested() && !cast.type.IsInterval() && cast.type != from;
  if (options.text.number_style != NumberStyle::kUnknown) return false;
  if (from.IsIntegral()) return cast.type.IsNumeric() || cast.pattern;
  return from.Is(TypeKind::kDouble) && (cast.type.IsFloating() || cast.type.Is(TypeKind::kDecimal));
}

// The type, conversion and pattern that an expression gives to its first child.
Result<std::optional<ReadColumn>> AsCast(const Expr& expr, const SqlSource& source) {
  if (expr.kind == ExprKind::kCast) return ReadColumn{.type = expr.type, .conversion = Conversion::kCast};
  if (expr.kind == ExprKind::kTryCast) return ReadColumn{.type = expr.type, .conversion = Conversion::kTryCast};
  if (expr.kind != ExprKind::kCall || expr.clauses || expr.children.empty() || expr.children.size() > 2)
    return std::nullopt;
  const bool is_try = expr.name.starts_with("try_");
  const std::string_view name = std::string_view(expr.name).substr(is_try ? 4 : 0);
  ReadColumn cast{.conversion = is_try ? Conversion::kTryCast : Conversion::kCast};
  if (name == "to_date") cast.type = TypeKind::kDate;
  if (name == "to_timestamp") cast.type = TypeKind::kTimestamp;
  if (expr.name == "to_timestamp_ntz") cast.type = TypeKind::kTimestampNtz;
  if (cast.type.Is(TypeKind::kNull)) return std::nullopt;
  if (expr.children.size() == 2) {
    const Expr& pattern = expr.children[1];
    if (pattern.kind != ExprKind::kLiteral || !pattern.type.Is(TypeKind::kString)) return std::nullopt;
    cast.pattern = TRY(source.At(pattern.span, DatetimePattern::Compile(pattern.value.text())));
  }
  return cast;
}

class Pusher {
 public:
  Pusher(const SqlSource& source, const std::vector<ReadColumn>& columns, const ReadOptions& options)
      : source_(source), columns_(columns), schema_(SchemaOf(columns)), options_(options) {}

  Status Push(SelectItem& item) {
    const Expr* inner = &item.expr;
    while (inner->kind == ExprKind::kCast || inner->kind == ExprKind::kTryCast) inner = inner->children.data();
    if (item.aliases.empty() && inner->kind == ExprKind::kColumn) item.aliases = {{inner->path.back(), item.expr.span}};
    if (item.aliases.empty() && inner->kind == ExprKind::kCall && TRY(AsCast(*inner, source_))) {
      item.aliases = {{std::string(source_.TextOf(item.expr.span)), item.expr.span}};
    }
    if (item.aliases.empty() && inner->name == "input_file_name") item.aliases = {{"file_path", item.expr.span}};
    PushMetadata(item.expr);
    return options_.format == FileFormat::kCsv ? PushCast(item.expr) : Status();
  }

  std::vector<PushedColumn> Finish() { return std::move(pushed_); }

 private:
  void Replace(Expr& expr, std::string name, ReadColumn column) {
    expr = {.kind = ExprKind::kColumn, .span = expr.span, .path = {name}};
    if (!std::ranges::contains(pushed_, name, &PushedColumn::name))
      pushed_.push_back({std::move(name), std::move(column)});
  }

  void PushMetadata(Expr& expr) {
    for (Expr& child : expr.children) PushMetadata(child);
    const Schema& fields = MetadataType().children();
    std::optional<size_t> field;
    if (expr.kind == ExprKind::kCall && expr.name == "input_file_name" && expr.children.empty()) field = 0;
    if (expr.kind == ExprKind::kColumn && expr.path.size() == 2 && EqualsIgnoreCase(expr.path[0], "_metadata") &&
        !FindField(schema_, "_metadata")) {
      field = FindField(fields, expr.path[1]);
    }
    if (field) Replace(expr, "_metadata." + fields[*field].name, MetadataColumn(&fields[*field]));
  }

  // Only a whole item: inside a CASE, a cast must not fail for rows that never reach it.
  Status PushCast(Expr& expr) {
    std::optional<ReadColumn> cast = TRY(AsCast(expr, source_));
    if (!cast || expr.children[0].kind != ExprKind::kColumn || expr.children[0].path.size() != 1) return {};
    const std::optional<size_t> slot = FindField(schema_, expr.children[0].path[0]);
    if (!slot) return {};
    const ReadColumn& column = columns_[*slot];
    const bool differs_from_text = column.remarks.has_styled_number && !column.type.Is(TypeKind::kString);
    if (column.conversion != Conversion::kInferred || !column.IsInFile() || differs_from_text ||
        !CastsLikeItsText(column.type, *cast, options_))
      return {};
    cast->name = column.name;
    cast->origin = column.origin;
    // No column's name starts with NUL.
    Replace(expr, '\0' + std::to_string(pushed_.size()), *std::move(cast));
    return {};
  }

  const SqlSource& source_;
  const std::vector<ReadColumn>& columns_;
  Schema schema_;
  const ReadOptions& options_;
  std::vector<PushedColumn> pushed_;
};

}  // namespace

Result<std::vector<PushedColumn>> PushDown(std::vector<SelectItem>& items, const SqlSource& source,
                                           const std::vector<ReadColumn>& columns, const ReadOptions& options) {
  Pusher pusher(source, columns, options);
  for (SelectItem& item : items) TRY(pusher.Push(item));
  return pusher.Finish();
}

}  // namespace lakeload
