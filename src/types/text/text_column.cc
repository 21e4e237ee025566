#include "types/text/text_column.h"

#include <arrow/array/array_base.h>
#include <arrow/buffer.h>
#include <fast_float/fast_float.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "base/byte_masks.h"
#include "base/each_cpu.h"
#include "base/text.h"
#include "types/text/number_column.h"
#include "types/text/plain_text.h"
#include "types/text/written_number.h"

namespace lakeload {
namespace {

using ArrayDataPtr = std::shared_ptr<arrow::ArrayData>;
using BufferPtr = std::shared_ptr<arrow::Buffer>;

Result<BufferPtr> Allocate(size_t bytes) { return FromArrow(arrow::AllocateBuffer(static_cast<int64_t>(bytes))); }

// Calls `get_bit` for each index in turn, and packs what it returns.
template <typename GetBit>
[[gnu::always_inline]] inline Result<BufferPtr> PackBits(size_t count, int64_t& zeros, GetBit get_bit) {
  BufferPtr buffer = TRY(Allocate((count + 63) / 64 * sizeof(uint64_t)));
  auto* words = buffer->mutable_data_as<uint64_t>();
  zeros = static_cast<int64_t>(count);
  for (size_t start = 0; start < count; start += 64) {
    const size_t end = std::min(count, start + 64);
    uint64_t word = 0;
    for (size_t i = start; i < end; ++i) word |= uint64_t{get_bit(i)} << (i - start);
    words[start / 64] = word;
    zeros -= std::popcount(word);
  }
  return buffer;
}

// A copy of fixed size needs no call, and the excess is overwritten next.
template <size_t kStride>
[[gnu::always_inline]] inline void CopyCells(Cells cells, char* bytes, int32_t* offsets) {
  static constexpr std::array<char, kStride> kNothing{};
  size_t end = 0;
  for (const std::string_view cell : cells) {
    std::memcpy(bytes + end, std::array{cell.begin(), kNothing.data()}[cell.empty() ? 1 : 0], kStride);
    if (kStride == kCellPadding && cell.size() > kStride) std::memcpy(bytes + end, cell.begin(), cell.size());
    end += cell.size();
    *++offsets = static_cast<int32_t>(end);
  }
}

LAKELOAD_FOR_EACH_CPU Result<ArrayDataPtr> CopyText(Cells cells, const DataType& type) {
  size_t total = 0;
  size_t size_bits = 0;
  for (const std::string_view cell : cells) {
    total += cell.size();
    size_bits |= cell.size();
  }
  if (total > INT32_MAX) return Fail("RECORD_TOO_LARGE", "One column holds over 2 GiB of text in one batch.");
  BufferPtr offset_buffer = TRY(Allocate((cells.size() + 1) * sizeof(int32_t)));
  BufferPtr byte_buffer = TRY(Allocate(total + kCellPadding));
  auto* offsets = offset_buffer->mutable_data_as<int32_t>();
  char* bytes = byte_buffer->mutable_data_as<char>();
  offsets[0] = 0;
  if (size_bits < 16) {
    CopyCells<16>(cells, bytes, offsets);
  } else if (size_bits < 32) {
    CopyCells<32>(cells, bytes, offsets);
  } else {
    CopyCells<kCellPadding>(cells, bytes, offsets);
  }
  int64_t nulls = 0;
  BufferPtr validity = TRY(PackBits(cells.size(), nulls, [&](size_t row) { return cells[row].data() != nullptr; }));
  return arrow::ArrayData::Make(ToArrow(type), std::ssize(cells),
                                {std::move(validity), std::move(offset_buffer), std::move(byte_buffer)}, nulls);
}

// Of up to 64 cells.
struct CellSurvey {
  uint64_t filled = 0;
  // At least the greatest size, but not past the same power of two.
  size_t longest = 0;
};

[[gnu::always_inline]] inline CellSurvey SurveyCells(Cells cells) {
  uint64_t filled = 0;
  size_t size_bits = 0;
  for (size_t i = 0; i < cells.size(); ++i) {
    const uint64_t is_filled = cells[i].empty() ? 0 : 1;
    filled |= is_filled << i;
    size_bits |= cells[i].size() - is_filled;
  }
  return {filled, size_bits + 1};
}

// A longer number may be an id. Which of the two holds varies within a column, so this does not branch.
template <typename Real>
[[gnu::always_inline]] inline bool KeepsItsDigits(std::string_view cell, PlainNumber number) {
  const int is_short = int{number.digits <= uint64_t{1} << std::numeric_limits<Real>::digits} & int{cell.size() < 17};
  return (is_short | (int{number.scale > 0} & int{number.digits < kSmallPowersOfTen[17]})) != 0;
}

class FixedWidthConverter {
 public:
  FixedWidthConverter(Cells cells, const DataType& type, const TextRules& rules, std::vector<CellMisfit>& misfits)
      : cells_(cells), type_(type), rules_(rules), misfits_(misfits) {}

