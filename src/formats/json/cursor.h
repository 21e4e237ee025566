#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/byte_buffer.h"
#include "base/byte_masks.h"
#include "formats/json/values.h"
#include "types/text/plain_text.h"

namespace lakeload {

/// Walks one JSON text, and checks its grammar on the way. Each call gives false once that is broken.
///
/// simdjson's index of the tokens takes longer to build and walk than one pass that expects each name to be the one
/// that came there before.
class JsonCursor {
 public:
  enum class Problem : uint8_t { kGrammar, kTooDeep, kControlCharacter, kBadEscape };

  struct Token {
    /// kJsonNested for the start of an object or an array, which must then be walked.
    JsonToken kind = kJsonInvalid;
    /// A string's has no quotes and no escapes.
    std::string_view text;
    /// The text may not be the record's own, and lasts only until the next record.
    bool is_borrowed = false;

    [[nodiscard]] bool IsObject() const { return kind == kJsonNested && text[0] == '{'; }
  };

  /// For records of files, in standard JSON. The options must outlive the cursor.
  explicit JsonCursor(const JsonOptions& options) : options_(options) {}
  /// For Spark's functions, such as from_json. They nest deeper, and their strings may have single quotes, control
  /// characters, any bytes and half a surrogate pair.
  static JsonCursor Lenient();

  enum class Member : uint8_t { kNamed, kNoMore, kBroken };

  /// The record must be padded.
  void Start(std::string_view record) {
    next_ = record.begin();
    end_ = record.end();
    depth_ = 0;
    problem_ = Problem::kGrammar;
    unescaped_.Resize(0);
  }
  /// The same for a text without padding.
  void StartOnCopy(std::string_view text);
  [[nodiscard]] bool AtEnd() { return !SkipSpace() && next_ == end_; }
  [[nodiscard]] Problem problem() const { return problem_; }

  // The token's fields are set one by one, as a copy of all would wait for the narrower stores that made them.
  [[gnu::always_inline]] bool Read(Token& token) {
    if (!SkipSpace()) return false;
    const char* const start = start_ = next_;
    const char first = *start;
    if (first == '"') {
      token.kind = kJsonString;
      token.text = ReadString();
      token.is_borrowed = token.text.begin() != start + 1;
      return token.text.data() != nullptr;
    }
    if (first <= '9' ? SkipPlainNumber() : SkipWord(token.kind)) [[likely]] {
      if (first <= '9') token.kind = kJsonNumber;
      token.text = {start, next_};
      return true;
    }
    token.kind = ReadUnusual();
    token.text = unusual_;
    token.is_borrowed = token.kind == kJsonString;
    return token.kind != kJsonInvalid;
  }

  /// After the start of an object, for a caller that reads its members itself.
  [[gnu::always_inline]] bool Enter() {
    if (++depth_ > most_depth_) problem_ = Problem::kTooDeep;
    return depth_ <= most_depth_;
  }
  /// Reads up to the next member's value, or past the end of the object.
  [[gnu::always_inline]] Member NextMember(bool is_first, std::string_view& name) {
    if (Accept('}')) {
      --depth_;
      return Member::kNoMore;
    }
    if ((!is_first && !Accept(',')) || !SkipSpace()) return Member::kBroken;
    name = *next_ == '"' ? ReadString() : ReadSingleQuoted();
    return name.data() != nullptr && Accept(':') && SkipSpace() ? Member::kNamed : Member::kBroken;
  }
  /// In place of NextMember, if the text goes on as it did for an earlier call.
  [[gnu::always_inline]] bool Repeats(const FieldLead& lead, bool is_first) {
    if (lead.is_first != is_first || (SameBytes(next_, lead.text.data()) & lead.mask) != lead.mask || lead.size == 0)
      return false;
    next_ += lead.size;
    return true;
  }
  [[nodiscard]] const char* position() const { return next_; }

  /// After the start of an object. `visit` gets each name, and must read its value.
  template <typename Visit>
  bool EachField(Visit visit) {
    std::string_view name;
    Member member = Enter() ? NextMember(true, name) : Member::kBroken;
    while (member == Member::kNamed && visit(name)) member = NextMember(false, name);
    return member == Member::kNoMore;
  }

