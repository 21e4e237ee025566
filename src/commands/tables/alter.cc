#include <arrow/record_batch.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "commands/commands.h"
#include "commands/flows/definition.h"
#include "commands/tables/attempt.h"
#include "commands/tables/column_names.h"
#include "commands/tables/column_type.h"
#include "commands/tables/declarations.h"
#include "commands/tables/edit_fields.h"
#include "commands/tables/open_table.h"
#include "delta/clustering.h"
#include "delta/data_files.h"
#include "delta/features.h"
#include "delta/properties.h"
#include "delta/schema/column_mapping.h"
#include "delta/schema/column_metadata.h"
#include "delta/schema/schema_json.h"
#include "delta/schema/validation.h"
#include "flow/state/change_columns.h"
#include "plan/changes/table_keys.h"
#include "plan/changes/table_rules.h"
#include "plan/table_source.h"
#include "query/table_target.h"
#include "table/identity.h"
#include "table/transaction.h"
#include "table/write_options.h"
#include "types/merge.h"

namespace lakeload {
namespace {

using Alter = AlterTableStatement;

Status Place(const SqlSource& source, Schema& fields, Field field, const std::optional<ColumnPlace>& place) {
  size_t index = place ? 0 : fields.size();
  if (place && place->after) index = TRY(FieldNamed(source, fields, place->after->text, place->after->span)) + 1;
  fields.insert(fields.begin() + static_cast<ptrdiff_t>(index), std::move(field));
  return {};
}

bool ChangesOnlyType(const Alter::Change& change) {
  const auto* column = std::get_if<Alter::ChangeColumn>(&change);
  return column != nullptr && column->retyped && !CommentOf(*column->retyped) && !column->nullable && !column->place;
}

// The change on one version of the table.
class Alteration {
 public:
  Alteration(const CommandContext& context, const QualifiedName& name, const Snapshot& table)
      : context_(context), name_(name), table_(table) {}

  // `checked` holds the files that earlier attempts found to meet the new rule.
  Result<std::optional<Changes>> Make(const Alter::Change& change, std::set<std::string>& checked,
                                      TypeRewriter& rewriter) {
    TRY(std::visit([&](const auto& each) { return Apply(each); }, change));
    if (edits_schema_) metadata_.schema_json = SchemaToJson(schema_);
    if (changes_.operation.empty()) return std::nullopt;
    changes_.metadata = metadata_;
    changes_.reads_rows = restricts_rows_;
    if (rewrites_rows_) {
      TRY(CheckWritable(table_));
      TRY(ValidateSchema(schema_, metadata_.partition_columns));
      changes_.metadata = TRY(WithMappedColumns(metadata_));
      TRY(rewriter.Rewrite(table_, changes_));
    } else {
      rewriter.Discard();
      if (restricts_rows_) TRY(CheckRows(checked));
    }
    return changes_;
  }

 private:
  Status Apply(const Alter::AddColumns& add) {
    std::vector<std::string> names;
    for (const Alter::NewColumn& column : add.columns) {
      if (!column.field.nullable) {
        return source_.FailAt(column.path.span, "DELTA_OPERATION_NOT_ALLOWED",
                              "A new column starts out NULL. Add it, fill it with UPDATE, and then SET NOT NULL.");
      }
      if (IsComputed(column.field)) {
        return source_.FailAt(column.path.span, "DELTA_OPERATION_NOT_ALLOWED",
                              "The rows that are there would lack its values. Declare it in CREATE TABLE.");
      }
      if (DefaultTextOf(column.field)) {
        return source_.FailAt(column.path.span, "WRONG_COLUMN_DEFAULTS_FOR_DELTA_ALTER_TABLE_ADD_COLUMN_NOT_SUPPORTED",
                              "The rows that are there would not get this default. Add the column, and then ALTER "
                              "COLUMN ... SET DEFAULT.");
      }
      TRY(EditSiblings(source_, schema_, column.path, [&](Schema& siblings) -> Status {
        if (!FindField(siblings, column.field.name)) return Place(source_, siblings, column.field, column.place);
        return source_.FailAt(column.path.span, "FIELD_ALREADY_EXISTS", "The table has this column already.");
      }));
      names.push_back(SpellName(column.path.parts));
    }
    edits_schema_ = true;
    changes_ = {"ADD COLUMNS", {{"columns", TextsToJson(names)}}};
    return {};
  }

