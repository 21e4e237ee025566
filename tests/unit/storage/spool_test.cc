#include "storage/spool.h"

#include <gtest/gtest.h>

#include "support/random_values.h"

namespace lakeload {
namespace {

TEST(Spool, GivesAnyRangeFromItsFileAndItsMemory) {
  RandomValues random(1);
  Spool spool;
  std::string all;
  while (all.size() < 10'000'000) {
    const std::string piece = random.Text("abcdefg", 100) + std::string(random.Below(400'000), 'x');
    ASSERT_TRUE(spool.Append(piece));
    all += piece;
    const size_t size = random.Below(1'000'000);
    std::string range(size, '\0');
    // It often reaches past the end.
    const size_t offset = all.size() - random.Below(std::min<size_t>(all.size(), 2'000'000));
    range.resize(spool.ReadAt(static_cast<int64_t>(offset), range).value());
    ASSERT_TRUE(range == all.substr(offset, size));
  }
  EXPECT_TRUE(spool.Start(SIZE_MAX).value() == all);
}

}  // namespace
}  // namespace lakeload
