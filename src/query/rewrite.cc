#include "query/rewrite.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <set>

#include "base/threads.h"
#include "delta/change_feed.h"
#include "delta/data_files.h"
#include "delta/deletion_vector.h"
#include "delta/schema/column_mapping.h"
#include "delta/statistics/file_statistics.h"
#include "formats/parquet/reader.h"
#include "query/row_pipeline.h"
#include "types/keep_rows.h"

namespace lakeload {
namespace {

// Less than this is not worth a thread and a data file of its own.
constexpr int64_t kLeastJobBytes = 16 << 20;

// One of `count` equal stretches of some rows.
struct Share {
  size_t number = 0;
  size_t count = 1;
};

Status Pour(BatchStream& rows, const BatchConsumer& consume) {
  while (BatchPtr batch = TRY(rows.Next())) TRY(consume(std::move(batch)));
  return {};
}

// The table's columns, and with `positions` each row's number in its file after them.
Status Scan(const Snapshot& table, std::vector<AddFile> files, bool positions, Share share,
            const BatchConsumer& consume) {
  const std::shared_ptr<TableSource> source = TRY(TableSource::Open(table, std::move(files), positions));
  std::vector<size_t> columns(table.schema().size());
  std::ranges::iota(columns, size_t{0});
  if (positions) columns.push_back(source->schema().size() - 1);
  const SourceParts parts = TRY(source->Read(std::move(columns)));
  for (size_t part = parts.count * share.number / share.count; part < parts.count * (share.number + 1) / share.count;
       ++part)
    TRY(Pour(*TRY(parts.open(part)), consume));
  return {};
}

// Null unless all are constant.
Result<BatchPtr> FoldValues(const BoundQuery& query) {
  const auto* values = std::get_if<PlanNode::Values>(&query.plan->step);
  if (values == nullptr || !std::ranges::equal(values->columns, query.columns, {}, {}, &BoundColumn::id))
    return nullptr;
  std::vector<Row> rows;
  for (const TypedExprs& exprs : values->rows) {
    Row& row = rows.emplace_back();
    for (const TypedExpr& expr : exprs) {
      std::optional<Value> value = TRY(FoldConstant(expr));
      if (!value) return nullptr;
      row.push_back(*std::move(value));
    }
  }
  return BatchFromRows(query.ToSchema(), rows);
}

bool IsSet(const std::vector<bool>& bits, int64_t row) {
  return std::cmp_less(row, bits.size()) && bits[static_cast<size_t>(row)];
}

void Set(std::vector<bool>& bits, int64_t row) {
  const auto index = static_cast<size_t>(row);
  if (bits.size() <= index) bits.resize(std::max(index + 1, 2 * bits.size()));
  bits[index] = true;
}

// Of a batch that ends in its rows' positions, the rows whose positions pass the test, without that column.
Result<BatchPtr> RowsAt(const BatchPtr& batch, const auto& test) {
  const int last = batch->num_columns() - 1;
  const arrow::Int64Array positions(batch->column_data(last));
  return KeepRows(TRY(FromArrow(batch->RemoveColumn(last))), [&](int64_t row) { return test(positions.Value(row)); });
}

Status Feed(const BatchConsumer& feed, const BatchPtr& rows, const char* change_type) {
  const ArrayPtr types = TRY(RepeatValue(TypeKind::kString, change_type, rows->num_rows()));
  return feed(TRY(FromArrow(rows->AddColumn(rows->num_columns(), kChangeTypeColumn, types))));
}

class Rewriter {
 public:
  Rewriter(Engine& engine, const Snapshot& table, const ChangePlan& plan, NewFiles& output)
      : engine_(engine), table_(table), plan_(plan), output_(output) {}

