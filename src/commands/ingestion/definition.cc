#include "commands/ingestion/definition.h"

#include <algorithm>
#include <charconv>

#include "base/random.h"
#include "base/text.h"
#include "catalog/attributes.h"
#include "commands/catalog/connections.h"
#include "lakeload/quoting.h"
#include "plan/reader_call.h"
#include "sources/log/feed.h"
#include "sql/parser.h"
#include "storage/path.h"

namespace lakeload {
namespace {

constexpr std::string_view kInvalid = "INVALID_OPTIONS";
constexpr auto kRefreshedKey = "refreshed_micros";

using Options = std::map<std::string, std::string>;

// Table properties and the names of an API's parameters keep their spelling after the first dot.
Options OptionsOf(std::span<const SqlOption> given, const Options& inherited = {}) {
  Options options;
  for (const auto& [key, value] : given) {
    const size_t dot = std::min(key.text.find('.'), key.text.size());
    options[ReplaceAll(ToLower(key.text.substr(0, dot)), "_", "") + key.text.substr(dot)] = value.text;
  }
  const bool names_columns = options.contains("includecolumns") || options.contains("excludecolumns");
  for (const auto& option : inherited) {
    if (!names_columns || !option.first.ends_with("cludecolumns")) options.insert(option);
  }
  return options;
}

// Empty if it is not there.
std::string Take(Options& options, const std::string& key) {
  auto taken = options.extract(key);
  return taken ? std::move(taken.mapped()) : "";
}

Result<LogMode> ModeOf(const std::string& text) {
  const std::string name = ToUpper(text);
  if (name.empty() || name == "1" || name == "SCD_TYPE_1") return LogMode::kReplica;
  if (name == "2" || name == "SCD_TYPE_2") return LogMode::kHistory;
  if (name == "APPEND" || name == "APPEND_ONLY") return LogMode::kEvents;
  return Fail(kInvalid, "scd_type is 1, 2 or 'append', and not {}.", Quoted(text));
}

Result<std::vector<std::string>> NamesIn(const std::string& list) {
  return list.empty() ? std::vector<std::string>() : ParseNames(list);
}

// It leaves those of the connector.
Result<TableOptions> TakeTableOptions(Options& options) {
  for (const char* key : {"timezone", "slotname", "publicationname", "excludetables"}) options.erase(key);
  TableOptions table;
  ChangeSelection& selection = table.selection;
  selection.mode = TRY(ModeOf(Take(options, "scdtype")));
  if (selection.mode == LogMode::kEvents) options["appends"] = "true";
  if (options.contains("primarykeys")) selection.keys = TRY(NamesIn(options["primarykeys"]));
  const std::string included = Take(options, "includecolumns");
  const std::string excluded = Take(options, "excludecolumns");
  if (!included.empty() && !excluded.empty())
    return Fail(kInvalid, "Give include_columns or exclude_columns, not both.");
  selection.columns.is_except = included.empty();
  for (const std::string& name : TRY(NamesIn(included + excluded))) selection.columns.names.push_back({name});
  for (const std::string& name : TRY(NamesIn(Take(options, "sequenceby"))))
    table.sequence += (table.sequence.empty() ? "" : ", ") + InBackticks(name);
  table.filter = Take(options, "rowfilter");
  // They become parts of a statement.
  for (const std::string& condition :
       {table.filter, options.contains("deletioncondition") ? options["deletioncondition"] : ""}) {
    if (!condition.empty()) TRY(ParseExpression(SqlSource(condition)));
  }
  int64_t rows = kCopyBatchRows;
  if (const std::string text = Take(options, "snapshotbatchrows");
      !text.empty() &&
      (std::from_chars(text.data(), text.data() + text.size(), rows).ptr != text.data() + text.size() || rows < 1))
    return Fail(kInvalid, "snapshot_batch_rows is a number of rows, and not {}.", Quoted(text));
  table.copy_batch_rows = rows;
  const auto is_property = [](const auto& option) {
    return option.first.starts_with("delta.") || option.first.starts_with("pipelines.");
  };
  std::ranges::copy_if(options, std::inserter(table.properties, table.properties.end()), is_property);
  std::erase_if(options, is_property);
  return table;
}

std::string NameText(const QualifiedName& name) {
  std::vector<std::string> parts;
  std::ranges::transform(name.parts, std::back_inserter(parts), InBackticks);
  return Join(parts, ".");
}

std::string OptionsText(std::span<const SqlOption> options) {
  std::vector<std::string> texts;
  for (const auto& [key, value] : options) texts.push_back(QuoteString(key.text) + " = " + QuoteString(value.text));
  return texts.empty() ? "" : Format(" OPTIONS ({})", Join(texts, ", "));
}

class TableFinder {
 public:
  TableFinder(const CommandContext& context, const CreateIngestionStatement& statement)
      : context_(context), statement_(statement), shared_(OptionsOf(statement.options)) {}

