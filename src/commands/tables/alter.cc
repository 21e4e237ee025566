#include <algorithm>
#include <set>

#include "base/text.h"
#include "commands/commands.h"
#include "commands/flows/definition.h"
#include "commands/tables/attempt.h"
#include "commands/tables/column_type.h"
#include "commands/tables/open_table.h"
#include "delta/data_files.h"
#include "delta/features.h"
#include "delta/properties.h"
#include "delta/schema/column_mapping.h"
#include "delta/schema/schema_json.h"
#include "delta/schema/validation.h"
#include "flow/state/change_columns.h"
#include "plan/changes/table_rules.h"
#include "query/table_target.h"
#include "table/transaction.h"
#include "table/write_options.h"
#include "types/merge.h"

namespace lakeload {
namespace {

using Alter = AlterTableStatement;
using FieldsEdit = std::function<Status(Schema& siblings)>;

// Edits the fields among which the last name of the path lies. As in Spark, `element`, `key` and `value` lead into
// arrays and maps. Only with `takes_items` may the path end in one of those.
Status EditSiblings(const SqlSource& source, Schema& fields, const QualifiedName& path, const FieldsEdit& edit,
                    bool takes_items = false, size_t depth = 0) {
  if (depth + 1 == path.parts.size()) return edit(fields);
  Field& parent = fields[TRY(FieldNamed(source, fields, path.parts[depth], path.span))];
  if (depth + 2 == path.parts.size() && !parent.type.Is(TypeKind::kStruct) &&
      !(takes_items && parent.type.IsNested())) {
    return source.FailAt(path.span, "DELTA_ADD_COLUMN_PARENT_NOT_STRUCT", "{} is no struct.", QuoteName(parent.name));
  }
  Schema children = parent.type.children();
  TRY(EditSiblings(source, children, path, edit, takes_items, depth + 1));
  parent.type = parent.type.WithChildren(std::move(children));
  return {};
}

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

  Status Apply(const Alter::AddConstraint& add) {
    const BoundQuery columns = ScanOf(context_.planning, SourceOfBatches(schema_, {}));
    TRY(Binder(context_.planning, source_).BindCondition(add.condition, columns.columns));
    const auto [held, is_new] = properties_.emplace(std::string(kConstraintPrefix) + ToLower(add.name.text), add.sql);
    if (!is_new) {
      return source_.FailAt(add.name.span, "DELTA_CONSTRAINT_ALREADY_EXISTS",
                            "The table has a constraint of this name: CHECK ({}). Drop it first.", held->second);
    }
    restricts_rows_ = true;
    changes_ = {"ADD CONSTRAINT", {{"name", add.name.text}, {"expr", add.sql}}};
    return {};
  }

  Status Apply(const Alter::DropConstraint& drop) {
    const auto held = properties_.extract(std::string(kConstraintPrefix) + ToLower(drop.name.text));
    if (held) changes_ = {"DROP CONSTRAINT", {{"name", drop.name.text}, {"expr", held.mapped()}}};
    if (held || drop.if_exists) return {};
    return source_.FailAt(drop.name.span, "DELTA_CONSTRAINT_DOES_NOT_EXIST",
                          "The table has no such constraint. SHOW TBLPROPERTIES lists those that it has.");
  }

  Status Apply(const Alter::SetProperties& set) {
    Properties given;
    for (const auto& [key, value] : set.properties) {
      if (ToLower(key.text).starts_with(kConstraintPrefix))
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
  TRY(transaction.Commit(opened, alter));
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
