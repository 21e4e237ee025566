#include <arrow/record_batch.h>

#include <array>

#include "base/text.h"
#include "delta/log/time_travel.h"
#include "delta/schema/column_mapping.h"
#include "formats/options.h"
#include "ledger/stream_checkpoint.h"
#include "plan/bind/frame.h"
#include "plan/feed_source.h"
#include "plan/held_rows.h"
#include "plan/session_objects.h"
#include "plan/source_kind.h"
#include "plan/table_source.h"
#include "sql/parser.h"

namespace lakeload {
namespace {

std::shared_ptr<RowSource> RangeSource(int64_t start, int64_t end, int64_t step) {
  const Schema schema = {{"id", TypeKind::kLong}};
  const auto count =
      static_cast<int64_t>(std::clamp<Int128>((Int128{end} - start + step + (step > 0 ? -1 : 1)) / step, 0, INT64_MAX));
  return SourceFrom(schema, count, 1, [=](size_t, std::span<const size_t> columns) {
    return StreamFrom([schema = columns.empty() ? Schema() : schema, step, next = Int128{start}, left = count] mutable {
      std::vector<Row> rows(static_cast<size_t>(std::min<int64_t>(left, 2048)));
      left -= std::ssize(rows);
      for (Row& row : rows) row.assign(schema.size(), static_cast<int64_t>(std::exchange(next, next + step)));
      return rows.empty() ? nullptr : BatchFromRows(schema, rows);
    });
  });
}

Result<BoundQuery> BindRange(const Frame& frame, const Expr& call) {
  std::vector<int64_t> args;
  for (const Expr& arg : call.children) {
    const Value value = TRY(BindConstant(frame, arg, TypeKind::kLong));
    if (!value.is_null()) args.push_back(value.integer());
  }
  if (args.empty() || args.size() != call.children.size() || args.size() > 4 || (args.size() > 2 && args[2] == 0)) {
    return frame.source.FailAt(call.span, "WRONG_NUM_ARGS.WITHOUT_SUGGESTION",
                               "Write range(end), or range(start, end[, step]) with a step other than 0.");
  }
  if (args.size() == 1) args.insert(args.begin(), 0);
  return ScanOf(frame.context, RangeSource(args[0], args[1], args.size() > 2 ? args[2] : 1));
}

// `TABLE(name)`.
std::optional<QualifiedName> TableArgument(const Expr& arg) {
  const bool is_table = arg.kind == ExprKind::kCall && arg.name == "table" && arg.children.size() == 1 &&
                        arg.children[0].kind == ExprKind::kColumn;
  return is_table ? std::optional(QualifiedName{arg.children[0].path, arg.span}) : std::nullopt;
}

Result<Snapshot> OpenNamedTable(const PlanContext& context, const QualifiedName& name) {
  return context.LatestOf(TRY(context.resolver.ResolveTable(name)).location);
}

// A version, or a time. For the start of a range that gives the first version from then on, and else the last by then.
Result<int64_t> BindVersion(const Frame& frame, const Expr& point, const Snapshot& table, bool is_start) {
  const bool is_number = TRY(BindRowExpr(frame, {}, point)).type.IsIntegral();
  const Value value = TRY(BindConstant(frame, point, is_number ? TypeKind::kLong : TypeKind::kTimestamp));
  if (value.is_null()) return frame.source.FailAt(point.span, "DELTA_INVALID_CDC_RANGE", "This cannot be NULL.");
  if (is_number) return value.integer();
  const Result<int64_t> version = (is_start ? VersionSince : VersionAtTime)(table, value.integer());
  return version ? version : frame.source.Locate(point.span, version.error());
}

Result<BoundQuery> BindTableChanges(const Frame& frame, const Expr& call) {
  const std::vector<Expr>& args = call.children;
  const Value name =
      args.size() == 2 || args.size() == 3 ? TRY(BindConstant(frame, args[0], TypeKind::kString)) : Value();
  if (name.is_null()) {
    return frame.source.FailAt(call.span, "WRONG_NUM_ARGS.WITHOUT_SUGGESTION",
                               "Write table_changes('table', start[, end]), with versions or times.");
  }
  Snapshot table =
      TRY(frame.At(args[0].span, ParseTableName(name.text()).and_then(std::bind_front(OpenNamedTable, frame.context))));
  const int64_t first = TRY(BindVersion(frame, args[1], table, /*is_start=*/true));
  const int64_t last = args.size() == 3 ? TRY(BindVersion(frame, args[2], table, /*is_start=*/false)) : table.version();
  if (first < 0 || first > last || last > table.version()) {
    return frame.source.FailAt(call.span, "DELTA_INVALID_CDC_RANGE",
                               "The versions {} to {} are no range of the table, whose latest is {}.", first, last,
                               table.version());
  }
  // As in Spark: where columns can be renamed, the range has those of its end.
  if (MappingOf(table) != ColumnMapping::kNone) table = TRY(OpenAtVersion(table, last));
  return ScanOf(frame.context, FeedSource(table, TRY(frame.At(call.span, FeedFilesBetween(table, first, last)))));
}

// In the current schema, or else in the first that has it.
Result<QualifiedName> FindEventLog(const Resolver& resolver, const std::string& pipeline) {
  std::vector<FullName> schemas = {resolver.current_schema()};
  for (const CatalogObject& catalog : TRY(resolver.List(ObjectKind::kCatalog, {}))) {
    for (const CatalogObject& schema : TRY(resolver.List(ObjectKind::kSchema, catalog.name)))
      schemas.push_back(schema.name);
  }
  for (FullName& name : schemas) {
    name.push_back(EventLogName(pipeline));
    if (TRY(resolver.catalog().Find(ObjectKind::kTable, name))) return QualifiedName{name};
  }
  return Fail(kTableNotFound, "No pipeline named {} has run here.", Quoted(pipeline));
}

Result<BoundQuery> BindEventLog(const Frame& frame, const Expr& call) {
  if (call.children.size() != 1) {
    return frame.source.FailAt(call.span, "WRONG_NUM_ARGS.WITHOUT_SUGGESTION",
                               "Write event_log('pipeline') or event_log(TABLE(name)).");
  }
  const Expr& arg = call.children[0];
  QualifiedName log;
  if (const std::optional<QualifiedName> name = TableArgument(arg)) {
    Properties properties = TRY(frame.At(arg.span, OpenNamedTable(frame.context, *name))).metadata().configuration;
    if (!properties.contains(kEventLogProperty))
      return frame.source.FailAt(arg.span, kTableNotFound,
                                 "This table belongs to no pipeline. DESCRIBE HISTORY has its counts.");
    log.parts = NameOfKey(properties[kEventLogProperty]);
  } else {
    const Value pipeline = TRY(BindConstant(frame, arg, TypeKind::kString));
    log = TRY(frame.At(arg.span, FindEventLog(frame.context.resolver, pipeline.is_null() ? "" : pipeline.text())));
  }
  return ScanOf(frame.context, TRY(TableSource::Open(TRY(frame.At(arg.span, OpenNamedTable(frame.context, log))))));
}

Result<BoundQuery> BindCloudFilesState(const Frame& frame, const Expr& call) {
  if (call.children.size() != 1) {
    return frame.source.FailAt(call.span, "WRONG_NUM_ARGS.WITHOUT_SUGGESTION",
                               "Write cloud_files_state('checkpoint') or cloud_files_state(TABLE(name)).");
  }
  const Expr& arg = call.children[0];
  const PlanContext& context = frame.context;
  if (const std::optional<QualifiedName> name = TableArgument(arg)) {
    return ScanOf(context, TRY(OpenStreamFiles(TRY(frame.At(arg.span, OpenNamedTable(context, *name))), std::nullopt)));
  }
  const Value text = TRY(BindConstant(frame, arg, TypeKind::kString));
  const ResolvedPath folder = TRY(frame.At(arg.span, context.resolver.ResolvePath(text.is_null() ? "" : text.text())));
  const std::optional<StreamCheckpoint> checkpoint = TRY(ReadStreamCheckpoint(context.env.storage, folder.path));
  if (!checkpoint || checkpoint->table.empty())
    return frame.source.FailAt(arg.span, kPathNotFound, "{} is no stream's checkpoint.", folder.shown);
  const QualifiedName name{{"delta", context.resolver.catalog().PathOf(checkpoint->table)}};
  const Snapshot table = TRY(context.LatestOf(TRY(frame.At(arg.span, context.resolver.ResolveTable(name))).location));
  return ScanOf(context, TRY(OpenStreamFiles(table, checkpoint->id)));
}

template <auto kOpen>
Result<BoundQuery> BindLedgerFunction(const Frame& frame, const Expr& call) {
  const Value text =
      call.children.size() == 1 ? TRY(BindConstant(frame, call.children[0], TypeKind::kString)) : Value();
  if (text.is_null())
    return frame.source.FailAt(call.span, "WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "Write {}('table').", call.name);
  const Result<std::shared_ptr<RowSource>> source =
      ParseTableName(text.text()).and_then(std::bind_front(OpenNamedTable, frame.context)).and_then(kOpen);
  return ScanOf(frame.context, TRY(frame.At(call.children[0].span, source)));
}

Result<BoundQuery> BindFormatOptions(const Frame& frame, const Expr& call) {
  if (!call.children.empty())
    return frame.source.FailAt(call.span, "WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "Write format_options().");
  const Schema schema = {{"option", TypeKind::kString},
                         {"formats", TypeKind::kString},
                         {"default_value", TypeKind::kString},
                         {"meaning", TypeKind::kString}};
  std::vector<Row> rows;
  for (const OptionReference& option : ListReadOptions())
    rows.push_back({option.name, option.formats, option.default_value, option.meaning});
  return ScanOf(frame.context, SourceOfBatches(schema, {TRY(BatchFromRows(schema, rows))}));
}

Result<BoundQuery> BindHeldRows(const Frame& frame, const Expr& call) {
  const Value key = call.children.size() == 1 ? TRY(BindConstant(frame, call.children[0], TypeKind::kString)) : Value();
  if (const std::shared_ptr<const HeldRows> rows = key.is_null() ? nullptr : FindHeldRows(key.text()))
    return ScanOf(frame.context, SourceOfBatches(rows->schema, rows->batches));
  return frame.source.FailAt(call.span, kTableNotFound,
                             "These rows were in a program's memory, and are gone. Save such rows as a table.");
}

Result<BoundQuery> BindDescription(const Frame& frame, const Expr& call) {
  const PlanContext& context = frame.context;
  const Value text =
      call.children.size() == 1 ? TRY(BindConstant(frame, call.children[0], TypeKind::kString)) : Value();
  if (context.objects == nullptr || text.is_null())
    return frame.source.FailAt(call.span, "UNSUPPORTED_FEATURE", "A table cannot be refreshed from a DESCRIBE.");
  context.shared->is_repeatable = false;
  return context.objects->describe(context, text.text());
}

struct TableFunction {
  std::string_view name;
  Result<BoundQuery> (*bind)(const Frame&, const Expr&);
};

constexpr auto kTableFunctions = std::to_array<TableFunction>({{"range", BindRange},
                                                               {"cloud_files_state", BindCloudFilesState},
                                                               {"load_history", BindLedgerFunction<OpenLoadHistory>},
                                                               {"load_rejects", BindLedgerFunction<OpenLoadRejects>},
                                                               {"table_changes", BindTableChanges},
                                                               {"event_log", BindEventLog},
                                                               {"format_options", BindFormatOptions}});

}  // namespace

Result<BoundQuery> BindTableFunction(const Frame& frame, const Expr& call) {
  const auto& own = frame.context.shared->own_functions;
  if (const auto found = own.find(call.name); found != own.end() && call.children.empty())
    return ScanOf(frame.context, found->second);
  if (call.name == "held_rows") return BindHeldRows(frame, call);
  if (call.name == kDescribeCall) return BindDescription(frame, call);
  std::vector<std::string> names = {"explode"};
  for (const TableFunction& function : kTableFunctions) {
    if (function.name == call.name) return function.bind(frame, call);
    names.emplace_back(function.name);
  }
  if (!IsGenerator(call)) {
    if (std::optional<BoundQuery> rows = TRY(BindSqlTableFunction(frame, call))) return *std::move(rows);
    for (const SourceKind* kind : frame.context.sources)
      names.insert(names.end(), kind->functions.begin(), kind->functions.end());
    return frame.source.FailAt(call.span, "UNRESOLVABLE_TABLE_VALUED_FUNCTION", "There is no table function {}.{}",
                               QuoteName(call.name), Suggestion(call.name, names));
  }
  BoundQuery result{MakePlan(PlanNode::Values())};
  result.columns =
      TRY(Generate(frame, call, TRY(BindCall(frame, {.outer = frame.outer}, call)), false, {}, result.plan));
  return result;
}

}  // namespace lakeload
