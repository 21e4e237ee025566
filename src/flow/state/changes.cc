#include "flow/state/changes.h"

#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>
#include <algorithm>
#include <ranges>

#include "flow/state/event_order.h"
#include "flow/state/row_hash.h"
#include "types/keep_rows.h"

namespace lakeload {
namespace {

using enum TypeKind;

constexpr auto kTruncationState = "truncations";

constexpr std::string_view kRankColumn = "__lakeload_rank";
// Above any RowHash, so a delete wins a tie.
constexpr int64_t kRankOfDelete = int64_t{1} << 62;
// Below any, for a delete that comes before the upsert of its sequence.
constexpr int64_t kRankOfEarlyDelete = -1;

// What becomes of an event. Each is a bit. kLate marks an earlier one that a new event comes before.
enum Fate : uint8_t {
  kStored = 1,
  kUpserts = 2,
  kDeletes = 4,
  kInvalid = 8,
  kOutranked = 16,
  kDisplaced = 32,
  kLate = 64
};

TypedExpr Is(const TypedExpr& operation, ChangeOperation wanted) {
  return Condition(Format("$0 = {}", int{std::to_underlying(wanted)}), {operation});
}
TypedExpr Always(bool value) { return Constant(value, kBoolean); }
std::vector<size_t> First(size_t count) { return std::ranges::to<std::vector>(std::views::iota(size_t{0}, count)); }

class ChangeResolver {
 public:
  ChangeResolver(SinkState& state, BatchOutput& batch, ChangeColumns columns, bool is_empty)
      : state_(state), batch_(batch), columns_(std::move(columns)), is_empty_(is_empty) {
    events_.push_back({std::string(kSequenceColumn), columns_.sequence_type});
    events_.push_back({std::string(kRankColumn), kLong});
    for (size_t slot = 0; slot < events_.size(); ++slot) {
      if (slot < columns_.key_count || slot >= width_) markers_.push_back(slot);
    }
  }

  Result<ResolvedChanges> Run() {
    table_ = TRY(state_.target().ledger.table().WithMetadata(columns_.metadata));
    if (batch_.forgets) TRY(Forget());
    const BoundQuery fresh = TRY(changes_.is_snapshot ? SnapshotEvents() : StagedEvents());
    TRY(FindTruncation());
    TRY(Distribute(TRY(Resolve(fresh))));
    if (batch_.forgets) TRY(DeleteForgotten());
    return resolved_;
  }

 private:
  [[nodiscard]] Schema Some(const std::vector<size_t>& slots) const {
    return std::ranges::to<Schema>(slots | std::views::transform([this](size_t slot) { return events_[slot]; }));
  }

  // The values, the sequence and the operation.
  [[nodiscard]] Result<BoundQuery> Staged() const {
    Schema schema = events_;
    schema.back() = {std::string(kOperationColumn), kInt};
    return state_.Scan(schema, staged_files_);
  }

  // The rows that do, or do not, have a key whose earlier events are taken back. The keys are their first columns.
  [[nodiscard]] Result<BoundQuery> Forgotten(JoinKind kind, const BoundQuery& rows) const {
    const BoundQuery staged = TRY(Staged());
    PlanBuilder keys(planning_, staged.plan);
    keys.Where(Is(staged.columns.back().Ref(), ChangeOperation::kForget));
    PlanBuilder plan(planning_, rows.plan);
    plan.Join(kind, keys.plan(), AgreeIn(First(columns_.key_count), rows.columns, staged.columns));
    return BoundQuery{plan.plan(), rows.columns};
  }

  [[nodiscard]] std::vector<size_t> StoredSlots() const { return stores_values_ ? First(events_.size()) : markers_; }

  Status Forget() {
    const BoundQuery all = TRY(state_.Scan(events_, stored_files_));
    std::vector<AddFile> touched;
    for (const size_t index : TRY(state_.RestrictToKeys(all, TRY(Staged())))->candidates())
      touched.push_back(stored_files_[index]);
    std::erase_if(stored_files_,
                  [&](const AddFile& file) { return std::ranges::contains(touched, file.path, &AddFile::path); });
    const BoundQuery others = TRY(Forgotten(JoinKind::kAnti, TRY(state_.Scan(Some(StoredSlots()), touched))));
    stored_files_.append_range(TRY(state_.Write(others)));
    return {};
  }