  Result<ArrayDataPtr> Convert() {
    switch (type_.kind()) {
      case TypeKind::kBoolean: return Booleans();
      case TypeKind::kByte: return Integers<int8_t>();
      case TypeKind::kShort: return Integers<int16_t>();
      case TypeKind::kInt: return Integers<int32_t>();
      case TypeKind::kLong: return Integers<int64_t>();
      case TypeKind::kDecimal: return Decimals();
      case TypeKind::kFloat: return Reals<float>();
      case TypeKind::kDouble: return Reals<double>();
      case TypeKind::kDate: return Dates();
      case TypeKind::kTimestamp:
      case TypeKind::kTimestampNtz: return Timestamps();
      default: return Fail("UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE", "Text cannot be read as {}.", type_.ToSql());
    }
  }

 private:
  // Visits only the cells that hold something, so that NULLs here and there cost no mispredicted branch. `read_plain`
  // also gets the cell's place among those of the 64 rows that `start_group` was last told of.
  template <typename T, typename StartGroup, typename ReadPlain>
  [[gnu::always_inline]] Result<ArrayDataPtr> EachInGroups(StartGroup start_group, ReadPlain read_plain) {
    BufferPtr buffer = TRY(Allocate(cells_.size() * sizeof(T)));
    T* values = buffer->mutable_data_as<T>();
    const std::string_view* cells = cells_.data();
    BufferPtr validity = TRY(Allocate((cells_.size() + 63) / 64 * sizeof(uint64_t)));
    int64_t nulls = std::ssize(cells_);
    for (size_t first = 0; first < cells_.size(); first += 64) {
      const Cells group = cells_.subspan(first, std::min<size_t>(64, cells_.size() - first));
      const CellSurvey survey = SurveyCells(group);
      uint64_t valid = survey.filled;
      if (std::cmp_less(std::popcount(valid), group.size())) std::fill_n(values + first, group.size(), T{});
      start_group(group, survey);
      size_t place = 0;
      for (uint64_t rest = valid; rest != 0; rest &= rest - 1) {
        const size_t row = first + std::countr_zero(rest);
        if (!read_plain(cells[row], place++, values[row]) && !ReadUnusual(row, values[row])) [[unlikely]]
          valid ^= rest & -rest;
      }
      validity->mutable_data_as<uint64_t>()[first / 64] = valid;
      nulls -= std::popcount(valid);
    }
    return arrow::ArrayData::Make(ToArrow(type_), std::ssize(cells_), {std::move(validity), std::move(buffer)}, nulls);
  }

  template <typename T, typename ReadPlain>
  LAKELOAD_FOR_EACH_CPU Result<ArrayDataPtr> Each(ReadPlain read_plain) {
    return EachInGroups<T>([](Cells, const CellSurvey&) {},
                           [=](std::string_view cell, size_t, T& out) { return read_plain(cell, out); });
  }