  Status Apply(const Alter::ChangeColumn& change) {
    if (change.default_sql && change.path.parts.size() > 1)
      return source_.FailAt(change.path.span, "UNSUPPORTED_FEATURE", "A struct's field has no default of its own.");
    edits_schema_ = true;
    restricts_rows_ = change.nullable == false;
    changes_ = {"CHANGE COLUMN", {{"column", SpellName(change.path.parts)}}};
    if (change.retyped) TRY(ApplyType(change.path, *change.retyped));
    if (ChangesOnlyType(change)) return {};
    return EditSiblings(source_, schema_, change.path, [&](Schema& siblings) -> Status {
      const size_t index = TRY(FieldNamed(source_, siblings, change.path.parts.back(), change.path.span));
      Field& field = siblings[index];
      field.nullable = change.nullable.value_or(field.nullable);
      if (change.comment) SetComment(field, *change.comment);
      if (change.comment == "") field.metadata.erase("comment");
      if (change.default_sql) {
        if (IsComputed(field))
          return source_.FailAt(change.path.span, "GENERATED_COLUMN_WITH_DEFAULT_VALUE", "This column is generated.");
        SetDefaultText(field, change.default_sql->empty() ? std::nullopt : change.default_sql);
        TRY(CheckDefault(context_.planning, field));
      }
      if (!change.place) return {};
      Field moved = std::move(field);
      siblings.erase(siblings.begin() + static_cast<ptrdiff_t>(index));
      return Place(source_, siblings, std::move(moved), change.place);
    });
  }

  Status ApplyType(const QualifiedName& path, const Field& wanted) {
    Field& column = schema_[TRY(FieldNamed(source_, schema_, path.parts[0], path.span))];
    const Field before = column;
    const FieldsEdit set_type = [&](Schema& siblings) -> Status {
      Field& field = siblings[TRY(FieldNamed(source_, siblings, path.parts.back(), path.span))];
      return source_.At(path.span, SetType(field, wanted));
    };
    TRY(EditSiblings(source_, schema_, path, set_type, /*takes_items=*/true));
    TRY(source_.At(path.span, CheckColumnRules(context_.planning, table_.schema(), before, column)));
    changes_.parameters["type"] = DeclaredType(wanted);
    if (DeclaredType(before) == DeclaredType(column)) {
      // The mark covers all of a column's fields. It stays where one of them changes, to guard the others.
      column.metadata.erase(std::string(kInferredKey));
      return {};
    }
    if (RefreshedKindOf(metadata_)) TRY(RecordAlteredType(metadata_, SpellName(name_.parts), before, column));

    const DataType type = column.type;
    if (type == before.type) {
      // Only the length differs. A CHAR pads its values.
      rewrites_rows_ = DeclaredType(column).starts_with("char");
      restricts_rows_ |= column.metadata.contains(std::string(kCharVarcharKey));
    } else if (BooleanProperty(properties_, "delta.enableTypeWidening") == true && Widened(before.type, type) == type) {
      // Readers of such a table widen the old files' values themselves.
      column = before;
      WidenField(column, type);
      TRY(EditSiblings(source_, schema_, path, set_type, /*takes_items=*/true));
      restricts_rows_ |= std::ranges::any_of(
          properties_, [](const auto& property) { return property.first.starts_with(kConstraintPrefix); });
    } else {
      ForgetWidening(column);
      rewrites_rows_ = true;
    }
    return {};
  }

  Status Apply(const Alter::RenameColumn& rename) { return Adopt(TRY(RenamingOf(context_, table_, rename))); }
  Status Apply(const Alter::DropColumns& drop) { return Adopt(TRY(RemovalOf(context_, table_, drop))); }

  Status Adopt(Changes changes) {
    metadata_ = changes.metadata.value_or(metadata_);
    changes_ = std::move(changes);
    return {};
  }

