#include "base/memory_budget.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstdlib>

#include "base/cgroup.h"
#include "base/text.h"

namespace lakeload {
namespace {

std::optional<int64_t> ParseMemory(std::string_view text) {
  static constexpr auto kUnits = std::to_array<std::string_view>({"b", "kb", "mb", "gb", "tb"});
  double count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  std::string unit = ToLower(Trim({end, text.end()}));
  const bool is_binary = unit.ends_with("ib");
  if (is_binary) unit.erase(unit.size() - 2, 1);
  if (!unit.empty() && !unit.ends_with('b')) unit += 'b';
  const auto* found = std::ranges::find(kUnits, unit);
  const double bytes = count * std::pow(is_binary ? 1024 : 1000, found - kUnits.begin());
  if (error != std::errc() || found == kUnits.end() || std::isnan(bytes) || bytes < 1) return std::nullopt;
  return static_cast<int64_t>(std::min(bytes, 1e18));
}

// The rest is for what no share covers, such as the program itself, plans and results.
int64_t DefaultBudget() {
  const int64_t machine = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(machine, CgroupMemoryBytes().value_or(machine)) / 5 * 4;
}

}  // namespace

Result<std::optional<int64_t>> MemorySetting(const char* name) {
  const char* text = std::getenv(name);
  if (text == nullptr || *text == '\0') return std::nullopt;
  if (const std::optional<int64_t> bytes = ParseMemory(Trim(text))) return bytes;
  return Fail("INVALID_CONF_VALUE", "{} is a size such as 2GB or 512MiB, not {}.", name, Quoted(text));
}

Result<MemoryBudget*> MemoryBudget::OfProcess() {
  // Never destroyed, as other threads may hold shares while the program ends.
  static const Result<MemoryBudget*> kBudget =
      MemorySetting("LAKELOAD_MEMORY").transform([](std::optional<int64_t> stated) {
        return new MemoryBudget(stated ? *stated : DefaultBudget());
      });
  return kBudget;
}

Result<MemoryBudget::Share> MemoryBudget::Take(int64_t least, int64_t most, const Monitor& session) {
  // A signal handler can only set the monitor's flag, so that is looked at now and then.
  constexpr std::chrono::milliseconds kCancelCheck(50);
  std::unique_lock lock(mutex_);
  const auto place = waiting_.insert(waiting_.end(), &session);
  const auto is_own = [&](const Holder& holder) {
    return holder.session == &session || holder.thread == std::this_thread::get_id();
  };
  const auto may_start = [&] {
    return (place == waiting_.begin() && free_bytes_ >= std::min(least, total_bytes_)) ||
           std::ranges::any_of(holders_, is_own);
  };
  while (!session.cancelled && !may_start()) changed_.wait_for(lock, kCancelCheck);
  waiting_.erase(place);
  changed_.notify_all();
  TRY(session.CheckCancelled());
  return Grant(least, most, &session);
}

MemoryBudget::Share MemoryBudget::TakeWithoutWaiting(int64_t least, int64_t most) {
  const std::scoped_lock lock(mutex_);
  return Grant(least, most, nullptr);
}

MemoryBudget::Share MemoryBudget::Grant(int64_t least, int64_t most, const Monitor* session) {
  const int64_t offered = free_bytes_ / (holders_.empty() ? 2 : 4);
  const int64_t bytes = std::min({std::max(offered, least), most, total_bytes_});
  free_bytes_ -= bytes;
  const auto holder = holders_.insert(holders_.end(), {session, std::this_thread::get_id(), bytes});
  return {&holder->bytes, [this, holder](const int64_t*) {
            const std::scoped_lock lock(mutex_);
            free_bytes_ += holder->bytes;
            holders_.erase(holder);
            changed_.notify_all();
          }};
}

}  // namespace lakeload
