#include "plan/functions/number_pattern.h"

#include <gtest/gtest.h>
#include <array>

#include "base/text.h"
#include "support/random_values.h"
#include "types/text/number_text.h"

namespace lakeload {
namespace {

std::string RandomFormat(RandomValues& random) {
  std::vector<std::string> groups(1 + random.Below(4));
  for (std::string& group : groups) group.assign(1 + random.Below(3), '9');
  // Only a text with all groups can have a padded one.
  if (groups.size() == 1 && random.OneIn(2)) groups[0][0] = '0';
  const std::string digits = Join(groups, random.OneIn(2) ? "," : "G") + "." + std::string(1 + random.Below(5), '9');
  constexpr std::array kSigns = {"S@", "MI@", "@S", "@MI", "@PR"};
  return ReplaceAll(kSigns.at(random.Below(kSigns.size())), "@", (random.OneIn(3) ? "$" : "") + digits);
}

TEST(NumberPattern, ReadsWhatItPrints) {
  RandomValues random(1);
  for (int i = 0; i < 20'000; ++i) {
    const std::string format = RandomFormat(random);
    const NumberPattern pattern = NumberPattern::Compile(format).value();
    int64_t limit = 10;
    for (size_t digits = random.Below(pattern.type().precision()); digits > 0; --digits) limit *= 10;
    const int64_t number = static_cast<int64_t>(random.Below(limit)) * (random.OneIn(2) ? 1 : -1);
    const std::string text = pattern.Print(number, pattern.type().scale());
    EXPECT_TRUE(pattern.Parse(ReplaceAll(text, " ", "")) == number) << format << " printed " << text;
  }
}

TEST(NumberPattern, AnyTextGivesNothingOrANumberOfItsType) {
  RandomValues random(2);
  int numbers = 0;
  for (int i = 0; i < 100'000; ++i) {
    const Result<NumberPattern> pattern =
        NumberPattern::Compile(random.OneIn(2) ? RandomFormat(random) : random.Text("099999,.$SMIPR", 45));
    if (!pattern) continue;
    const std::optional<Int128> number = pattern->Parse(random.Text("0123456789,.$-+<> ", random.OneIn(9) ? 60 : 4));
    if (!number) continue;
    ++numbers;
    EXPECT_TRUE(InRange(*number, pattern->type()));
    EXPECT_FALSE(pattern->Print(*number, pattern->type().scale()).contains('#'));
  }
  EXPECT_GT(numbers, 1000);
}

}  // namespace
}  // namespace lakeload
