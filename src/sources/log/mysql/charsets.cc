#include "sources/log/mysql/charsets.h"

#include "base/text.h"
#include "sources/database/mysql_session.h"

namespace lakeload::binlog {
namespace {

constexpr size_t kMostCharacterBytes = 4;
constexpr size_t kLessonBytes = 512;

}  // namespace

Charset::Charset(std::string name, Ask ask) : name_(std::move(name)), ask_(std::move(ask)) {
  // Such a column can hold any byte, but a query cannot.
  for (int byte = 0; name_ == "ascii" && byte <= UINT8_MAX; ++byte)
    of_one_byte_[byte] = byte < 0x80 ? static_cast<char>(byte) : '?';
}

Status Charset::Append(std::string_view bytes, std::string& out) {
  while (!bytes.empty()) {
    size_t size = AppendKnown(bytes, out);
    if (size == 0) [[unlikely]] {
      TRY(Learn(bytes.substr(0, kLessonBytes)));
      size = AppendKnown(bytes, out);
    }
    // As the server does with a byte that starts no character.
    if (size == 0) out += '?';
    bytes.remove_prefix(std::max<size_t>(size, 1));
  }
  return {};
}

size_t Charset::AppendKnown(std::string_view bytes, std::string& out) const {
  if (const std::string& known = of_one_byte_[static_cast<uint8_t>(bytes[0])]; !known.empty()) {
    out += known;
    return 1;
  }
  for (size_t size = 2; size <= std::min(kMostCharacterBytes, bytes.size()); ++size) {
    const auto known = of_more_bytes_.find(bytes.substr(0, size));
    if (known == of_more_bytes_.end()) continue;
    out += known->second;
    return size;
  }
  return 0;
}

// CONVERT drops a character that was cut off.
Status Charset::Learn(std::string_view bytes) {
  const std::string query = Format(
      "WITH RECURSIVE r (rest) AS (SELECT CONVERT(X'{}' USING {}) UNION ALL SELECT SUBSTRING(rest, 2) FROM r WHERE "
      "CHAR_LENGTH(rest) > 1) SELECT CAST(LEFT(rest, 1) AS BINARY), LEFT(rest, 1) FROM r",
      ToHex(bytes), MysqlSession::Quote(name_));
  for (const TextRow& row : TRY(ask_(query))) {
    const std::string& character = row.at(0);
    (character.size() == 1 ? of_one_byte_[static_cast<uint8_t>(character[0])] : of_more_bytes_[character]) = row.at(1);
  }
  return {};
}

Result<Charset*> Charsets::Of(uint32_t collation) {
  if (const auto known = by_collation_.find(collation); known != by_collation_.end()) return known->second;
  const std::vector<TextRow> found =
      TRY(ask_(Format("SELECT character_set_name FROM information_schema.collations WHERE id = {}", collation)));
  if (found.empty()) return Fail(kDatabaseQueryFailed, "The server lacks the collation {} of its own log.", collation);
  const std::string& name = found[0].at(0);
  const bool is_kept = name == "binary" || name.starts_with("utf8");
  return by_collation_[collation] = is_kept ? nullptr : &by_name_.try_emplace(name, name, ask_).first->second;
}

Result<std::string> Charsets::Convert(uint32_t collation, std::string_view bytes) {
  Charset* charset = TRY(Of(collation));
  if (charset == nullptr) return std::string(bytes);
  std::string text;
  TRY(charset->Append(bytes, text));
  return text;
}

}  // namespace lakeload::binlog
