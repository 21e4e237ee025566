#include "formats/json/cursor.h"

#include <simdjson.h>

#include <new>

namespace lakeload {

static_assert(ByteBuffer::kPadding >= simdjson::SIMDJSON_PADDING);

JsonCursor::JsonCursor(const JsonOptions& options) : options_(options) {
  if (simdjson::get_active_implementation()->create_dom_parser_implementation(0, 1, unescaper_) != simdjson::SUCCESS)
    throw std::bad_alloc();
}

JsonCursor::~JsonCursor() = default;

JsonToken JsonCursor::ReadUnusual() {
  while (next_ < end_ && *next_ > ' ' && *next_ != ',' && (*next_ | 0x20) != '}') ++next_;
  return ClassifyBareToken({start_, next_}, options_);
}

std::string_view JsonCursor::ReadUnusualString(const char* at) {
  const char* const start = next_ + 1;
  bool has_escapes = false;
  while (at < end_ && *at != '"') {
    if (static_cast<uint8_t>(*at) < ' ') {
      problem_ = Problem::kControlCharacter;
      return {};
    }
    has_escapes |= *at == '\\';
    at += *at == '\\' ? 2 : 1;
    at += std::countr_zero(BytesOf(at, '"') | BytesOf(at, '\\') | BytesFromTo(at, '\0', '\x1F') | (1U << 31));
  }
  if (at >= end_ || !simdjson::validate_utf8(start, static_cast<size_t>(at - start))) return {};
  next_ = at + 1;
  if (!has_escapes) return {start, at};
  // Room for the rest of the record, so that no string moves.
  auto* const first = unescaped_.Room<uint8_t>(static_cast<size_t>(end_ - start));
  const uint8_t* const last =
      unescaper_->parse_string(reinterpret_cast<const uint8_t*>(start), first, /*allow_replacement=*/false);
  if (last == nullptr) {
    problem_ = Problem::kBadEscape;
    return {};
  }
  const auto size = static_cast<size_t>(last - first);
  return {unescaped_.Extend(size), size};
}

std::string JsonCursor::CompactFrom(const char* start) const {
  const std::string_view text(start, std::min(next_, end_));
  std::string compact(text.size() + simdjson::SIMDJSON_PADDING, '\0');
  size_t size = 0;
  std::ignore = simdjson::minify(text.begin(), text.size(), compact.data(), size);
  compact.resize(size);
  return compact;
}

}  // namespace lakeload