  /// After the start of an array. `visit` must read one value.
  template <typename Visit>
  [[gnu::always_inline]] bool EachElement(Visit visit) {
    if (!Enter()) return false;
    for (bool is_first = true; !Accept(']'); is_first = false) {
      if ((!is_first && !Accept(',')) || !visit()) return false;
    }
    --depth_;
    return true;
  }

  /// Where the token that was read last starts.
  [[nodiscard]] const char* token_start() const { return start_; }
  /// The JSON from there up to the position, without its spaces.
  [[nodiscard]] std::string CompactFrom(const char* start) const;

 private:
  // False at the record's end.
  [[gnu::always_inline]] bool SkipSpace() {
    for (; next_ < end_; ++next_) {
      if (*next_ > ' ' || (*next_ != ' ' && *next_ != '\n' && *next_ != '\r' && *next_ != '\t')) [[likely]]
        return true;
    }
    return false;
  }

  [[gnu::always_inline]] bool Accept(char wanted) {
    const bool is_next = SkipSpace() && *next_ == wanted;
    next_ += is_next ? 1 : 0;
    return is_next;
  }

  // Whatever else follows a value is a fault that the next step finds. That step need not wait for the checks.
  [[gnu::always_inline]] bool SkipPlainNumber() {
    const uint32_t after = ~BytesFromTo(next_, '-', '9') | (1U << 31);
    const int size = std::countr_zero(after);
    const uint32_t inside = (after - 1) & ~after;
    const uint32_t digits = BytesFromTo(next_, '0', '9') & inside;
    const uint32_t sign = *next_ == '-' ? 1 : 0;
    const uint32_t point = inside & ~digits & ~sign;
    const bool has_good_point =
        ((point & (point - 1)) | (point & ~((digits << 1) & (digits >> 1) & BytesOf(next_, '.')))) == 0;
    const bool has_needless_zero = ((digits >> sign) & (next_[sign] == '0' ? 2 : 0)) != 0;
    if (digits == 0 || !has_good_point || has_needless_zero || size == 31 || (next_[size] | 0x20) == 'e') return false;
    next_ += size;
    return true;
  }

  [[gnu::always_inline]] bool SkipWord(JsonToken& kind) {
    if ((*next_ | 0x20) == '{') {
      kind = kJsonNested;
      ++next_;
      return true;
    }
    const bool is_false = *next_ == 'f';
    const bool is_null = *next_ == 'n';
    kind = is_null ? kJsonNull : kJsonTruth;
    const bool is_word = std::memcmp(next_ + int{is_false}, is_false ? "alse" : (is_null ? "null" : "true"), 4) == 0;
    next_ += is_word ? 4 + int{is_false} : 0;
    return is_word;
  }

  // From the opening quote on. These give a null view for a fault.
  [[gnu::always_inline]] std::string_view ReadString() {
    const char* const start = next_ + 1;
    for (const char* at = start; at < end_; at += kMaskBytes) {
      const uint32_t quotes = BytesOf(at, '"');
      const uint32_t unusual = BytesOf(at, '\\') | ~BytesFromTo(at, ' ', '\x7F');
      if ((quotes | unusual) == 0) continue;
      if ((unusual & (quotes ^ (quotes - 1))) != 0) [[unlikely]]
        return ReadUnusualString(at + std::countr_zero(unusual));
      at += std::countr_zero(quotes);
      next_ = at + 1;
      return {start, at};
    }
    return {};
  }
  std::string_view ReadUnusualString(const char* at);
  std::string_view ReadSingleQuoted();
  std::string_view Unescape(std::string_view text);
  // Leaves the token's text in `unusual_`.
  JsonToken ReadUnusual();

  const JsonOptions& options_;
  bool is_lenient_ = false;
  int most_depth_ = kMaxDataNesting;
  ByteBuffer copy_;
  ByteBuffer unescaped_;
  std::string_view unusual_;
  // A token may end past the record, which the next step then finds.
  const char* next_ = nullptr;
  const char* end_ = nullptr;
  const char* start_ = nullptr;
  int depth_ = 0;
  Problem problem_ = Problem::kGrammar;
};

}  // namespace lakeload
