// A table or temporary view with USING and a path is short for a view that calls read_files.

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "lakeload/quoting.h"
#include "sql/parse/table_grammar.h"

namespace lakeload {
namespace {

// As the option `schema` takes them.
Result<std::string> ColumnsText(const SqlSource& source, const CreateTableStatement& table) {
  std::vector<std::string> columns;
  bool has_rules = !table.constraints.empty() || table.clustering;
  for (const Field& column : table.columns) {
    columns.push_back(Format("{} {}", QuoteName(column.name), column.type.ToSql()));
    has_rules |= std::ranges::any_of(
        column.metadata, [](const auto& entry) { return entry.first != "comment" && entry.first != kCharVarcharKey; });
  }
  if (!has_rules) return Join(columns, ", ");
  return source.FailAt(table.name.span, "UNSUPPORTED_FEATURE",
                       "Only a Delta table has defaults, generated columns, constraints or CLUSTER BY.");
}

// With Spark's defaults, where those of read_files differ.
Result<std::vector<SqlOption>> ReaderOptions(const SqlSource& source, const CreateTableStatement& table) {
  const Identifier& format = table.format.value();
  std::vector<SqlOption> options = {{{"format", format.span}, {ToLower(format.text), format.span}}};
  options.append_range(table.options);
  const auto has = [&](std::string_view key) {
    return std::ranges::any_of(options, [&](const SqlOption& each) { return EqualsIgnoreCase(each.key.text, key); });
  };
  const auto set = [&](const char* key, std::string value) {
    if (!has(key)) options.push_back({{key, format.span}, {std::move(value), format.span}});
  };
  if (std::string columns = TRY(ColumnsText(source, table)); !columns.empty()) set("schema", std::move(columns));
  if (has("schema")) return options;
  if (!has("rescuedDataColumn")) set("schemaEvolutionMode", "none");
  if (EqualsIgnoreCase(format.text, "csv")) {
    set("header", "false");
    if (!has("inferColumnTypes")) set("inferSchema", "false");
  }
  return options;
}

}  // namespace

Result<Statement> AsViewOfFiles(const SqlSource& source, const CreateTableStatement& table, CreateViewStatement view) {
  if (!table.location)
    return source.FailAt(table.name.span, "PATH_NOT_SPECIFIED", "Say where the files are, with OPTIONS (path '...').");
  const StringLiteral& path = *table.location;
  Relation from{.span = path.span};
  if (table.format) {
    std::vector<Expr> arguments = ExprList(MakeLiteral(path));
    view.sql = "read_files(" + QuoteString(path.text);
    for (const auto& [key, value] : TRY(ReaderOptions(source, table))) {
      arguments.push_back({.kind = ExprKind::kNamedArgument,
                           .span = key.span,
                           .name = key.text,
                           .children = ExprList(MakeLiteral(value))});
      view.sql += Format(", {} => {}", QuoteName(key.text), QuoteString(value.text));
    }
    view.sql += ")";
    from.form = Relation::Function{MakeCall("read_files", std::move(arguments), path.span)};
  } else if (table.options.empty() && table.columns.empty()) {
    view.sql = "delta." + InBackticks(path.text);
    from.form = Relation::Table{{{"delta", path.text}, path.span}};
  } else {
    return source.FailAt(table.name.span, "UNSUPPORTED_FEATURE",
                         "A view USING DELTA takes only the option path. For more, write AS SELECT.");
  }
  view.bound_sql = view.sql = "SELECT * FROM " + view.sql;
  SelectBlock select{.items = {{Expr{.kind = ExprKind::kStar, .span = path.span}}}, .from = std::move(from)};
  view.query = std::make_shared<const Query>(Query{.span = path.span, .body = std::move(select)});
  return view;
}

}  // namespace lakeload
