#include "commands/ingestion/destination.h"

#include <algorithm>

#include "base/text.h"
#include "commands/commands.h"
#include "lakeload/quoting.h"

namespace lakeload {
namespace {

constexpr std::string_view kInvalid = "INVALID_OPTIONS";

struct Statements {
  std::string table;
  // Perhaps empty.
  std::string flow;
};

// A list that is meant for several tables may name columns that this one lacks.
Result<std::vector<std::string>> NamedColumns(const CommandContext& context, const IngestedTable& table) {
  std::vector<std::string> names;
  std::ranges::transform(table.options.selection.columns.names, std::back_inserter(names), &Identifier::text);
  if (names.empty()) return names;
  const SqlSource source("SELECT * FROM " + table.source.relation);
  const PlanContext planning = context.planning.Fresh();
  const Schema held = TRY(Binder(planning, source).BindQuery(*TRY(ParseQuery(source)))).ToSchema();
  if (table.options.names_own_columns) TRY(CheckNamedColumns(table.source.name, held, table.options.selection.columns));
  std::erase_if(names, [&](const std::string& name) { return !FindField(held, name); });
  return names;
}

// The keys always stay.
Result<std::string> ColumnsText(const CommandContext& context, const IngestedTable& table) {
  std::vector<std::string> names = TRY(NamedColumns(context, table));
  const std::vector<std::string>& keys = table.source.keys;
  std::erase_if(names, [&](const std::string& name) {
    return std::ranges::any_of(keys, [&](const std::string& key) { return EqualsIgnoreCase(key, name); });
  });
  if (table.options.selection.columns.is_except) return names.empty() ? "*" : Format("* EXCEPT ({})", NameList(names));
  names.insert_range(names.begin(), keys);
  if (names.empty()) return Fail(kInvalid, "No column of {} is selected.", SpellName(table.source.name));
  return NameList(names);
}

Result<Statements> StatementsOf(const CommandContext& context, const IngestedTable& table, bool is_full) {
  const auto& [name, relation, keys, own_sequence, is_deleted] = table.source;
  const TableOptions& options = table.options;
  std::vector<std::string> properties;
  properties.reserve(options.properties.size());
  for (const auto& [key, value] : options.properties)
    properties.push_back(QuoteString(key) + " = " + QuoteString(value));
  const auto create = [&](std::string_view kind, const std::string& rest) {
    return Format("CREATE OR {} {} {} {} {}", is_full ? "REPLACE" : "REFRESH", kind,
                  InBackticks(table.destination[0]) + "." + InBackticks(table.destination[1]) + "." +
                      InBackticks(table.destination[2]),
                  properties.empty() ? "" : Format("TBLPROPERTIES ({})", Join(properties, ", ")), rest);
  };
  if (table.follows_log()) return Statements{create("STREAMING TABLE", "")};

  const LogMode mode = options.selection.mode;
  const bool streams = relation.starts_with("STREAM ");
  if (mode == LogMode::kHistory && keys.empty())
    return Fail(kInvalid, "{} has no keys, and SCD type 2 needs them. Give primary_keys.", SpellName(name));
  if (mode == LogMode::kEvents && !streams)
    return Fail(kInvalid, "To append the new rows of {}, the pipeline needs its cursor_column.", SpellName(name));
  const std::string columns = TRY(ColumnsText(context, table));
  // A condition may end in a comment.
  const std::string filter = Format("coalesce({}\n, false)", options.filter);
  const std::string rows = options.filter.empty() ? relation : Format("{} WHERE {}", relation, filter);
  if (mode == LogMode::kEvents || keys.empty())
    return Statements{
        create(streams ? "STREAMING TABLE" : "MATERIALIZED VIEW", Format("AS SELECT {} FROM {}", columns, rows))};

  std::string changes = Format("SNAPSHOT (SELECT * FROM {}) KEYS ({})", rows, NameList(keys));
  if (streams) {
    std::vector<std::string> deletes;
    if (!is_deleted.empty()) deletes.push_back(Format("({}\n)", is_deleted));
    if (!options.filter.empty()) deletes.push_back("NOT " + filter);
    changes = Format("{} KEYS ({}) {}{} SEQUENCE BY {}", relation, NameList(keys),
                     deletes.empty() ? "" : "APPLY AS DELETE WHEN ", Join(deletes, " OR "),
                     options.sequence.empty() ? own_sequence : options.sequence);
  }
  return Statements{create("STREAMING TABLE", ""),
                    Format("CREATE FLOW ingestion AS AUTO CDC INTO target FROM {} COLUMNS {} STORED AS SCD TYPE {}",
                           changes, columns, mode == LogMode::kHistory ? 2 : 1)};
}

Result<Properties> PropertiesOf(const CommandContext& context, const IngestionPipeline& pipeline,
                                const ParsedStatement& table, const std::string& flow) {
  const NestedContext inner(context, context.resolver, context.zone, table.source);
  Properties properties = TRY(DefiningProperties(inner.context(), std::get<CreateRefreshedStatement>(table.statement)));
  properties[kIngestionProperty] = pipeline.name();
  if (const std::optional<ParsedStatement> parsed = TRY(ScriptParser(flow).Next()))
    TRY(SetFlow(context, std::get<CreateFlowStatement>(parsed->statement).flow, properties));
  return properties;
}

FullName SchemaOf(const IngestedTable& table) { return {table.destination[0], table.destination[1]}; }

}  // namespace

std::string NameList(std::span<const std::string> names) {
  std::vector<std::string> quoted;
  std::ranges::transform(names, std::back_inserter(quoted), InBackticks);
  return Join(quoted, ", ");
}

Result<std::optional<OpenedTable>> FindDestination(const CommandContext& context, const IngestionPipeline& pipeline,
                                                   const IngestedTable& table) {
  const std::optional<CatalogObject> object =
      TRY(context.resolver.catalog().Find(ObjectKind::kTable, table.destination));
  if (!object) return std::nullopt;
  if (!object->view) {
    OpenedTable opened = TRY(OpenTable(context, {table.destination}, Use::kOwn));
    const Properties& properties = opened.snapshot.metadata().configuration;
    if (properties.contains(kIngestionProperty) && properties.at(kIngestionProperty) == pipeline.name()) return opened;
  }
  return Fail("TABLE_OR_VIEW_ALREADY_EXISTS",
              "{} exists, and is not this pipeline's. Drop it, or give the pipeline's table another name, with AS.",
              SpellName(table.destination));
}

Status CheckDestination(const CommandContext& context, const IngestionPipeline& pipeline, const IngestedTable& table) {
  if (!TRY(FindDestination(context, pipeline, table))) {
    const bool has_schema = TRY(context.resolver.catalog().Find(ObjectKind::kSchema, SchemaOf(table))).has_value();
    TRY(has_schema ? context.resolver.RequireToCreate(table.destination, "CREATE TABLE")
                   : context.resolver.RequireToCreate(SchemaOf(table), "CREATE SCHEMA"));
    TRY(context.resolver.catalog().Get(ObjectKind::kCatalog, {table.destination[0]}));
  }
  const Statements statements = TRY(StatementsOf(context, table, /*is_full=*/false));
  TRY(PropertiesOf(context, pipeline, TRY(ScriptParser(statements.table).Next()).value(), statements.flow));
  return {};
}

Status DefineDestination(const CommandContext& context, const IngestionPipeline& pipeline, const IngestedTable& table,
                         bool is_full, FlowCounts& counts) {
  TRY(FindDestination(context, pipeline, table));
  if (!TRY(context.resolver.catalog().Find(ObjectKind::kSchema, SchemaOf(table))))
    TRY(Run(context, CreateStatement{.kind = ObjectKind::kSchema, .name = {SchemaOf(table)}, .if_not_exists = true}));
  const Statements statements = TRY(StatementsOf(context, table, is_full));
  const ParsedStatement parsed = TRY(ScriptParser(statements.table).Next()).value();
  RefreshCounts flows;
  const NestedContext inner(context, context.resolver, context.zone, parsed.source);
  Status status = DefineAndRefresh(inner.context(), std::get<CreateRefreshedStatement>(parsed.statement),
                                   TRY(PropertiesOf(context, pipeline, parsed, statements.flow)), flows);
  for (const auto& [flow, own] : flows) {
    counts.written_rows += own.written_rows;
    counts.deleted_rows += own.deleted_rows;
    counts.rejected_rows += own.rejected_rows;
  }
  return status;
}

}  // namespace lakeload