  Result<Rewritten> Run(std::vector<AddFile> appended) {
    if (plan_.inserts) TRY(WriteQuery(engine_, *plan_.inserts, output_));
    result_.inserted = output_.rows();
    appended.append_range(output_.files());
    // The first share of the remaining rows joins the changed ones, so that a small change makes one file.
    TRY(output_.Write(1, [&](size_t, const BatchConsumer& consume) -> Status {
      const auto edit = [&](size_t, const BatchConsumer& feed) { return EditAll(consume, feed); };
      if (plan_.edits) TRY(has_feed_ ? output_.WriteChanges(1, edit) : edit(0, {}));
      DivideCopying(TRY(RemoveTouched()));
      return output_.Write(jobs_.size(), [&](size_t job, const BatchConsumer& own) {
        return Copy(jobs_[job], job == 0 ? consume : own);
      });
    }));
    result_.copied = output_.rows() - result_.inserted - result_.updated;
    if (plan_.replaces != ChangePlan::Replaces::kNothing) TRY(RemoveReplaced(output_.files()));
    // Without change files, readers of the feed take each file that is added or removed for that many rows.
    if (has_feed_ && (result_.updated + result_.copied > 0 || !result_.hiding.empty())) TRY(CompleteFeed(appended));
    return std::move(result_);
  }

 private:
  // By the index of each file.
  using Job = std::vector<std::pair<size_t, Share>>;

  // By a row's position in its file.
  struct TouchedRows {
    // Deleted or updated.
    std::vector<bool> gone;
    std::vector<bool> updated;
    int64_t count = 0;
  };

  // `feed` is empty for a table without one.
  Status EditAll(const BatchConsumer& consume, const BatchConsumer& feed) {
    std::vector<bool> is_insert;
    const BatchConsumer write = TRY(output_.Filling([&](const BatchPtr& rows) -> Status {
      if (feed) {
        TRY(Feed(feed, TRY(KeepRows(rows, [&](int64_t row) { return IsSet(is_insert, row); })), kInserted));
        TRY(Feed(feed, TRY(KeepRows(rows, [&](int64_t row) { return !IsSet(is_insert, row); })), kPostimage));
      }
      return consume(rows);
    }));
    return Drain(engine_, plan_.edits.value(), [&](const BatchPtr& batch) { return Edit(batch, is_insert, write); });
  }

  // `is_insert` gets an entry for each row that goes to `consume`.
  Status Edit(const BatchPtr& batch, std::vector<bool>& is_insert, const BatchConsumer& consume) {
    const arrow::Int64Array files(batch->column_data(ChangePlan::kFile));
    const arrow::Int64Array rows(batch->column_data(ChangePlan::kRow));
    const arrow::Int32Array actions(batch->column_data(ChangePlan::kAction));
    const auto action_of = [&](int64_t i) { return static_cast<RowAction>(actions.Value(i)); };
    is_insert.clear();
    for (int64_t i = 0; i < batch->num_rows(); ++i) {
      if (action_of(i) != RowAction::kDelete) is_insert.push_back(action_of(i) == RowAction::kInsert);
      if (action_of(i) == RowAction::kInsert) {
        ++result_.inserted;
        continue;
      }
      TouchedRows& touched = touched_[static_cast<size_t>(files.Value(i))];
      if (!IsSet(touched.gone, rows.Value(i))) {
        Set(touched.gone, rows.Value(i));
        if (has_feed_ && action_of(i) == RowAction::kUpdate) Set(touched.updated, rows.Value(i));
        ++touched.count;
        ++(action_of(i) == RowAction::kDelete ? result_.deleted : result_.updated);
      } else if (!plan_.allows_repeats) {
        return Fail("DELTA_MULTIPLE_SOURCE_ROW_MATCHING_TARGET_ROW_IN_MERGE",
                    "Several source rows would change one row of the table. Keep one for each key, as with QUALIFY "
                    "row_number() OVER (PARTITION BY key ORDER BY time DESC) = 1.");
      }
    }
    if (batch->num_columns() == ChangePlan::kFirstValue) return {};
    std::vector<int> values(batch->num_columns() - ChangePlan::kFirstValue);
    std::ranges::iota(values, int{ChangePlan::kFirstValue});
    return consume(TRY(KeepRows(TRY(FromArrow(batch->SelectColumns(values))),
                                [&](int64_t i) { return action_of(i) != RowAction::kDelete; })));
  }

