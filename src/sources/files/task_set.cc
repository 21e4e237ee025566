#include "sources/files/task_set.h"

#include <algorithm>
#include <atomic>

#include <absl/container/flat_hash_set.h>
#include "base/memory_budget.h"
#include "base/threads.h"
#include "sources/files/executors/executor_pool.h"

namespace lakeload {

namespace {

// Whether a task that guessed its first record guessed right. One that took its file for corrupt may have been misled.
bool StandsAt(const TaskResult& result, int64_t offset) {
  return !result.slices.empty() && !result.slices[0].corruption &&
         StartedAt(result.slices[0].summary, result.error.has_value(), offset);
}

}  // namespace

void TaskSet::Finish(Job& job, TaskResult result) const {
  job.written = std::make_unique<Transaction::Files>(transaction_);
  result.HandTo(*job.written, context_.target.location);
  std::vector<SliceResult>& slices = job.result.emplace(std::move(result)).slices;
  job.plain_slices.clear();
  const auto is_plain = [](const SliceResult& slice) {
    return !slice.left_out && !slice.corruption && !slice.parts && slice.counts.rejects == 0 &&
           slice.summary.empty_rows == 0 && slice.summary.notes.empty();
  };
  if (slices.size() <= 2 || !std::ranges::all_of(slices, is_plain)) return;
  job.plain_slices.reserve(slices.size());
  for (const SliceResult& slice : slices) job.plain_slices.emplace_back(slice.counts.rows, slice.fingerprint);
  slices = std::vector{slices.front(), slices.back()};
}

void TaskSet::RemoveSources(const std::function<bool(const SourceFile*)>& is_unwanted) {
  for (Job& job : jobs_) {
    if (std::erase_if(job.task, [&](const Slice& slice) { return is_unwanted(slice.file); }) > 0 || job.task.empty())
      job.Discard();
  }
  std::erase_if(jobs_, [](const Job& job) { return job.task.empty(); });
}

Status TaskSet::WriteExactly(std::span<const SourceFile* const> files, const std::set<const SourceFile*>& corrections,
                             LeftOutFiles& left_out) {
  absl::flat_hash_set<const SourceFile*> wanted(files.begin(), files.end());
  std::set<const SourceFile*> misplaced;
  for (const Job& job : jobs_) {
    for (const Slice& slice : job.task) {
      if (job.has_corrections != corrections.contains(slice.file)) misplaced.insert(slice.file);
    }
  }
  RemoveSources([&](const SourceFile* file) { return !wanted.contains(file) || misplaced.contains(file); });
  for (const Job& job : jobs_) {
    for (const Slice& slice : job.task) wanted.erase(slice.file);
  }
  const bool is_one_task = context_.plan.whole || context_.validate_rows.value_or(INT64_MAX) < INT64_MAX;
  if (is_one_task && !wanted.empty()) {
    RemoveSources([](const SourceFile*) { return true; });
    Task& task = jobs_.emplace_back(Task(), !corrections.empty()).task;
    for (const SourceFile* file : files) task.push_back({file});
  } else {
    const size_t workers = shipped_ ? TRY(context_.engine.executor_pool()->executors()->Slots()) : WorkerCount();
    for (const bool corrects : {false, true}) {
      std::vector<const SourceFile*> added;
      std::ranges::copy_if(files, std::back_inserter(added), [&](const SourceFile* file) {
        return wanted.contains(file) && corrections.contains(file) == corrects;
      });
      for (Task& task : PlanTasks(added, std::max<size_t>(workers, 1))) jobs_.push_back({std::move(task), corrects});
    }
  }
  absl::flat_hash_set<const SourceFile*>().swap(wanted);

  while (std::ranges::any_of(jobs_, [](const Job& job) { return !job.result; })) {
    TRY(RunPending());
    TRY(monitor_.CheckCancelled());
    RemoveLeftOut(left_out);
    TRY(CheckResults());
  }
  return {};
}

Status TaskSet::RunPending() {
  std::vector<Job*> pending;
  int64_t bytes = 0;
  for (Job& job : jobs_) {
    if (job.result) continue;
    pending.push_back(&job);
    for (const Slice& slice : job.task) bytes += slice.Bytes();
  }
  monitor_.bytes_done = 0;
  monitor_.bytes_total = bytes;
  if (shipped_) return RunOnExecutors(pending);
  return RunOnThreads(pending);
}

Status TaskSet::RunOnExecutors(std::span<Job* const> pending) {
  std::vector<const Task*> tasks;
  for (const Job* job : pending) tasks.push_back(&job->task);
  std::vector<TaskResult> results = TRY(context_.engine.executor_pool()->Run(*shipped_, context_, tasks, transaction_));
  for (size_t i = 0; i < pending.size(); ++i) Finish(*pending[i], std::move(results[i]));
  monitor_.bytes_done = monitor_.bytes_total.load();
  return {};
}

Status TaskSet::RunOnThreads(std::span<Job* const> pending) {
  if (pending.empty()) return {};
  // For a task's buffers and its open row group. With a smaller share of the memory, fewer run at once.
  constexpr int64_t kTaskBytes = 128 << 20;
  const auto wanted = static_cast<int64_t>(std::min(pending.size(), WorkerCount()));
  const MemoryBudget::Share memory =
      TRY(TRY(MemoryBudget::OfProcess())->Take(kTaskBytes, wanted * kTaskBytes, monitor_));
  // Only later tasks stop for a failure, so that the fault reported is always the first.
  std::atomic<size_t> failed = SIZE_MAX;
  const auto run = [&](size_t index) {
    const auto advance = [&](int64_t read) {
      monitor_.bytes_done += read;
      return !monitor_.cancelled && index < failed;
    };
    if (!advance(0)) return;
    TaskResult result = RunTask(context_, pending[index]->task, advance);
    if (result.error && index < failed) failed = index;
    Finish(*pending[index], std::move(result));
  };
  ParallelFor(pending.size(), run, std::max<int64_t>(*memory / kTaskBytes, 1));
  return {};
}

void TaskSet::RemoveLeftOut(LeftOutFiles& left_out) {
  for (Job& job : jobs_) {
    if (!job.result) continue;
    std::vector<SliceResult>& results = job.result->slices;
    // A file that was passed over at once left nothing in the task's data files, so they stay good.
    size_t kept = 0;
    for (size_t i = 0; i < job.task.size(); ++i) {
      if (i < results.size() && results[i].left_out) {
        left_out.emplace(job.task[i].file, results[i].corruption);
      } else {
        job.task[kept++] = job.task[i];
      }
    }
    job.task.resize(kept);
    std::erase_if(results, [](const SliceResult& result) { return result.left_out; });
    if (job.result->interrupted) job.Discard();
  }
  RemoveSources([&](const SourceFile* file) { return left_out.contains(file); });
}

// A task that starts inside a file has guessed where. Its rows, and its error, count only if the task before agrees.
Status TaskSet::CheckResults() {
  const TaskResult* before = nullptr;
  bool all_done = true;
  for (Job& job : jobs_) {
    ByteRange& range = job.task.front().range;
    if (range.begin > 0 && before != nullptr) {
      const bool was_guessed = !range.first_record;
      range.first_record = before->slices.back().summary.next_record;
      if (job.result && was_guessed && !StandsAt(*job.result, *range.first_record)) job.Discard();
    }
    const bool is_checked = job.result && (range.begin == 0 || before != nullptr);
    if (is_checked && job.result->error && all_done) return std::unexpected(*job.result->error);
    before = is_checked && !job.result->error ? &*job.result : nullptr;
    all_done = all_done && before != nullptr;
  }
  return {};
}

std::vector<Row> TaskSet::Preview() const {
  std::vector<Row> rows;
  for (const Job& job : jobs_) {
    if (job.result) rows.append_range(job.result->preview | std::views::take(kPreviewRows - rows.size()));
  }
  return rows;
}

TaskOutput TaskSet::Output(bool of_corrections) const {
  TaskOutput output;
  for (const Job& job : jobs_) {
    if (job.result && job.has_corrections == of_corrections) output.Add(job.result->output);
  }
  return output;
}

FileResults TaskSet::Results() const {
  FileResults results;
  results.tasks_ = this;
  for (uint32_t index = 0; index < jobs_.size(); ++index) {
    const Job& job = jobs_[index];
    const size_t slices = job.result ? std::max(job.result->slices.size(), job.plain_slices.size()) : 0;
    for (uint32_t slice = 0; slice < slices; ++slice) results.places_.push_back({job.task[slice].file, index, slice});
  }
  if (!std::ranges::is_sorted(results.places_, {}, &FileResults::Place::file))
    std::ranges::stable_sort(results.places_, {}, &FileResults::Place::file);
  return results;
}

std::optional<FileResult> FileResults::Of(const SourceFile* file) const {
  const auto own = std::ranges::equal_range(places_, file, {}, &Place::file);
  if (own.empty()) return std::nullopt;
  FileResult result;
  for (const Place& place : own) {
    const TaskSet::Job& job = tasks_->jobs_[place.job];
    if (!job.plain_slices.empty()) {
      result.rows += job.plain_slices.at(place.slice).first;
      result.fingerprint += job.plain_slices.at(place.slice).second;
      continue;
    }
    const SliceResult* slice = &job.result.value().slices[place.slice];
    result.rows += slice->counts.rows;
    result.rejects += slice->counts.rejects;
    result.empty_rows += slice->summary.empty_rows;
    result.notes.append_range(slice->summary.notes);
    if (slice->parts) result.parts = slice->parts;
    result.fingerprint += slice->fingerprint;
  }
  return result;
}

}  // namespace lakeload
