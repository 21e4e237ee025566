#include "sources/kinesis/aggregate.h"

#include <openssl/evp.h>

#include <array>
#include <cstdint>

#include "base/text.h"

namespace lakeload {
namespace {

constexpr std::string_view kMagic = "\xF3\x89\x9A\xC2";
constexpr size_t kDigestBytes = 16;

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

constexpr uint64_t Tag(uint64_t number, WireType type) { return (number << 3U) | type; }

struct ProtoField {
  uint64_t tag = 0;
  uint64_t number = 0;
  std::string_view bytes;
};

bool TakeVarint(std::string_view& rest, uint64_t& value) {
  value = 0;
  for (unsigned shift = 0; shift < 64 && !rest.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(rest[0]);
    rest.remove_prefix(1);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

bool TakeField(std::string_view& rest, ProtoField& field) {
  if (!TakeVarint(rest, field.tag)) return false;
  uint64_t size = 0;
  switch (field.tag & 7U) {
    case kVarint: return TakeVarint(rest, field.number);
    case kFixed64: size = 8; break;
    case kFixed32: size = 4; break;
    case kBytes:
      if (!TakeVarint(rest, size)) return false;
      break;
    default: return false;
  }
  if (size > rest.size()) return false;
  field.bytes = rest.substr(0, size);
  rest.remove_prefix(size);
  return true;
}

std::optional<UserRecord> ParseRecord(std::string_view message, std::span<const std::string_view> keys) {
  uint64_t key = keys.size();
  std::optional<std::string_view> data;
  for (ProtoField field; !message.empty();) {
    if (!TakeField(message, field)) return std::nullopt;
    if (field.tag == Tag(1, kVarint)) key = field.number;
    if (field.tag == Tag(3, kBytes)) data = field.bytes;
  }
  if (!data || key >= keys.size() || FindInvalidUtf8(keys[key])) return std::nullopt;
  return UserRecord{keys[key], *data};
}

bool HasDigest(std::string_view message, std::string_view wanted) {
  std::array<unsigned char, kDigestBytes> digest{};
  return EVP_Digest(message.data(), message.size(), digest.data(), nullptr, EVP_md5(), nullptr) == 1 &&
         std::string_view(reinterpret_cast<const char*>(digest.data()), digest.size()) == wanted;
}

}  // namespace

std::optional<std::vector<UserRecord>> SplitAggregate(std::string_view bytes) {
  if (!bytes.starts_with(kMagic) || bytes.size() <= kMagic.size() + kDigestBytes) return std::nullopt;
  std::string_view message = bytes.substr(kMagic.size(), bytes.size() - kMagic.size() - kDigestBytes);
  if (!HasDigest(message, bytes.substr(bytes.size() - kDigestBytes))) return std::nullopt;
  std::vector<std::string_view> keys;
  std::vector<std::string_view> packed;
  for (ProtoField field; !message.empty();) {
    if (!TakeField(message, field)) return std::nullopt;
    if (field.tag == Tag(1, kBytes)) keys.push_back(field.bytes);
    if (field.tag == Tag(3, kBytes)) packed.push_back(field.bytes);
  }
  std::vector<UserRecord> records;
  for (const std::string_view one : packed) {
    const std::optional<UserRecord> record = ParseRecord(one, keys);
    if (!record) return std::nullopt;
    records.push_back(*record);
  }
  if (records.empty()) return std::nullopt;
  return records;
}

}  // namespace lakeload
