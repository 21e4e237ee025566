#include "types/text/number_column.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

// Highway includes this file again for each instruction set, and picks one at run time.
// Vectors of unknown size cannot be held in an array.
#define HWY_DISABLED_TARGETS (HWY_SCALAR | HWY_ALL_SVE | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "types/text/number_column.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace lakeload::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A lane for each cell. A cell has up to three words of eight characters, and ends with the last.
using Lanes = hn::CappedTag<uint64_t, 8>;
using Words = hn::Vec<Lanes>;
constexpr Lanes kWords;
constexpr hn::Repartition<uint8_t, Lanes> kBytes;

HWY_INLINE Words Each(uint64_t word) { return hn::Set(kWords, word); }

// How many bytes of each lane have all bits set, where the others have none.
HWY_INLINE Words CountBytes(Words mask) { return hn::SumsOf8(hn::And(hn::BitCast(kBytes, mask), hn::Set(kBytes, 1))); }

HWY_INLINE Words Times(Words below_2_32, uint32_t factor) {
  const hn::Repartition<uint32_t, Lanes> halves;
  return hn::MulEven(hn::BitCast(halves, below_2_32), hn::Set(halves, factor));
}

HWY_INLINE Words EightDigits(Words digits) {
  const hn::Repartition<int8_t, Lanes> factors;
  const hn::Repartition<int16_t, Lanes> pairs;
  const hn::Repartition<int32_t, Lanes> quads;
  const auto twos = hn::SatWidenMulPairwiseAdd(pairs, hn::BitCast(kBytes, digits),
                                               hn::BitCast(factors, hn::Set(pairs, (1 << 8) + 10)));
  const Words fours =
      hn::BitCast(kWords, hn::WidenMulPairwiseAdd(quads, twos, hn::BitCast(pairs, hn::Set(quads, (1 << 16) + 100))));
  return hn::Add(Times(fours, 10'000), hn::ShiftRight<32>(fours));
}

// `sizes` are without the signs. What stands before a cell's characters in its words is arbitrary.
template <size_t kCount>
HWY_INLINE void ReadLanes(const uint64_t* text, Words sizes, uint64_t* digits_out, uint64_t* scales_out) {
  std::array<Words, kCount> words;
  if constexpr (kCount == 1) words[0] = hn::LoadU(kWords, text);
  if constexpr (kCount == 2) hn::LoadInterleaved2(kWords, text, words[0], words[1]);
  if constexpr (kCount == 3) hn::LoadInterleaved3(kWords, text, words[0], words[1], words[2]);
  const auto size_in_each_byte = hn::TableLookupBytes(
      hn::BitCast(kBytes, sizes), hn::BitCast(kBytes, hn::Dup128VecFromValues(kWords, 0, 0x0808'0808'0808'0808)));
  const Words zero = hn::Zero(kWords);
  Words faults = zero;
  Words points = zero;
  Words scales = zero;
  // All bits where a later word has the point.
  Words has_passed = zero;
  std::array<Words, kCount> before_point;
#pragma GCC unroll 3
  for (size_t i = kCount; i-- > 0;) {
    const auto places = hn::BitCast(kBytes, Each(0x0001'0203'0405'0607 + ((kCount - 1 - i) * 0x0808'0808'0808'0808)));
    const auto bytes = hn::IfThenElseZero(hn::Lt(places, size_in_each_byte),
                                          hn::Xor(hn::BitCast(kBytes, words[i]), hn::Set(kBytes, '0')));
    const Words point = hn::BitCast(kWords, hn::VecFromMask(kBytes, hn::Eq(bytes, hn::Set(kBytes, '.' ^ '0'))));
    words[i] = hn::AndNot(point, hn::BitCast(kWords, bytes));
    faults = hn::Or(faults, hn::BitCast(kWords, hn::SaturatedSub(hn::BitCast(kBytes, words[i]), hn::Set(kBytes, 9))));
    points = hn::Add(points, CountBytes(point));
    scales = hn::Add(scales, hn::SumsOf8(hn::And(hn::BitCast(kBytes, point), places)));
    const Words has_point = hn::VecFromMask(kWords, hn::Ne(point, zero));
    before_point[i] = hn::Or(has_passed, hn::And(has_point, hn::Sub(point, Each(1))));
    has_passed = hn::Or(has_passed, has_point);
  }
  // The digits before the point move up, and close its gap.
  Words value = zero;
  Words carried = zero;
#pragma GCC unroll 3
  for (size_t i = 0; i < kCount; ++i) {
    const Words moving = hn::And(words[i], before_point[i]);
    const Words own = EightDigits(hn::Or3(hn::Xor(words[i], moving), hn::ShiftLeft<8>(moving), carried));
    carried = hn::ShiftRight<56>(moving);
    if (i == 0 && kCount == 3) faults = hn::Or(faults, hn::VecFromMask(kWords, hn::Ge(own, Each(1000))));
    const Words upper = i == 2 ? hn::ShiftLeft<32>(Times(hn::ShiftRight<32>(value), 100'000'000)) : zero;
    value = i == 0 ? own : hn::Add(hn::Add(Times(value, 100'000'000), upper), own);
  }
  // There must be a digit on each side of the one point.
  const auto is_sound = hn::And(hn::And(hn::Eq(faults, zero), hn::Eq(points, hn::Min(scales, Each(1)))),
                                hn::And(hn::Lt(hn::Add(scales, points), sizes), hn::Le(sizes, Each(8 * kCount))));
  hn::StoreU(value, kWords, digits_out);
  hn::StoreU(hn::IfThenElse(is_sound, scales, Each(NumberGroup::kDeclined)), kWords, scales_out);
}

template <size_t kCount, bool kRefusesZeros>
void ReadGroup(const std::string_view* cells, uint64_t rows, NumberGroup& group) {
  constexpr size_t kRoom = 8 * kCount;
  constexpr size_t kSlack = 8;
  std::array<uint64_t, (64 + kSlack) * kCount> text;
  std::array<uint64_t, 64 + kSlack> sizes;
  size_t count = 0;
  for (; rows != 0; rows &= rows - 1, ++count) {
    const std::string_view cell = cells[std::countr_zero(rows)];
    const size_t sign = cell.front() == '-' ? 1 : 0;
    const char* const start = cell.begin() + sign;
    const size_t size = cell.size() - sign;
    // The excess falls into the next cell's room, before its characters or under them.
    std::memcpy(reinterpret_cast<char*>(&text[(count + 1) * kCount]) - (kCount == 3 ? std::min(size, kRoom) : size),
                start, kRoom);
    const bool is_refused = kRefusesZeros && (int{start[0] == '0'} & int{size > 1} & int{start[1] != '.'}) != 0;
    sizes[count] = is_refused ? 0 : size;
    group.signs[count] = static_cast<uint8_t>(sign);
  }
  std::fill_n(&sizes[count], kSlack, 0);
  for (size_t i = 0; i < count; i += hn::Lanes(kWords))
    ReadLanes<kCount>(&text[i * kCount], hn::LoadU(kWords, &sizes[i]), &group.digits[i], &group.scales[i]);
}

// A division, and another of its remainder. Their sum misses the true quotient by less than 2^-103 of it. Up to a
// divisor of 1e20 that is either halfway between two doubles, and then hit exactly, or over 2^-101 from halfway.
void DivideGroup(size_t count, NumberGroup& group) {
  constexpr size_t kScales = HWY_NATIVE_FMA ? 21 : 0;
  static constexpr auto kDivisors = [] {
    std::array<double, kScales + 1> divisors{1};
    for (size_t i = 1; i < kScales; ++i) divisors[i] = divisors[i - 1] * 10;
    divisors.back() = std::numeric_limits<double>::quiet_NaN();
    return divisors;
  }();
  const hn::Rebind<double, Lanes> reals;
  const hn::RebindToSigned<Lanes> integers;
  for (size_t i = 0; i < count; i += hn::Lanes(kWords)) {
    const Words digits = hn::LoadU(kWords, &group.digits[i]);
    const Words scales = hn::Min(hn::LoadU(kWords, &group.scales[i]), Each(kScales));
    const auto divisor = hn::GatherIndex(reals, kDivisors.data(), hn::BitCast(integers, scales));
    const auto upper = hn::ConvertTo(reals, hn::AndNot(Each(0x7FF), digits));
    const auto lower = hn::ConvertTo(reals, hn::And(Each(0x7FF), digits));
    const auto rounded = hn::Add(upper, lower);
    const auto lost = hn::Sub(lower, hn::Sub(rounded, upper));
    const auto quotient = hn::Div(rounded, divisor);
    const auto nearest = hn::Add(quotient, hn::Div(hn::Add(hn::NegMulAdd(quotient, divisor, rounded), lost), divisor));
    const Words signs = hn::PromoteTo(kWords, hn::LoadU(hn::Rebind<uint8_t, Lanes>(), &group.signs[i]));
    hn::StoreU(hn::Or(nearest, hn::BitCast(reals, hn::ShiftLeft<63>(signs))), reals, &group.doubles[i]);
  }
}

NumberGroupReader ReaderFor(size_t longest, bool refuses_zeros) {
  if (longest <= 8) return refuses_zeros ? ReadGroup<1, true> : ReadGroup<1, false>;
  if (longest <= 16) return refuses_zeros ? ReadGroup<2, true> : ReadGroup<2, false>;
  return refuses_zeros ? ReadGroup<3, true> : ReadGroup<3, false>;
}

}  // namespace
}  // namespace lakeload::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lakeload {

HWY_EXPORT(ReaderFor);
HWY_EXPORT(DivideGroup);

NumberGroupReader NumberReaderFor(size_t longest, bool refuses_zeros) {
  return HWY_DYNAMIC_DISPATCH(ReaderFor)(longest, refuses_zeros);
}

void FindDoubles(size_t count, NumberGroup& group) { HWY_DYNAMIC_DISPATCH(DivideGroup)(count, group); }

}  // namespace lakeload
#endif
