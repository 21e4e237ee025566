#include "sources/files/planning/load_plan.h"

#include <algorithm>
#include <map>

#include <ranges>
#include "base/format.h"
#include "base/text.h"
#include "delta/schema/column_metadata.h"
#include "flow/schema_evolution.h"
#include "formats/names.h"
#include "plan/changes/table_rules.h"
#include "plan/expr_walk.h"
#include "sources/files/planning/inferred_columns.h"
#include "sources/files/planning/load_select.h"
#include "sources/files/planning/source_schema.h"
#include "types/merge.h"
#include "types/store.h"

namespace lakeload {
namespace {

bool HasVoidElement(const DataType& type) {
  return std::ranges::any_of(type.children(), [&](const Field& child) {
    return HasVoidElement(child.type) || (!type.Is(TypeKind::kStruct) && WithoutVoid(child.type).Is(TypeKind::kNull));
  });
}

// Sets what counts as schema drift while a stream reads. That follows from its schema, whatever its query selects.
Status SettleStreamRead(const PlanContext& context, const SourceSchema& source, LoadPlan& plan) {
  ReadRequest& read = plan.read;
  const bool rescues = std::ranges::contains(read.columns, ColumnOrigin::kRescued, &ReadColumn::origin);
  read.rescues_extras = rescues && !source.may_gain_columns;
  read.case_sensitive = rescues && read.options.faults.case_sensitive;
  read.has_final_types = !source.may_change_types;
  if (rescues || source.may_gain_columns) read.unwanted.emplace();
  const Schema being_read = SchemaOf(read.columns);
  for (const ReadColumn& column : source.columns) {
    // An expression of a column that has shown no value may have been planned as a constant.
    const bool awaits_type = source.may_change_types && VoidAsString(column.type) != column.type;
    if (awaits_type && plan.whole) return Fail(kSchemaDrift, "{} has shown no value.", QuoteName(column.name));
    if (!column.IsInFile() || FindField(being_read, column.name)) continue;
    if (awaits_type) {
      read.columns.push_back(column);
      plan.inputs.push_back({column.name, column.type, context.NewColumn()});
    } else if (read.unwanted) {
      read.unwanted->push_back(column.name);
    }
  }
  for (ReadColumn& column : read.columns) {
    if (!column.type.IsNested() || !column.IsInFile() || read.rescues_extras) continue;
    if (column.conversion == Conversion::kExact) column.declared = column.type;
    column.conversion = source.may_gain_columns ? Conversion::kInferred : Conversion::kExact;
  }
  return {};
}

class Planner {
 public:
  Planner(const PlanContext& context, const LoadShape& shape, const Schema& table, const SourceSchema& source)
      : context_(context),
        shape_(shape),
        source_(source),
        plan_{{.schema = table, .zone = context.session.zone}},
        outputs_(table.size()) {}

  Result<LoadPlan> Plan() {
    plan_.read = TRY(SurveyRequest(context_, shape_, plan_.schema));
    if (shape_.query && !shape_.options.schema.given && table_columns_ > 0)
      ExpectColumns(ContentNames(), plan_.read.hints);
    plan_.read.aliases = source_.aliases;
    plan_.read.has_seen_all_records = source_.depth == SurveyDepth::kWhole;
    for (const ReadColumn& column : source_.columns)
      plan_.read.has_met_decimal_comma |= column.remarks.has_decimal_comma;
    // Files that hold nothing need no plan. Should one turn out to hold something, that is drift.
    if (source_.columns.empty()) plan_.read.unwanted.emplace();
    if (!source_.columns.empty()) TRY(FillSelected());
    for (size_t slot = 0; slot < outputs_.size(); ++slot) {
      plan_.outputs.push_back(outputs_[slot] ? *std::move(outputs_[slot]) : TRY(FillOther(plan_.schema[slot])));
    }
    TRY(Remark());
    const FaultOptions& faults = shape_.options.faults;
    plan_.rejects_misfits = faults.rejects_by_default &&
                            (faults.mode == ParserMode::kUnstated || faults.mode == ParserMode::kDropMalformed);
    plan_.reject_path = shape_.shown_root;
    if (shape_.query && !source_.columns.empty()) {
      TRY(SettleStreamRead(context_, source_, plan_));
      return std::move(plan_);
    }
    plan_.read.may_gain_corrupt_column =
        faults.mode == ParserMode::kPermissive && source_.depth == SurveyDepth::kSample && plan_.read.unwanted &&
        merges_ && RecordsNameFields(shape_.options.format) && !Reads(ColumnOrigin::kCorruptRecord);
    return std::move(plan_);
  }

