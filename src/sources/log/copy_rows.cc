#include "sources/log/copy_rows.h"

#include <arrow/record_batch.h>

#include <algorithm>

#include "base/text.h"

namespace lakeload {
namespace {

// The keys above the first bound, up to the second.
struct KeyRange {
  std::optional<int64_t> after;
  std::optional<int64_t> through;

  [[nodiscard]] std::string ToCondition(const std::string& key) const {
    return Format("{} AND {}", after ? Format("{} > {}", key, *after) : "1 = 1",
                  through ? Format("{} <= {}", key, *through) : "1 = 1");
  }
};

// The first key, if it is a whole number that is never NULL and leads an index.
const RemoteColumn* RangeKeyOf(const LogTable& table, const ChangeSelection& selection) {
  if (selection.keys.empty() || selection.keys != table.keys) return nullptr;
  const auto found = std::ranges::find(table.remote.columns, selection.keys[0], &RemoteColumn::name);
  return found != table.remote.columns.end() && found->type.IsIntegral() ? &*found : nullptr;
}

Result<std::optional<int64_t>> NumberFrom(RemoteDatabase& session, const RemoteColumn& key, std::string_view function,
                                          const std::string& rows) {
  const RemoteColumn column{key.name, TypeKind::kLong, Format("{}({})", function, session.Quote(key.name))};
  const Value value = TRY(ReadRows(*TRY(session.Read({column}, rows)))).at(0)[0];
  return value.is_null() ? std::nullopt : std::optional(value.integer());
}

// A condition for each session. It takes the keys to be evenly spread: if they are not, only the parts' sizes vary.
Result<std::vector<std::string>> Divide(const LogTable& table, const RemoteColumn& key, const TableCopy& copy,
                                        const CopyRequest& request, std::optional<int64_t>& through) {
  RemoteDatabase& session = *copy.sessions[0];
  const std::string quoted = session.Quote(key.name);
  const std::string rest = KeyRange{request.after}.ToCondition(quoted);
  const std::string& all = table.remote.name;
  const std::optional<int64_t> first = TRY(NumberFrom(session, key, "min", Format("{} WHERE {}", all, rest)));
  if (!first) return std::vector{rest};
  const Int128 lowest = TRY(NumberFrom(session, key, "min", all)).value();
  const Int128 highest = TRY(NumberFrom(session, key, "max", all)).value();
  Int128 last = highest;
  if (request.rows)
    last =
        std::min(last, *first + ((highest - lowest + 1) * *request.rows / std::max<int64_t>(copy.estimated_rows, 1)));
  if (last < highest) through = static_cast<int64_t>(last);
  const size_t count = copy.estimated_rows < kLeastSharedRows ? 1 : copy.sessions.size();
  std::vector<std::string> conditions;
  KeyRange range{.through = request.after};
  for (size_t share = 1; share <= count; ++share) {
    const auto end = static_cast<int64_t>(*first + ((last - *first) * share / count));
    range = {range.through, share < count ? end : through};
    conditions.push_back(range.ToCondition(quoted));
  }
  return conditions;
}

// Gives the batches of the table's columns those of ChangeFields() that are wanted, each in its slot.
StreamPtr WithChange(StreamPtr rows, const Schema& all, std::vector<size_t> slots, const Change& change,
                     std::shared_ptr<std::atomic<int64_t>> count) {
  const size_t width = all.size() - ChangeFields().size();
  const Row values = ValuesOf(change);
  std::vector<ConstantColumn> constants;
  constants.reserve(values.size());
  for (size_t i = 0; i < values.size(); ++i) constants.emplace_back(ChangeFields()[i].type, values[i]);
  Schema schema;
  for (const size_t slot : slots) schema.push_back(all[slot]);
  return StreamFrom([=, rows = std::move(rows), slots = std::move(slots), count = std::move(count),
                     layout = ToArrowSchema(schema)] mutable -> Result<BatchPtr> {
    const BatchPtr batch = TRY(rows->Next());
    if (!batch) return nullptr;
    *count += batch->num_rows();
    std::vector<ArrayPtr> arrays;
    arrays.reserve(slots.size());
    int next = 0;
    for (const size_t slot : slots)
      arrays.push_back(slot < width ? batch->column(next++) : TRY(constants[slot - width].Rows(batch->num_rows())));
    return arrow::RecordBatch::Make(layout, batch->num_rows(), std::move(arrays));
  });
}

}  // namespace

Result<CopiedRows> CopyRows(const LogTable& table, const ChangeSelection& selection, const TableCopy& copy,
                            const CopyRequest& request) {
  CopiedRows copied;
  const bool is_whole = !request.after && copy.estimated_rows <= request.rows.value_or(INT64_MAX);
  const bool is_small = copy.estimated_rows < kLeastSharedRows;
  const RemoteColumn* key = RangeKeyOf(table, selection);
  std::vector<std::string> conditions =
      is_small || copy.shares.empty() ? std::vector<std::string>{"1 = 1"} : copy.shares;
  if (key != nullptr && (!is_whole || (!is_small && copy.shares.empty())))
    conditions = TRY(Divide(table, *key, copy, request, copied.through));

  std::vector<RemoteColumn> columns = table.remote.columns;
  std::erase_if(columns, [&](const RemoteColumn& column) { return !selection.Selects(column.name); });
  Schema all = selection.ColumnsOf(table);
  all.append_range(ChangeFields());
  const auto open = [=, name = table.remote.name, sessions = copy.sessions, count = copied.count](
                        size_t part, std::span<const size_t> slots) -> Result<StreamPtr> {
    if (part == conditions.size()) {
      Row truncation(columns.size());
      truncation.append_range(
          ValuesOf({ChangeType::kTruncate, request.change.sequence - 1, request.change.commit_micros}));
      return SelectColumns(StreamOf({TRY(BatchFromRows(all, std::span(&truncation, 1)))}), slots);
    }
    std::vector<RemoteColumn> wanted;
    for (const size_t slot : slots) {
      if (slot < columns.size()) wanted.push_back(columns[slot]);
    }
    StreamPtr rows = TRY(sessions[part]->Read(wanted, Format("{} WHERE {}", name, conditions[part])));
    return WithChange(std::move(rows), all, {slots.begin(), slots.end()}, request.change, count);
  };
  copied.rows = SourceFrom(all, copy.estimated_rows, conditions.size() + (request.truncates_first ? 1 : 0), open);
  return copied;
}

}  // namespace lakeload