  // Of the table's rows for those keys, only the ones stay that the batch has just worked out again.
  Status DeleteForgotten() {
    const auto keys_first = [&](const BoundQuery& rows) {
      BoundQuery keys{rows.plan};
      for (const size_t slot : resolved_.columns.keys) keys.columns.push_back(rows.columns[slot]);
      return keys;
    };
    const BoundQuery held = ScanOf(planning_, TRY(TableSource::Open(table_.value())));
    const BoundQuery upserts = ScanOf(planning_, TRY(TableSource::Open(table_.value(), batch_.written.files)));
    PlanBuilder stale(planning_, TRY(Forgotten(JoinKind::kSemi, keys_first(held))).plan);
    stale.Join(JoinKind::kAnti, upserts.plan, AgreeIn(resolved_.columns.keys, held.columns, upserts.columns));
    BoundQuery deletes = stale.Select(RefsOf(held));
    if (const std::optional<BoundQuery>& others = resolved_.deletes)
      deletes =
          UnionAll(planning_, deletes, {TRY(Forgotten(JoinKind::kAnti, keys_first(*others))).plan, others->columns});
    resolved_.deletes = std::move(deletes);
    return {};
  }

  // The time of the load and the like would make a repeated event look like another.
  [[nodiscard]] std::vector<size_t> SlotsFromRows() const {
    std::vector<size_t> slots;
    for (const auto& [slot, given] : columns_.given) {
      if (given == GivenColumn::kFromRow || slot < columns_.key_count) slots.push_back(slot);
    }
    return slots;
  }

  [[nodiscard]] TypedExpr RankOf(const BoundQuery& rows) const {
    if (batch_.is_in_order) return Constant(0, kLong);
    std::vector<BoundColumn> hashed;
    for (const size_t slot : SlotsFromRows()) hashed.push_back(rows.columns[slot]);
    return RowHash(hashed);
  }

  [[nodiscard]] Result<BoundQuery> StagedEvents() const {
    const BoundQuery rows = TRY(Staged());
    TypedExprs values = RefsOf(rows);
    const TypedExpr operation = values.back();
    PlanBuilder plan(planning_, rows.plan);
    // One without a sequence stays, to be rejected.
    if (changes_.may_truncate)
      plan.Where(Condition("NOT $0 OR $1 IS NULL", {Is(operation, ChangeOperation::kTruncate), values[width_]}));
    if (batch_.forgets) plan.Where(Condition("NOT $0", {Is(operation, ChangeOperation::kForget)}));
    values.back() =
        Form(kLong, "CASE WHEN $0 THEN $1 ELSE $2 END",
             {Is(operation, ChangeOperation::kDelete),
              Constant(batch_.deletes_first ? kRankOfEarlyDelete : kRankOfDelete, kLong), plan.AddOne(RankOf(rows))});
    return plan.Select(std::move(values), FieldNames(events_));
  }

  // The table's rows, or its current ones, with the columns of `values`. With `as_events`, they have the start of their
  // version and a rank too, and those that the batch cannot touch may be left out.
  [[nodiscard]] Result<BoundQuery> CurrentRows(bool as_events = false) const {
    const std::shared_ptr<TableSource> source =
        TRY(TableSource::Open(table_.value(), is_empty_ ? std::optional(std::vector<AddFile>()) : std::nullopt));
    if (as_events && !changes_.is_snapshot)
      TRY(state_.RestrictToKeys(*source, SlotInTable(events_[0].name), TRY(Staged())));
    const BoundQuery rows = ScanOf(planning_, source);
    PlanBuilder plan(planning_, rows.plan);
    if (changes_.keeps_history) plan.Where(Condition("$0 IS NULL", {rows.columns[SlotInTable(kEndColumn)].Ref()}));
    BoundQuery current{plan.plan()};
    for (const Field& column : columns_.values) current.columns.push_back(rows.columns[SlotInTable(column.name)]);
    if (!as_events) return current;
    TypedExprs event = RefsOf(current);
    event.insert(event.end(), {rows.columns[SlotInTable(kStartColumn)].Ref(), Constant(0, kLong)});
    return plan.Select(std::move(event), FieldNames(events_));
  }

