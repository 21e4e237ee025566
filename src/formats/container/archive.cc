#include "formats/container/archive.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <clocale>

#include "base/byte_buffer.h"
#include "base/text.h"
#include "formats/read_fault.h"

namespace lakeload {
namespace {

constexpr int64_t kTarBlockBytes = 512;

// libarchive gives names in the encoding of the thread's locale, and none that the locale cannot spell.
class Utf8Locale {
 public:
  Utf8Locale() {
    static auto* const kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    before_ = uselocale(kUtf8);
  }
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() { uselocale(before_); }

 private:
  locale_t before_;
};

class Reader : public Archive {
 public:
  // Errors begin with "Cannot read" and the subject.
  explicit Reader(std::string subject) : subject_(std::move(subject)) {}

  [[nodiscard]] archive* handle() const { return archive_.get(); }

  Status Open() {
    const Utf8Locale locale;
    archive_read_set_callback_data(handle(), this);
    archive_read_set_read_callback(handle(), [](archive*, void* data, const void** block) -> la_ssize_t {
      Reader& self = *static_cast<Reader*>(data);
      const Result<std::string_view> bytes = self.NextBlock();
      if (!bytes) {
        self.read_error_ = bytes.error();
        return ARCHIVE_FATAL;
      }
      *block = bytes->data();
      return std::ssize(*bytes);
    });
    return archive_read_open1(handle()) == ARCHIVE_OK ? Status() : LibraryFailure();
  }

  Result<std::optional<Member>> Next() override {
    const Utf8Locale locale;
    while (true) {
      archive_entry* entry = nullptr;
      const int outcome = archive_read_next_header(handle(), &entry);
      if (outcome == ARCHIVE_EOF) return CheckEnd().transform([] { return std::optional<Member>(); });
      if (outcome != ARCHIVE_OK && outcome != ARCHIVE_WARN) return LibraryFailure();
      const char* const path = archive_entry_pathname(entry);
      if (path == nullptr) return Damaged("the name of a member cannot be read");
      const bool is_link = archive_entry_filetype(entry) == AE_IFLNK || archive_entry_hardlink(entry) != nullptr;
      if (is_link || archive_entry_filetype(entry) == AE_IFREG)
        return Member{path, archive_entry_size(entry), is_link, archive_entry_is_encrypted(entry) != 0};
    }
  }

  Result<size_t> Read(std::span<char> into) override {
    size_t filled = 0;
    while (filled < into.size()) {
      const la_ssize_t size = archive_read_data(handle(), into.data() + filled, into.size() - filled);
      if (size < 0) return LibraryFailure();
      if (size == 0) break;
      filled += static_cast<size_t>(size);
    }
    return filled;
  }

 protected:
  // Valid until the next call. Empty at the end.
  virtual Result<std::string_view> NextBlock() = 0;
  virtual Status CheckEnd() { return {}; }

  [[nodiscard]] Failure Damaged(std::string_view why) const {
    return Fail(kDamagedFile, "Cannot read {}: {}.", subject_, why);
  }

 private:
  [[nodiscard]] Failure LibraryFailure() const {
    if (read_error_) return Failure(*read_error_);
    const char* const text = archive_error_string(handle());
    std::string_view message = Trim(text != nullptr ? text : "");
    message = message.substr(0, FindInvalidUtf8(message).value_or(message.size()));
    if (message.starts_with("Unsupported")) return Damaged(message);
    return Damaged(message.empty() ? "it is damaged or cut off" : Format("it is damaged or cut off ({})", message));
  }

  std::string subject_;
  std::optional<Error> read_error_;
  std::unique_ptr<archive, int (*)(archive*)> archive_{archive_read_new(), archive_read_free};
};

class StreamReader final : public Reader {
 public:
  StreamReader(std::unique_ptr<ByteStream> bytes, std::string subject, size_t block_bytes)
      : Reader(std::move(subject)), bytes_(std::move(bytes)), block_bytes_(block_bytes) {}

 private:
  Result<std::string_view> NextBlock() override {
    char* const room = block_.Room(block_bytes_);
    return std::string_view(room, TRY(bytes_->Read({room, block_bytes_})));
  }

  // libarchive accepts a tar that stops between two members, but a whole one ends with blocks of zeros.
  Status CheckEnd() override {
    const int64_t after_members = archive_filter_bytes(handle(), 0) - archive_read_header_position(handle());
    return after_members >= kTarBlockBytes ? Status() : Damaged("it is cut off");
  }

