#include <algorithm>

#include "base/text.h"
#include "catalog/authority.h"
#include "commands/commands.h"
#include "commands/flows/definition.h"
#include "commands/tables/attempt.h"
#include "commands/tables/clone.h"
#include "commands/tables/convert.h"
#include "commands/tables/declarations.h"
#include "commands/tables/open_table.h"
#include "delta/log/log_segment.h"
#include "delta/presence.h"
#include "delta/properties.h"
#include "delta/schema/column_metadata.h"
#include "plan/changes/table_keys.h"
#include "plan/changes/table_rules.h"
#include "query/table_target.h"
#include "storage/path.h"
#include "table/replace_table.h"
#include "table/transaction.h"

namespace lakeload {
namespace {

// As in Spark, it stands before the name of an option that is kept as a property.
constexpr std::string_view kOptionPrefix = "option.";

Result<TableDefinition> DefinitionOf(const CommandContext& context, const CreateTableStatement& statement,
                                     bool is_managed) {
  TableDefinition definition{.schema = statement.columns, .is_managed = is_managed};
  for (const Identifier& column : statement.partitioned_by) definition.partition_columns.push_back(column.text);
  if (statement.comment) definition.comment = statement.comment->text;
  for (const auto& [key, value] : statement.options) {
    const bool is_property = ToLower(key.text).starts_with("delta.");
    definition.properties[(is_property ? "" : std::string(kOptionPrefix)) + key.text] = value.text;
  }
  for (const SqlOption& property : statement.properties) definition.properties[property.key.text] = property.value.text;
  if (statement.clustering) SetClustering(*statement.clustering, definition.properties);
  TRY(CheckColumnDeclarations(context, statement));
  TRY(AddConstraints(context, {statement.name, definition.schema, definition.properties}, statement.constraints));
  if (statement.origin && statement.origin->kind == TableOrigin::Kind::kLike)
    return DefinitionLike(context, statement.origin->table.name, std::move(definition));
  return definition;
}

// The table in a folder that a table is to be created in. Other files are refused, as a VACUUM would delete them.
Result<std::optional<Snapshot>> FindOccupant(Env env, const std::string& location) {
  // Listed before the log is read, so that the files of a table created in between are not taken for a user's.
  std::vector<std::string> names;
  if (TRY(env.storage.Stat(location))) names = TRY(env.storage.ListNames(location, {}));
  Result<std::optional<Snapshot>> table = Snapshot::Find(env, location);
  std::erase_if(names, [](const std::string& name) { return name == kLogFolder || name.starts_with('.'); });
  if (table && !*table && !names.empty()) {
    return Fail(
        "DELTA_CREATE_TABLE_WITH_NON_EMPTY_LOCATION",
        "The folder {} holds {} and no Delta table. Give the table an empty folder, and load files with COPY INTO.",
        location, Quoted(names[0]));
  }
  return table;
}

std::string SpellColumn(const Field& column) {
  return Format("{} {}{}{}", QuoteName(column.name), column.type.ToSql(), column.nullable ? "" : " NOT NULL",
                IsComputed(column) ? " GENERATED" : "");
}

bool OnlyInforms(const std::string& property) {
  return property.starts_with(kOptionPrefix) || property.starts_with(kKeyPrefix);
}

// Whatever the statement says of a table that is there already must be true.
Status CheckAdoption(const TableDefinition& definition, const Snapshot& table) {
  const auto [given, held] =
      std::ranges::mismatch(definition.schema, table.schema(), [](const Field& a, const Field& b) {
        return EqualsIgnoreCase(a.name, b.name) && a.type == b.type && a.nullable == b.nullable &&
               (!IsComputed(a) || IsComputed(b));
      });
  if (!definition.schema.empty() && (given != definition.schema.end() || held != table.schema().end())) {
    return Fail("DELTA_CREATE_TABLE_SCHEME_MISMATCH",
                "The table in {} has {} where the statement has {}. Leave the columns out to take the table's.",
                table.location(), held == table.schema().end() ? "no column" : SpellColumn(*held),
                given == definition.schema.end() ? "none" : SpellColumn(*given));
  }
  const std::vector<std::string>& partitions = table.metadata().partition_columns;
  if (!definition.partition_columns.empty() &&
      !std::ranges::equal(definition.partition_columns, partitions, EqualsIgnoreCase)) {
    return Fail("DELTA_CREATE_TABLE_WITH_DIFFERENT_PARTITIONING",
                "The table in {} is partitioned by ({}). Leave PARTITIONED BY out to take that.", table.location(),
                Join(partitions, ", "));
  }
  const Properties properties = ShownProperties(table);
  for (const auto& [key, value] : TRY(NormalizeProperties(definition.properties))) {
    if (OnlyInforms(key)) continue;
    if (const auto found = properties.find(key); found == properties.end() || found->second != value) {
      return Fail("DELTA_CREATE_TABLE_WITH_DIFFERENT_PROPERTY",
                  "The table in {} does not have this value for {}. Leave TBLPROPERTIES out to take the table's.",
                  table.location(), Quoted(key));
    }
  }
  return {};
}

// Fills the folder for a name that is new to the catalog.
Status PrepareFolder(const CommandContext& context, const TableDefinition& definition, bool or_replace,
                     Transaction& transaction) {
  const std::string& location = transaction.location();
  const std::optional<Snapshot> occupant = TRY(FindOccupant(context.env, location));
  if (or_replace) {
    if (occupant && definition.schema.empty() && !occupant->schema().empty()) {
      return Fail("DELTA_SCHEMA_NOT_PROVIDED",
                  "This would empty the table in {}. Leave OR REPLACE out to keep its rows, or list the new columns.",
                  location);
    }
    return CreateOrReplaceTable(transaction, definition);
  }
  if (!occupant && TRY(transaction.Create(definition))) return {};
  const Snapshot table = occupant ? *occupant : TRY(Snapshot::Open(context.env, location));
  TRY(CheckAdoption(definition, table));
  const auto keeps = [&](std::string_view what) {
    context.monitor.Notice(Format("The table in {} was there already, and keeps its own {}.", location, what));
  };
  if (definition.comment && definition.comment != table.metadata().description) keeps("comment");
  if (std::ranges::any_of(definition.properties, [&](const auto& property) {
        return OnlyInforms(property.first) && !std::ranges::contains(table.metadata().configuration, property);
      }))
    keeps("keys and options");
  return {};
}

class TableCreator {
 public:
  TableCreator(const CommandContext& context, const CreateTableStatement& statement)
      : context_(context), statement_(statement) {}

