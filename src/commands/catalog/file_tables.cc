#include "commands/catalog/file_tables.h"

#include <algorithm>

#include "base/text.h"
#include "lakeload/quoting.h"
#include "sources/files/planning/source_schema.h"
#include "sources/files/read_files.h"
#include "sql/parser.h"

namespace lakeload {
namespace {

void EraseOption(std::vector<SqlOption>& options, std::string_view key) {
  std::erase_if(options, [&](const SqlOption& option) { return EqualsIgnoreCase(option.key.text, key); });
}

// Of the columns that stand in the files themselves.
Result<Schema> ColumnsInFiles(const PlanContext& context, std::span<const SourceFile> files,
                              const ReadOptions& options) {
  const ReadRequest request = TRY(SurveyRequest(options, context.session.zone, {}));
  std::vector<ReadColumn> columns =
      TRY(FindSourceSchema(context.env, AddressesOf(files), request, SurveyDepth::kSample, context.monitor)).columns;
  std::erase_if(columns, [](const ReadColumn& column) { return !column.IsInFile(); });
  return SchemaOf(columns);
}

}  // namespace

Result<FileTable> FileTableOf(const ViewDefinition& view) {
  const QueryPtr query = TRY(ParseQuery(SqlSource(view.sql)));
  return Catching("CATALOG_CORRUPT", "The definition of " + SpellName(view.name) + " is damaged", [&] {
    const Relation& from = std::get<SelectBlock>(query->body).from.value();
    const std::vector<Expr>& arguments = std::get<Relation::Function>(from.form).call.children;
    FileTable table{.path = arguments.at(0).value.text()};
    for (const Expr& option : std::span(arguments).subspan(1)) {
      const std::string& value = option.children.at(0).value.text();
      if (option.name == "format") {
        table.format = value;
      } else {
        table.options.push_back({{option.name}, {value}});
      }
    }
    return Result<FileTable>(std::move(table));
  });
}

Status FitToHeader(const CommandContext& context, ViewDefinition& view) {
  FileTable table = TRY(FileTableOf(view));
  if (table.format != "csv") return {};
  // Binding the query has given the notices.
  Monitor silent;
  const PlanContext planning = context.planning.With(silent);
  ReadOptions options = TRY(BindReadOptions(planning, context.source, {}, {.format = FileFormat::kCsv}, table.options));
  if (!options.schema.given || options.csv.header != true) return {};
  std::vector<SqlOption> for_listing = table.options;
  for_listing.push_back({{"format"}, {table.format}});
  const std::vector<SourceFile> files = TRY(ListFiles(planning, context.source, {table.path}, for_listing)).files;
  const Schema listed = TRY(ColumnsInFiles(planning, files, options));
  options.schema.given.reset();
  // A damaged file is for the queries to report.
  const Schema header = ColumnsInFiles(planning, files, options).value_or(Schema());
  const auto lacks_any = [](const Schema& schema, const Schema& wanted) {
    return std::ranges::any_of(wanted, [&](const Field& column) { return !FindField(schema, column.name); });
  };
  if (!lacks_any(header, listed) || !lacks_any(listed, header)) return {};

  const std::string names = Join(FieldNames(header), ", ");
  bool fits = listed.size() == header.size();
  for (size_t place = 0; place < listed.size(); ++place)
    fits &= FindField(header, listed[place].name).value_or(place) == place;
  if (!fits) {
    return Fail("UNRESOLVED_COLUMN", "The columns fit the header ({}) neither by their names nor by their places.",
                names);
  }
  EraseOption(table.options, "header");
  EraseOption(table.options, "skipRows");
  view.sql = Format("SELECT * FROM read_files({}, format => 'csv', header => 'false', skipRows => '{}'",
                    QuoteString(table.path), options.csv.skip_rows + 1);
  for (const auto& [key, value] : table.options)
    view.sql += Format(", {} => {}", QuoteName(key.text), QuoteString(value.text));
  view.sql += ")";
  context.monitor.Notice(Format("The header has other names ({}), so the columns are read by their places.", names));
  return {};
}

}  // namespace lakeload