  std::unique_ptr<ByteStream> bytes_;
  size_t block_bytes_;
  ByteBuffer block_;
};

class ZipReader final : public Reader {
 public:
  ZipReader(InputFile& file, std::string_view what) : Reader(Format("{} as {}", file.info().path, what)), file_(file) {
    // The reader that goes by the directory at the end does not know an archive without members.
    constexpr int64_t kEmptyZipBytes = 22;
    if (file.info().size == kEmptyZipBytes) archive_read_support_format_zip_streamable(handle());
    archive_read_support_format_zip_seekable(handle());
    archive_read_set_seek_callback(handle(), [](archive*, void* data, la_int64_t offset, int whence) {
      return static_cast<ZipReader*>(static_cast<Reader*>(data))->Seek(offset, whence);
    });
  }

 private:
  // Reads whole blocks, so that the file's fingerprint needs no pass of its own.
  Result<std::string_view> NextBlock() override {
    const int64_t start = position_ / kBlockBytes * kBlockBytes;
    if (start != block_start_) {
      block_.Resize(0);
      block_.Resize(TRY(file_.ReadAt(start, {block_.Room(kBlockBytes), kBlockBytes})));
      block_start_ = start;
    }
    const std::string_view rest = block_.view().substr(std::min<size_t>(position_ - start, block_.size()));
    position_ += std::ssize(rest);
    return rest;
  }

  la_int64_t Seek(int64_t offset, int whence) {
    if (whence != SEEK_SET) offset += whence == SEEK_CUR ? position_ : file_.info().size;
    return offset < 0 ? ARCHIVE_FATAL : position_ = offset;
  }

  InputFile& file_;
  int64_t position_ = 0;
  int64_t block_start_ = -1;
  ByteBuffer block_;
};

}  // namespace

Result<Packing> IdentifyPacking(std::unique_ptr<ByteStream> bytes, const std::string& name) {
  constexpr size_t kProbeBytes = 4 << 10;
  StreamReader reader(std::move(bytes), name, kProbeBytes);
  archive* const handle = reader.handle();
  for (const auto support :
       {archive_read_support_filter_gzip, archive_read_support_filter_zstd, archive_read_support_filter_bzip2,
        archive_read_support_filter_xz, archive_read_support_format_tar, archive_read_support_format_zip_streamable,
        archive_read_support_format_raw})
    support(handle);
  TRY(reader.Open());
  // The last filter is the file itself, and the one before it the outermost compression.
  switch (archive_filter_code(handle, std::max(archive_filter_count(handle) - 2, 0))) {
    case ARCHIVE_FILTER_GZIP: return Packing{Compression::kGzip};
    case ARCHIVE_FILTER_ZSTD: return Packing{Compression::kZstd};
    case ARCHIVE_FILTER_BZIP2: return Packing{Compression::kBzip2};
    case ARCHIVE_FILTER_XZ: return Packing{Compression::kXz};
    default: break;
  }
  // The format shows once a header was tried. Damage is for whoever reads the archive to report.
  std::ignore = reader.Next();
  switch (archive_format(handle) & ARCHIVE_FORMAT_BASE_MASK) {
    case ARCHIVE_FORMAT_TAR: return Packing{.archive = ArchiveKind::kTar};
    case ARCHIVE_FORMAT_ZIP: return Packing{.archive = ArchiveKind::kZip};
    default: return Packing();
  }
}

Result<std::unique_ptr<Archive>> Archive::OpenZip(InputFile& file, std::string_view what) {
  auto reader = std::make_unique<ZipReader>(file, what);
  TRY(reader->Open());
  return reader;
}

Result<std::unique_ptr<Archive>> Archive::OpenTar(std::unique_ptr<ByteStream> bytes, const std::string& name) {
  auto reader = std::make_unique<StreamReader>(std::move(bytes), name + " as a tar archive", kBlockBytes);
  archive_read_support_format_tar(reader->handle());
  // So no archive that was appended is lost, and the checksum at the end of a compressed one is reached.
  archive_read_set_format_option(reader->handle(), "tar", "read_concatenated_archives", "1");
  TRY(reader->Open());
  return reader;
}

}  // namespace lakeload
