#include <arrow/record_batch.h>

#include <array>

#include "base/text.h"
#include "formats/options.h"
#include "ledger/stream_checkpoint.h"
#include "plan/bind/frame.h"
#include "plan/held_rows.h"
#include "plan/source_kind.h"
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

Result<BoundQuery> BindCloudFilesState(const Frame& frame, const Expr& call) {
  if (call.children.size() != 1) {
    return frame.source.FailAt(call.span, "WRONG_NUM_ARGS.WITHOUT_SUGGESTION",
                               "Write cloud_files_state('checkpoint') or cloud_files_state(TABLE(name)).");
  }
  const Expr& arg = call.children[0];
  const PlanContext& context = frame.context;
  const bool is_table = arg.kind == ExprKind::kCall && arg.name == "table" && arg.children.size() == 1 &&
                        arg.children[0].kind == ExprKind::kColumn;
  if (is_table) {
    const ResolvedTable table =
        TRY(frame.At(arg.span, context.resolver.ResolveTable({.parts = arg.children[0].path, .span = arg.span})));
    return ScanOf(context, TRY(OpenStreamFiles(TRY(context.LatestOf(table.location)), std::nullopt)));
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
      ParseTableName(text.text())
          .and_then([&](const QualifiedName& name) { return frame.context.resolver.ResolveTable(name); })
          .and_then([&](const ResolvedTable& table) { return frame.context.LatestOf(table.location); })
          .and_then(kOpen);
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

struct TableFunction {
  std::string_view name;
  Result<BoundQuery> (*bind)(const Frame&, const Expr&);
};

constexpr auto kTableFunctions = std::to_array<TableFunction>({{"range", BindRange},
                                                               {"cloud_files_state", BindCloudFilesState},
                                                               {"load_history", BindLedgerFunction<OpenLoadHistory>},
                                                               {"load_rejects", BindLedgerFunction<OpenLoadRejects>},
                                                               {"format_options", BindFormatOptions}});

}  // namespace

Result<BoundQuery> BindTableFunction(const Frame& frame, const Expr& call) {
  const auto& own = frame.context.shared->own_functions;
  if (const auto found = own.find(call.name); found != own.end() && call.children.empty())
    return ScanOf(frame.context, found->second);
  if (call.name == "held_rows") return BindHeldRows(frame, call);
  std::vector<std::string> names = {"explode"};
  for (const TableFunction& function : kTableFunctions) {
    if (function.name == call.name) return function.bind(frame, call);
    names.emplace_back(function.name);
  }
  if (!IsGenerator(call)) {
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
