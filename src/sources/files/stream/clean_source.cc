#include "sources/files/stream/clean_source.h"

#include "base/random.h"
#include "formats/source/file_names.h"
#include "ledger/file_traits.h"
#include "sources/files/fingerprint.h"
#include "storage/path.h"

namespace lakeload {

void SourceCleaner::Note(const FileInfo& file, std::string_view relative, int64_t loaded_micros) {
  if (options_.clean == CleanMode::kOff) return;
  const int64_t latest = context_.env.clock.NowMicros() + kCleanHorizonMicros - options_.retention_micros;
  if (loaded_micros <= latest && noted_.emplace(file.path, StampOf(file)).second)
    waiting_.emplace(loaded_micros + options_.retention_micros, Waiting{file, std::string(relative)});
}

bool SourceCleaner::is_due() const {
  return !waiting_.empty() && waiting_.begin()->first <= context_.env.clock.NowMicros();
}

Status SourceCleaner::Archive(const Waiting& waiting) const {
  Storage& storage = context_.env.storage;
  const FileInfo& file = waiting.file;
  if (file.version.empty()) {
    // What a writer adds after the deletion would be lost.
    const std::unique_ptr<InputFile> input = TRY(IfFound(storage.Open(file.path))).value_or(nullptr);
    if (!input || !IsUnchanged(input->info(), file) || input->IsOpenForWriting() == true) return {};
  } else if (const std::optional<FileInfo> now = TRY(storage.Stat(file.path)); !now || now->version != file.version) {
    return {};
  }
  if (options_.clean == CleanMode::kMove) {
    const std::string to = JoinPath(options_.move_destination.value_or(""), waiting.relative);
    // An archived file is never overwritten. It may be this one, from a run that was killed before it could delete.
    if (!TRY(storage.Stat(to))) {
      TRY(storage.Copy(file.path, to, false));
    } else if (TRY(FingerprintOf(storage, to)) != TRY(FingerprintOf(storage, file.path))) {
      TRY(storage.Copy(file.path, Format("{}.{}", to, NewUuid()), false));
    }
  }
  TRY(storage.DeleteIfUnchanged(file));
  return {};
}

Status SourceCleaner::Clean(const std::function<bool(const FileInfo&)>& is_loaded) {
  std::vector<std::string> failures;
  for (; is_due(); waiting_.erase(waiting_.begin())) {
    TRY(context_.monitor.CheckCancelled());
    const Waiting& next = waiting_.begin()->second;
    const Status cleaned = is_loaded(next.file) ? Archive(next) : Status();
    if (cleaned) {
      noted_.erase({next.file.path, StampOf(next.file)});
    } else {
      // Of the source, users know only the path that they gave.
      failures.push_back(WithShownPath(cleaned.error(), next.file.path, next.relative).error().message);
    }
  }
  NoticeFiles(context_.monitor, failures, "cleanSource left files for the next run");
  return {};
}

}  // namespace lakeload
