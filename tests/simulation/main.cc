// simulation FIRST LAST [late-data | late-ledger]
//
// Runs these seeds, and stops at the first that fails, with its trace. The last argument plants a bug in the store.

#include <malloc.h>

#include <cstdlib>
#include <filesystem>
#include <iostream>

#include "base/text.h"
#include "story.h"

namespace lakeload::simulation {
namespace {

constexpr int kScenarios = 18;
// So many seeds must meet each scenario.
constexpr int64_t kFullRun = 2000;

// Gives a number that depends on the whole schedule.
int64_t RunSeed(Catalog& catalog, int64_t seed, const std::string& syncs_late, bool traces) {
  Machine& machine = TheMachine();
  machine.Reset(seed);
  machine.state.syncs_late = syncs_late;
  machine.state.traces = traces;
  (seed % 2 == 0 ? RunStory : RunSourcesStory)(machine, catalog);
  return Draw(INT64_MAX);
}

bool ReportScenarios(bool needs_all) {
  bool has_all = true;
  for (int scenario = 1; scenario <= kScenarios; ++scenario) {
    bool has_occurred = false;
    for (const auto& [name, count] : TheMachine().occurred) {
      if (!name.starts_with(Format("{} ", scenario))) continue;
      std::cout << Format("{:>9} times scenario {}\n", count, name);
      has_occurred = true;
    }
    if (!has_occurred) std::cout << Format("Scenario {} never occurred.\n", scenario);
    has_all &= has_occurred;
  }
  return has_all || !needs_all;
}

bool RunSeeds(Catalog& catalog, int64_t first, int64_t last, const std::string& syncs_late) {
  Machine& machine = TheMachine();
  for (int64_t seed = first; seed <= last; ++seed) {
    const int64_t digest = RunSeed(catalog, seed, syncs_late, /*traces=*/false);
    if (!machine.state.violation.empty() || seed % 100 == 0) {
      const auto occurred = machine.occurred;
      const bool repeats = RunSeed(catalog, seed, syncs_late, /*traces=*/true) == digest;
      machine.Require(repeats, "the same seed gave another schedule");
      machine.occurred = occurred;
    }
    if (!machine.state.violation.empty()) {
      std::cout << Format("{}\nSeed {}, on a {}, failed: {}\n", Join(machine.state.trace, "\n"), seed,
                          machine.state.is_bucket ? "bucket" : "disk", machine.state.violation);
      return false;
    }
    if ((seed - first + 1) % kFullRun == 0) std::cout << Format("Seeds {} to {} passed.\n", first, seed) << std::flush;
  }
  return ReportScenarios(last - first + 1 >= kFullRun);
}

int Main(const std::vector<std::string>& arguments) {
  const std::map<std::string, std::string> bugs = {{"", ""}, {"late-data", "/t/part-"}, {"late-ledger", "/_ledger/"}};
  const auto bug = bugs.find(arguments.size() == 3 ? arguments[2] : "");
  if (arguments.size() < 2 || bug == bugs.end()) {
    std::cerr << "Usage: simulation FIRST LAST [late-data | late-ledger]\n";
    return 2;
  }
  // Actors share one thread, and their buffers are not worth giving back to the system.
  setenv("LAKELOAD_THREADS", "1", /*replace=*/1);
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
  // The table is named by its path, so one empty catalog serves all seeds.
  std::string warehouse = std::filesystem::temp_directory_path() / "lakeload-simulation-XXXXXX";
  if (mkdtemp(warehouse.data()) == nullptr) return 2;
  const auto catalog = Catalog::Open({TheMachine(), TheMachine()}, warehouse);
  const bool passed = RunSeeds(*catalog.value(), std::stoll(arguments[0]), std::stoll(arguments[1]), bug->second);
  std::filesystem::remove_all(warehouse);
  return passed ? 0 : 1;
}

}  // namespace
}  // namespace lakeload::simulation

// NOLINTNEXTLINE(bugprone-exception-escape): an exception is a failure like any other.
int main(int count, char** values) { return lakeload::simulation::Main({values + 1, values + count}); }
