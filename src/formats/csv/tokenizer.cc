#include "formats/csv/tokenizer.h"

#include <bit>

// Highway includes this file again for each instruction set, and picks one at run time.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "formats/csv/tokenizer.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace lakeload::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Each mask has a bit for each of 64 bytes, the first byte lowest.
constexpr size_t kChunk = 64;

HWY_INLINE uint64_t Find(const char* chunk, char wanted) {
  const hn::CappedTag<uint8_t, kChunk> tag;
  const auto splat = hn::Set(tag, static_cast<uint8_t>(wanted));
  uint64_t mask = 0;
#pragma GCC unroll 4
  for (size_t at = 0; at < kChunk; at += hn::Lanes(tag)) {
    mask |= hn::BitsFromMask(tag, hn::Eq(hn::LoadU(tag, reinterpret_cast<const uint8_t*>(chunk) + at), splat)) << at;
  }
  return mask;
}

// Sets the bits from each odd one up to the next: an opening quote and what it quotes.
HWY_INLINE uint64_t PrefixXor(uint64_t bits) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4
  const hn::Full128<uint64_t> tag;
  return hn::GetLane(hn::CLMulLower(hn::Set(tag, bits), hn::Set(tag, ~uint64_t{0})));
#else
#pragma GCC unroll 6
  for (int shift = 1; shift < 64; shift *= 2) bits ^= bits << shift;
  return bits;
#endif
}

HWY_INLINE uint64_t LowestBit(uint64_t bits) { return bits & -bits; }

// What one chunk tells the next. Each is 0 or 1, for the next chunk's first byte, but for `quoted`: all bits or none.
struct Carry {
  uint64_t quoted = 0;
  uint64_t field_start = 1;
  uint64_t line_start = 1;
  uint64_t after_closing = 0;
  uint64_t escaped = 0;
  uint64_t in_comment = 0;
  // The offset after the last separator of several bytes.
  size_t separator_end = 0;
};

struct Masks {
  uint64_t quotes = 0;
  uint64_t separators = 0;
  uint64_t separator_tails = 0;
  uint64_t lines = 0;
  uint64_t comments = 0;
};

// Keeps the first bytes of whole separators that do not overlap, and marks their last bytes.
void MatchLongSeparators(std::string_view text, size_t base, std::string_view separator, Masks& masks, Carry& carry) {
  const auto tail = [&] {
    return carry.separator_end - 1 - base < kChunk ? uint64_t{1} << (carry.separator_end - 1 - base) : 0;
  };
  masks.separator_tails = tail();
  for (uint64_t rest = std::exchange(masks.separators, 0); rest != 0; rest &= rest - 1) {
    const size_t at = base + std::countr_zero(rest);
    if (at < carry.separator_end || !text.substr(at).starts_with(separator)) continue;
    carry.separator_end = at + separator.size();
    masks.separators |= LowestBit(rest);
    masks.separator_tails |= tail();
  }
}

// The bytes that follow an escape which is not itself escaped.
uint64_t FindEscaped(uint64_t escapes, Carry& carry) {
  uint64_t escaped = std::exchange(carry.escaped, 0);
  for (; escapes != 0; escapes &= escapes - 1) {
    const uint64_t escape = LowestBit(escapes) & ~escaped;
    escaped |= escape << 1;
    carry.escaped = escape >> 63;
  }
  return escaped;
}

// From the bit `start` to the end of its line, nothing has a meaning.
HWY_INLINE void BlankComment(uint64_t start, Masks& masks, Carry& carry) {
  const uint64_t line_end = LowestBit(masks.lines & -start);
  const uint64_t kept = ~(line_end - start);
  masks = {masks.quotes & kept, masks.separators & kept, masks.separator_tails & kept, masks.lines,
           masks.comments & kept};
  carry.in_comment = line_end == 0 ? 1 : 0;
}

bool OnlySpacesBefore(std::string_view text, size_t at, const CsvDialect& dialect) {
  std::string_view before = text.substr(0, at);
  while (!before.ends_with(dialect.separator) && (before.ends_with(' ') || before.ends_with('\t')))
    before.remove_suffix(1);
  return before.empty() || before.ends_with(dialect.separator) || before.ends_with(dialect.line_end.value_or('\n')) ||
         before.ends_with(dialect.line_end.value_or('\r'));
}

