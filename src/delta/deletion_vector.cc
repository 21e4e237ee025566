#include "delta/deletion_vector.h"

#include <roaring/roaring64.h>
#include <zlib.h>

#include <memory>
#include <utility>

#include "base/text.h"
#include "delta/data_files.h"

namespace lakeload {
namespace {

constexpr size_t kWordBytes = 4;

Failure Damaged(std::string_view name, std::string_view why) {
  return Fail("DELTA_DELETION_VECTOR_CORRUPT", "The deletion vector {} is damaged: {}. Restore it from a backup.", name,
              why);
}

std::optional<std::string> DecodeZ85(std::string_view text) {
  constexpr std::string_view kDigits =
      "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";
  constexpr size_t kWordDigits = 5;
  if (text.size() % kWordDigits != 0 || text.find_first_not_of(kDigits) != std::string_view::npos) return std::nullopt;
  std::string bytes;
  for (; !text.empty(); text.remove_prefix(kWordDigits)) {
    uint64_t word = 0;
    for (const char digit : text.substr(0, kWordDigits)) word = (word * kDigits.size()) + kDigits.find(digit);
    if (word > UINT32_MAX) return std::nullopt;
    for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(word >> shift);
  }
  return bytes;
}

uint32_t BigEndianWord(std::string_view bytes) {
  uint32_t word = 0;
  for (const char byte : bytes.substr(0, kWordBytes)) word = (word << 8U) | static_cast<uint8_t>(byte);
  return word;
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
  if (crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), size) != BigEndianWord(framed.substr(kWordBytes + size)))
    return Damaged(path, "its checksum is wrong");
  return bytes;
}

Result<IsRowDeleted> ParseBitmap(std::string_view bytes, int64_t cardinality, std::string_view name) {
  constexpr std::string_view kPortableMagic = "\xD1\xD3\x39\x64";
  if (!bytes.starts_with(kPortableMagic)) return Damaged(name, "it is not in the portable format");
  bytes.remove_prefix(kPortableMagic.size());
  roaring64_bitmap_t* parsed = roaring64_bitmap_portable_deserialize_safe(bytes.data(), bytes.size());
  if (parsed == nullptr) return Damaged(name, "it is no bitmap");
  const std::shared_ptr<roaring64_bitmap_t> bitmap(parsed, roaring64_bitmap_free);
  const char* reason = "";
  if (!roaring64_bitmap_internal_validate(parsed, &reason)) return Damaged(name, reason);
  if (std::cmp_not_equal(roaring64_bitmap_get_cardinality(parsed), cardinality))
    return Damaged(name, "its count of rows is not the one in the log");
  return [bitmap](int64_t row) { return roaring64_bitmap_contains(bitmap.get(), static_cast<uint64_t>(row)); };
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
  std::string uuid = ToHex(*bytes);
  for (const size_t dash : {8UZ, 13UZ, 18UZ, 23UZ}) uuid.insert(dash, "-");
  return EncodeFilePath(Format("{}{}deletion_vector_{}.bin", text.substr(0, prefix), prefix > 0 ? "/" : "", uuid));
}

Result<IsRowDeleted> ReadDeletionVector(Storage& storage, const std::string& location, const AddFile& file) {
  if (!file.deletion_vector) return IsRowDeleted();
  const DeletionVector& vector = *file.deletion_vector;
  if (const std::optional<std::string> logged = TRY(DeletionVectorPath(vector))) {
    const std::string path = ResolveFilePath(location, *logged);
    return ParseBitmap(TRY(ReadFramed(storage, path, vector)), vector.cardinality, path);
  }
  return ParseBitmap(DecodeZ85(vector.path_or_inline).value_or(""), vector.cardinality, "of " + file.path);
}

}  // namespace lakeload
