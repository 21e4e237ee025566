// A streaming table whose sink keeps state takes events in any order, while refreshes overlap, fail and are killed.

#include <algorithm>

#include "oracle.h"
#include "runner.h"
#include "story.h"

namespace lakeload::simulation {
namespace {

enum class Sink : uint8_t { kLatest, kHistory, kDistinct, kCounts };

struct Event {
  std::string key;
  int64_t sequence = 0;
  // 0 deletes the key.
  int64_t plan = 0;

  [[nodiscard]] std::string Id() const { return Format("{}@{}", key, sequence); }
};

class SinksStory {
 public:
  SinksStory(Machine& machine, Catalog& catalog)
      : machine_(machine), state_(machine.state), runner_(machine, catalog) {}

  void Run() {
    state_.is_bucket = OneIn(2);
    state_.on_put = [this](const std::string& path, Actor* by) { oracle_.OnPut(path, by); };
    state_.on_name_taken = [this](const std::string& path, Actor& by) {
      if (path == CommitFile(std::ssize(taken_) - 1) && by.name.starts_with("refresh"))
        machine_.Occurs("25 a sink with state loses a race");
    };
    state_.on_delete = [this](const std::string&) { oracle_.CheckBytes(); };
    Define();
    state_.switch_odds = 1 + Draw(3);
    state_.fault_odds = OneIn(3) ? 0 : 48 << Draw(3);
    runner_.TakeTurns(14 + Draw(14), [this] { Happen(); });
    if (!state_.violation.empty()) return;
    state_.switch_odds = state_.fault_odds = 0;
    Require(kRefresh);
    machine_.Require(taken_.back().size() == files_.size(), "a source's rows never arrive");
    oracle_.CheckRows();
  }

 private:
  static constexpr const char* kRefresh = "REFRESH STREAMING TABLE delta.`/t`";

  void Require(const std::string& sql) {
    const Result<CommandResult> result = runner_.Sql(sql);
    machine_.Require(result.has_value(), "a statement fails without a fault", result ? "" : result.error().ToString());
  }

  void Define() {
    AddFile();
    const std::string table = Format(
        "CREATE STREAMING TABLE delta.`/t` TBLPROPERTIES (delta.checkpointInterval = {}, delta.enableChangeDataFeed = "
        "{})",
        2 + Draw(5), OneIn(2));
    const std::string files = Format(
        "STREAM read_files('/in', format => 'csv', schema => 'key STRING, id STRING, seq INT, plan INT', "
        "maxFilesPerTrigger => '{}')",
        1 + Draw(2));
    if (sink_ == Sink::kDistinct) return Require(Format("{} AS SELECT DISTINCT key AS id FROM {}", table, files));
    if (sink_ == Sink::kCounts)
      return Require(Format("{} AS SELECT key || '@' || count(*) AS id FROM {} GROUP BY key", table, files));
    Require(table);
    Require(Format("AUTO CDC INTO delta.`/t` FROM {} KEYS (key) APPLY AS DELETE WHEN plan = 0 SEQUENCE BY seq {}",
                   files, sink_ == Sink::kHistory ? "STORED AS SCD TYPE 2 TRACK HISTORY ON plan" : ""));
  }

  // The first event has a key of its own, by which the table shows that it has taken the file.
  void AddFile() {
    const int64_t number = std::ssize(files_);
    std::vector<Event>& events = files_.emplace_back(1, Event{Format("f{}", number), 1, 1});
    for (int64_t i = 0; i < 2; ++i)
      events.push_back({Format("k{}", Draw(3)), (Draw(9) * 1000) + (2 * number) + i, Draw(3)});
    if (number > 0 && OneIn(3)) events.push_back(files_[Draw(number)].back());
    std::string text;
    for (const Event& event : events)
      text += Format("{},{},{},{}\n", event.key, event.Id(), event.sequence, event.plan);
    machine_.Put(Format("/in/{}.csv", number), text);
  }

  void Start(std::string_view kind, std::string sql) {
    machine_.Start(Format("{}-{}", kind, ++actors_), [this, sql = std::move(sql)](Actor& self) {
      if (runner_.Sql(sql) && !self.is_killed) oracle_.Acknowledge(self);
    });
    if (OneIn(4)) state_.actors.back().pause_at_commit = 2 + Draw(6);
  }

  void Happen() {
    const int64_t kind = Draw(24);
    if (kind < 8) {
      Start("refresh", kRefresh);
    } else if (kind < 15) {
      AddFile();
    } else if (kind < 18) {
      Start("upkeep", kind == 15 ? "OPTIMIZE delta.`/t`" : "VACUUM delta.`/t` RETAIN 0 HOURS");
    } else if (kind == 18) {
      Start("full", std::string(kRefresh) + " FULL");
    } else if (kind == 19) {
      machine_.CutPower();
      oracle_.OnPowerLoss();
      taken_.resize(oracle_.versions().size());
    } else if (!state_.actors.empty()) {
      Actor& actor = Pick(state_.actors);
      if (!actor.wrote.empty() && actor.name.starts_with("refresh"))
        machine_.Occurs("26 a sink with state is killed after it has written");
      machine_.Kill(actor);
    }
    if (OneIn(3)) machine_.DeliverDelayed();
  }

  // What the table should hold for these files, whatever their order and their batches.
  [[nodiscard]] Ids Expected(const std::set<size_t>& files) const {
    std::map<std::string, std::map<int64_t, Event>> lives;
    std::map<std::string, int> counts;
    for (const size_t file : files) {
      for (const Event& event : files_[file]) {
        lives[event.key][event.sequence] = event;
        ++counts[event.key];
      }
    }
    Ids ids;
    for (const auto& [key, life] : lives) {
      if (sink_ >= Sink::kDistinct) ids.insert(sink_ == Sink::kDistinct ? key : Format("{}@{}", key, counts[key]));
      for (auto each = life.begin(); each != life.end() && sink_ < Sink::kDistinct; ++each) {
        const auto next = std::next(each);
        const bool has_row = next == life.end() || (sink_ == Sink::kHistory && next->second.plan != each->second.plan);
        if (has_row && each->second.plan != 0) ids.insert(each->second.Id());
      }
    }
    return ids;
  }

  void Judge(const Ids& rows, const Json& info) {
    std::set<size_t> files;
    for (const std::string& id : rows) {
      if (id.starts_with('f')) files.insert(std::stoul(id.substr(1)));
    }
    // A full refresh takes the files that were there when it began.
    const bool starts_over = info["operationParameters"].value("outputMode", "") == "Complete";
    machine_.Require(starts_over || std::ranges::includes(files, taken_.back()), "a commit loses a file's rows");
    machine_.Require(rows == Expected(files), "the rows of a sink with state are not the model's",
                     Format("{} and {}", Json(rows).dump(), Json(Expected(files)).dump()));
    taken_.push_back(std::move(files));
  }

  Machine& machine_;
  Machine::State& state_;
  Runner runner_;
  Oracle oracle_{machine_, [this](const Ids& rows, const Json& info) { Judge(rows, info); }};
  Sink sink_ = static_cast<Sink>(Draw(4));
  int actors_ = 0;
  std::vector<std::vector<Event>> files_;
  // For each version of the table, the numbers of the files that it holds.
  std::vector<std::set<size_t>> taken_ = {{}};
};

}  // namespace

void RunSinksStory(Machine& machine, Catalog& catalog) { SinksStory(machine, catalog).Run(); }

}  // namespace lakeload::simulation
