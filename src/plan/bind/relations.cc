#include <algorithm>

#include "base/text.h"
#include "delta/log/time_travel.h"
#include "plan/bind/frame.h"
#include "plan/bind/information_schema.h"
#include "plan/feed_source.h"
#include "plan/inputs.h"
#include "plan/table_source.h"
#include "plan/table_stream_options.h"
#include "sql/parser.h"

namespace lakeload {
namespace {

void Qualify(BoundQuery& query, const std::vector<std::string>& qualifier) {
  for (BoundColumn& column : query.columns) column.qualifier = qualifier;
}

Result<BoundQuery> BindCommonTable(const Frame& frame, const CommonTableLink& link) {
  Frame inner = frame;
  inner.common_tables = link.previous;
  const Query& body = *link.table->query;
  BoundQuery query = TRY(frame.named_queries.Use(inner, *link.entry, body.span.end - body.span.begin,
                                                 [&](const Frame& within) { return BindQuery(within, body); }));
  TRY(Rename(frame, link.table->column_aliases, query.columns));
  Qualify(query, {link.table->name.text});
  return query;
}

Result<BoundQuery> BindView(const Frame& frame, const QualifiedName& name, const ViewDefinition& view) {
  const Resolver resolver = TRY(frame.At(name.span, EnterView(frame.context.resolver, view)));
  PlanContext context = frame.context.With(resolver);
  context.is_stored |= view.name.size() > 1;
  const SqlSource source(view.sql);
  NamedQueries& named = frame.named_queries;
  const auto bind = [&](const Frame&) -> Result<BoundQuery> {
    const QueryPtr parsed = TRY(ParseQuery(source));
    context.shared->view_texts += Format("{} ({}) {};", NameKey(view.schema), Join(view.columns, ","), view.sql);
    return BindQuery({.context = context, .source = source, .named_queries = named, .depth = frame.depth}, *parsed);
  };
  Result<BoundQuery> query = named.Use(frame, named.EntryOfView(NameKey(view.name)), view.sql.size(), bind);
  if (!query && query.error().message.starts_with("In the view ")) return query;
  if (!query) return Fail(query.error(), "In the view {}: {}", SpellName(name.parts), query.error().message);
  if (!view.columns.empty() && view.columns.size() != query->columns.size()) {
    return frame.source.FailAt(name.span, "INCOMPATIBLE_VIEW_SCHEMA_CHANGE",
                               "The view names {} columns, but its query now has {}. Create it again.",
                               view.columns.size(), query->columns.size());
  }
  for (size_t i = 0; i < view.columns.size(); ++i) query->columns[i].name = view.columns[i];
  Qualify(*query, view.name.size() == 1 ? name.parts : view.name);
  return query;
}

Result<Snapshot> TravelInTime(const Frame& frame, const Relation::Table& table, Snapshot latest) {
  if (!table.version && !table.timestamp) return latest;
  const Expr& point = table.version ? *table.version : *table.timestamp;
  const Value value = TRY(BindConstant(frame, point, table.version ? TypeKind::kLong : TypeKind::kTimestamp));
  if (value.is_null())
    return frame.source.FailAt(point.span, "INVALID_TIME_TRAVEL_SPEC", "AS OF needs a value that is not NULL.");
  return frame.At(point.span,
                  table.version ? OpenAtVersion(latest, value.integer()) : OpenAtTime(latest, value.integer()));
}

Result<BoundQuery> BindTable(const Frame& frame, const Relation& relation, const Relation::Table& table) {
  const QualifiedName& name = table.name;
  const bool travels = table.version || table.timestamp;
  for (const CommonTableLink* link = frame.common_tables; link != nullptr && name.parts.size() == 1 && !travels;
       link = link->previous) {
    if (EqualsIgnoreCase(link->table->name.text, name.parts[0])) return BindCommonTable(frame, *link);
  }
  if (const SourceKind* kind = KindOf(frame.context, relation); kind != nullptr && kind->scan != nullptr)
    return kind->scan(frame.context, frame.source, relation);
  if (std::optional<BoundQuery> facts = TRY(frame.At(name.span, BindInformationSchema(frame.context, name)))) {
    frame.context.shared->is_repeatable = false;
    return *std::move(facts);
  }
  if (const std::optional<ViewDefinition> view = TRY(frame.At(name.span, frame.context.resolver.FindView(name)))) {
    if (travels) return frame.source.FailAt(name.span, "UNSUPPORTED_FEATURE.TIME_TRAVEL", "A view has no versions.");
    return BindView(frame, name, *view);
  }
  const bool reads_feed =
      TRY(BindTableStreamOptions(frame.source, relation, frame.context.session.zone)).reads_change_feed;
  if (const std::optional<Schema> planned = TRY(frame.At(name.span, frame.context.resolver.PlannedColumns(name)))) {
    FullName full = TRY(frame.context.resolver.Qualify(ObjectKind::kTable, name));
    full.back() = name.parts.back();
    return ScanOf(frame.context, SourceOfBatches(reads_feed ? WithFeedColumns(*planned) : *planned, {}), full);
  }
  const ResolvedTable resolved = TRY(frame.At(name.span, frame.context.resolver.ResolveTable(name)));
  const Snapshot snapshot =
      TRY(TravelInTime(frame, table, TRY(frame.At(name.span, frame.context.LatestOf(resolved.location)))));
  if (snapshot.schema().empty()) {
    return frame.source.FailAt(name.span, "DELTA_READ_TABLE_WITHOUT_COLUMNS",
                               "{} has no columns yet. COPY INTO with mergeSchema gives it some.", resolved.shown);
  }
  // A private table has another name in the catalog than in the query.
  const bool is_published = resolved.object && EqualsIgnoreCase(resolved.object->name.back(), name.parts.back());
  return ScanOf(frame.context,
                reads_feed ? FeedSource(snapshot, {}) : TRY(frame.At(name.span, TableSource::Open(snapshot))),
                is_published ? resolved.object->name : name.parts);
}

class JoinBinder {
 public:
  JoinBinder(const Frame& frame, const Relation& relation)
      : frame_(frame), span_(relation.span), join_(std::get<Relation::Joined>(relation.form)) {}

