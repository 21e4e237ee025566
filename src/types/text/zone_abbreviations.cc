#include "types/text/zone_abbreviations.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "types/calendar.h"

namespace lakeload {
namespace {

struct Meaning {
  std::string_view name;
  // As ISO 8601 writes it: 530 is five and a half hours east.
  int offset = 0;

  [[nodiscard]] int64_t Micros() const { return (offset / 100 * kMicrosPerHour) + (offset % 100 * kMicrosPerMinute); }
};

// Those of the IANA database, and common ones for places where it has only numbers. Manila's PST is left to the stated
// zone, as mail and most software mean the Pacific.
constexpr auto kMeanings = std::to_array<Meaning>({
    {"ACDT", 1030}, {"ACST", 930},  {"ACT", -500},  {"ACT", 930},  {"ADT", -300}, {"AEDT", 1100}, {"AEST", 1000},
    {"AKDT", -800}, {"AKST", -900}, {"ART", -300},  {"AST", -400}, {"AST", 300},  {"AWST", 800},  {"BRST", -200},
    {"BRT", -300},  {"BST", 100},   {"BST", 600},   {"BST", 1100}, {"CAT", 200},  {"CDT", -500},  {"CDT", -400},
    {"CEST", 200},  {"CET", 100},   {"CLST", -300}, {"CLT", -400}, {"COT", -500}, {"CST", -600},  {"CST", -500},
    {"CST", 800},   {"ChST", 1000}, {"EAT", 300},   {"ECT", -500}, {"ECT", 100},  {"EDT", -400},  {"EEST", 300},
    {"EET", 200},   {"EST", -500},  {"GST", -200},  {"GST", 400},  {"HDT", -900}, {"HKT", 800},   {"HST", -1000},
    {"ICT", 700},   {"IDT", 300},   {"IST", 100},   {"IST", 200},  {"IST", 530},  {"JST", 900},   {"KST", 900},
    {"MDT", -600},  {"MEST", 200},  {"MESZ", 200},  {"MET", 100},  {"MEZ", 100},  {"MSK", 300},   {"MST", -700},
    {"MYT", 800},   {"NDT", -230},  {"NPT", 545},   {"NST", -330}, {"NST", 545},  {"NZDT", 1300}, {"NZST", 1200},
    {"PDT", -700},  {"PET", -500},  {"PHT", 800},   {"PKT", 500},  {"PST", -800}, {"SAST", 200},  {"SGT", 800},
    {"SST", -1100}, {"SST", 800},   {"TRT", 300},   {"VST", -400}, {"VST", 700},  {"WAT", 100},   {"WEST", 100},
    {"WET", 0},     {"WIB", 700},   {"WIT", 900},   {"WITA", 800},
});
static_assert(std::ranges::is_sorted(kMeanings, {}, &Meaning::name));

auto MeaningsOf(std::string_view name) { return std::ranges::equal_range(kMeanings, name, {}, &Meaning::name); }

// A fixed offset, or a region such as Asia/Dhaka, for which the database has `+06`.
bool IsOnlyAnOffset(std::string_view abbreviation) { return !std::ranges::all_of(abbreviation, IsAsciiLetter); }

}  // namespace

std::optional<std::string_view> FindZoneAbbreviation(std::string_view name) {
  const auto meanings = MeaningsOf(name);
  return meanings.empty() ? std::nullopt : std::optional(meanings.front().name);
}

std::optional<int64_t> OffsetOfAbbreviation(std::string_view name, const TimeZone& stated, int64_t local_micros) {
  const auto meanings = MeaningsOf(name);
  // Programs write a zone's winter name in summer too, so the other seasons count.
  constexpr int64_t kSeason = 91 * kMicrosPerDay;
  const int64_t near = std::clamp(local_micros, INT64_MIN + (4 * kSeason), INT64_MAX - (4 * kSeason));
  for (const int64_t seasons : {0, -1, 1, -2, 2}) {
    if (stated.IsUtc()) break;
    const int64_t instant = stated.ToUtc(near) + (seasons * kSeason);
    const int64_t offset = stated.ToLocal(instant) - instant;
    const std::string own = stated.Abbreviation(instant);
    if (own == name || (IsOnlyAnOffset(own) && std::ranges::contains(meanings, offset, &Meaning::Micros)))
      return offset;
  }
  return meanings.size() == 1 ? std::optional(meanings.front().Micros()) : std::nullopt;
}

}  // namespace lakeload
