#include <algorithm>

#include "formats/byte_stream.h"
#include "formats/container/content.h"
#include "formats/source/settled_file.h"
#include "sources/files/fingerprint.h"
#include "sources/files/load.h"
#include "sources/files/recognition.h"

namespace lakeload {
namespace {

bool IsLineEnd(char c, const ReadOptions& options) {
  return options.line_end ? c == *options.line_end : c == '\n' || c == '\r';
}

// Tells, a byte at a time, which line ends also end a record.
class RecordEnds {
 public:
  explicit RecordEnds(const ReadOptions& options) : options_(options) {}

  bool IsEnd(char c) {
    // A CR may be half of a CRLF.
    if (c == options_.line_end.value_or('\n')) return EndLine();
    if (c == '\r') return false;
    if (first_ == '\0') first_ = c;
    if (c != ' ' && c != '\t') last_ = c;
    if (options_.format == FileFormat::kCsv && !std::exchange(is_escaped_, false)) {
      is_escaped_ = is_quoted_ && c == options_.csv.escape && c != options_.csv.quote;
      is_quoted_ ^= c == options_.csv.quote;
    }
    return false;
  }

 private:
  bool EndLine() {
    const char first = std::exchange(first_, '\0');
    const char last = std::exchange(last_, '\0');
    // Where a JSON record takes several lines, all but its first and last are indented.
    if (options_.format == FileFormat::kJson) return last == '}' && first != ' ' && first != '\t';
    return !is_quoted_;
  }

  const ReadOptions& options_;
  // Of the line, without the blanks at its end.
  char first_ = '\0';
  char last_ = '\0';
  bool is_quoted_ = false;
  bool is_escaped_ = false;
};

// `begin` if no whole record lies between the two.
Result<int64_t> EndOfLastRecord(InputFile& file, int64_t begin, int64_t end, const ReadOptions& options) {
  RecordEnds ends(options);
  int64_t last = begin;
  std::string block;
  for (int64_t offset = begin; offset < end; offset += kBlockBytes) {
    block.resize(std::min(kBlockBytes, end - offset));
    block.resize(TRY(file.ReadAt(offset, block)));
    for (size_t i = 0; i < block.size(); ++i) {
      if (ends.IsEnd(block[i])) last = offset + static_cast<int64_t>(i) + 1;
    }
  }
  return last;
}

// Where the record after the first `size` bytes starts. Nothing if their last line goes on.
Result<std::optional<int64_t>> StartAfter(InputFile& file, int64_t size, const ReadOptions& options) {
  std::string around(3, '\0');
  around.resize(TRY(file.ReadAt(size - 1, around)));
  if (around.size() < 2) return std::nullopt;
  if (around.starts_with("\r\n") && !options.line_end) return size + 1;
  if (IsLineEnd(around[0], options)) return size;
  if (!IsLineEnd(around[1], options)) return std::nullopt;
  return size + (around.ends_with("\r\n") && !options.line_end ? 2 : 1);
}

// Where the store cannot tell of writers, a file has to have been still for a while.
bool MayGoOn(Env env, InputFile& input, const SourceFile& file) {
  const bool is_recent = std::abs(env.clock.NowMicros() - file.modified_micros) < kStillMicros;
  if (!file.version.empty()) return file.may_grow && (is_recent || input.IsOpenForWriting() == true);
  return input.info().size > file.size || input.IsOpenForWriting().value_or(is_recent);
}

}  // namespace

bool CanGrow(const ReadOptions& options) {
  return options.format == FileFormat::kJson || (options.format == FileFormat::kText && !options.whole_text) ||
         (options.format == FileFormat::kCsv && options.csv.skip_footer.value_or(0) == 0);
}

Status FindGrowth(Env env, const LoadRequest& request, KnownFile& known) {
  const SourceFile& file = *known.file;
  const ReadOptions& options = request.shape.options;
  if (request.on_change != OnChange::kAppend || request.force || request.marks_loaded || !CanGrow(options)) return {};
  const bool is_new = known.state == FileState::kNew && request.follows_open_files && file.size > 0 &&
                      (file.version.empty() || file.may_grow);
  const bool is_longer = known.state == FileState::kChanged && file.size > known.entry->size && known.entry->size > 0 &&
                         known.entry->parts.empty();
  if (!is_new && !is_longer) return {};

  const std::unique_ptr<InputFile> input = TRY(IfFound(env.storage.OpenListed(file.info()))).value_or(nullptr);
  if (!input || input->info().size < file.size || IdOf(input->info().inode) != IdOf(file.inode)) {
    if (is_longer) known.Unsettle();
    return {};
  }
  const bool is_open = MayGoOn(env, *input, file);
  if (is_new && !is_open) return {};
  if (TRY(Content::IsPacked(*input)) || !TRY(OpenText(*input, options.encoding))->IsSeekable()) return {};
  const int64_t loaded = is_new ? 0 : known.entry->size;
  const std::optional<int64_t> begin = is_new ? 0 : TRY(StartAfter(*input, loaded, options));
  if (!begin) return {};
  const int64_t end = is_open ? TRY(EndOfLastRecord(*input, *begin, file.size, options)) : file.size;
  if (end < *begin || (is_open && end == *begin)) {
    // A file that has moved is recorded as it was, which frees its old path.
    if (is_longer && !known.HasMoved()) known.Unsettle();
    return {};
  }

  // The new records are pinned first: if the old ones are still there afterwards, both are of one file.
  const int64_t tail = BlockStart(*begin);
  Growth growth{*begin, end, 0, TRY(FingerprintOf(*input, tail, end))};
  const int64_t shared = BlockStart(loaded);
  const uint64_t head = TRY(FingerprintOf(*input, 0, shared));
  if (!is_new && head + TRY(FingerprintOf(*input, shared, loaded)) != known.entry->fingerprint) return {};
  growth.head_fingerprint = head + TRY(FingerprintOf(*input, shared, tail));
  known.growth = std::make_unique<const Growth>(growth);
  if (!is_new) known.state = FileState::kGrown;
  return {};
}

}  // namespace lakeload