// The quoted bytes. Quotes in mid-field and in comments are taken out of `masks`, the first one first, since each
// changes what those after it mean.
HWY_INLINE uint64_t FindQuoted(std::string_view text, size_t base, const CsvDialect& dialect, Masks& masks,
                               Carry& carry) {
  uint64_t allowed = 0;
  while (true) {
    const uint64_t quoted = PrefixXor(masks.quotes) ^ carry.quoted;
    const uint64_t may_open = (((masks.separator_tails | masks.lines | masks.quotes) & ~quoted) << 1) |
                              carry.field_start | carry.after_closing | allowed;
    const uint64_t stray_quotes = masks.quotes & quoted & ~may_open;
    const uint64_t comments = masks.comments & (((masks.lines & ~quoted) << 1) | carry.line_start);
    const uint64_t first = LowestBit(stray_quotes | comments);
    if (first == 0) [[likely]]
      return quoted;
    if ((first & comments) != 0) {
      BlankComment(first, masks, carry);
    } else if (dialect.trim_leading && OnlySpacesBefore(text, base + std::countr_zero(first), dialect)) {
      allowed |= first;
    } else {
      masks.quotes &= ~first;
    }
  }
}

// Writes several offsets at a time, whatever the count, which spares most branches.
HWY_INLINE uint32_t* WriteOffsets(uint64_t bits, size_t base, uint32_t* out) {
  uint32_t* const end = out + std::popcount(bits);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3_DL
  const hn::FixedTag<uint8_t, kChunk> bytes;
  const hn::FixedTag<uint32_t, kChunk / 4> words;
  const hn::Rebind<uint8_t, decltype(words)> quarter;
  auto offsets = hn::Compress(hn::Iota(bytes, 0), hn::LoadMaskBits(bytes, reinterpret_cast<const uint8_t*>(&bits)));
  do {
    const auto wide = hn::PromoteTo(words, hn::ResizeBitCast(quarter, offsets));
    hn::StoreU(hn::Add(wide, hn::Set(words, static_cast<uint32_t>(base))), words, out);
    offsets = hn::SlideDownBlocks<1>(bytes, offsets);
    out += hn::Lanes(words);
  } while (out < end);
#else
  do {
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) {
      out[i] = static_cast<uint32_t>(base + std::countr_zero(bits));
      bits &= bits - 1;
    }
    out += 8;
  } while (bits != 0);
#endif
  return end;
}