  [[nodiscard]] size_t SlotInTable(std::string_view name) const { return FindField(columns_.table, name).value_or(0); }

  // Rows that differ from the table's are upserts, and keys that the snapshot lacks are deletes.
  [[nodiscard]] Result<BoundQuery> SnapshotEvents() const {
    const std::vector<size_t> keys = First(columns_.key_count);
    if (TRY(HasRepeatedKeys(planning_, TRY(Staged()), keys)))
      return Fail("DUPLICATE_KEY",
                  "The snapshot has several rows for one value of KEYS. Add the columns that tell them apart.");
    const auto without = [&](const BoundQuery& rows, const BoundQuery& others, const std::vector<size_t>& slots,
                             const TypedExpr& rank) {
      TypedExprs values = RefsOf(rows);
      values.resize(width_);
      values.insert(values.end(), {batch_.snapshot_version.value(), rank});
      return PlanBuilder(planning_, rows.plan)
          .Join(JoinKind::kAnti, others.plan, AgreeIn(slots, rows.columns, others.columns))
          .Select(std::move(values), FieldNames(events_));
    };
    const BoundQuery rows = TRY(Staged());
    const BoundQuery upserts = without(rows, TRY(CurrentRows()), SlotsFromRows(), RankOf(rows));
    const BoundQuery current = TRY(CurrentRows());
    return UnionAll(planning_, upserts, without(current, TRY(Staged()), keys, Constant(kRankOfDelete, kLong)));
  }

  // A truncation deletes each key whose last change is no later. Only the latest one matters.
  Status FindTruncation() {
    const Schema schema = {events_[width_]};
    const std::vector<AddFile> files = state_.FilesOf(kTruncationState);
    if (!files.empty()) truncated_at_ = TRY(planning_.run(TRY(state_.Scan(schema, files)))).at(0).at(0);
    if (!changes_.may_truncate) return {};
    const BoundQuery rows = TRY(Staged());
    const PlanPtr truncations =
        PlanBuilder(planning_, rows.plan).Where(Is(rows.columns.back().Ref(), ChangeOperation::kTruncate)).plan();
    for (const Row& row : TRY(planning_.run({truncations, {rows.columns[width_]}}))) {
      truncates_now_ |= row[0] > truncated_at_;
      truncated_at_ = std::max(truncated_at_, row[0]);
    }
    if (!truncates_now_) return {};
    SinkState::Writer& writer = *TRY(state_.NewWriter(schema));
    TRY(writer.Write(TRY(BatchFromRows(schema, std::vector<Row>{{truncated_at_}}))));
    state_.Keep(kTruncationState, TRY(state_.Close(writer)));
    return {};
  }

  // The batch's events and the earlier ones of their keys. The last column tells the new ones.
  [[nodiscard]] Result<BoundQuery> WithEarlierEvents(const BoundQuery& fresh) const {
    const auto marked = [&](const PlanPtr& plan, const BoundQuery& rows, bool is_new) {
      TypedExprs values = RefsOf(rows);
      values.push_back(Always(is_new));
      return PlanBuilder(planning_, plan).Select(std::move(values));
    };
    // Changes that are in order can only end a key's current version.
    const bool table_has_them = batch_.is_in_order && changes_.keeps_history && !is_empty_;
    if (stored_files_.empty() && !table_has_them) return marked(fresh.plan, fresh, true);
    const BoundQuery stored =
        TRY(table_has_them ? CurrentRows(/*as_events=*/true) : state_.Scan(events_, stored_files_));
    if (!truncates_now_ && !changes_.is_snapshot && !table_has_them) TRY(state_.RestrictToKeys(stored, TRY(Staged())));
    PlanBuilder earlier(planning_, stored.plan);
    if (!truncates_now_) {
      const BoundQuery touched = TRY(changes_.is_snapshot ? SnapshotEvents() : Staged());
      earlier.Join(JoinKind::kSemi, touched.plan, AgreeIn(First(columns_.key_count), stored.columns, touched.columns));
    }
    return UnionAll(planning_, marked(fresh.plan, fresh, true), marked(earlier.plan(), stored, false));
  }