 private:
  [[nodiscard]] bool IsPositional() const { return shape_.by_position || !shape_.columns.empty(); }
  [[nodiscard]] bool Reads(ColumnOrigin origin) const {
    return std::ranges::contains(plan_.read.columns, origin, &ReadColumn::origin);
  }
  [[nodiscard]] bool IsNew(const SelectedColumn& item) const { return !evolution_.Find(item.name); }

  [[nodiscard]] std::vector<std::string> ContentNames() const {
    std::vector<std::string> names;
    for (const ReadColumn& column : source_.columns) {
      if (column.origin == ColumnOrigin::kContent) names.push_back(column.name);
    }
    return names;
  }

  Status Remark() {
    for (ReadColumn& column : plan_.read.columns) {
      // A stream has said it with the batch that brought the column.
      if (shape_.query && plan_.schema.size() == table_columns_) column.remarks.notice.clear();
    }
    Result<std::vector<std::string>> notices = CheckInferredColumns(plan_.read.columns);
    // Other records may settle it.
    if (!notices && source_.depth == SurveyDepth::kSample) return Fail(kSchemaDrift, "{}", notices.error().message);
    plan_.notices.append_range(TRY(std::move(notices)));
    for (const auto& [name, column] : source_.aliases) {
      if (!plan_.read.case_sensitive) plan_.notices.push_back(DescribeLooseMatch(name, column) + '.');
    }
    // A stream tells of new columns when its own schema gains them.
    if (shape_.query || table_columns_ == 0 || plan_.schema.size() == table_columns_) return {};
    std::vector<std::string> added;
    for (const Field& column : plan_.schema | std::views::drop(table_columns_)) added.push_back(QuoteName(column.name));
    plan_.notices.push_back(Format("Added the {} {}.", added.size() == 1 ? "column" : "columns", Join(added, ", ")));
    return {};
  }

  // A stream's query has only its own schema to go by, so its columns meet the table's names here.
  void MatchNamesLoosely(std::vector<SelectedColumn>& selected) {
    const std::vector<std::string> names(std::from_range, selected | std::views::transform(&SelectedColumn::name));
    for (const auto& [own, slot] : MatchLoosely(names, FieldNames(plan_.schema))) {
      if (!selected[own].is_untouched) continue;
      plan_.notices.push_back(DescribeLooseMatch(names[own], plan_.schema[slot].name) + '.');
      selected[own].name = plan_.schema[slot].name;
    }
  }

  // Without names, nothing says which column of a wider file is the new one.
  [[nodiscard]] Status CheckWidthByPosition(const std::vector<SelectedColumn>& selected) const {
    const auto is_positional = [&](const SelectedColumn& item) {
      return item.from_star && IsPositionalName(item.name);
    };
    const auto added = std::ranges::find_if(selected, [&](auto& item) { return is_positional(item) && IsNew(item); });
    const bool has_no_header = selected.size() > 1 && is_positional(selected[0]) && is_positional(selected[1]);
    if (added == selected.end() || !has_no_header || IsNew(selected[0]) ||
        shape_.options.faults.mode == ParserMode::kPermissive)
      return {};
    return shape_.source.FailAt(
        added->span, "COPY_INTO_COLUMN_ARITY_MISMATCH",
        "Files without a header have {}, which the table lacks, so their values may not be in "
        "the same columns. Load such files apart; or, if only the last columns are new, set mode "
        "to 'PERMISSIVE'.",
        QuoteName(added->name));
  }

