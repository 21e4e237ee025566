#include "base/memory_budget.h"

#include <cstdlib>
#include <future>

#include "support/support.h"

namespace lakeload {
namespace {

TEST(MemoryBudget, LeavesSomeForLaterWork) {
  MemoryBudget budget(1600);
  const Monitor session;
  MemoryBudget::Share first = Must(budget.Take(100, 9999, session));
  EXPECT_EQ(*first, 800);
  EXPECT_EQ(*Must(budget.Take(100, 9999, session)), 200);
  EXPECT_EQ(*Must(budget.Take(10, 50, session)), 50);
  first = nullptr;
  EXPECT_EQ(*Must(budget.Take(9999, 9999, session)), 1600);
}

TEST(MemoryBudget, OtherWorkWaitsUntilThereIsRoomOrItIsCancelled) {
  MemoryBudget budget(100);
  const Monitor holder;
  const Monitor patient;
  Monitor hasty;
  MemoryBudget::Share all = Must(budget.Take(100, 100, holder));
  const auto start = [&](const Monitor& session) {
    return std::async(std::launch::async, [&] { return budget.Take(60, 60, session); });
  };
  auto waiting = start(patient);
  auto cancelled = start(hasty);
  hasty.cancelled = true;
  EXPECT_TRUE(Contains(ErrorOf(cancelled.get()), "[CANCELLED]"));
  EXPECT_EQ(waiting.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
  all = nullptr;
  EXPECT_EQ(*Must(waiting.get()), 60);
}

TEST(MemoryBudget, AHolderNeverWaitsForItself) {
  MemoryBudget budget(100);
  const Monitor session;
  const Monitor other_session;
  const MemoryBudget::Share all = Must(budget.Take(100, 100, session));
  EXPECT_EQ(*Must(std::async(std::launch::async, [&] { return budget.Take(30, 90, session); }).get()), 30);
  EXPECT_EQ(*Must(budget.Take(30, 90, other_session)), 30);
  EXPECT_EQ(*budget.TakeWithoutWaiting(20, 90), 20);
}

TEST(MemoryBudget, ReadsSizes) {
  const auto read = [](const char* text) {
    setenv("LAKELOAD_TEST_SIZE", text, 1);
    return MemorySetting("LAKELOAD_TEST_SIZE");
  };
  EXPECT_EQ(Must(read("2GB")), 2'000'000'000);
  EXPECT_EQ(Must(read("1.5 GiB")), 3 << 29);
  EXPECT_EQ(Must(read("512m")), 512'000'000);
  EXPECT_EQ(Must(read("")), std::nullopt);
  for (const char* wrong : {"12", "GB", "-1GB", "nanGB", "2 cups"}) EXPECT_FALSE(read(wrong)) << wrong;
}

}  // namespace
}  // namespace lakeload