  // Gives each event that has a fate: its own columns, that fate, and whatever else the table's row needs.
  Result<BoundQuery> Resolve(const BoundQuery& fresh) {
    const BoundQuery all = TRY(WithEarlierEvents(fresh));
    PlanBuilder plan(planning_, all.plan);
    TypedExprs outputs = RefsOf(all);
    ChangeEvents events{.keys = outputs,
                        .values = outputs,
                        .sequence = outputs[width_],
                        .rank = outputs[width_ + 1],
                        .is_new = outputs.back()};
    events.keys.resize(columns_.key_count);
    events.values.resize(width_);
    TypedExpr is_valid = Condition("$0 IS NOT NULL", {events.sequence});
    for (const TypedExpr& key : events.keys) is_valid = Condition("$0 AND $1 IS NOT NULL", {is_valid, key});
    events.is_valid = plan.AddOne(is_valid);
    const TypedExpr is_truncated =
        truncated_at_.is_null() ? Always(false)
                                : Condition("$0 <= $1", {SortableBy(events.sequence),
                                                         SortableBy(Constant(truncated_at_, columns_.sequence_type))});
    const TypedExpr is_early = Condition("$0 = $1", {events.rank, Constant(kRankOfEarlyDelete, kLong)});
    events.is_delete = plan.AddOne(
        Condition("$0 = $1 OR $2 OR $3", {events.rank, Constant(kRankOfDelete, kLong), is_early, is_truncated}));

    const OrderedEvents ordered = OrderEvents(plan, events);
    const TypedExprs values = FillNulls(plan, events, ordered.wins, columns_.ignoring_nulls);
    std::map<size_t, TypedExpr> row;
    for (size_t slot = 0; slot < width_; ++slot) row[SlotInTable(columns_.values[slot].name)] = values[slot];
    TypedExpr upserts = Condition("$0 AND NOT $1 AND ($2 OR $3)",
                                  {ordered.is_latest, events.is_delete, events.is_new, Always(stores_values_)});
    TypedExpr deletes =
        Condition("$0 AND $1 AND ($2 OR $3)", {ordered.is_latest, events.is_delete, events.is_new, is_truncated});
    TypedExpr is_late = Always(false);
    if (changes_.keeps_history) {
      TypedExprs tracked;
      for (const size_t slot : columns_.tracked) tracked.push_back(values[slot]);
      const Versions versions = FindVersions(plan, events, ordered.wins, tracked);
      row[SlotInTable(kStartColumn)] = versions.start_at;
      row[SlotInTable(kEndColumn)] = versions.end_at;
      // A version that has ended before the key's first new event is as the table has it.
      const TypedExpr order = plan.AddOne(SortableBy(events.sequence));
      const TypedExpr first_news = plan.AddOne(WindowOrder{events.keys}.Over(
          order.type, "min(CASE WHEN $0 AND $1 THEN $2 END)", {events.is_new, ordered.wins, order}));
      upserts = Condition("$0 AND $1 IS NOT NULL AND ($2 IS NULL OR $3 >= $1)",
                          {versions.ends, first_news, versions.end_at, SortableBy(versions.end_at)});
      is_late = Condition("coalesce(NOT $0 AND $1 >= $2, false)", {events.is_new, order, first_news});
      // A version that started at this sequence before has merged with another, or lost a tie.
      deletes = Condition("$0 AND NOT $1", {ordered.wins, versions.starts});
    }
    // Without its values in the state, the table's row stands for an earlier event that loses.
    const TypedExpr is_displaced =
        Condition("$0 AND $1 AND $2", {ordered.loses, ordered.was_latest, Always(!stores_values_)});
    const std::vector<std::pair<Fate, TypedExpr>> fates = {
        {kStored, batch_.is_in_order
                      ? Always(false)
                      : Condition("$0 AND $1 AND NOT $2", {events.is_new, events.is_valid, ordered.is_repeat})},
        {kUpserts, upserts},
        {kDeletes, is_empty_ ? Always(false) : deletes},
        {kInvalid, Condition("NOT $0", {events.is_valid})},
        {kOutranked, Condition("$0 AND NOT $1 AND NOT $2", {ordered.loses, is_displaced, is_early})},
        {kDisplaced, is_displaced},
        {kLate, is_late}};
    TypedExpr fate = Constant(0, kInt);
    for (const auto& [bit, holds] : fates)
      fate = Form(kInt, Format("$0 + CASE WHEN $1 THEN {} ELSE 0 END", int{bit}), {fate, holds});
    outputs.back() = plan.AddOne(fate);
    plan.Where(Condition("$0 > 0", {outputs.back()}));
    for (size_t slot = 0; slot < columns_.table.size(); ++slot) {
      const TypedExpr value = row.contains(slot) ? row[slot] : plan.AddOne(Constant({}, columns_.table[slot].type));
      row_slots_.push_back(std::ranges::find(outputs, value.column, &TypedExpr::column) - outputs.begin());
      if (row_slots_.back() == outputs.size()) outputs.push_back(value);
    }
    // Nothing is stored, and the merge sorts the rows itself.
    if (batch_.is_in_order && !is_empty_) return plan.Select(std::move(outputs));
    // In the order of the first key, so that each file has a narrow range of it, and a later batch can pass over most.
    return PlanBuilder(planning_, MakePlan(PlanNode::Sort{{{events.keys[0].column}}}, {plan.plan()}))
        .Select(std::move(outputs));
  }