  Status FillSelected() {
    auto [selected, candidates] = TRY(BindLoadSelect(context_, shape_, source_, plan_));
    candidates_ = std::move(candidates);
    const auto origin_under_star = [&](const SelectedColumn& item) {
      const ReadColumn* source = item.from_star ? SourceOf(item) : nullptr;
      return source != nullptr ? std::optional(source->origin) : std::nullopt;
    };
    if (IsPositional()) {
      std::erase_if(selected, [&](const SelectedColumn& item) {
        return origin_under_star(item).value_or(ColumnOrigin::kContent) != ColumnOrigin::kContent;
      });
      TRY(NameByPosition(selected));
    }
    for (const SelectedColumn& item : selected) CountUses(item.value);
    for (const TypedExpr& filter : plan_.filters) {
      CountUses(filter);
      ReadInputsOf(filter);
    }
    const bool rescues = std::ranges::any_of(candidates_, [&](const auto& entry) {
      return entry.second.origin == ColumnOrigin::kRescued && uses_.contains(entry.first);
    });
    plan_.read.rescues_extras = rescues && (!merges_ || source_.depth == SurveyDepth::kWhole);
    plan_.read.case_sensitive = rescues && shape_.options.faults.case_sensitive;
    std::erase_if(selected, [&](const SelectedColumn& item) {
      const bool is_rescued = rescues && origin_under_star(item) == ColumnOrigin::kContent;
      const bool is_only_corrupt = origin_under_star(item) == ColumnOrigin::kCorruptRecord;
      return (is_rescued || is_only_corrupt) && !merges_ && IsNew(item);
    });
    if (shape_.query) MatchNamesLoosely(selected);
    TRY(CheckNewColumns(selected));
    TRY(CheckWidthByPosition(selected));
    for (SelectedColumn& item : selected) TRY(Assign(std::move(item)));
    return {};
  }

  void CountUses(const TypedExpr& expr) {
    std::set<ColumnId> used;
    CollectColumns(expr, used);
    for (const ColumnId id : used) ++uses_[id];
  }

  Status NameByPosition(std::vector<SelectedColumn>& selected) const {
    for (const Identifier& column : shape_.columns) {
      if (evolution_.Find(column.text)) continue;
      return shape_.source.FailAt(column.span, kUnresolvedColumn, "The table has no column {}.{}",
                                  QuoteName(column.text), Suggestion(column.text, FieldNames(plan_.schema)));
    }
    const std::vector<std::string> targets = PositionalTargets(shape_, plan_.schema);
    if (selected.size() != targets.size()) {
      return shape_.source.FailAt(shape_.source_span, "COPY_INTO_COLUMN_ARITY_MISMATCH",
                                  "The source has {} columns, but {} are to be filled by position: {}.",
                                  selected.size(), targets.size(), Join(targets, ", "));
    }
    for (size_t i = 0; i < targets.size(); ++i) selected[i].name = targets[i];
    return {};
  }

  // A field that has only been null gets its column when a value shows its type.
  [[nodiscard]] bool AwaitsAType(const SelectedColumn& item) const {
    return item.is_untouched && shape_.options.format == FileFormat::kJson &&
           WithoutVoid(item.value.type).Is(TypeKind::kNull);
  }

  [[nodiscard]] Status CheckNewColumns(const std::vector<SelectedColumn>& selected) const {
    const auto is_new = [&](const SelectedColumn& item) {
      return IsNew(item) && !AwaitsAType(item) && !evolution_.MayGrow(item.name);
    };
    const auto first = std::ranges::find_if(selected, is_new);
    if (first == selected.end()) return {};
    std::string help = Suggestion(first->name, FieldNames(plan_.schema));
    if (first->name == "_c0" && !plan_.schema.empty()) {
      help =
          " If the files have a header, set the format option header to 'true'. If not, write BY POSITION after the "
          "table's name.";
    }
    const auto others = std::ranges::count_if(selected, is_new) - 1;
    const std::string what =
        Format("column {}{}.{}", QuoteName(first->name), others > 0 ? Format(" and {} more", others) : "", help);
    return shape_.source.Locate(first->span, evolution_.Mismatch(what).error());
  }

  TypedExpr Read(ReadColumn column, ColumnId id) {
    plan_.inputs.push_back({column.name, column.type, id});
    if (column.origin == ColumnOrigin::kMetadata) plan_.constant_inputs.insert(id);
    plan_.read.columns.push_back(std::move(column));
    return plan_.inputs.back().Ref();
  }