  // `finish` gets a cell and, unless its scale is kDeclined, what it spells. A double comes as the group has it.
  template <typename T, typename Finish>
  LAKELOAD_FOR_EACH_CPU Result<ArrayDataPtr> EachNumber(Finish finish) {
    NumberGroup numbers;  // NOLINT(*-member-init)
    const bool refuses_zeros = rules_.KeepsCodes();
    const auto read_group = [&](Cells group, const CellSurvey& survey) {
      if (survey.filled == 0) return;
      NumberReaderFor(survey.longest, refuses_zeros)(group.data(), survey.filled, numbers);
      if constexpr (std::is_same_v<T, double>) FindDoubles(std::popcount(survey.filled), numbers);
    };
    return EachInGroups<T>(read_group, [&numbers, finish](std::string_view cell, size_t place, T& out) {
      if constexpr (std::is_same_v<T, double>) out = numbers.doubles[place];
      return finish(cell, PlainNumber{numbers.digits[place], numbers.scales[place], numbers.signs[place] != 0}, out);
    });
  }

  template <typename T>
  [[gnu::noinline]] bool ReadUnusual(size_t row, T& out) {
    out = T{};
    const Parsed<Value> value = ParseText(cells_[row], type_, rules_);
    if (!value) misfits_.push_back({static_cast<uint32_t>(row), value.error()});
    if (!value || value->is_null()) return false;
    if constexpr (std::is_same_v<T, bool>) {
      out = value->boolean();
    } else if constexpr (std::is_same_v<T, Int128>) {
      out = value->decimal();
    } else if constexpr (std::is_floating_point_v<T>) {
      out = static_cast<T>(value->real());
    } else {
      out = static_cast<T>(value->integer());
    }
    return true;
  }

  Result<ArrayDataPtr> Booleans() {
    ArrayDataPtr array = TRY(Each<bool>([](std::string_view cell, bool& out) {
      const uint64_t lower = LoadWord(cell.begin()) | EachByte(0x20);
      out = cell.size() == 4;
      const uint64_t expected = LoadWord(&"false\0\0\0true\0\0\0"[out ? 8 : 0]);
      return cell.size() - 4 < 2 && (lower ^ expected) << (64 - (8 * cell.size())) == 0;
    }));
    const bool* values = array->buffers[1]->data_as<bool>();
    int64_t falses = 0;
    array->buffers[1] = TRY(PackBits(cells_.size(), falses, [&](size_t row) { return values[row]; }));
    return array;
  }

  template <typename T>
  Result<ArrayDataPtr> Integers() {
    return EachNumber<T>([](std::string_view, PlainNumber number, T& out) {
      out = static_cast<T>(number.Signed());
      return number.scale == 0 && number.digits <= std::numeric_limits<T>::max();
    });
  }

  [[nodiscard]] bool PointIsDecimal() const {
    if (rules_.IsCast()) return true;
    return rules_.number_style == NumberStyle::kUnknown ? PointsIn(cells_) != Points::kInDoubt
                                                        : rules_.number_style != NumberStyle::kComma;
  }

  Result<ArrayDataPtr> Decimals() {
    const auto scale = static_cast<size_t>(type_.scale());
    const auto limit = static_cast<uint64_t>(std::min<Int128>(kPowersOfTen.at(type_.precision()), INT64_MAX));
    const size_t most_scale = PointIsDecimal() ? scale : 0;
    if (scale <= 18 && type_.precision() <= 18) {
      return EachNumber<Int128>([=](std::string_view, PlainNumber number, Int128& out) {
        if (number.scale > most_scale ||
            __builtin_mul_overflow(number.digits, kSmallPowersOfTen[scale - number.scale], &number.digits))
          return false;
        out = number.Signed();
        return number.digits < limit;
      });
    }
    return EachNumber<Int128>(
        [=, wide_limit = kPowersOfTen.at(type_.precision())](std::string_view, PlainNumber number, Int128& out) {
          if (number.scale > most_scale || scale - number.scale > 18) return false;
          const Int128 unscaled = Int128{number.digits} * kSmallPowersOfTen[scale - number.scale];
          out = number.negative ? -unscaled : unscaled;
          return unscaled < wide_limit;
        });
  }