  [[nodiscard]] Result<BatchPtr> WithFate(const BatchPtr& batch, Fate fate, const std::vector<size_t>& slots) const {
    const arrow::Int32Array fates(batch->column_data(static_cast<int>(events_.size())));
    return KeepRows(TRY(FromArrow(batch->SelectColumns({slots.begin(), slots.end()}))),
                    [&](int64_t row) { return (fates.Value(row) & fate) != 0; });
  }

  Status Reject(const BatchPtr& batch, Fate fate, const std::string& reason) {
    const std::vector<size_t> slots = First(width_ + 1);
    for (Row& row : TRY(ReadRows(*StreamOf({TRY(WithFate(batch, fate, slots))}))))
      TRY(state_.Reject(Some(slots), std::move(row), reason));
    return {};
  }

  // Reads the resolved events once, and sends each where its fate says.
  Status Distribute(const BoundQuery& resolved) {
    const std::string outranked = "Another change has the same keys and sequence, and wins.";
    const std::vector<size_t> stored_slots = StoredSlots();
    SinkState::Writer& stored = *TRY(state_.NewWriter(Some(stored_slots)));
    SinkState::Writer& deleted = *TRY(state_.NewWriter(Some(markers_)));
    SinkState::Writer& displaced = *TRY(state_.NewWriter(Some(markers_)));
    NewFiles& rows = *TRY(state_.NewTableFiles(columns_.metadata));
    TRY(rows.Write(1, [&](size_t, const BatchConsumer& write) -> Status {
      const BatchConsumer upsert = TRY(rows.Filling(write));
      return Drain(state_.context().engine, resolved, [&](const BatchPtr& batch) -> Status {
        TRY(stored.Write(TRY(WithFate(batch, kStored, stored_slots))));
        TRY(deleted.Write(TRY(WithFate(batch, kDeletes, markers_))));
        TRY(displaced.Write(TRY(WithFate(batch, kDisplaced, markers_))));
        has_late_events_ |= TRY(WithFate(batch, kLate, {}))->num_rows() > 0;
        TRY(Reject(batch, kInvalid, "A change needs a sequence and a value for each key."));
        TRY(Reject(batch, kOutranked, outranked));
        return upsert(TRY(WithFate(batch, kUpserts, row_slots_)));
      });
    }));
    TRY(RejectDisplaced(TRY(state_.Close(displaced)), outranked));
    if (!batch_.is_in_order) TRY(Store(TRY(state_.Close(stored)), Some(stored_slots)));
    batch_.metadata = TRY(rows.target().WithIdentitiesUsed(columns_.metadata));
    batch_.written.files = rows.files();
    batch_.written.rows = rows.rows();
    return Describe(TRY(state_.Close(deleted)));
  }

  Status RejectDisplaced(std::vector<AddFile> files, const std::string& reason) {
    if (files.empty()) return {};
    const BoundQuery losers = TRY(state_.Scan(Some(markers_), std::move(files)));
    BoundQuery rows = TRY(CurrentRows());
    rows.plan =
        PlanBuilder(planning_, rows.plan)
            .Join(JoinKind::kInner, losers.plan, AgreeIn(First(columns_.key_count), rows.columns, losers.columns))
            .plan();
    rows.columns.push_back(losers.columns[columns_.key_count]);
    return state_.RejectAll(rows, reason);
  }