  // Wholly, or in some of its fields.
  [[nodiscard]] bool IsHinted(const ReadColumn& column) const {
    const bool is_given = column.conversion == Conversion::kExact || !column.declared.Is(TypeKind::kNull);
    return is_given && column.IsInFile() && !shape_.options.schema.given && FindField(source_schema_, column.name);
  }

  [[nodiscard]] const ReadColumn* SourceOf(const SelectedColumn& item) const {
    const auto found = candidates_.find(item.value.column);
    return item.value.kind == TypedKind::kColumn && found != candidates_.end() ? &found->second : nullptr;
  }

  // A hint or a cast is never ignored, as it would be if the table's type then converted the value again.
  [[nodiscard]] Status CheckStatedType(const SelectedColumn& item, const Field& target) const {
    const ReadColumn* source = SourceOf(item);
    const bool is_hinted = source != nullptr && IsHinted(*source);
    const bool is_computed = !item.is_untouched && !item.value.IsConstant() && source == nullptr;
    if (!is_hinted && !item.is_cast && !(is_computed && WasInferred(target))) return {};
    const bool is_partly_hinted = is_hinted && source->conversion != Conversion::kExact;
    const std::optional<TypeConflict> conflict = FindTypeConflict(is_partly_hinted ? source->declared : item.value.type,
                                                                  target, is_hinted && WasInferred(target));
    if (!conflict) return {};
    return shape_.source.FailAt(
        item.span, "DELTA_FAILED_TO_MERGE_FIELDS",
        "The column {0} is {1} in the table, but {2} makes it {3}. Ask for {1} there, or change "
        "the table: ALTER TABLE {4} ALTER COLUMN {0} TYPE {3}",
        conflict->path, conflict->stored.ToSql(), is_hinted ? "schemaHints" : "the SELECT", conflict->stated.ToSql(),
        shape_.table_name.empty() ? "..." : shape_.table_name);
  }

  // The file's column goes straight into the table's type, of which `declared` is the part that it had before.
  Result<TypedExpr> ReadAs(ReadColumn column, const Field& target, const DataType& declared) {
    if (plan_.read.case_sensitive && EqualsIgnoreCase(column.name, target.name)) column.name = target.name;
    column.type = target.type;
    column.declared = declared;
    const bool is_hinted = column.conversion == Conversion::kExact && IsHinted(column);
    if (evolution_.Find(target.name) < table_columns_) {
      column.remarks = {};
      if (WasInferred(target) && !is_hinted) column.declared_conversion = Conversion::kInferredEarlier;
    }
    column.conversion = target.type.IsNested() ? Conversion::kInferred : column.declared_conversion;
    if (!declared.Is(TypeKind::kNull) && column.IsInFile())
      column.if_missing = TRY(Evaluate(context_, TRY(DefaultOf(context_, target))));
    return Read(std::move(column), context_.NewColumn());
  }

  void ReadInputsOf(const TypedExpr& expr) {
    std::set<ColumnId> used;
    if (!plan_.whole) CollectColumns(expr, used);
    for (const ColumnId id : used) {
      if (candidates_.contains(id) && being_read_.insert(id).second) Read(candidates_.at(id), id);
    }
  }

  // Gives the column's type the fields that the value brings.
  Status Evolve(const SelectedColumn& item, size_t slot) {
    const bool rescues_fields = !merges_ && !shape_.query && plan_.read.rescues_extras && item.is_untouched;
    if (rescues_fields) return {};
    const DataType before = plan_.schema[slot].type;
    TRY(shape_.source.At(item.span, evolution_.Grow(slot, item.is_untouched ? WithoutVoid(item.value.type)
                                                                            : VoidAsString(item.value.type))));
    if (plan_.schema[slot].type != before && source_.depth == SurveyDepth::kSample && HasVoidElement(item.value.type))
      return Fail(kSchemaDrift, "The sample shows no element of an array.");
    return {};
  }

