// Hashes, random values, and bytes as text.

#include <arrow/util/base64.h>
#include <openssl/evp.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <mutex>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/random.h"
#include "base/text.h"
#include "plan/coercion.h"
#include "plan/functions/characters.h"
#include "plan/functions/definition.h"

namespace lakeload {
namespace {

using enum TypeKind;

std::string Digest(std::string_view bytes, const EVP_MD* kind) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  EVP_Digest(bytes.begin(), bytes.size(), digest.data(), &size, kind, nullptr);
  return ToHex({reinterpret_cast<const char*>(digest.data()), size});
}

Value Sha2(In row) {
  switch (row.Int(1)) {
    case 224: return Digest(row.Text(0), EVP_sha224());
    case 0:
    case 256: return Digest(row.Text(0), EVP_sha256());
    case 384: return Digest(row.Text(0), EVP_sha384());
    case 512: return Digest(row.Text(0), EVP_sha512());
    default: return {};
  }
}

// Spark's variant, which mixes in each of the last bytes as a word of its own.
uint64_t Murmur3(std::string_view bytes, uint64_t seed) {
  auto hash = static_cast<uint32_t>(seed);
  for (std::string_view rest = bytes; !rest.empty();) {
    auto word = static_cast<uint32_t>(int32_t{static_cast<int8_t>(rest[0])});
    if (rest.size() >= sizeof(word)) std::memcpy(&word, rest.begin(), sizeof(word));
    rest.remove_prefix(rest.size() >= sizeof(word) ? sizeof(word) : 1);
    hash = (std::rotl(hash ^ (std::rotl(word * 0xcc9e2d51, 15) * 0x1b873593), 13) * 5) + 0xe6546b64;
  }
  hash ^= static_cast<uint32_t>(bytes.size());
  hash = (hash ^ (hash >> 16)) * 0x85ebca6b;
  hash = (hash ^ (hash >> 13)) * 0xc2b2ae35;
  return hash ^ (hash >> 16);
}

template <typename T>
std::string BytesOf(T number) {
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

std::string HashedBytes(const Value& value, const DataType& type) {
  constexpr int kDigitsOfLong = 18;
  switch (type.kind()) {
    case kBoolean: return BytesOf<int32_t>(value.boolean() ? 1 : 0);
    case kString:
    case kBinary: return value.text();
    case kFloat: return BytesOf(std::isnan(value.real()) ? NAN : static_cast<float>(value.real() + 0.0));
    case kDouble: return BytesOf(std::isnan(value.real()) ? double{NAN} : value.real() + 0.0);
    case kDecimal: {
      if (type.precision() <= kDigitsOfLong) return BytesOf(static_cast<int64_t>(value.decimal()));
      // As Java's BigInteger: the fewest bytes that keep the sign, highest first.
      std::string bytes = BytesOf(value.decimal());
      while (bytes.size() > 1 && static_cast<int8_t>(bytes.back()) == static_cast<int8_t>(bytes[bytes.size() - 2]) >> 7)
        bytes.pop_back();
      return {bytes.rbegin(), bytes.rend()};
    }
    default:
      return type.Is(kLong) || type.IsTimestamp() || type.Is(kDayTimeInterval)
                 ? BytesOf(value.integer())
                 : BytesOf(static_cast<int32_t>(value.integer()));
  }
}

uint64_t HashValue(const Value& value, const DataType& type, bool is_murmur, uint64_t seed) {
  if (value.is_null()) return seed;
  if (!type.IsNested()) {
    const std::string bytes = HashedBytes(value, type);
    return is_murmur ? Murmur3(bytes, seed) : XXH64(bytes.data(), bytes.size(), seed);
  }
  for (size_t i = 0; i < value.items().size(); ++i)
    seed = HashValue(value.items()[i], type.children()[i % type.children().size()].type, is_murmur, seed);
  return seed;
}

Result<TypedExpr> BindHash(Call& call) {
  if (!std::ranges::all_of(call.args, IsOrdered, &TypedExpr::type))
    return Fail("DATATYPE_MISMATCH.HASH_MAP_TYPE", "{} takes no MAP, since equal maps can differ in their order.",
                call.name);
  const auto compute = [](In row) {
    uint64_t hash = 42;
    for (size_t i = 0; i < row.size(); ++i) hash = HashValue(row[i], row.type(i), row.result().Is(kInt), hash);
    return static_cast<int64_t>(hash);
  };
  return Computed(call, call.name == "hash" ? kInt : kLong, compute, kTakesNulls);
}

// Spark's XORShift, so that a seed gives the numbers that it gives in Spark's first partition.
class RandomNumbers {
 public:
  explicit RandomNumbers(uint64_t seed) {
    const std::string bytes = BytesOf(std::byteswap(seed));
    const uint64_t low = Murmur3(bytes, 0x3c074a61);
    state_ = (Murmur3(bytes, low) << 32) | low;
  }

  double Next(bool normal) {
    const std::scoped_lock lock(mutex_);
    if (!normal) return Uniform();
    if (spare_) return *std::exchange(spare_, std::nullopt);
    while (true) {
      const double x = (2 * Uniform()) - 1;
      const double y = (2 * Uniform()) - 1;
      const double square = (x * x) + (y * y);
      if (square >= 1 || square == 0) continue;
      const double factor = std::sqrt(-2 * std::log(square) / square);
      spare_ = y * factor;
      return x * factor;
    }
  }

  std::string NextText(int64_t length) {
    constexpr std::string_view kAlphabet = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    const std::scoped_lock lock(mutex_);
    std::string text(length, ' ');
    for (char& c : text) c = kAlphabet[std::abs(static_cast<int32_t>(Bits(32)) % std::ssize(kAlphabet))];
    return text;
  }

 private:
  uint64_t Bits(int count) {
    state_ ^= state_ << 21;
    state_ ^= state_ >> 35;
    state_ ^= state_ << 4;
    return state_ & ((uint64_t{1} << count) - 1);
  }

  double Uniform() {
    const uint64_t high = Bits(26) << 27;
    return static_cast<double>(high + Bits(27)) * 0x1p-53;
  }

  std::mutex mutex_;
  uint64_t state_;
  std::optional<double> spare_;
};

Result<std::shared_ptr<RandomNumbers>> SeededBy(const Call& call, size_t index) {
  const Value seed = index < call.args.size() ? TRY(ConstantArgument(call, index)) : static_cast<int64_t>(RandomBits());
  return std::make_shared<RandomNumbers>(seed.is_null() ? 0 : seed.integer());
}

Result<TypedExpr> BindRandomText(Call& call) {
  const Value length = TRY(ConstantArgument(call, 0));
  const int64_t size = length.is_null() ? 0 : length.integer();
  if (size < 0) return Fail("INVALID_PARAMETER_VALUE.LENGTH", "The length cannot be negative.");
  if (size > kMostBuiltBytes) return TooLarge();
  return Computed(
      call, kString, [size, numbers = TRY(SeededBy(call, 1))](In) { return numbers->NextText(size); }, kVolatile);
}

Result<TypedExpr> BindUniform(Call& call) {
  const std::shared_ptr<RandomNumbers> numbers = TRY(SeededBy(call, 2));
  call.args.resize(2);
  const DataType type = TRY(Unify(call));
  for (size_t i = 0; i < 2; ++i) TRY(CastArgument(call, i, kDouble));
  const auto draw = [numbers](In row) { return row.Real(0) + (numbers->Next(false) * (row.Real(1) - row.Real(0))); };
  return Cast(Computed(call, kDouble, draw, {.is_volatile = true}), type, call.session.zone);
}

Result<TypedExpr> BindRandom(Call& call) {
  const std::shared_ptr<RandomNumbers> numbers = TRY(SeededBy(call, 0));
  return Computed(
      call, kDouble, [numbers, normal = call.name == "randn"](In) { return numbers->Next(normal); }, kVolatile);
}

std::string InBase(uint64_t number, int64_t base) {
  std::array<char, 64> digits{};
  return ToUpper({digits.begin(), std::to_chars(digits.begin(), digits.end(), number, static_cast<int>(base)).ptr});
}

Result<TypedExpr> BindHex(Call& call) {
  const bool is_number = call.args[0].type.IsNumeric();
  TRY(Coerce(call, 0, is_number ? "bigint" : "text"));
  return Computed(call, kString,
                  [=](In row) { return is_number ? InBase(row.Int(0), 16) : ToUpper(ToHex(row.Text(0))); });
}

Value Unhex(In row) {
  const std::string digits = std::string(row.Text(0).size() % 2, '0').append(row.Text(0));
  std::string bytes;
  for (const char* pair = digits.data(); pair < digits.data() + digits.size(); pair += 2) {
    uint8_t byte = 0;
    if (std::from_chars(pair, pair + 2, byte, 16).ptr != pair + 2) return {};
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

Result<Value> ConvertBase(In row) {
  std::string_view digits = Trim(row.Text(0));
  const int64_t from = row.Int(1);
  const int64_t to = std::abs(row.Int(2));
  if (digits.empty() || std::min(from, to) < 2 || std::max(from, to) > 36) return Value();
  const bool negative = digits.starts_with('-');
  uint64_t number = 0;
  if (std::from_chars(digits.begin() + (negative ? 1 : 0), digits.end(), number, static_cast<int>(from)).ec ==
      std::errc::result_out_of_range)
    return Overflow();
  const bool has_top_bit = static_cast<int64_t>(number) < 0;
  if (row.Int(2) > 0) return InBase(!negative ? number : has_top_bit ? UINT64_MAX : -number, to);
  return (negative || has_top_bit ? "-" : "") + InBase(has_top_bit ? -number : number, to);
}

// In lines, as MIME has it.
std::string Base64(In row) {
  constexpr size_t kBytesPerLine = 57;
  std::vector<std::string> lines;
  for (size_t at = 0; at < row.Text(0).size(); at += kBytesPerLine)
    lines.push_back(arrow::util::base64_encode(row.Text(0).substr(at, kBytesPerLine)));
  return Join(lines, "\r\n");
}

bool IsBase64Digit(char c) { return IsAsciiLetter(c) || IsDigit(c) || c == '+' || c == '/'; }

Failure NotEncoded(std::string_view text, std::string_view encoding) {
  return Fail("CONVERSION_INVALID_INPUT", "{} is not valid {}. Use try_to_binary to get NULL instead.", Quoted(text),
              encoding);
}

Result<std::string> Unbase64(In row) {
  std::string digits(row.Text(0));
  std::erase_if(digits, [](char c) { return !IsBase64Digit(c); });
  if (digits.size() % 4 == 1) return NotEncoded(row.Text(0), "base64");
  return arrow::util::base64_decode(digits.append((4 - (digits.size() % 4)) % 4, '='));
}

Result<Value> ToBinary(In row) {
  const std::string format = ToLower(row.TextOr(1, "hex"));
  if (format == "utf-8" || format == "utf8") return row.Text(0);
  if (format == "base64" &&
      std::ranges::all_of(row.Text(0), [](char c) { return IsBase64Digit(c) || c == '=' || IsAsciiSpace(c); }))
    return TRY(Unbase64(row));
  if (Value bytes = Unhex(row); format == "hex" && !bytes.is_null()) return bytes;
  return NotEncoded(row.Text(0), format);
}

struct Charset {
  std::string_view name;
  // 0 for UTF-8.
  size_t unit_bytes;
  char32_t most;
};

Result<Charset> CharsetNamed(std::string_view name) {
  static constexpr auto kCharsets = std::to_array<Charset>({{"UTF-8", 0, 0},
                                                            {"US-ASCII", 1, 0x7F},
                                                            {"ISO-8859-1", 1, 0xFF},
                                                            {"UTF-16", 2, 0x10FFFF},
                                                            {"UTF-16BE", 2, 0x10FFFF},
                                                            {"UTF-16LE", 2, 0x10FFFF}});
  const auto* found = std::ranges::find(kCharsets, ToUpper(name), &Charset::name);
  if (found != kCharsets.end()) return *found;
  return Fail("INVALID_PARAMETER_VALUE.CHARSET",
              "The charset {} is not UTF-8, UTF-16, UTF-16BE, UTF-16LE, US-ASCII or ISO-8859-1.", Quoted(name));
}

Failure NotInCharset(In row) {
  return Fail("MALFORMED_CHARACTER_CODING", "{} does not fit the charset {}.", Quoted(row.Text(0)), row.Text(1));
}

Result<std::string> Encode(In row) {
  const Charset charset = TRY(CharsetNamed(row.Text(1)));
  if (charset.unit_bytes == 0) return std::string(row.Text(0));
  std::string out = charset.name == "UTF-16" && !row.Text(0).empty() ? "\xFE\xFF" : "";
  const auto add = [&](char32_t unit) {
    const auto bits = static_cast<uint16_t>(unit);
    out += BytesOf(charset.unit_bytes == 1 || charset.name == "UTF-16LE" ? bits : std::byteswap(bits))
               .substr(0, charset.unit_bytes);
  };
  for (std::string_view rest = row.Text(0); !rest.empty(); rest.remove_prefix(FirstCharacter(rest).size())) {
    const char32_t code = FirstCodePoint(rest);
    if (code > charset.most) return NotInCharset(row);
    if (code > 0xFFFF) add(0xD800 + ((code - 0x10000) >> 10));
    add(code > 0xFFFF ? 0xDC00 + (code & 0x3FF) : code);
  }
  return out;
}

Result<std::string> Decode(In row) {
  const Charset charset = TRY(CharsetNamed(row.Text(1)));
  std::string_view rest = row.Text(0);
  const bool has_mark = charset.name == "UTF-16" && (rest.starts_with("\xFE\xFF") || rest.starts_with("\xFF\xFE"));
  const bool low_first = charset.name == "UTF-16LE" || (has_mark && rest[0] == '\xFF');
  if (has_mark) rest.remove_prefix(2);
  const auto take = [&]() -> char32_t {
    uint16_t bits = 0;
    if (rest.size() < charset.unit_bytes) return charset.most + 1;
    std::memcpy(&bits, rest.begin(), charset.unit_bytes);
    rest.remove_prefix(charset.unit_bytes);
    return char32_t{charset.unit_bytes == 1 || low_first ? bits : std::byteswap(bits)};
  };
  std::string out(charset.unit_bytes == 0 ? std::exchange(rest, {}) : "");
  while (!rest.empty()) {
    char32_t code = take();
    if (code >> 10 == 0xD800 >> 10) {
      const char32_t low = take();
      code = low >> 10 == 0xDC00 >> 10 ? 0x10000 + ((code & 0x3FF) << 10) + (low & 0x3FF) : low | 0x200000;
    }
    if (code > charset.most || code >> 10 == 0xDC00 >> 10) return NotInCharset(row);
    AppendUtf8(code, out);
  }
  if (FindInvalidUtf8(out)) return NotInCharset(row);
  return out;
}

Result<TypedExpr> BindDecode(Call& call) {
  if (call.args.size() > 2) return BindCase(call);
  TRY(Coerce(call, 0, "binary"));
  TRY(Coerce(call, 1, "string"));
  return Computed(call, kString, Decode);
}

Result<std::string> UrlDecode(In row) {
  const std::string_view text = row.Text(0);
  std::string decoded = PercentDecode(ReplaceAll(text, "+", " "));
  if (std::ssize(decoded) + (2 * std::ranges::count(text, '%')) == std::ssize(text) && !FindInvalidUtf8(decoded))
    return decoded;
  return Fail("CANNOT_DECODE_URL", "{} is not URL-encoded UTF-8. Use try_url_decode to get NULL instead.",
              Quoted(text));
}

Result<std::string_view> ValidUtf8(In row) {
  if (!FindInvalidUtf8(row.Text(0))) return row.Text(0);
  return Fail("INVALID_UTF8_STRING", "The bytes are not UTF-8. Use try_validate_utf8 to get NULL instead.");
}

constexpr auto kFunctions = std::to_array<Function>({
    {"md5", "binary -> string", [](In row) { return Digest(row.Text(0), EVP_md5()); }},
    {"sha1 sha", "binary -> string", [](In row) { return Digest(row.Text(0), EVP_sha1()); }},
    {"sha2", "binary int -> string", Each<Sha2>()},
    {"crc32", "binary -> bigint",
     [](In row) {
       return static_cast<int64_t>(crc32_z(0, reinterpret_cast<const Bytef*>(row.Text(0).begin()), row.Text(0).size()));
     }},
    {"hash xxhash64", "any any*", BindHash},
    {"rand random randn", "bigint?", BindRandom},
    {"randstr", "int bigint?", BindRandomText},
    {"uniform", "numeric numeric bigint?", BindUniform},
    {"uuid", "-> string", [](In) { return NewUuid(); }, kVolatile},
    {"hex", "any", BindHex},
    {"unhex", "string -> binary", Each<Unhex>()},
    {"bin", "bigint -> string", [](In row) { return InBase(row.Int(0), 2); }},
    {"conv", "string int int -> string", Each<ConvertBase>()},
    {"base64", "binary -> string", Each<Base64>()},
    {"unbase64", "string -> binary", Each<Unbase64>()},
    {"to_binary try_to_binary", "string constant? -> binary", Each<ToBinary>()},
    {"encode", "string string -> binary", Each<Encode>()},
    {"decode", "any any any*", BindDecode},
    {"is_valid_utf8", "text -> boolean", [](In row) { return !FindInvalidUtf8(row.Text(0)); }},
    {"validate_utf8 try_validate_utf8", "text -> string", Each<ValidUtf8>()},
    {"url_encode", "string -> string",
     [](In row) { return ReplaceAll(PercentEncode(row.Text(0), ".-*_ "), " ", "+"); }},
    {"url_decode try_url_decode", "string -> string", Each<UrlDecode>()},
});

}  // namespace

Functions EncodingFunctions() { return kFunctions; }

}  // namespace lakeload