// kPlain is for a separator of one byte, without escapes and comments.
template <bool kPlain>
void TokenizeAs(std::string_view text, const CsvDialect& dialect, size_t most_lines, size_t most_fields,
                CsvTokens& tokens) {
  const size_t room = std::min(text.size(), most_fields) + (2 * kChunk);
  uint32_t* const first_field = tokens.field_ends.Room<uint32_t>(room);
  uint32_t* const first_line = tokens.line_ends.Room<uint32_t>(room);
  uint32_t* field = first_field;
  uint32_t* line = first_line;
  const char separator = dialect.separator[0];
  const char quote = dialect.quote.value_or('"');
  const uint64_t quotes_count = dialect.quote ? ~uint64_t{0} : 0;
  const char line_feed = dialect.line_end.value_or('\n');
  const char carriage_return = dialect.line_end.value_or('\r');
  uint64_t any_quotes = 0;
  uint64_t any_escapes = 0;
  Carry carry;
  for (size_t base = 0; base < text.size(); base += kChunk) {
    const char* chunk = text.data() + base;
    const uint64_t valid = text.size() - base >= kChunk ? ~uint64_t{0} : (uint64_t{1} << (text.size() - base)) - 1;
    Masks masks{.quotes = Find(chunk, quote) & valid & quotes_count,
                .separators = Find(chunk, separator) & valid,
                .lines = (Find(chunk, line_feed) | Find(chunk, carriage_return)) & valid};
    masks.separator_tails = masks.separators;
    uint64_t inner_lines = 0;
    if constexpr (!kPlain) {
      const uint64_t escaped = dialect.escape ? FindEscaped(Find(chunk, *dialect.escape), carry) : 0;
      masks.quotes &= ~escaped;
      if (dialect.escapes_unquoted) {
        inner_lines = masks.lines & escaped;
        masks.lines &= ~escaped;
        masks.separator_tails = masks.separators &= ~escaped;
      }
      if (dialect.separator.size() > 1) MatchLongSeparators(text, base, dialect.separator, masks, carry);
      if (dialect.comment) masks.comments = Find(chunk, *dialect.comment) & valid;
      if (carry.in_comment != 0) BlankComment(1, masks, carry);
    }
    const uint64_t quoted = FindQuoted(text, base, dialect, masks, carry);
    const uint64_t lines = masks.lines & ~quoted;
    const uint64_t ends = (masks.separators & ~quoted) | lines;
    const uint64_t closing = masks.quotes & ~quoted;
    const uint64_t after_closing = ((closing << 1) | carry.after_closing) & valid & ~ends;
    any_quotes |= masks.quotes;
    any_escapes |= after_closing;
    for (inner_lines |= masks.lines & quoted; inner_lines != 0; inner_lines &= inner_lines - 1) {
      if (tokens.inner_lines.size() < room)
        tokens.inner_lines.push_back(static_cast<uint32_t>(base + std::countr_zero(inner_lines)));
    }
    for (uint64_t early = after_closing & ~masks.quotes; early != 0; early &= early - 1) {
      if (tokens.early_quotes.size() < room)
        tokens.early_quotes.push_back(static_cast<uint32_t>(base + std::countr_zero(early) - 1));
    }
    const auto fields_before = static_cast<uint32_t>(field - first_field);
    *line = fields_before + std::popcount(ends & (LowestBit(lines) - 1));
    line += lines != 0 ? 1 : 0;
    // A second one is as common, as CRLF makes two.
    uint64_t rest = lines & (lines - 1);
    *line = fields_before + std::popcount(ends & (LowestBit(rest) - 1));
    line += rest != 0 ? 1 : 0;
    for (rest &= rest - 1; rest != 0; rest &= rest - 1) {
      *line++ = fields_before + std::popcount(ends & (LowestBit(rest) - 1));
    }
    field = WriteOffsets(ends, base, field);
    carry.quoted = -(quoted >> 63);
    carry.field_start = ((masks.separator_tails & ~quoted) | lines) >> 63;
    carry.line_start = lines >> 63;
    carry.after_closing = closing >> 63;
    if (fields_before > most_fields - kChunk || static_cast<size_t>(line - first_line) >= most_lines) break;
  }
  tokens.field_ends.Resize((field - first_field) * sizeof(uint32_t));
  tokens.line_ends.Resize((line - first_line) * sizeof(uint32_t));
  tokens.has_quotes = any_quotes != 0;
  tokens.has_escapes = any_escapes != 0 || dialect.escape;
  tokens.ends_in_quotes = carry.quoted != 0;
}

void Tokenize(std::string_view text, const CsvDialect& dialect, size_t most_lines, size_t most_fields,
              CsvTokens& tokens) {
  tokens.field_ends.Resize(0);
  tokens.line_ends.Resize(0);
  tokens.early_quotes.clear();
  tokens.inner_lines.clear();
  const bool plain = dialect.separator.size() == 1 && !dialect.escape && !dialect.comment;
  (plain ? TokenizeAs<true> : TokenizeAs<false>)(text, dialect, most_lines, most_fields + kChunk, tokens);
}

}  // namespace
}  // namespace lakeload::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lakeload {

HWY_EXPORT(Tokenize);

void TokenizeCsv(std::string_view text, const CsvDialect& dialect, size_t most_lines, size_t most_fields,
                 CsvTokens& tokens) {
  HWY_DYNAMIC_DISPATCH(Tokenize)(text, dialect, most_lines, most_fields, tokens);
}

}  // namespace lakeload
#endif