  // False if another process got in between.
  Result<bool> Try() {
    TRY(Locate());
    if (exists_ && statement_.if_not_exists) return true;
    if (exists_ && !statement_.or_replace) {
      return At(Result<bool>(
          Fail("TABLE_OR_VIEW_ALREADY_EXISTS",
               "The table {} already exists. Add IF NOT EXISTS to accept that, or OR REPLACE to empty and redefine it.",
               shown_)));
    }
    if (occupant_ && statement_.or_replace)
      TRY(RefuseIfRefreshed(context_, statement_.name, occupant_->metadata(), "CREATE OR REPLACE TABLE"));
    definition_ = TRY(DefinitionOf(context_, statement_, object_ && !object_->external));
    if (statement_.format) {
      context_.monitor.Notice(Format("{} is a Delta table. With a LOCATION, it would read the {} files there.", shown_,
                                     statement_.format->text));
    }
    Transaction transaction(env_, location_, context_.monitor);
    if (!HasRows()) {
      if (!definition_.schema.empty()) TRY(At(Target()));
      return At(Publish(transaction));
    }
    if (occupant_ && !statement_.or_replace) {
      return At(Result<bool>(Fail("DELTA_CREATE_TABLE_WITH_NON_EMPTY_LOCATION",
                                  "{} holds a table already. Add OR REPLACE to replace its rows.", location_)));
    }
    Result<bool> created = statement_.query ? Select(transaction) : Clone(transaction);
    if (created == true || exists_) return created;
    if (!occupant_) DeleteEmptyFolders(env_.storage, location_);
    if (definition_.is_managed) EmptyTrash(context_);
    return created;
  }