  // Gives the indices of the files whose remaining rows must be copied. Even with deletion vectors, one that has lost
  // most of its rows is among them, as every later scan would read those for nothing.
  Result<std::vector<size_t>> RemoveTouched() {
    std::vector<size_t> partial;
    DeletionVectorWriter vectors(table_.env().storage, table_.location());
    const bool may_hide = WritesDeletionVectors(table_);
    for (const auto& [index, touched] : touched_) {
      const AddFile& file = result_.removed.emplace_back(plan_.target->files()[index]);
      const int64_t live = TRY(CountRows(table_, file));
      const int64_t stored = live + (file.deletion_vector ? file.deletion_vector->cardinality : 0);
      if (may_hide && 2 * (live - touched.count) >= stored) {
        result_.hiding.push_back(TRY(vectors.Hide(file, stored, touched.gone)));
      } else if (touched.count < live) {
        partial.push_back(index);
      }
    }
    if (result_.hiding.empty()) return partial;
    output_.AddSideFile(vectors.path());
    TRY(vectors.Finish());
    return partial;
  }

  // By partition, so that each one's rows stay together.
  void DivideCopying(std::vector<size_t> partial) {
    std::ranges::stable_sort(
        partial, {}, [&](size_t index) -> const auto& { return plan_.target->files()[index].partition_values; });
    const auto size_of = [&](size_t index) { return plan_.target->files()[index].size; };
    const int64_t total = std::ranges::fold_left(partial | std::views::transform(size_of), int64_t{0}, std::plus());
    const int64_t jobs = std::clamp<int64_t>(total / kLeastJobBytes, 1, static_cast<int64_t>(WorkerCount()));
    jobs_.resize(partial.empty() ? 0 : jobs);
    int64_t bytes = 0;
    for (const size_t index : partial) {
      // Small, so that all jobs end at about the same time.
      const int64_t shares = std::clamp<int64_t>(size_of(index) / kLeastJobBytes, 1, 64);
      for (int64_t share = 0; share < shares; ++share) {
        const int64_t size = size_of(index) / shares;
        jobs_[(bytes + (size / 2)) * jobs / (total + 1)].push_back(
            {index, {static_cast<size_t>(share), static_cast<size_t>(shares)}});
        bytes += size;
      }
    }
  }

  [[nodiscard]] Status Copy(const Job& job, const BatchConsumer& consume) const {
    for (const auto& [index, share] : job) {
      const std::vector<bool>& gone = touched_.at(index).gone;
      TRY(Scan(table_, {plan_.target->files()[index]}, /*positions=*/true, share, [&](const BatchPtr& batch) -> Status {
        return consume(TRY(RowsAt(batch, [&](int64_t row) { return !IsSet(gone, row); })));
      }));
    }
    return {};
  }

  [[nodiscard]] Status FeedEarlierRows(size_t index, const BatchConsumer& feed) const {
    const TouchedRows& touched = touched_.at(index);
    return Scan(table_, {plan_.target->files()[index]}, /*positions=*/true, {}, [&](const BatchPtr& batch) -> Status {
      const auto is_updated = [&](int64_t row) { return IsSet(touched.updated, row); };
      TRY(Feed(feed, TRY(RowsAt(batch, is_updated)), kPreimage));
      return Feed(feed, TRY(RowsAt(batch, [&](int64_t row) { return IsSet(touched.gone, row) && !is_updated(row); })),
                  kDeleted);
    });
  }