  template <typename T>
  Result<ArrayDataPtr> Reals() {
    const bool point_is_decimal = PointIsDecimal();
    const bool inferred = rules_.KeepsCodes();
    return EachNumber<T>([=](std::string_view cell, PlainNumber number, T& out) {
      if (!point_is_decimal) return false;
      const bool plain = number.scale != NumberGroup::kDeclined;
      if (inferred && !(plain && KeepsItsDigits<T>(cell, number))) return false;
      if (std::is_same_v<T, double> && !std::isnan(out)) return true;
      if (plain) {
        const int64_t exponent = -static_cast<int64_t>(number.scale);
        fast_float::to_float(number.negative,
                             fast_float::compute_float<fast_float::binary_format<T>>(exponent, number.digits), out);
        return true;
      }
      const auto [end, error] = fast_float::from_chars(cell.begin(), cell.end(), out);
      return error == std::errc() && end == cell.end() && std::isfinite(out);
    });
  }

  Result<ArrayDataPtr> Dates() {
    const bool iso = !rules_.date_pattern || rules_.date_pattern->text() == "yyyy-MM-dd";
    return Each<int32_t>([=](std::string_view cell, int32_t& out) {
      int64_t days = 0;
      const bool plain = iso && cell.size() == 10 && ReadPlainDate(cell.begin(), days);
      out = static_cast<int32_t>(days);
      return plain;
    });
  }

  Result<ArrayDataPtr> Timestamps() {
    const bool any_iso = !rules_.timestamp_pattern && !rules_.date_pattern;
    const bool spaced_iso = rules_.timestamp_pattern && rules_.timestamp_pattern->text() == "yyyy-MM-dd HH:mm:ss";
    const TimeZone* zone = type_.Is(TypeKind::kTimestamp) && !rules_.zone.IsUtc() ? &rules_.zone : nullptr;
    return Each<int64_t>([=](std::string_view cell, int64_t& out) {
      if (!any_iso && !(spaced_iso && cell.size() == 19 && cell[10] == ' ')) return false;
      const bool utc = cell.back() == 'Z';
      if (!ReadPlainTimestamp({cell.begin(), cell.size() - (utc ? 1 : 0)}, out)) return false;
      if (zone != nullptr && !utc) out = zone->ToUtc(out);
      return true;
    });
  }

  Cells cells_;
  const DataType& type_;
  const TextRules& rules_;
  std::vector<CellMisfit>& misfits_;
};

}  // namespace

Points PointsIn(Cells cells) {
  Points points = Points::kNone;
  for (const std::string_view cell : cells) {
    const uint32_t marks = cell.empty() ? 0 : BytesOf(cell.begin(), '.');
    if (marks == 0 || std::cmp_greater_equal(std::countr_zero(marks), cell.size())) continue;
    const std::optional<WrittenNumber> number = WrittenNumber::Parse(Trim(cell));
    if (number && !number->as_comma) return Points::kDecimal;
    points = Points::kInDoubt;
  }
  return points;
}

Result<ArrayDataPtr> ConvertCells(Cells cells, const DataType& type, const TextRules& rules,
                                  std::vector<CellMisfit>& misfits) {
  if (type.Is(TypeKind::kNull)) {
    for (size_t row = 0; row < cells.size(); ++row) {
      if (cells[row].data() != nullptr) misfits.push_back({static_cast<uint32_t>(row), Misfit::kMalformed});
    }
    return TRY(RepeatValue(type, {}, std::ssize(cells)))->data();
  }
  if (type.Is(TypeKind::kString) || type.Is(TypeKind::kBinary)) return CopyText(cells, type);
  if (!type.Is(TypeKind::kVariant)) return FixedWidthConverter(cells, type, rules, misfits).Convert();
  std::vector<Value> variants;
  for (const std::string_view cell : cells)
    variants.push_back(cell.data() == nullptr ? Value() : ParseText(cell, type, rules).value_or(Value()));
  return TRY(ArrayFromValues(type, variants))->data();
}

}  // namespace lakeload