  Status Apply(const Alter::SyncIdentity& sync) {
    const size_t slot = TRY(FieldNamed(source_, schema_, Join(sync.column.parts, "."), sync.column.span));
    const std::optional<Identity> identity = IdentityOf(schema_[slot]);
    if (!identity) {
      return source_.FailAt(sync.column.span, "DELTA_IDENTITY_COLUMNS_ALTER_NON_IDENTITY_COLUMN",
                            "This is no identity column.");
    }
    const BoundQuery rows = ScanOf(context_.planning, TRY(TableSource::Open(table_)));
    const BoundQuery values = Projected(context_.planning, rows.plan, {rows.columns[slot].Ref()}, {"value"});
    IdentitySequence sequence(schema_[slot], *identity);
    TRY(Drain(context_.engine, values, [&](const BatchPtr& batch) { return sequence.SkipPast(*batch->column(0)); }));
    TRY(sequence.Record(metadata_));
    if (metadata_ != table_.metadata()) changes_ = {"CHANGE COLUMN", {{"column", SpellName(sync.column.parts)}}};
    return {};
  }

  Status Apply(const TableConstraint& constraint) {
    const std::string name = TRY(AddConstraint(context_, {name_, schema_, properties_}, constraint));
    const bool is_check = constraint.kind == TableConstraint::Kind::kCheck;
    edits_schema_ = schema_ != table_.schema();
    restricts_rows_ = is_check || edits_schema_;
    changes_ = {"ADD CONSTRAINT",
                {{"name", name}, {"expr", is_check ? constraint.condition_sql : ConstraintText(constraint)}}};
    return {};
  }

  Status Apply(const Clustering& clustering) {
    SetClustering(clustering, properties_);
    if (!clustering.is_automatic && HasClusteringFeature(table_.protocol()))
      properties_.emplace(kClusteringProperty, ClusteringToJson({}));
    if (metadata_ == table_.metadata()) return {};
    std::vector<std::string> before;
    for (const ColumnPath& path : TRY(ClusteringOf(table_))) before.push_back(SpellName(path));
    std::vector<std::string> after;
    after.reserve(clustering.columns.size());
    for (const QualifiedName& column : clustering.columns) after.push_back(SpellName(column.parts));
    changes_ = {"CLUSTER BY",
                {{"oldClusteringColumns", Join(before, ",")},
                 {"newClusteringColumns", Join(clustering.is_automatic ? before : after, ",")}}};
    return {};
  }

  Status Apply(const Alter::DropConstraint& drop) {
    const auto held = TRY(RemoveConstraint(drop.wanted, properties_));
    if (held) changes_ = {"DROP CONSTRAINT", {{"name", held->first}, {"expr", held->second}}};
    if (held || drop.if_exists) return {};
    return source_.FailAt(drop.wanted.name.span, "DELTA_CONSTRAINT_DOES_NOT_EXIST",
                          "The table has no such constraint. SHOW TBLPROPERTIES lists those that it has.");
  }

  Status Apply(const Alter::SetProperties& set) {
    Properties given;
    for (const auto& [key, value] : set.properties) {
      if (ToLower(key.text).starts_with(kConstraintPrefix) || key.text.starts_with(kKeyPrefix))
        return source_.FailAt(key.span, "DELTA_CANNOT_MODIFY_TABLE_PROPERTY",
                              "Use ADD CONSTRAINT, which checks the rows.");
      given.merge(TRY(source_.At(key.span, NormalizeProperties({{key.text, value.text}}))));
    }
    TRY(WriteOptionsOf(given));
    for (const auto& [key, value] : given) properties_[key] = value;
    changes_ = {"SET TBLPROPERTIES", {{"properties", PropertiesToJson(given)}}};
    return {};
  }

  Status Apply(const Alter::UnsetProperties& unset) {
    std::vector<std::string> keys;
    for (const StringLiteral& key : unset.keys) {
      const auto is_key = [&](const auto& property) {
        return property.first == key.text ||
               (property.first.starts_with("delta.") && EqualsIgnoreCase(property.first, key.text));
      };
      if (std::erase_if(properties_, is_key) > 0) {
        keys.push_back(key.text);
      } else if (!unset.if_exists) {
        return source_.FailAt(key.span, "DELTA_UNSET_NON_EXISTENT_PROPERTY",
                              "The table has no such property. Add IF EXISTS to accept that.");
      }
    }
    if (!keys.empty()) changes_ = {"UNSET TBLPROPERTIES", {{"properties", TextsToJson(keys)}}};
    return {};
  }

