#include "formats/parquet/quick_snappy.h"

#include <snappy.h>

#include "support/random_values.h"
#include "support/support.h"

namespace lakeload {
namespace {

// Each value is an earlier one with some bytes changed, so that matches of all lengths and distances occur.
ByteBuffer RandomPage(PageValues kind, RandomValues& random) {
  const size_t longest = size_t{2} << random.Below(random.OneIn(20) ? 17 : 7);
  std::vector<std::string> values = {""};
  ByteBuffer page;
  page.Room(0);
  for (const size_t size = random.Below(size_t{4} << random.Below(17)); page.size() < size;) {
    std::string value = values[random.OneIn(2) ? values.size() - 1 : random.Below(values.size())];
    if (kind == PageValues::kPlainWords || random.OneIn(4))
      value.resize(kind == PageValues::kPlainWords ? 8 : random.Below(longest));
    for (size_t changes = random.Below(3); changes > 0 && !value.empty(); --changes)
      value[random.Below(value.size())] = static_cast<char>(random.Below(256));
    const auto length = static_cast<uint32_t>(value.size());
    if (kind == PageValues::kPlainTexts) page.Append({reinterpret_cast<const char*>(&length), sizeof length});
    page.Append(values.emplace_back(std::move(value)));
  }
  return page;
}

TEST(QuickSnappy, TheLibraryReadsEveryGuess) {
  size_t saved = 0;
  for (uint64_t seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    RandomValues random(seed);
    const PageValues kind = random.OneIn(2) ? PageValues::kPlainWords : PageValues::kPlainTexts;
    const ByteBuffer page = RandomPage(kind, random);
    const std::string levels = random.Text("01", 100);
    for (const SnappyGuess guess : GuessesFor(kind)) {
      ByteBuffer block;
      AppendQuickSnappy(guess, levels, page, block);
      ASSERT_LE(block.size(), block.capacity());
      std::string read;
      ASSERT_TRUE(snappy::Uncompress(block.data(), block.size(), &read));
      ASSERT_TRUE(read == levels + std::string(page.view()));
      saved += block.size() < read.size() / 4 * 3 ? 1 : 0;
    }
  }
  EXPECT_GT(saved, 200);
}

}  // namespace
}  // namespace lakeload
