// simulation FIRST LAST [late-data | late-ledger | blind-stream | blind-merge]
//
// Runs these seeds, and stops at the first that fails, with its trace. The last argument plants a bug in the store.
// Seeds from 1000000001 on tell the story of flows, and from 2000000001 on that of sinks with state. Below those, even
// and odd seeds tell the two stories of files.

#include <malloc.h>

#include <cstdlib>
#include <filesystem>
#include <iostream>

#include "base/text.h"
#include "story.h"

namespace lakeload::simulation {
namespace {

constexpr int64_t kFirstFlowsSeed = 1'000'000'001;
constexpr int64_t kFirstSinksSeed = 2'000'000'001;

// A run of `seeds` seeds or more must meet each scenario from `first` to `last`.
struct Coverage {
  int first = 0;
  int last = 0;
  int64_t seeds = 0;
};

constexpr Coverage kOfFiles{1, 18, 2000};
constexpr Coverage kOfFlows{19, 24, 200};
constexpr Coverage kOfSinks{25, 26, 100};

// Gives a number that depends on the whole schedule.
int64_t RunSeed(Catalog& catalog, int64_t seed, const PlantedBug& bug, bool traces) {
  Machine& machine = TheMachine();
  machine.Reset(seed);
  machine.state.bug = bug;
  machine.state.traces = traces;
  const auto story_of_files = seed % 2 == 0 ? RunStory : RunSourcesStory;
  const auto later_story = seed >= kFirstSinksSeed ? RunSinksStory : RunFlowsStory;
  (seed >= kFirstFlowsSeed ? later_story : story_of_files)(machine, catalog);
  return Draw(INT64_MAX);
}

bool ReportScenarios(const Coverage& coverage, int64_t seeds) {
  bool has_all = true;
  for (int scenario = coverage.first; scenario <= coverage.last; ++scenario) {
    bool has_occurred = false;
    for (const auto& [name, count] : TheMachine().occurred) {
      if (!name.starts_with(Format("{} ", scenario))) continue;
      std::cout << Format("{:>9} times scenario {}\n", count, name);
      has_occurred = true;
    }
    if (!has_occurred) std::cout << Format("Scenario {} never occurred.\n", scenario);
    has_all &= has_occurred;
  }
  return has_all || seeds < coverage.seeds;
}

bool RunSeeds(Catalog& catalog, int64_t first, int64_t last, const PlantedBug& bug) {
  Machine& machine = TheMachine();
  const Coverage& later = first >= kFirstSinksSeed ? kOfSinks : kOfFlows;
  const Coverage& coverage = first >= kFirstFlowsSeed ? later : kOfFiles;
  for (int64_t seed = first; seed <= last; ++seed) {
    const int64_t digest = RunSeed(catalog, seed, bug, /*traces=*/false);
    if (!machine.state.violation.empty() || seed % 100 == 0) {
      const auto occurred = machine.occurred;
      const bool repeats = RunSeed(catalog, seed, bug, /*traces=*/true) == digest;
      machine.Require(repeats, "the same seed gave another schedule");
      machine.occurred = occurred;
    }
    if (!machine.state.violation.empty()) {
      std::cout << Format("{}\nSeed {}, on a {}, failed: {}\n", Join(machine.state.trace, "\n"), seed,
                          machine.state.is_bucket ? "bucket" : "disk", machine.state.violation);
      return false;
    }
    if ((seed - first + 1) % coverage.seeds == 0)
      std::cout << Format("Seeds {} to {} passed.\n", first, seed) << std::flush;
  }
  return ReportScenarios(coverage, last - first + 1);
}

bool IsBatch(std::string_view commit) { return commit.contains(R"("operation":"STREAMING UPDATE")"); }

// One that also carries the ledger would set the stream back, and the failure would then be the stream's.
bool IsPlainMerge(std::string_view commit) {
  return commit.contains(R"("operation":"MERGE")") && !commit.contains(R"("txn")");
}

int Main(const std::vector<std::string>& arguments) {
  const std::map<std::string, PlantedBug> bugs = {{"", {}},
                                                  {"late-data", {.syncs_late = "/t/part-"}},
                                                  {"late-ledger", {.syncs_late = "/_ledger/"}},
                                                  {"blind-stream", {.ignores_conflict = IsBatch}},
                                                  {"blind-merge", {.ignores_conflict = IsPlainMerge}}};
  const auto bug = bugs.find(arguments.size() == 3 ? arguments[2] : "");
  if (arguments.size() < 2 || bug == bugs.end()) {
    std::cerr << "Usage: simulation FIRST LAST [late-data | late-ledger | blind-stream | blind-merge]\n";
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
