#include "sources/log/postgresql/values.h"

#include <charconv>

#include "base/text.h"
#include "sources/log/change_blocks.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

using enum TypeKind;

constexpr uint32_t kArrayOfBoxes = 1020;

std::string_view BytesOf(std::string_view text, std::string& bytes) {
  const auto digit = [](char c) { return (c & 0xF) + (c > '9' ? 9 : 0); };
  bytes.clear();
  // After `\x`.
  for (size_t at = 2; at + 1 < text.size(); at += 2)
    bytes += static_cast<char>((digit(text[at]) << 4) | digit(text[at + 1]));
  return bytes;
}

// The infinities become the ends of time, as read_database has them.
std::string_view TimeOf(std::string_view text, TypeKind kind, bool has_zone, std::string& made) {
  if (text.ends_with("infinity")) {
    made = text[0] == '-' ? "0001-01-01" : "9999-12-31";
    if (kind == kTimestamp) made += text[0] == '-' ? " 00:00:00" : " 23:59:59.999";
    if (has_zone) made += 'Z';
    return made;
  }
  if (text.ends_with(" BC")) {
    int year = 0;
    const char* rest = std::from_chars(text.begin(), text.end(), year).ptr;
    // 1 BC is the year 0.
    made = Format("-{:04}{}", year - int64_t{1}, std::string_view(rest, std::max(rest, text.end() - 3)));
    return made;
  }
  if (!text.ends_with("+00")) return text;
  made = text.substr(0, text.size() - 3);
  made += 'Z';
  return made;
}

}  // namespace

PgCellMaker::PgCellMaker(const RemoteColumn& column, uint32_t type_id)
    : is_array_(column.type.Is(kArray)),
      kind_(is_array_ ? ItemType(column.type, 0).kind() : column.type.kind()),
      has_zone_(column.has_zone),
      separator_(type_id == kArrayOfBoxes ? ';' : ',') {}

bool PgCellMaker::keeps_texts() const {
  return !is_array_ && kind_ != kBinary && kind_ != kDate && kind_ != kTimestamp && kind_ != kBoolean;
}

std::string_view PgCellMaker::CellOf(std::string_view text) {
  if (!is_array_) return Scalar(text, cell_);
  return MakeArray(text) ? cell_ : text;
}

std::string_view PgCellMaker::Scalar(std::string_view text, std::string& made) const {
  if (kind_ == kBinary) return BytesOf(text, made);
  if (kind_ == kBoolean) return text == "t" ? "true" : "false";
  return kind_ == kDate || kind_ == kTimestamp ? TimeOf(text, kind_, has_zone_, made) : text;
}

// As `{1,NULL,"a \"b\""}`, perhaps after bounds such as `[0:2]=`.
bool PgCellMaker::MakeArray(std::string_view text) {
  const size_t open = text.find('{');
  if (open == std::string_view::npos || !text.ends_with('}')) return false;
  cell_ = kArrayMark;
  std::string element;
  std::string made;
  for (size_t at = open + 1; at + 1 < text.size(); ++at) {
    if (text[at] == '{') return false;
    const bool is_quoted = text[at] == '"';
    element.clear();
    for (at += is_quoted ? 1 : 0; at + 1 < text.size() && text[at] != (is_quoted ? '"' : separator_); ++at) {
      if (text[at] == '\\') ++at;
      element += text[at];
    }
    at += is_quoted ? 1 : 0;
    AppendCell(!is_quoted && element == "NULL" ? std::string_view() : Scalar(element, made), cell_);
  }
  return true;
}

}  // namespace lakeload
