#include "formats/source/settled_file.h"

#include <algorithm>

#include "formats/source/file_names.h"
#include "storage/file_view.h"

namespace lakeload {
namespace {

// A source file as its reader is to see it. Readers name a file by its info(), so all of their errors have the path
// that the user gave. A file that may grow meanwhile ends where it was pinned, and whoever reads it checks those bytes
// by their fingerprint.
class SourceView final : public FileView {
 public:
  SourceView(std::unique_ptr<InputFile> file, const SourceFile& source)
      : FileView(*file), file_(std::move(file)), info_(file_->info()), is_pinned_(source.pinned() != nullptr) {
    info_.path = source.shown;
    if (is_pinned_) info_.size = source.pinned()->end.value_or(0);
  }

  [[nodiscard]] const FileInfo& info() const override { return info_; }
  Result<size_t> ReadAt(int64_t offset, std::span<char> into) override {
    if (is_pinned_) into = into.first(std::clamp<int64_t>(info_.size - offset, 0, std::ssize(into)));
    const Result<size_t> size = file_->ReadAt(offset, into);
    return size ? size : WithShownPath(size.error(), file_->info().path, info_.path);
  }
  Result<bool> HasChanged() override { return is_pinned_ && info_.version.empty() ? false : file_->HasChanged(); }

 private:
  std::unique_ptr<InputFile> file_;
  FileInfo info_;
  bool is_pinned_;
};

// Null if the file is gone, or shorter than `size`.
Result<std::unique_ptr<InputFile>> OpenStart(Storage& storage, const SourceFile& file, int64_t size) {
  FileInfo listed = file.info();
  // What it gains after the read does not change its start.
  listed.may_grow = false;
  std::unique_ptr<InputFile> input = TRY(IfFound(storage.OpenListed(listed))).value_or(nullptr);
  return input && input->info().size >= size ? std::move(input) : nullptr;
}

// For a file whose writers cannot be seen. Returns whether it had to wait.
bool WaitUntilStill(Clock& clock, int64_t modified_micros) {
  constexpr int64_t kStillMicros = 2 * kMicrosPerSecond;
  // A time far ahead was set on purpose, or by a clock that waiting would not catch up with.
  const int64_t wait = modified_micros + kStillMicros - clock.NowMicros();
  if (wait <= 0 || wait >= 2 * kStillMicros) return false;
  clock.SleepMicros(std::min(wait, kStillMicros));
  return true;
}

Result<std::unique_ptr<InputFile>> OpenObject(Env env, const SourceFile& file) {
  std::unique_ptr<InputFile> input = TRY(env.storage.OpenListed(file.info()));
  if (input->IsOpenForWriting() == true) return nullptr;
  // A bucket cuts its times to whole seconds.
  const bool has_waited = file.may_grow && WaitUntilStill(env.clock, file.modified_micros + kMicrosPerSecond);
  return has_waited && TRY(input->HasChanged()) ? nullptr : std::move(input);
}

Result<std::unique_ptr<InputFile>> OpenInStorage(Env env, const SourceFile& file, const ListingOptions& options) {
  if (const Sequel* pinned = file.pinned()) return OpenStart(env.storage, file, pinned->end.value_or(0));
  if (file.size == 0) return nullptr;
  if (!file.version.empty()) return OpenObject(env, file);
  Result<std::unique_ptr<InputFile>> opened = env.storage.Open(file.path);
  if (FailedWith(opened, ErrorKind::kPathNotFound) && options.ignore_missing_files != false) return nullptr;
  std::unique_ptr<InputFile> input = TRY(std::move(opened));
  if (!IsUnchanged(input->info(), file)) return nullptr;
  if (const std::optional<bool> has_writer = input->IsOpenForWriting()) return *has_writer ? nullptr : std::move(input);
  WaitUntilStill(env.clock, file.modified_micros);
  return TRY(input->HasChanged()) ? nullptr : std::move(input);
}

}  // namespace

Result<std::unique_ptr<InputFile>> OpenIfSettled(Env env, const SourceFile& file, const ListingOptions& options) {
  Result<std::unique_ptr<InputFile>> input = OpenInStorage(env, file, options);
  if (!input) return WithShownPath(input.error(), file.path, file.shown);
  if (!*input) return nullptr;
  return std::make_unique<SourceView>(*std::move(input), file);
}

Result<std::unique_ptr<InputFile>> SliceOpener::Next() {
  constexpr size_t kMostFiles = 48;
  constexpr int64_t kMostBytes = 16 << 20;
  while (ahead_.size() < std::min(rest_.size(), kMostFiles) && ahead_bytes_ < kMostBytes) {
    const Slice& slice = rest_[ahead_.size()];
    // A file on a disk may still change, so it is opened in its turn.
    if (slice.file->version.empty()) break;
    const std::unique_ptr<InputFile>& input = ahead_.emplace_back(TRY(OpenIfSettled(env_, *slice.file, options_)));
    if (input) input->WillRead(slice.range.begin, slice.range.end);
    ahead_bytes_ += slice.Bytes();
  }
  const Slice& slice = rest_.front();
  rest_ = rest_.subspan(1);
  if (ahead_.empty()) return OpenIfSettled(env_, *slice.file, options_);
  std::unique_ptr<InputFile> input = std::move(ahead_.front());
  ahead_.pop_front();
  ahead_bytes_ -= slice.Bytes();
  return input;
}

}  // namespace lakeload