  Status Store(const std::vector<AddFile>& added, const Schema& schema) {
    std::vector<AddFile> files = stored_files_;
    files.append_range(added);
    return state_.KeepCompacted(kChangesState, schema, std::move(files),
                                [&](PlanBuilder& plan, const BoundQuery& rows) {
                                  if (stores_values_) return;
                                  WindowOrder window{RefsOf(rows), {{rows.columns[columns_.key_count].Ref(), true}}};
                                  window.partition.resize(columns_.key_count);
                                  plan.Where(Condition("$0 = 1", {plan.AddOne(window.Over(kLong, "rank()"))}));
                                });
  }

  Status Describe(std::vector<AddFile> deletions) {
    UpsertColumns& upsert = resolved_.columns;
    // Only a late event, or a correction, gives rows that the table may have as they are. Otherwise the table's other
    // columns need not be read.
    const bool may_repeat = batch_.forgets || (stores_values_ && (has_late_events_ || !changes_.keeps_history));
    std::vector<size_t>& set = may_repeat ? upsert.compared : upsert.copied;
    for (size_t slot = 0; slot < width_; ++slot) {
      const size_t in_table = SlotInTable(columns_.values[slot].name);
      if (slot < columns_.key_count) upsert.keys.push_back(in_table);
      if (stores_values_ || columns_.given.contains(slot)) set.push_back(in_table);
    }
    if (changes_.keeps_history) {
      upsert.keys.push_back(SlotInTable(kStartColumn));
      set.push_back(SlotInTable(kEndColumn));
    }
    if (deletions.empty()) return {};
    const BoundQuery markers = TRY(state_.Scan(Some(markers_), std::move(deletions)));
    TypedExprs row;
    for (const Field& column : columns_.table) row.push_back(Constant({}, column.type));
    for (size_t i = 0; i < upsert.keys.size(); ++i) row[upsert.keys[i]] = markers.columns[i].Ref();
    resolved_.deletes = PlanBuilder(planning_, markers.plan).Select(std::move(row));
    return {};
  }

  SinkState& state_;
  BatchOutput& batch_;
  const ChangeColumns columns_;
  bool is_empty_;
  const PlanContext& planning_ = state_.planning();
  const AutoCdc& changes_ = *state_.context().flow.changes;
  const std::vector<AddFile> staged_files_ = batch_.written.files;
  // Of the events of earlier batches.
  std::vector<AddFile> stored_files_ = state_.FilesOf(kChangesState);
  // Otherwise a key's row is its latest event, and the state needs only what puts events in order.
  const bool stores_values_ = changes_.keeps_history || changes_.ignores_nulls;
  const size_t width_ = columns_.values.size();
  // An event's columns: the values, the sequence and the rank. And the indices of those but for the values past the
  // keys.
  Schema events_ = columns_.values;
  std::vector<size_t> markers_;
  // For each of the table's columns, its index among those of the resolved events.
  std::vector<size_t> row_slots_;
  std::optional<Snapshot> table_;
  Value truncated_at_;
  bool truncates_now_ = false;
  bool has_late_events_ = false;
  ResolvedChanges resolved_;
};

}  // namespace

Result<ResolvedChanges> ResolveChanges(SinkState& state, BatchOutput& batch, bool is_empty) {
  const AutoCdc& changes = *state.context().flow.changes;
  if (batch.given.empty()) {
    batch.metadata = state.target().metadata;
    return ResolvedChanges();
  }
  ChangeColumns columns = TRY(ChangeColumns::Of(changes, state.target(), batch, state.planning().env.clock));
  if (!batch.is_in_order) TRY(state.CheckShape(kChangesState, columns.Shape(changes), "These clauses of AUTO CDC"));
  if (batch.written.files.empty() && !changes.is_snapshot) {
    batch.metadata = std::move(columns.metadata);
    return ResolvedChanges();
  }
  return ChangeResolver(state, batch, std::move(columns), is_empty).Run();
}

}  // namespace lakeload