  Status Assign(SelectedColumn item) {
    if (IsNew(item) && AwaitsAType(item)) {
      ReadInputsOf(item.value);
      return {};
    }
    const bool is_new = IsNew(item);
    const size_t slot = TRY(shape_.source.At(item.span, evolution_.Take(item.name)));
    outputs_.resize(plan_.schema.size());
    plan_.given[slot] = item.origin;
    Field& target = plan_.schema[slot];
    TRY(shape_.source.At(item.span, CheckTakesValues(target)));
    const DataType declared = target.type;
    TRY(Evolve(item, slot));
    if (!is_new) TRY(CheckStatedType(item, target));
    const ReadColumn* source = SourceOf(item);
    if (is_new && source != nullptr && source->conversion == Conversion::kInferred &&
        !HasOwnTypes(shape_.options.format) && !shape_.options.changes.is_debezium &&
        !target.type.Is(TypeKind::kString))
      MarkInferred(target, source->remarks);
    if (source != nullptr && IsHinted(*source) && !source->type.IsNested()) item.is_untouched = false;
    // A nested value can be read only once, and only from a format that has such values.
    const bool is_nested = target.type.IsNested() || item.value.type.IsNested() ||
                           (target.type.Is(TypeKind::kVariant) && !IsFlat(shape_.options.format));
    const bool nested_is_readable =
        item.is_untouched && uses_[item.value.column] == 1 && !IsFlat(shape_.options.format);
    // A stream's schema has settled how its columns are read, unless the table asks for another type.
    const bool is_settled = shape_.query && target.type == item.value.type;
    if (item.is_untouched && !is_settled && (is_nested ? nested_is_readable : !is_new)) {
      const ReadColumn& column = candidates_.at(item.value.column);
      outputs_[slot] = TRY(ReadAs(column, target, is_new ? column.declared : declared));
      return {};
    }
    if (!CanStore(item.value.type, target.type)) {
      return shape_.source.FailAt(item.span, "DELTA_FAILED_TO_MERGE_FIELDS",
                                  "The column {} is {} in the table, and cannot hold the source's {}.",
                                  QuoteName(item.name), target.type.ToSql(), item.value.type.ToSql());
    }
    if (item.value.IsConstant()) {
      item.value = Constant(
          TRY(shape_.source.At(item.span, StoreValue(item.value.value, item.value.type, target.type, plan_.read.zone))),
          target.type);
    }
    ReadInputsOf(item.value);
    outputs_[slot] = std::move(item.value);
    return {};
  }

  // For a column of the table that the select list does not give.
  Result<TypedExpr> FillOther(const Field& field) {
    TypedExpr fallback = TRY(DefaultOf(context_, field));
    if (!CheckTakesValues(field)) return fallback;
    if (plan_.whole || shape_.query || source_.columns.empty() || !plan_.read.IsExtra(field.name)) return fallback;
    const std::optional<size_t> known = FindField(source_schema_, field.name);
    if (IsPositional()) {
      const bool is_beside = known && source_.columns[*known].origin != ColumnOrigin::kContent;
      return is_beside ? ReadAs(source_.columns[*known], field, field.type) : fallback;
    }
    // A file past the sample may have it. Where it would be missing record by record, its default could not be told
    // from NULL.
    const bool has_default = !fallback.IsConstant() || !fallback.value.is_null();
    const FileFormat format = shape_.options.format;
    if (shape_.options.schema.given || (field.type.IsNested() && IsFlat(format)) ||
        (has_default && (RecordsNameFields(format) || format == FileFormat::kText)))
      return fallback;
    return ReadAs({.name = field.name, .conversion = Conversion::kInferred}, field, field.type);
  }

  const PlanContext& context_;
  const LoadShape& shape_;
  const SourceSchema& source_;
  const Schema source_schema_ = SchemaOf(source_.columns);
  LoadPlan plan_;
  std::vector<std::optional<TypedExpr>> outputs_;
  // How many it had before.
  const size_t table_columns_ = plan_.schema.size();
  // A stream gives a table without columns its own.
  const bool merges_ = shape_.merge_schema || (shape_.query && plan_.schema.empty());
  SchemaEvolution evolution_{plan_.schema, {merges_, shape_.widens_types, !shape_.query}};
  // What the select list may use, and how many of its items use each.
  std::map<ColumnId, ReadColumn> candidates_;
  std::map<ColumnId, int> uses_;
  std::set<ColumnId> being_read_;
};

}  // namespace

Result<LoadPlan> PlanLoad(const PlanContext& context, const LoadShape& shape, const Schema& table,
                          const SourceSchema& source) {
  return Planner(context, shape, table, source).Plan();
}

}  // namespace lakeload