  Status CheckRows(std::set<std::string>& checked) const {
    TableTarget target = TRY(MakeTarget(context_.planning, context_.engine, table_.location(), metadata_));
    target.new_expectations = nullptr;
    RowChecker checker = TRY(RowChecker::Open(target));
    std::vector<AddFile> files = TRY(table_.Files());
    std::erase_if(
        files, [&](const AddFile& file) { return !checked.insert(FileKey(file.path, file.deletion_vector)).second; });
    return Drain(table_.WithSchema(schema_), std::move(files), [&](BatchPtr batch) -> Status {
      TRY(context_.monitor.CheckCancelled());
      int64_t failed_row = 0;
      const Result<BatchPtr> passed = checker.Enforce(std::move(batch), failed_row);
      if (passed) return {};
      const bool is_null = FailedWith(passed, ErrorKind::kNotNullViolated);
      if (!is_null && !FailedWith(passed, ErrorKind::kCheckViolated)) return Failure(passed.error());
      return Fail(is_null ? "DELTA_NEW_NOT_NULL_VIOLATION" : "DELTA_NEW_CHECK_CONSTRAINT_VIOLATION",
                  "The table holds rows that break the new rule. Update or delete them first. {}",
                  passed.error().message);
    });
  }

  const CommandContext& context_;
  const QualifiedName& name_;
  const Snapshot& table_;
  const SqlSource& source_ = context_.source;
  Metadata metadata_ = table_.metadata();
  Properties& properties_ = metadata_.configuration;
  Schema schema_ = table_.schema();
  // Without an operation if there is nothing to do.
  Changes changes_;
  bool edits_schema_ = false;
  bool restricts_rows_ = false;
  bool rewrites_rows_ = false;
};

Status CommentOnTable(const CommandContext& context, const CommentStatement& statement) {
  const ChangeBuilder comment = [&](const Snapshot& table) {
    Changes changes{"SET TBLPROPERTIES",
                    {{"properties", PropertiesToJson({{"comment", statement.text.value_or("")}})}}};
    changes.metadata = table.metadata();
    changes.metadata->description = statement.text;
    return std::optional(changes);
  };
  TRY(CommitToTable(TRY(OpenTable(context, statement.name, Use::kWrite)).snapshot, comment, context.monitor));
  return {};
}

}  // namespace

Result<CommandResult> Run(const CommandContext& context, const AlterTableStatement& statement) {
  std::set<std::string> checked;
  const Snapshot opened = TRY(OpenTable(context, statement.table, Use::kWrite)).snapshot;
  Transaction transaction(context.env, opened.location(), context.monitor);
  TypeRewriter rewriter(context, transaction);
  const ChangeBuilder alter = [&](const Snapshot& table) -> Result<std::optional<Changes>> {
    if (RefreshedKindOf(table.metadata()) == RefreshedKind::kStreamingTable && ChangesOnlyType(statement.change)) {
      // This changes its definition.
      TRY(context.ResolveTable(statement.table, Use::kManage));
      if (TRY(Ledger::Open(table)).manifest().state_files.contains(kChangesState)) {
        return context.source.FailAt(
            statement.table.span, "STREAMING_TABLE_OPERATION_NOT_ALLOWED.INCOMPATIBLE_CHANGE",
            "AUTO CDC keeps earlier changes in the types that they had. CREATE OR REPLACE starts the table over.");
      }
    } else {
      TRY(RefuseIfRefreshed(context, statement.table, table.metadata(), "ALTER TABLE of this kind"));
    }
    return Alteration(context, statement.table, table).Make(statement.change, checked, rewriter);
  };
  const bool changes_names = std::holds_alternative<Alter::RenameColumn>(statement.change) ||
                             std::holds_alternative<Alter::DropColumns>(statement.change);
  if (TRY(transaction.Commit(opened, alter)) && changes_names && MappingOf(opened) == ColumnMapping::kNone) {
    context.monitor.Notice(
        "This has set delta.columnMapping.mode to name, so that no file had to be rewritten. "
        "Other engines now need column mapping to use the table.");
  }
  return CommandResult();
}

Result<CommandResult> Run(const CommandContext& context, const CommentStatement& statement) {
  const SourceSpan span = statement.name.span;
  if (statement.kind == ObjectKind::kTable &&
      !TRY(context.source.At(span, context.resolver.FindView(statement.name)))) {
    TRY(CommentOnTable(context, statement));
    return CommandResult();
  }
  CatalogObject object = TRY(context.source.At(span, context.resolver.GetManaged(statement.kind, statement.name)));
  object.comment = statement.text.value_or("");
  TRY(context.source.At(span, context.resolver.catalog().Update(object.name, object)));
  return CommandResult();
}

}  // namespace lakeload