  // The edits have given it their new rows. It lacks the earlier ones, and those of the `inserted` files.
  Status CompleteFeed(const std::vector<AddFile>& inserted) {
    const auto indices = std::ranges::to<std::vector>(std::views::keys(touched_));
    const size_t jobs = std::clamp<size_t>(TotalBytes(result_.removed) / kLeastJobBytes, 1, WorkerCount());
    TRY(output_.WriteChanges(jobs, [&](size_t job, const BatchConsumer& feed) -> Status {
      for (size_t i = job; i < indices.size(); i += jobs) TRY(FeedEarlierRows(indices[i], feed));
      return Scan(table_, inserted, /*positions=*/false, {job, jobs},
                  [&](const BatchPtr& rows) { return Feed(feed, rows, kInserted); });
    }));
    result_.change_files = output_.KeepChanges();
    return {};
  }

  Status RemoveReplaced(const std::vector<AddFile>& written) {
    const Schema stored = TRY(SchemaToRead(table_));
    const auto partition_of = [&](const AddFile& file) {
      return PartitionOf(file, stored, table_.metadata().partition_columns, table_.zone());
    };
    std::set<Row> partitions;
    for (const AddFile& file : written) partitions.insert(TRY(partition_of(file)));
    for (AddFile& file : TRY(table_.Files())) {
      if (plan_.replaces != ChangePlan::Replaces::kAll && !partitions.contains(TRY(partition_of(file)))) continue;
      result_.deleted += TRY(CountRows(table_, file));
      result_.removed.push_back(std::move(file));
    }
    return {};
  }

  Engine& engine_;
  const Snapshot& table_;
  const ChangePlan& plan_;
  NewFiles& output_;
  const bool has_feed_ = HasChangeFeed(table_.metadata().configuration);
  Rewritten result_;
  // By the index of the file.
  std::map<size_t, TouchedRows> touched_;
  std::vector<Job> jobs_;
};

}  // namespace

Status Drain(Engine& engine, const BoundQuery& query, const BatchConsumer& consume) {
  if (BatchPtr constants = TRY(FoldValues(query))) return consume(std::move(constants));
  return Pour(*TRY(engine.Run(query)), consume);
}

Status DrainInParallel(Engine& engine, const BoundQuery& query,
                       const std::function<Status(size_t, const QueryDrain&)>& run) {
  const std::unique_ptr<RowPipeline> pipeline = TRY(RowPipeline::For(query));
  return run(pipeline ? pipeline->threads() : 1, [&](const BatchConsumer& consume) {
    return pipeline ? pipeline->Drain(engine, consume) : Drain(engine, query, consume);
  });
}

Status WriteQuery(Engine& engine, const BoundQuery& query, NewFiles& output) {
  return DrainInParallel(engine, query, [&](size_t threads, const QueryDrain& drain) {
    return output.Write(
        threads, [&](size_t, const BatchConsumer& consume) -> Status { return drain(TRY(output.Filling(consume))); });
  });
}

Status Drain(const Snapshot& table, std::vector<AddFile> files, const BatchConsumer& consume) {
  return Scan(table, std::move(files), /*positions=*/false, {}, consume);
}

Result<int64_t> CountRows(const Snapshot& table, const AddFile& file) {
  const int64_t hidden = file.deletion_vector ? file.deletion_vector->cardinality : 0;
  if (const std::optional<int64_t> rows = ReadStatistics(file, {}).rows) return *rows - hidden;
  return TRY(ParquetReader::Open(TRY(table.env().storage.Open(ResolveFilePath(table.location(), file.path)))))->rows() -
         hidden;
}

void Rewritten::AddTo(Changes& changes, int64_t now_millis) const {
  for (const AddFile& file : removed) changes.removes.push_back(MakeRemoveFile(file, now_millis));
  changes.adds.append_range(hiding);
  changes.change_files.append_range(change_files);
}

Result<Rewritten> Rewrite(Engine& engine, const Snapshot& table, const ChangePlan& plan, NewFiles& output,
                          std::vector<AddFile> appended) {
  return Rewriter(engine, table, plan, output).Run(std::move(appended));
}

}  // namespace lakeload
