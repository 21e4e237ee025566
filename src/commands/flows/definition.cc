#include "commands/flows/definition.h"

#include <algorithm>

#include "base/random.h"
#include "base/text.h"
#include "commands/flows/stored_query.h"
#include "commands/tables/declarations.h"
#include "delta/clustering.h"
#include "delta/properties.h"
#include "flow/query_batch.h"
#include "lakeload/quoting.h"
#include "plan/changes/table_keys.h"
#include "plan/changes/table_rules.h"
#include "sql/secret_text.h"
#include "table/transaction.h"

namespace lakeload {
namespace {

// The second is only for a definition that needs it, so that the first release can still refresh the others.
constexpr std::string_view kFirstVersion = "1";
constexpr std::string_view kVersion = "2";

std::string KeyOf(std::string_view part) { return Format("lakeload.definition.{}", part); }

// Empty if it is not there.
std::string PartOf(const Metadata& metadata, std::string_view part) {
  const auto found = metadata.configuration.find(KeyOf(part));
  return found == metadata.configuration.end() ? "" : found->second;
}

// The parts whose names start so, by the rest of their names.
std::map<std::string, std::string> PartsOf(const Metadata& metadata, std::string_view start) {
  std::map<std::string, std::string> parts;
  const std::string prefix = KeyOf(start);
  for (const auto& [key, text] : metadata.configuration) {
    if (key.starts_with(prefix)) parts[key.substr(prefix.size())] = text;
  }
  return parts;
}

Failure DamagedFailure(std::string_view name) {
  return Fail("DELTA_INVALID_TABLE_PROPERTY", "The definition in the properties of {} is damaged. Replace it.", name);
}

void CopyType(const Field& from, Field& to) {
  const std::string length_key(kCharVarcharKey);
  to.type = from.type;
  to.metadata.erase(length_key);
  if (from.metadata.contains(length_key)) to.metadata[length_key] = from.metadata.at(length_key);
}

void SetColumnList(Properties& properties, const Schema& columns) {
  constexpr std::string_view kVoid = " VOID";
  std::vector<std::string> texts;
  for (const Field& column : columns) {
    std::string& text = texts.emplace_back(ColumnDefinitionText(column));
    // A materialized view's column may have no type.
    if (column.type.Is(TypeKind::kNull) && column.nullable) text.erase(QuoteName(column.name).size(), kVoid.size());
  }
  properties[KeyOf("columns")] = Join(texts, ",\n  ");
}

}  // namespace

std::optional<RefreshedKind> RefreshedKindOf(const Metadata& metadata) {
  const std::string kind = PartOf(metadata, "kind");
  if (kind.empty()) return std::nullopt;
  return kind == KindWords(RefreshedKind::kStreamingTable) ? RefreshedKind::kStreamingTable
                                                           : RefreshedKind::kMaterializedView;
}

std::string_view KindWords(std::optional<RefreshedKind> kind) {
  if (!kind) return "TABLE";
  return kind == RefreshedKind::kStreamingTable ? "STREAMING TABLE" : "MATERIALIZED VIEW";
}

Status CheckKind(const CommandContext& context, const QualifiedName& name, const Metadata& metadata,
                 std::optional<RefreshedKind> kind) {
  if (RefreshedKindOf(metadata) == kind) return {};
  return context.source.FailAt(name.span, "WRONG_COMMAND_FOR_OBJECT_TYPE",
                               "This is {} {}, and the statement is for a {}.",
                               RefreshedKindOf(metadata) ? "a" : "an ordinary",
                               ToLower(KindWords(RefreshedKindOf(metadata))), ToLower(KindWords(kind)));
}

Status RefuseIfRefreshed(const CommandContext& context, const QualifiedName& name, const Metadata& metadata,
                         std::string_view operation) {
  const std::optional<RefreshedKind> kind = RefreshedKindOf(metadata);
  if (!kind) return {};
  const std::string_view words = KindWords(kind);
  return context.source.FailAt(
      name.span, Format("{}_OPERATION_NOT_ALLOWED.UNSUPPORTED_OPERATION", ReplaceAll(words, " ", "_")).c_str(),
      "A {} takes no {}, as its query fills it. CREATE OR REFRESH {} changes its definition, "
      "and REFRESH ... FULL starts it over.",
      ToLower(words), operation, words);
}

Result<Properties> DefiningProperties(const CommandContext& context, const CreateRefreshedStatement& statement) {
  Properties properties;
  for (const auto& [key, value] : statement.table.properties)
    properties.merge(TRY(context.source.At(key.span, NormalizeProperties({{key.text, value.text}}))));
  const auto set = [&](std::string_view part, std::string_view text) {
    if (!text.empty()) properties[KeyOf(part)] = text;
  };
  std::vector<std::string> partitions;
  partitions.reserve(statement.table.partitioned_by.size());
  for (const Identifier& column : statement.table.partitioned_by) partitions.push_back(QuoteName(column.text));
  set("version", statement.table.query ? kFirstVersion : kVersion);
  set("kind", KindWords(statement.kind));
  if (statement.table.query) set("query", TRY(ToStoredQuery(context.planning, statement.query_sql)));
  set("schema", NameKey(context.resolver.current_schema()));
  set("timeZone", context.zone.name());
  set("columns", statement.columns_sql);
  Schema columns = statement.table.columns;
  TRY(AddConstraints(context, {statement.table.name, columns, properties, /*is_refreshed=*/true},
                     statement.table.constraints));
  // Those that stand in a column's text must not be stored twice.
  if (!statement.table.constraints.empty() && !columns.empty()) SetColumnList(properties, columns);
  set("layout", partitions.empty() ? statement.clustering_sql : Format("PARTITIONED BY ({})", Join(partitions, ", ")));
  if (statement.schedule) set("schedule", statement.schedule->sql);
  for (const Expectation& expectation : statement.expectations)
    properties[std::string(kExpectationPrefixes.at(expectation.action)) + expectation.name.text] = expectation.sql;
  properties[std::string(kStreamIdProperty)] = NewUuid();
  return properties;
}

Status SetFlow(const CommandContext& context, FlowDefinition flow, Properties& properties) {
  const std::string select = flow.changes ? "SELECT * FROM " : "";
  flow.source_sql = TRY(ToStoredQuery(context.planning, select + flow.source_sql)).substr(select.size());
  if (!flow.version_sql.empty()) flow.version_sql = TRY(ToStoredQuery(context.planning, flow.version_sql));
  const std::string name = ToLower(flow.name.text);
  properties[KeyOf("version")] = kVersion;
  properties[KeyOf("flow." + name)] = flow.ToSql("target");
  properties[KeyOf("flowSchema." + name)] = NameKey(context.resolver.current_schema());
  return {};
}

void SetLocalNames(const LocalNames& names, Properties& properties) {
  for (const auto& [name, view] : names.views) {
    properties[KeyOf("view." + name)] = view.sql;
    properties[KeyOf("viewSchema." + name)] = NameKey(view.schema);
  }
  for (const auto& [name, stored] : names.tables) properties[KeyOf("private." + name)] = NameKey(stored);
  if (!names.views.empty() || !names.tables.empty()) properties[KeyOf("version")] = kVersion;
}

bool IsDefinedAlike(Properties one, Properties other) {
  for (Properties* each : {&one, &other}) {
    std::erase_if(*each, [](const auto& property) {
      return property.first == kStreamIdProperty || IsProtocolRequest(property.first);
    });
  }
  return one == other;
}

void KeepFlows(const Metadata& from, Metadata& to) {
  for (const std::string_view start : {"flow", "view", "private."}) {
    for (const auto& [rest, text] : PartsOf(from, start)) {
      to.configuration.emplace(KeyOf(start) + rest, text);
      to.configuration[KeyOf("version")] = kVersion;
    }
  }
}

bool SetSchedule(Metadata& metadata, const std::optional<Schedule>& schedule) {
  const bool had_one = metadata.configuration.erase(KeyOf("schedule")) > 0;
  if (schedule) metadata.configuration[KeyOf("schedule")] = schedule->sql;
  return had_one;
}

Status RecordAlteredType(Metadata& metadata, std::string_view name, const Field& before, const Field& after) {
  if (DeclaredType(before) == DeclaredType(after)) return {};
  metadata.configuration.emplace(AlteredFromProperty(before.name), DeclaredType(before));
  Schema listed = TRY(ReadDefinition(metadata, name)).statement.table.columns;
  if (const std::optional<size_t> slot = FindField(listed, before.name)) {
    CopyType(after, listed[*slot]);
    SetColumnList(metadata.configuration, listed);
  }
  return {};
}

Schema KeepAlteredTypes(const Snapshot& table, Schema listed, Metadata& redefined) {
  const Properties& held = table.metadata().configuration;
  for (const Field& column : table.schema()) {
    const auto altered = held.find(AlteredFromProperty(column.name));
    if (altered == held.end()) continue;
    const std::optional<size_t> slot = FindField(listed, column.name);
    if (slot && DeclaredType(listed[*slot]) != altered->second) continue;
    redefined.configuration.insert(*altered);
    if (!slot) continue;
    CopyType(column, listed[*slot]);
    SetColumnList(redefined.configuration, listed);
  }
  return listed;
}

Result<std::string> DefinitionText(const Metadata& metadata, std::string_view name, std::string_view location) {
  if (PartOf(metadata, "version") != kVersion && PartOf(metadata, "version") != kFirstVersion) {
    return Fail("UNSUPPORTED_FEATURE.DEFINITION_VERSION",
                "The definition of {} has the version {}, and this Lakeload reads {}. Upgrade Lakeload.", name,
                Quoted(PartOf(metadata, "version")), kVersion);
  }
  constexpr std::array<std::string_view, 3> kActions = {"", " ON VIOLATION DROP ROW", " ON VIOLATION FAIL UPDATE"};
  std::vector<std::string> elements = {PartOf(metadata, "columns")};
  elements.append_range(TRY(KeyDefinitionTexts(metadata.configuration)));
  std::vector<std::string> properties;
  for (const auto& [key, value] : metadata.configuration) {
    if (!IsReservedProperty(key) && !key.starts_with(kKeyPrefix) && !IsSecretProperty(key, value))
      properties.push_back(QuoteString(key) + " = " + QuoteString(value));
    for (size_t action = 0; action < kActions.size(); ++action) {
      const std::string_view prefix = kExpectationPrefixes.at(action);
      if (!key.starts_with(prefix)) continue;
      elements.push_back(
          Format("CONSTRAINT {} EXPECT ({}){}", QuoteName(key.substr(prefix.size())), value, kActions.at(action)));
    }
  }
  std::erase(elements, "");
  std::vector<std::string> lines = {
      Format("CREATE {} {}{}", PartOf(metadata, "kind"), name,
             elements.empty() ? "" : Format(" (\n  {})", Join(elements, ",\n  "))),
      PartOf(metadata, "layout"),
      metadata.description ? "COMMENT " + QuoteString(*metadata.description) : "",
      location.empty() ? "" : "LOCATION " + QuoteString(location),
      properties.empty() ? "" : Format("TBLPROPERTIES (\n  {})", Join(properties, ",\n  ")),
      PartOf(metadata, "schedule"),
      PartOf(metadata, "query").empty() ? "" : "AS " + PartOf(metadata, "query")};
  std::erase(lines, "");
  return Join(lines, "\n");
}

Resolver Definition::ResolverOf(const CommandContext& context, const StoredFlow& flow, const std::string& owner) const {
  return context.resolver.InsideQuery({.schema = flow.schema, .owner = owner}, names);
}

PlanContext Definition::Planning(const CommandContext& context, const Resolver& resolver) const {
  const FullName& schema = resolver.current_schema();
  return {context.env,
          resolver,
          context.monitor,
          {zone, context.env.clock.NowMicros(), schema[0], schema[1]},
          context.planning.sources,
          context.planning.run};
}

Result<Definition> ReadDefinition(const Metadata& metadata, std::string_view name) {
  std::optional<ParsedStatement> parsed = TRY(ScriptParser(TRY(DefinitionText(metadata, name))).Next());
  auto* statement = parsed ? std::get_if<CreateRefreshedStatement>(&parsed->statement) : nullptr;
  FullName schema = NameOfKey(PartOf(metadata, "schema"));
  if (statement == nullptr || schema.size() != 2 || !metadata.configuration.contains(std::string(kStreamIdProperty)))
    return DamagedFailure(name);
  Definition definition{parsed->source, std::move(*statement), TRY(TimeZone::Named(PartOf(metadata, "timeZone")))};
  for (const auto& [view, sql] : PartsOf(metadata, "view.")) {
    if (definition.names.views.try_emplace(view, FullName{view}, sql, NameOfKey(PartOf(metadata, "viewSchema." + view)))
            .first->second.schema.size() != 2)
      return DamagedFailure(name);
  }
  for (const auto& [table, key] : PartsOf(metadata, "private.")) {
    if (definition.names.tables.emplace(table, NameOfKey(key)).first->second.size() != 3) return DamagedFailure(name);
  }
  if (const QueryPtr& query = definition.statement.table.query)
    definition.flows.push_back({parsed->source, {.query = query}, std::move(schema)});
  for (const auto& [flow_name, text] : PartsOf(metadata, "flow.")) {
    parsed = TRY(ScriptParser(text).Next());
    auto* create = parsed ? std::get_if<CreateFlowStatement>(&parsed->statement) : nullptr;
    schema = NameOfKey(PartOf(metadata, "flowSchema." + flow_name));
    if (create == nullptr || schema.size() != 2) return DamagedFailure(name);
    definition.flows.push_back({parsed->source, std::move(create->flow), std::move(schema)});
  }
  return definition;
}

Result<std::vector<ColumnPath>> ClusteringColumns(const Snapshot& table) {
  if (!PartOf(table.metadata(), "layout").empty() && table.metadata().partition_columns.empty()) {
    const auto clustering = TRY(ReadDefinition(table.metadata(), "t")).statement.table.clustering;
    std::vector<ColumnPath> columns;
    if (clustering && !table.schema().empty())
      std::ranges::transform(clustering->columns, std::back_inserter(columns), &QualifiedName::parts);
    return columns;
  }
  return ClusteringOf(table);
}

}  // namespace lakeload
