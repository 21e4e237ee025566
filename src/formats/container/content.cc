#include "formats/container/content.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "formats/container/compressed_file.h"
#include "formats/container/spooled_file.h"
#include "formats/read_fault.h"

namespace lakeload {
namespace {

// One header of a tar.
constexpr size_t kHeadBytes = 512;

Result<std::string> HeadOf(InputFile& file) {
  std::string head(kHeadBytes, '\0');
  head.resize(TRY(file.ReadAt(0, head)));
  return head;
}

// Spares text the cost of asking libarchive. A tar's header has NULs, and the others start with a byte that is rare in
// text. A file of zeros would pass for an empty tar.
bool MayBePacked(std::string_view head) {
  constexpr size_t kFirstBytes = 16;
  const auto is_rare = [](unsigned char c) { return c < '\t' || c == 0x1F || c == 0xFD; };
  return (head.contains('\0') || std::ranges::any_of(head.substr(0, kFirstBytes), is_rare)) &&
         head.find_first_not_of('\0') != std::string_view::npos;
}

// Gives the first bytes again without reading them, as the readers of text look there for a byte-order mark.
class FileWithHead final : public FileView {
 public:
  FileWithHead(InputFile& file, std::string_view head) : FileView(file), size_(head.copy(head_.data(), kBytes)) {}

  Result<size_t> ReadAt(int64_t offset, std::span<char> into) override {
    if (offset > 0 || into.size() > size_) return FileView::ReadAt(offset, into);
    std::ranges::copy_n(head_.begin(), std::ssize(into), into.begin());
    return into.size();
  }

 private:
  static constexpr size_t kBytes = 8;

  std::array<char, kBytes> head_{};
  size_t size_;
};

bool DecoderAccepts(Compression compression, std::string_view head) {
  // These two decoders find no fault in less than a whole header.
  if ((compression == Compression::kGzip || compression == Compression::kXz) && !MayBePacked(head)) return false;
  constexpr size_t kSignatureBytes = 12;
  head = head.substr(0, kSignatureBytes);
  std::array<char, 64> output{};
  std::span<char> room = output;
  const std::unique_ptr<Decompressor> decoder = Decompressor::For(compression);
  decoder->Reset();
  return decoder->Expand(head, room) != Decompressor::Outcome::kDamaged;
}

Result<Packing> PackingOf(InputFile& file, std::string_view head) {
  // libarchive expands 64 KB to be sure, which would double the time of a small file whose name is right.
  const std::optional<Compression> named = CompressionOfFileName(file.info().path);
  if (named && DecoderAccepts(*named, head)) return Packing{named};
  return MayBePacked(head) ? IdentifyPacking(OpenBytes(file), file.info().path) : Packing();
}

Result<Content::Kind> KindOfZip(InputFile& file, std::string_view what) {
  const std::unique_ptr<Archive> archive = TRY(Archive::OpenZip(file, what));
  bool has_mimetype = false;
  while (const std::optional<Archive::Member> member = TRY(archive->Next())) {
    if (EqualsIgnoreCase(member->path, "[Content_Types].xml") || member->path == "_rels/.rels")
      return Content::Kind::kOffice;
    has_mimetype |= member->path == "mimetype";
    if (has_mimetype && member->path == "content.xml") return Content::Kind::kOpenDocument;
  }
  return Content::Kind::kZip;
}

}  // namespace

Result<bool> Content::IsPacked(InputFile& file) {
  const Packing packing = TRY(PackingOf(file, TRY(HeadOf(file))));
  return packing.compression || packing.archive;
}

Result<Content> Content::Of(InputFile& file, bool as_text) {
  Content content(file);
  TRY(content.Unwrap(as_text));
  if (content.head_.starts_with("\xD0\xCF\x11\xE0")) content.kind_ = Kind::kOldOffice;
  if (content.kind_ == Kind::kZip) {
    const bool is_named_workbook = ToLower(file.info().path).ends_with(".xlsx");
    content.kind_ = TRY(KindOfZip(content.file(), is_named_workbook ? "an xlsx workbook" : "a zip archive"));
  }
  content.is_compressed_ = !content.layers_.empty();
  if (as_text && !content.is_compressed_)
    content.file_ = content.layers_.emplace_back(std::make_unique<FileWithHead>(file, content.head_)).get();
  return content;
}

Status Content::Unwrap(bool as_text) {
  // A download may compress a compressed file once more.
  constexpr int kMostCompressions = 2;
  for (int compressions = 0;; ++compressions) {
    const FileInfo& info = file_->info();
    head_ = TRY(HeadOf(*file_));
    const Packing packing = TRY(PackingOf(*file_, head_));
    if (packing.archive) kind_ = packing.archive == ArchiveKind::kTar ? Kind::kTar : Kind::kZip;
    if (!packing.compression) return {};
    if (compressions == kMostCompressions)
      return Fail(kDamagedFile, "Cannot read {}: it is compressed more than twice.", info.path);

    auto owned = std::make_unique<CompressedFile>(*file_, *packing.compression);
    CompressedFile& compressed = *owned;
    file_ = layers_.emplace_back(std::move(owned)).get();
    head_ = TRY(compressed.Peek()).substr(0, kHeadBytes);
    const Packing inner = MayBePacked(head_) ? TRY(IdentifyPacking(compressed.Expand(), info.path)) : Packing();
    if (inner.archive == ArchiveKind::kTar) kind_ = Kind::kTar;
    if (kind_ == Kind::kTar || (as_text && !inner.compression && !inner.archive)) return {};

    auto spooled = std::make_unique<SpooledFile>(FileInfo{.path = info.path, .modified_micros = info.modified_micros},
                                                 *streams_.emplace_back(compressed.Expand()));
    TRY(spooled->Fill());
    file_ = layers_.emplace_back(std::move(spooled)).get();
    if (!inner.compression && !inner.archive) return {};
  }
}

Result<std::unique_ptr<Archive>> Content::OpenArchive() const {
  if (kind_ == Kind::kZip) return Archive::OpenZip(*file_);
  auto* const compressed = dynamic_cast<CompressedFile*>(file_);
  return Archive::OpenTar(compressed != nullptr ? compressed->Expand() : OpenBytes(*file_), file_->info().path);
}

}  // namespace lakeload