  [[nodiscard]] CommandResult TakeResult() { return std::move(result_); }

 private:
  [[nodiscard]] bool HasRows() const {
    return statement_.query || (statement_.origin && statement_.origin->kind != TableOrigin::Kind::kLike);
  }

  template <typename T>
  [[nodiscard]] Result<T> At(Result<T> result) const {
    return context_.source.At(statement_.name.span, std::move(result));
  }

  Status Locate() {
    std::optional<std::string> given;
    if (statement_.location) given = TRY(context_.ResolvePath(*statement_.location, Use::kNone)).path;
    return At(Locate(given));
  }

  Status Locate(const std::optional<std::string>& given) {
    const Resolver& resolver = context_.resolver;
    if (TRY(resolver.IsDeltaPath(statement_.name))) {
      const ResolvedTable table =
          TRY(resolver.ResolveTable(statement_.name, statement_.or_replace ? Use::kManage : Use::kWrite));
      location_ = table.location;
      shown_ = table.shown;
    } else {
      const FullName name = TRY(resolver.Qualify(ObjectKind::kTable, statement_.name));
      shown_ = SpellName(name);
      object_ = TRY(catalog_.Find(ObjectKind::kTable, name));
      exists_ = object_.has_value();
      TRY(resolver.authority().RequireParents(resolver.principal(), name));
      if (exists_ && !statement_.or_replace) return {};
      if (object_ && object_->view)
        return Fail("EXPECT_TABLE_NOT_VIEW.NO_ALTERNATIVE", "{} is a {}. Drop it first.", shown_,
                    object_->external ? "table over files" : "view");
      if (object_) {
        TRY(resolver.ResolveTable(statement_.name, Use::kManage));
        TRY(resolver.ResolveTable(statement_.name, Use::kWrite));
      } else {
        const bool is_view = std::ranges::any_of(statement_.properties, [](const SqlOption& property) {
          return property.key.text == "lakeload.definition.kind" &&
                 property.value.text == KindWords(RefreshedKind::kMaterializedView);
        });
        TRY(resolver.RequireToCreate(name, is_view ? "CREATE MATERIALIZED VIEW" : "CREATE TABLE"));
        if (given) TRY(resolver.ResolvePath(*given, Use::kCreateTable));
        // Create checks these too, but only once the rows are written.
        TRY(catalog_.Get(ObjectKind::kSchema, {name[0], name[1]}));
        if (given) TRY(catalog_.CheckExternalLocation(*given));
        object_ = {ObjectKind::kTable, name, given ? *given : TRY(catalog_.NewManagedFolder(ObjectKind::kTable, name)),
                   given.has_value()};
        object_->owner = resolver.principal();
        TRY(resolver.authority().OpenNewTable(*object_, TRY(env_.storage.Canonical(object_->location))));
      }
      location_ = TRY(env_.storage.Canonical(object_->location));
    }
    if (given && given != location_) {
      return Fail("DELTA_TABLE_LOCATION_MISMATCH", "The table {} lies in {}, not in {}. Leave LOCATION out.", shown_,
                  location_, *given);
    }
    occupant_ = TRY(FindOccupant(env_, location_));
    if (!object_) exists_ = occupant_.has_value();
    return {};
  }

  Result<TableTarget> Target() {
    TableTarget target =
        TRY(MakeTarget(context_.planning, context_.engine, location_, TRY(MetadataOf(definition_, env_.clock))));
    // With the physical names that the rows are written under.
    definition_.schema = target.schema;
    return target;
  }

  // Keeps a VACUUM, or the emptying of the trash, from the files that are about to be written.
  Result<std::unique_ptr<OutputFile>> Announce() {
    if (occupant_) return AnnouncePresence(env_.storage, location_, kWriterPresence);
    if (!definition_.is_managed || exists_) return nullptr;
    std::unique_ptr<OutputFile> presence = TRY(AnnouncePresence(env_.storage, location_, kCreatorPresence));
    TRY(catalog_.Trash(object_.value().location));
    return presence;
  }

