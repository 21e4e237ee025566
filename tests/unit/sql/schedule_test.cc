#include "sql/schedule.h"

#include <rapidcheck.h>

#include "base/text.h"
#include "support/support.h"
#include "types/calendar.h"

namespace lakeload {
namespace {

int64_t At(CivilDate date, int hour = 0, int minute = 0) {
  return (ToDays(date) * kMicrosPerDay) + (hour * kMicrosPerHour) + (minute * kMicrosPerMinute);
}

Result<std::optional<int64_t>> Next(const std::string& cron, int64_t after, const std::string& zone = "UTC") {
  return NextDue({.kind = Schedule::Kind::kCron, .cron = cron, .zone = zone}, after);
}

TEST(Schedule, FindsTheNextTimeOfEachCronForm) {
  // A Saturday.
  const int64_t now = At({2027, 1, 2}, 8);
  EXPECT_EQ(Must(Next("0 0 8 * * ?", now)), At({2027, 1, 3}, 8));
  EXPECT_EQ(Must(Next("0 5/20 * * * ?", now + (6 * kMicrosPerMinute))), At({2027, 1, 2}, 8, 25));
  EXPECT_EQ(Must(Next("0 0 22-2 ? * mon-fri", now)), At({2027, 1, 4}));
  EXPECT_EQ(Must(Next("0 0 0 29 FEB ?", now)), At({2028, 2, 29}));
  EXPECT_EQ(Must(Next("0 0 0 L-1 * ?", now)), At({2027, 1, 30}));
  EXPECT_EQ(Must(Next("0 0 0 LW * ?", now)), At({2027, 1, 29}));
  EXPECT_EQ(Must(Next("0 0 0 1W 5 ?", now)), At({2027, 5, 3}));
  EXPECT_EQ(Must(Next("0 0 0 ? * 6#3", now)), At({2027, 1, 15}));
  EXPECT_EQ(Must(Next("0 0 0 ? * 2L", now)), At({2027, 1, 25}));
  EXPECT_EQ(Must(Next("0 0 0 1 1 ? 2020,2026", now)), std::nullopt);
}

TEST(Schedule, RunsOnceOnTheDaysThatTheClocksChange) {
  EXPECT_EQ(Must(Next("0 30 2 * * ?", At({2027, 3, 28}, 1, 10), "Europe/Paris")), At({2027, 3, 28}, 1, 30));
  EXPECT_EQ(Must(Next("0 30 2 * * ?", At({2027, 10, 31}), "Europe/Paris")), At({2027, 10, 31}, 0, 30));
  EXPECT_EQ(Must(Next("0 30 2 * * ?", At({2027, 10, 31}, 0, 30), "Europe/Paris")), At({2027, 11, 1}, 1, 30));
}

TEST(Schedule, AnyFieldsGiveALaterTimeOrAnError) {
  EXPECT_TRUE(rc::check([] {
    const std::vector<std::string_view> pieces = Split("* ? , - / # L W 0 1 5 31 60 99999999999 MON JAN é", ' ');
    std::vector<std::string> fields = {"0", "0", "0", "?", "*", "?", "*"};
    std::string& field = fields[*rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, 7))] = "";
    for (int count = *rc::gen::inRange(1, 6); count > 0; --count) field += *rc::gen::elementOf(pieces);
    const int64_t now = At({2027, 1, 2});
    const Result<std::optional<int64_t>> due = Next(Join(fields, " "), now);
    RC_ASSERT(due.value_or(std::nullopt).value_or(INT64_MAX) > now);
    RC_ASSERT(due.has_value() || ErrorOf(due).starts_with("[INVALID_CRON_EXPRESSION]"));
  }));
}

}  // namespace
}  // namespace lakeload
