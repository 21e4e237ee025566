#include "delta/deletion_vector.h"

#include <roaring/roaring64.h>
#include <zlib.h>

#include <memory>
#include <utility>

#include <algorithm>
#include <nlohmann/json.hpp>
#include "base/random.h"
#include "base/text.h"
#include "delta/data_files.h"
#include "delta/features.h"
#include "delta/properties.h"
#include "storage/path.h"

namespace lakeload {
namespace {

using Bitmap = std::shared_ptr<roaring64_bitmap_t>;

constexpr size_t kWordBytes = 4;
constexpr std::string_view kPortableMagic = "\xD1\xD3\x39\x64";
// Of Z85, which spells each word in five.
constexpr std::string_view kDigits =
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";
constexpr size_t kWordDigits = 5;

void AppendBigEndian(uint64_t word, std::string& bytes) {
  for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(word >> shift);
}

uint32_t Checksum(std::string_view bytes) {
  return static_cast<uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

std::string VectorFileName(std::string_view uuid_bytes) {
  std::string uuid = ToHex(uuid_bytes);
  for (const size_t dash : {8UZ, 13UZ, 18UZ, 23UZ}) uuid.insert(dash, "-");
  return Format("deletion_vector_{}.bin", uuid);
}

Failure Damaged(std::string_view name, std::string_view why) {
  return Fail("DELTA_DELETION_VECTOR_CORRUPT", "The deletion vector {} is damaged: {}. Restore it from a backup.", name,
              why);
}

std::optional<std::string> DecodeZ85(std::string_view text) {
  if (text.size() % kWordDigits != 0 || text.find_first_not_of(kDigits) != std::string_view::npos) return std::nullopt;
  std::string bytes;
  for (; !text.empty(); text.remove_prefix(kWordDigits)) {
    uint64_t word = 0;
    for (const char digit : text.substr(0, kWordDigits)) word = (word * kDigits.size()) + kDigits.find(digit);
    if (word > UINT32_MAX) return std::nullopt;
    AppendBigEndian(word, bytes);
  }
  return bytes;
}

uint32_t BigEndianWord(std::string_view bytes) {
  uint32_t word = 0;
  for (const char byte : bytes.substr(0, kWordBytes)) word = (word << 8U) | static_cast<uint8_t>(byte);
  return word;
}

std::string EncodeZ85(std::string_view bytes) {
  std::string text;
  for (; !bytes.empty(); bytes.remove_prefix(kWordBytes)) {
    std::string digits;
    for (size_t word = BigEndianWord(bytes); digits.size() < kWordDigits; word /= kDigits.size())
      digits += kDigits[word % kDigits.size()];
    text.append(digits.rbegin(), digits.rend());
  }
  return text;
}

// In its file, which starts with a version byte, a vector lies between its size and its checksum.
Result<std::string> ReadFramed(Storage& storage, const std::string& path, const DeletionVector& vector) {
  const std::unique_ptr<InputFile> file = TRY(IfFound(storage.Open(path))).value_or(nullptr);
  if (!file) {
    return Fail({"FAILED_READ_FILE.FILE_NOT_EXIST", ErrorKind::kDataFileMissing},
                "The deletion vector {} is gone. VACUUM deletes the files of old versions.", path);
  }
  const int64_t offset = vector.offset.value_or(1);
  const auto size = static_cast<uint32_t>(vector.size_in_bytes);
  const size_t framed_size = size + (2 * kWordBytes);
  if (offset < 0 || std::cmp_greater(offset + framed_size, file->info().size)) return Damaged(path, "it is cut short");
  std::string framed(framed_size, '\0');
  if (TRY(file->ReadAt(offset, framed)) != framed_size || BigEndianWord(framed) != size)
    return Damaged(path, "its size is not the one in the log");
  std::string bytes = framed.substr(kWordBytes, size);
  if (Checksum(bytes) != BigEndianWord(framed.substr(kWordBytes + size))) return Damaged(path, "its checksum is wrong");
  return bytes;
}

Result<Bitmap> ParseBitmap(std::string_view bytes, int64_t cardinality, std::string_view name) {
  if (!bytes.starts_with(kPortableMagic)) return Damaged(name, "it is not in the portable format");
  bytes.remove_prefix(kPortableMagic.size());
  roaring64_bitmap_t* parsed = roaring64_bitmap_portable_deserialize_safe(bytes.data(), bytes.size());
  if (parsed == nullptr) return Damaged(name, "it is no bitmap");
  Bitmap bitmap(parsed, roaring64_bitmap_free);
  const char* reason = "";
  if (!roaring64_bitmap_internal_validate(parsed, &reason)) return Damaged(name, reason);
  if (std::cmp_not_equal(roaring64_bitmap_get_cardinality(parsed), cardinality))
    return Damaged(name, "its count of rows is not the one in the log");
  return bitmap;
}

Result<Bitmap> ReadBitmap(Storage& storage, const std::string& location, const AddFile& file) {
  if (!file.deletion_vector) return Bitmap(roaring64_bitmap_create(), roaring64_bitmap_free);
  const DeletionVector& vector = *file.deletion_vector;
  if (const std::optional<std::string> logged = TRY(DeletionVectorPath(vector))) {
    const std::string path = ResolveFilePath(location, *logged);
    return ParseBitmap(TRY(ReadFramed(storage, path, vector)), vector.cardinality, path);
  }
  return ParseBitmap(DecodeZ85(vector.path_or_inline).value_or(""), vector.cardinality, "of " + file.path);
}

// The bounds may now be wider than the rows. The text is edited, as parsing it would round long decimals.
std::string WithWideBounds(const std::optional<std::string>& statistics, int64_t rows) {
  const auto parse = [](const std::string& text) { return nlohmann::json::parse(text, nullptr, false); };
  std::string text = ReplaceAll(statistics.value_or(""), R"("tightBounds":true)", R"("tightBounds":false)");
  if (const nlohmann::json given = parse(text); given.contains("numRecords") && !given.contains("tightBounds"))
    text.insert(text.rfind('}'), R"(,"tightBounds":false)");
  const nlohmann::json edited = parse(text);
  if (edited.contains("numRecords") && edited["tightBounds"] == false) return text;
  return Format(R"({{"numRecords":{},"tightBounds":false}})", rows);
}

}  // namespace

Result<std::optional<std::string>> DeletionVectorPath(const std::optional<DeletionVector>& vector) {
  constexpr size_t kUuidDigits = 20;
  if (!vector || vector->storage_type == "i") return std::nullopt;
  const std::string& text = vector->path_or_inline;
  if (vector->storage_type == "p") return text;
  const size_t prefix = text.size() - std::min(text.size(), kUuidDigits);
  const std::optional<std::string> bytes = DecodeZ85(text.substr(prefix));
  if (vector->storage_type != "u" || text.size() < kUuidDigits || !bytes)
    return Damaged(Quoted(text), "it names no file");
  return EncodeFilePath(Format("{}{}{}", text.substr(0, prefix), prefix > 0 ? "/" : "", VectorFileName(*bytes)));
}

Result<IsRowDeleted> ReadDeletionVector(Storage& storage, const std::string& location, const AddFile& file) {
  if (!file.deletion_vector) return IsRowDeleted();
  const Bitmap bitmap = TRY(ReadBitmap(storage, location, file));
  // Rows are asked for in order, so the context nearly always has the right part of the bitmap at hand.
  return [bitmap, context = roaring64_bulk_context_t()](int64_t row) mutable {
    return roaring64_bitmap_contains_bulk(bitmap.get(), &context, static_cast<uint64_t>(row));
  };
}

bool WritesDeletionVectors(const Snapshot& table) {
  return BooleanProperty(table.metadata().configuration, "delta.enableDeletionVectors") == true &&
         std::ranges::contains(TableFeatures(table.protocol()), "deletionVectors");
}

DeletionVectorWriter::DeletionVectorWriter(Storage& storage, std::string location)
    : storage_(storage), location_(std::move(location)), content_("\x01") {
  for (int word = 0; word < 4; ++word) AppendBigEndian(RandomBits(), uuid_bytes_);
}

Result<AddFile> DeletionVectorWriter::Hide(AddFile file, int64_t rows, const std::vector<bool>& gone) {
  const Bitmap bitmap = TRY(ReadBitmap(storage_, location_, file));
  roaring64_bulk_context_t context{};
  for (size_t row = 0; row < gone.size(); ++row) {
    if (gone[row]) roaring64_bitmap_add_bulk(bitmap.get(), &context, row);
  }
  roaring64_bitmap_run_optimize(bitmap.get());
  std::string bytes(kPortableMagic);
  bytes.resize(bytes.size() + roaring64_bitmap_portable_size_in_bytes(bitmap.get()));
  roaring64_bitmap_portable_serialize(bitmap.get(), &bytes[kPortableMagic.size()]);
  if (content_.size() + bytes.size() > INT32_MAX)
    return Fail("DELTA_DELETION_VECTOR_SIZE_MISMATCH", "A change's deletion vectors are limited to 2 GB. Divide it.");
  file.deletion_vector = {"u", EncodeZ85(uuid_bytes_), static_cast<int32_t>(content_.size()),
                          static_cast<int32_t>(bytes.size()),
                          static_cast<int64_t>(roaring64_bitmap_get_cardinality(bitmap.get()))};
  file.stats = WithWideBounds(file.stats, rows);
  file.data_change = true;
  AppendBigEndian(bytes.size(), content_);
  content_ += bytes;
  AppendBigEndian(Checksum(bytes), content_);
  return file;
}

Status DeletionVectorWriter::Finish() {
  const std::unique_ptr<OutputFile> file = TRY(storage_.Create(path()));
  TRY(file->Append(content_));
  return file->Close();
}

std::string DeletionVectorWriter::path() const { return JoinPath(location_, VectorFileName(uuid_bytes_)); }

}  // namespace lakeload