  Result<std::vector<IngestedTable>> Run() {
    connection_ = TRY(context_.resolver.ResolveConnection(statement_.connection.text));
    type_ = TRY(ConnectionTypeNamed(connection_.type));
    if (type_->find_tables == nullptr) {
      return Fail("CONNECTION_TYPE_NOT_SUPPORTED",
                  "A connection of TYPE {} has no tables. Read it with CREATE STREAMING TABLE.", connection_.type);
    }
    // A table that is named takes the place of the same one in a schema.
    for (const bool is_schema : {false, true}) {
      for (const IngestionObject& object : statement_.objects) {
        if (object.is_schema == is_schema) TRY(Add(object));
      }
    }
    return tables_;
  }

 private:
  [[nodiscard]] Options InheritedBy(const IngestionObject& object) const {
    const std::span<const std::string> name = object.source.parts;
    for (const IngestionObject& schema : statement_.objects) {
      if (schema.is_schema && std::ranges::equal(schema.source.parts, name.first(name.size() - 1), EqualsIgnoreCase))
        return OptionsOf(schema.options, shared_);
    }
    return shared_;
  }

  Status Add(const IngestionObject& object) {
    const Options own = OptionsOf(object.options);
    for (const char* key : {"timezone", "slotname", "publicationname"}) {
      if (own.contains(key))
        return Fail(kInvalid, "time_zone, slot_name and publication_name are for a whole pipeline.");
    }
    TableSelection selection{object.is_schema, object.source.parts, OptionsOf(object.options, InheritedBy(object))};
    const std::vector<std::string> excluded = TRY(NamesIn(Take(selection.options, "excludetables")));
    TableOptions options = TRY(TakeTableOptions(selection.options));
    options.names_own_columns = !object.is_schema && (own.contains("includecolumns") ||
                                                      own.contains("excludecolumns") || statement_.objects.size() == 1);
    for (SourceTable& source : TRY(type_->find_tables(context_.planning, connection_, selection))) {
      const auto is_this = [&](const std::string& name) { return EqualsIgnoreCase(name, source.name.back()); };
      if (object.is_schema && std::ranges::any_of(excluded, is_this)) continue;
      FullName destination = TRY(DestinationOf(object, source));
      TRY(Add({std::move(source), std::move(destination), options, !object.is_schema}));
    }
    return {};
  }

  [[nodiscard]] Result<FullName> DestinationOf(const IngestionObject& object, const SourceTable& source) const {
    QualifiedName name = object.destination.value_or(QualifiedName());
    if (object.is_schema || !object.destination) name.parts.push_back(ToObjectName(source.name.back()));
    return context_.resolver.Qualify(ObjectKind::kTable, name);
  }

  Status Add(IngestedTable table) {
    for (const IngestedTable& other : tables_) {
      const bool is_same = other.source.name == table.source.name ||
                           (other.source.name.size() == 1 && other.source.name[0] == table.source.name.back());
      if (is_same && other.is_named && !table.is_named) return {};
    }
    const auto rival = std::ranges::find(tables_, table.destination, &IngestedTable::destination);
    if (rival != tables_.end()) {
      if (rival->is_named && !table.is_named &&
          std::ranges::equal(rival->source.name, table.source.name, EqualsIgnoreCase))
        return {};
      return Fail("TABLE_OR_VIEW_ALREADY_EXISTS", "Both {} and {} would fill {}. Give one another name, with AS.",
                  SpellName(rival->source.name), SpellName(table.source.name), SpellName(table.destination));
    }
    if (table.follows_log() && !table.options.sequence.empty())
      return Fail(kInvalid, "A database's log has its changes in order. Leave sequence_by out.");
    tables_.push_back(std::move(table));
    return {};
  }

