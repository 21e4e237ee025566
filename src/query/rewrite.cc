#include "query/rewrite.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <numeric>
#include <ranges>
#include <set>

#include "base/threads.h"
#include "delta/data_files.h"
#include "delta/properties.h"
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

// Readers of the feed take a file that is added or removed for that many inserted or deleted rows.
Status CheckChangeFeed(const Snapshot& table, const Rewritten& done) {
  if (BooleanProperty(table.metadata().configuration, "delta.enableChangeDataFeed") != true ||
      done.updated + done.copied == 0)
    return {};
  return Fail("DELTA_UNSUPPORTED_FEATURES_FOR_WRITE",
              "Lakeload cannot write the change data that this needs, as the table has delta.enableChangeDataFeed. "
              "It can add rows, and delete whole files or partitions.");
}

class Rewriter {
 public:
  Rewriter(Engine& engine, const Snapshot& table, const ChangePlan& plan)
      : engine_(engine), table_(table), plan_(plan) {}

  Result<Rewritten> Run(NewFiles& output) {
    if (plan_.inserts) TRY(WriteQuery(engine_, *plan_.inserts, output));
    result_.inserted = output.rows();
    // The first share of the remaining rows joins the changed ones, so that a small change makes one file.
    TRY(output.Write(1, [&](size_t, const BatchConsumer& consume) -> Status {
      if (plan_.edits) {
        const BatchConsumer filling = TRY(output.Filling(consume));
        TRY(Drain(engine_, *plan_.edits, [&](const BatchPtr& batch) { return Edit(batch, filling); }));
      }
      TRY(DivideCopying());
      return output.Write(jobs_.size(), [&](size_t job, const BatchConsumer& own) {
        return Copy(jobs_[job], job == 0 ? consume : own);
      });
    }));
    result_.copied = output.rows() - result_.inserted - result_.updated;
    if (plan_.replaces != ChangePlan::Replaces::kNothing) TRY(RemoveReplaced(output.files()));
    TRY(CheckChangeFeed(table_, result_));
    return std::move(result_);
  }

 private:
  // By the index of each file.
  using Job = std::vector<std::pair<size_t, Share>>;

  Status Edit(const BatchPtr& batch, const BatchConsumer& consume) {
    const arrow::Int64Array files(batch->column_data(ChangePlan::kFile));
    const arrow::Int64Array rows(batch->column_data(ChangePlan::kRow));
    const arrow::Int32Array actions(batch->column_data(ChangePlan::kAction));
    const auto action_of = [&](int64_t i) { return static_cast<RowAction>(actions.Value(i)); };
    for (int64_t i = 0; i < batch->num_rows(); ++i) {
      if (action_of(i) == RowAction::kInsert) {
        ++result_.inserted;
        continue;
      }
      std::vector<bool>& gone = gone_[static_cast<size_t>(files.Value(i))];
      const auto row = static_cast<size_t>(rows.Value(i));
      if (gone.size() <= row) gone.resize(std::max(row + 1, 2 * gone.size()));
      if (!gone[row]) {
        gone[row] = true;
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

  // By partition, so that each one's rows stay together.
  Status DivideCopying() {
    std::vector<size_t> partial;
    for (const auto& [index, gone] : gone_) {
      const AddFile& file = result_.removed.emplace_back(plan_.target->files()[index]);
      if (std::ranges::count(gone, true) != TRY(CountRows(table_, file))) partial.push_back(index);
    }
    std::ranges::stable_sort(
        partial, {}, [&](size_t index) -> const auto& { return plan_.target->files()[index].partition_values; });
    const auto size_of = [&](size_t index) { return plan_.target->files()[index].size; };
    const int64_t total = std::ranges::fold_left(partial | std::views::transform(size_of), int64_t{0}, std::plus());
    const int64_t job_bytes = std::max(total / static_cast<int64_t>(WorkerCount()), kLeastJobBytes);
    int64_t bytes = 0;
    for (const size_t index : partial) {
      const int64_t shares = std::max<int64_t>(size_of(index) / job_bytes, 1);
      for (int64_t share = 0; share < shares; ++share) {
        const int64_t size = size_of(index) / shares;
        if (jobs_.empty() || bytes + (size / 2) > job_bytes) {
          jobs_.emplace_back();
          bytes = 0;
        }
        jobs_.back().push_back({index, {static_cast<size_t>(share), static_cast<size_t>(shares)}});
        bytes += size;
      }
    }
    return {};
  }

  [[nodiscard]] Status Copy(const Job& job, const BatchConsumer& consume) const {
    for (const auto& [index, share] : job) {
      const std::vector<bool>& gone = gone_.at(index);
      TRY(Scan(table_, {plan_.target->files()[index]}, /*positions=*/true, share, [&](const BatchPtr& batch) -> Status {
        const int last = batch->num_columns() - 1;
        const arrow::Int64Array positions(batch->column_data(last));
        const auto stays = [&](int64_t row) {
          const auto position = static_cast<size_t>(positions.Value(row));
          return position >= gone.size() || !gone[position];
        };
        return consume(TRY(KeepRows(TRY(FromArrow(batch->RemoveColumn(last))), stays)));
      }));
    }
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
  Rewritten result_;
  // For each file that is touched, which of its rows are deleted or updated.
  std::map<size_t, std::vector<bool>> gone_;
  std::vector<Job> jobs_;
};

}  // namespace

Status NewFiles::Write(size_t count, const std::function<Status(size_t, const BatchConsumer&)>& job) {
  std::vector<Result<std::vector<AddFile>>> written(count);
  std::atomic<int64_t> rows = 0;
  std::atomic<bool> has_failed = false;
  const auto run = [&](size_t index) -> Result<std::vector<AddFile>> {
    const std::unique_ptr<TableWriter> writer = TRY(TableWriter::Open(env_, target_));
    TRY(job(index, [&](BatchPtr batch) -> Status {
      TRY(monitor_.CheckCancelled());
      rows += batch->num_rows();
      int64_t failed_row = 0;
      return writer->Write(std::move(batch), failed_row);
    }));
    return writer->Finish();
  };
  ParallelFor(count, [&](size_t index) {
    if (has_failed) return;
    written[index] = Catching("INTERNAL_ERROR", "Writing failed", [&] { return run(index); });
    if (!written[index]) has_failed = true;
  });
  rows_ += rows;
  Status status;
  for (const Result<std::vector<AddFile>>& files : written) {
    if (files) files_.append_range(*files);
    if (files) owned_.Add(*files);
    if (!files && status) status = Failure(files.error());
  }
  return status;
}

Result<BatchConsumer> NewFiles::Filling(const BatchConsumer& consume) const {
  if (!target_.new_fill) return consume;
  const BatchFill fill = TRY(target_.new_fill());
  return [fill, consume](BatchPtr batch) -> Status {
    int64_t failed_row = 0;
    return consume(TRY(fill(std::move(batch), failed_row)));
  };
}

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

Result<Rewritten> Rewrite(Engine& engine, const Snapshot& table, const ChangePlan& plan, NewFiles& output) {
  return Rewriter(engine, table, plan).Run(output);
}

}  // namespace lakeload