  Result<BoundQuery> Bind() {
    const Relation& right = join_.inputs[1];
    left_ = TRY(BindRelation(frame_, join_.inputs[0]));
    const bool lateral = right.lateral || (std::holds_alternative<Relation::Function>(right.form) &&
                                           IsGenerator(std::get<Relation::Function>(right.form).call));
    const Scope left_scope{.columns = left_.columns, .outer = frame_.outer};
    Frame right_frame = frame_;
    if (lateral) right_frame.outer = &left_scope;
    right_ = TRY(BindRelation(right_frame, right));

    TypedExpr condition = Constant(true, TypeKind::kBoolean);
    for (const Identifier& name : SharedNames()) {
      const TypedExpr match = TRY(MatchOn(name));
      condition = TRY(Operator("and", {condition, match}));
    }
    BoundQuery result{.columns = left_.columns};
    result.columns.append_range(right_.columns);
    if (join_.on)
      condition =
          TRY(AsCondition(frame_, join_.on->span,
                          TRY(BindRowExpr(frame_, {.columns = result.columns, .outer = frame_.outer}, *join_.on))));
    result.plan = MakePlan(PlanNode::Join{join_.kind, std::move(condition), lateral}, {left_.plan, right_.plan});
    if (join_.kind == JoinKind::kSemi || join_.kind == JoinKind::kAnti) result.columns.resize(left_.columns.size());

    const BoundQuery merged = Projected(frame_.context, result.plan, merged_, merged_names_);
    result.plan = merged.plan;
    result.columns.insert_range(result.columns.begin(), merged.columns);
    return result;
  }

 private:
  [[nodiscard]] Result<TypedExpr> Operator(std::string name, TypedExprs args) const {
    return frame_.At(span_, BindOperator(std::move(name), std::move(args), frame_.context.session));
  }

  [[nodiscard]] std::vector<Identifier> SharedNames() const {
    std::vector<Identifier> names = join_.using_columns;
    for (const BoundColumn& left : left_.columns) {
      const auto is_same = [&](const BoundColumn& right) {
        return !right.hidden && EqualsIgnoreCase(left.name, right.name);
      };
      if (join_.natural && !left.hidden && std::ranges::any_of(right_.columns, is_same))
        names.push_back({left.name, span_});
    }
    return names;
  }

  // The column stays in reach under its table's name.
  Result<TypedExpr> Hide(BoundQuery& side, const Identifier& name) const {
    const auto found = std::ranges::find_if(side.columns, [&](const BoundColumn& column) {
      return !column.hidden && EqualsIgnoreCase(column.name, name.text);
    });
    if (found == side.columns.end()) {
      return frame_.source.FailAt(name.span, "UNRESOLVED_USING_COLUMN_FOR_JOIN",
                                  "The {} side of the join has no column {}.{}", &side == &left_ ? "left" : "right",
                                  QuoteName(name.text), Suggestion(name.text, FieldNames(side.ToSchema())));
    }
    found->hidden = true;
    return found->Ref();
  }