  Result<bool> Clone(Transaction& transaction) {
    Cloner cloner(context_, statement_.origin.value(), transaction);
    TRY(cloner.Define(definition_));
    TRY(At(MetadataOf(definition_, env_.clock)));
    const std::unique_ptr<OutputFile> presence = TRY(Announce());
    files_ = TRY(cloner.CopyFiles());
    if (!TRY(At(Publish(transaction)))) return false;
    result_ = cloner.Summary();
    return true;
  }

  Result<bool> Select(Transaction& transaction) {
    const PlanContext planning = context_.planning.Fresh();
    const BoundQuery query = TRY(Binder(planning, context_.source).BindQuery(*statement_.query));
    if (const auto read = planning.shared->snapshots.find(location_); read != planning.shared->snapshots.end())
      read_version_ = read->second.version();
    definition_.schema = AsNullable(query.ToSchema());
    TableTarget target = TRY(At(Target()));
    const std::unique_ptr<OutputFile> presence = TRY(Announce());
    NewFiles output(transaction, std::move(target));
    TRY(WriteQuery(context_.engine, query, output));
    TRY(context_.monitor.CheckCancelled());
    files_ = output.files();
    definition_.selected_rows = output.rows();
    return At(Publish(transaction));
  }

  Result<bool> Publish(Transaction& transaction) {
    if (!object_ || exists_) return Commit(transaction);
    return catalog_.Create(*object_, [&](const std::string&) -> Status {
      if (!HasRows()) return PrepareFolder(context_, definition_, statement_.or_replace, transaction);
      if (TRY(Commit(transaction))) return {};
      return Fail(kTableMovedOn, "Another process has just created a table in {}.", location_);
    });
  }

  Result<bool> Commit(Transaction& transaction) {
    if (!statement_.or_replace) return transaction.Create(definition_, files_);
    const Status replaced = CreateOrReplaceTable(transaction, definition_, files_, read_version_);
    if (FailedWith(replaced, ErrorKind::kConcurrentChange)) return false;
    return replaced.transform([] { return true; });
  }

  const CommandContext& context_;
  const CreateTableStatement& statement_;
  Env env_ = context_.env;
  Catalog& catalog_ = context_.resolver.catalog();

  // Nothing for a table that is given by its path.
  std::optional<CatalogObject> object_;
  std::string shown_;
  std::string location_;
  // Whether the name is taken.
  bool exists_ = false;
  std::optional<Snapshot> occupant_;

  TableDefinition definition_;
  std::vector<AddFile> files_;
  std::optional<int64_t> read_version_;
  CommandResult result_;
};

}  // namespace

void DeleteEmptyFolders(Storage& storage, const std::string& folder) {
  for (const FileInfo& entry : storage.List(folder).value_or(std::vector<FileInfo>())) {
    if (!entry.is_folder || entry.is_link || !FileName(entry.path).contains('=')) continue;
    DeleteEmptyFolders(storage, entry.path);
    std::ignore = storage.Delete(entry.path);
  }
}

Result<CommandResult> Run(const CommandContext& context, const CreateTableStatement& statement) {
  if (statement.converts) return ConvertToDelta(context, statement).transform([] { return CommandResult(); });
  for (const SqlOption& property : statement.properties) {
    TRY(context.source.At(property.key.span, NormalizeProperties({{property.key.text, property.value.text}})));
  }
  constexpr int kMaxAttempts = 20;
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    TableCreator creator(context, statement);
    if (TRY(creator.Try())) return creator.TakeResult();
  }
  return context.source.FailAt(statement.name.span, kTableMovedOn,
                               "Other writers keep changing this table, which the query reads. Try again.");
}

Result<CommandResult> Run(const CommandContext& context, const TruncateStatement& statement) {
  const Snapshot table = TRY(OpenTable(context, statement.table, Use::kWrite)).snapshot;
  TRY(RefuseIfRefreshed(context, statement.table, table.metadata(), "TRUNCATE"));
  TRY(CommitToTable(table, TruncationOf, context.monitor));
  return CommandResult();
}

}  // namespace lakeload