  const CommandContext& context_;
  const CreateIngestionStatement& statement_;
  Options shared_;
  Connection connection_;
  const ConnectionType* type_ = nullptr;
  std::vector<IngestedTable> tables_;
};

}  // namespace

Result<IngestionPipeline> IngestionPipeline::Of(CatalogObject object) {
  std::optional<ParsedStatement> parsed = TRY(ScriptParser(object.view.value_or(ViewDefinition()).sql).Next());
  auto* statement = parsed ? std::get_if<CreateIngestionStatement>(&parsed->statement) : nullptr;
  if (statement == nullptr || statement->schema.parts.size() != 2)
    return Fail("CATALOG_DAMAGED", "The definition of {} is damaged. Replace it.", SpellName(object.name));
  return IngestionPipeline{std::move(object), std::move(*statement)};
}

Result<IngestionPipeline> IngestionPipeline::Define(const CommandContext& context, CreateIngestionStatement statement) {
  const Resolver& resolver = context.resolver;
  const FullName name = TRY(context.source.At(
      statement.name.span, resolver.Qualify(ObjectKind::kIngestionPipeline, {{statement.name.text}})));
  statement.schema.parts =
      TRY(context.source.At(statement.schema.span, resolver.Qualify(ObjectKind::kSchema, statement.schema)));
  if (!OptionsOf(statement.options).contains("timezone")) {
    const std::optional<CatalogObject> held = TRY(resolver.catalog().Find(ObjectKind::kIngestionPipeline, name));
    statement.options.push_back(
        {{"time_zone"}, {held ? OptionsOf(TRY(Of(*held)).statement.options)["timezone"] : context.zone.name()}});
  }
  if (statement.schedule && statement.schedule->kind == Schedule::Kind::kOnUpdate)
    return Fail("UNSUPPORTED_FEATURE", "An ingestion pipeline has no TRIGGER ON UPDATE. Write CONTINUOUS.");
  return Of({.kind = ObjectKind::kIngestionPipeline,
             .name = name,
             .view = ViewDefinition{name, ToSql(statement), statement.schema.parts},
             .owner = resolver.principal(),
             .credential = NewUuid()});
}

Result<std::unique_ptr<NestedContext>> IngestionPipeline::Enter(const CommandContext& outer) const {
  return std::make_unique<NestedContext>(
      outer, outer.resolver.InsideQuery({.schema = statement.schema.parts, .owner = object.owner}, {}),
      TRY(TimeZone::Named(OptionsOf(statement.options)["timezone"])), SqlSource());
}

Result<LogReader> IngestionPipeline::Reader(const CommandContext& context) const {
  Options options = OptionsOf(statement.options);
  return LogReader{TRY(context.resolver.ResolveConnection(statement.connection.text)),
                   {LogReader::NameFor(id()), options["slotname"], options["publicationname"]},
                   id(),
                   JoinPath(context.resolver.catalog().warehouse(), Format("ingestion/{}.json", id()))};
}

Result<std::vector<IngestedTable>> IngestionPipeline::FindTables(const CommandContext& context) const {
  return TableFinder(context, statement).Run();
}

bool IngestionPipeline::HasReaderOf(const IngestionPipeline& other) const {
  Options own = OptionsOf(statement.options);
  Options others = OptionsOf(other.statement.options);
  return EqualsIgnoreCase(statement.connection.text, other.statement.connection.text) &&
         own["slotname"] == others["slotname"] && own["publicationname"] == others["publicationname"];
}

std::string ToObjectName(std::string name) {
  std::ranges::replace_if(name, [](char c) { return !IsValidObjectName({&c, 1}); }, '_');
  return name;
}

std::string ScheduleText(const CreateIngestionStatement& statement) {
  return statement.is_continuous ? "CONTINUOUS" : statement.schedule.value_or(Schedule()).sql;
}

std::string ToSql(const CreateIngestionStatement& statement) {
  std::vector<std::string> objects;
  objects.reserve(statement.objects.size());
  for (const IngestionObject& object : statement.objects) {
    objects.push_back(Format("{} {}{}{}", object.is_schema ? "SCHEMA" : "TABLE", NameText(object.source),
                             object.destination ? " AS " + NameText(*object.destination) : "",
                             OptionsText(object.options)));
  }
  const std::string schedule = ScheduleText(statement);
  return Format("CREATE INGESTION PIPELINE {} FROM CONNECTION {}\n  {}\nINTO {}{}{}{}",
                InBackticks(statement.name.text), InBackticks(statement.connection.text), Join(objects, ",\n  "),
                NameText(statement.schema), OptionsText(statement.options), schedule.empty() ? "" : "\n", schedule);
}

Result<std::optional<int64_t>> LastRefreshMicros(Catalog& catalog, const CatalogObject& pipeline) {
  Attributes held = TRY(ReadAttributes(catalog, {pipeline.kind, pipeline.name}, AttributeKind::kProperty));
  return held.contains(kRefreshedKey) ? std::optional<int64_t>(std::stoll(held[kRefreshedKey])) : std::nullopt;
}

Status SetLastRefresh(Catalog& catalog, const CatalogObject& pipeline, int64_t micros) {
  return ChangeAttributes(catalog, {pipeline.kind, pipeline.name}, AttributeKind::kProperty,
                          {{kRefreshedKey, std::to_string(micros)}});
}

}  // namespace lakeload