  Result<TypedExpr> MatchOn(const Identifier& name) {
    TypedExprs pair = {TRY(Hide(left_, name))};
    pair.push_back(TRY(Hide(right_, name)));
    merged_names_.push_back(name.text);
    merged_.push_back(join_.kind == JoinKind::kFull ? TRY(Operator("coalesce", pair))
                                                    : pair[join_.kind == JoinKind::kRight ? 1 : 0]);
    return Operator("=", pair);
  }

  const Frame& frame_;
  SourceSpan span_;
  const Relation::Joined& join_;
  BoundQuery left_;
  BoundQuery right_;
  // The columns of USING.
  TypedExprs merged_;
  std::vector<std::string> merged_names_;
};

Result<BoundQuery> BindForm(const Frame& frame, const Relation& relation) {
  if (const auto* table = std::get_if<Relation::Table>(&relation.form)) return BindTable(frame, relation, *table);
  if (const auto* function = std::get_if<Relation::Function>(&relation.form)) {
    const SourceKind* kind = KindOf(frame.context, relation);
    return kind != nullptr ? kind->scan(frame.context, frame.source, relation)
                           : BindTableFunction(frame, function->call);
  }
  if (const auto* subquery = std::get_if<Relation::Subquery>(&relation.form))
    return BindQuery(frame, *subquery->query, /*in_from=*/true);
  return JoinBinder(frame, relation).Bind();
}

// Outside a running stream, a STREAM relation has columns but no rows. That is enough to check a view over it.
Result<BoundQuery> BindStream(const Frame& frame, const Relation& relation) {
  PlanContext::Shared& shared = *frame.context.shared;
  // A view is a stream if its query is one.
  if (const auto* named = std::get_if<Relation::Table>(&relation.form);
      named != nullptr && TRY(frame.At(relation.span, frame.context.resolver.FindView(named->name)))) {
    if (!relation.stream_options.empty())
      return frame.source.FailAt(relation.span, "INVALID_OPTIONS.UNKNOWN_OPTION",
                                 "Give these options inside the view.");
    const bool had_stream = shared.has_stream;
    BoundQuery rows = TRY(BindForm(frame, relation));
    if (shared.has_stream && !had_stream) return rows;
    return frame.source.FailAt(relation.span, "UNSUPPORTED_FEATURE.STREAMING_QUERY",
                               "A view can be streamed only if it holds the query's one STREAM relation.");
  }
  const bool is_second = std::exchange(shared.has_stream, true);
  if (!shared.stream_rows) {
    const SourceKind* kind = KindOf(frame.context, relation);
    return kind != nullptr && kind->describe_stream != nullptr
               ? kind->describe_stream(frame.context, frame.source, relation)
               : BindForm(frame, relation);
  }
  if (is_second) return SecondStreamFailure(frame.source, relation);
  BoundQuery rows = *shared.stream_rows;
  if (const auto* table = std::get_if<Relation::Table>(&relation.form)) Qualify(rows, table->name.parts);
  return rows;
}

}  // namespace

Status Rename(const Frame& frame, std::span<const Identifier> aliases, std::vector<BoundColumn>& columns) {
  const auto shown = static_cast<size_t>(std::ranges::count(columns, false, &BoundColumn::hidden));
  if (!aliases.empty() && aliases.size() != shown) {
    return frame.source.FailAt(aliases[0].span, "ASSIGNMENT_ARITY_MISMATCH", "There are {} names for {} columns.",
                               aliases.size(), shown);
  }
  auto alias = aliases.begin();
  for (BoundColumn& column : columns) {
    if (alias != aliases.end() && !column.hidden) column.name = (alias++)->text;
  }
  return {};
}

Result<BoundQuery> BindRelation(const Frame& frame, const Relation& relation) {
  Result<BoundQuery> bound = relation.streams ? BindStream(frame, relation) : BindForm(frame, relation);
  if (!bound) return bound;
  TRY(Rename(frame, relation.column_aliases, bound->columns));
  if (relation.watermark) TRY(BindWatermark(frame, *relation.watermark, *bound));
  if (relation.deduplication) TRY(BindDeduplication(frame, relation.span, *relation.deduplication, *bound));
  if (!relation.alias) return bound;
  // What USING has merged is in reach only under its own table's name.
  if (!relation.streams)
    std::erase_if(bound->columns,
                  [](const BoundColumn& column) { return column.hidden && column.name != "_metadata"; });
  Qualify(*bound, {relation.alias->text});
  return bound;
}

}  // namespace lakeload
