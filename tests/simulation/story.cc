#include "story.h"

#include <algorithm>
#include <array>

#include "base/random.h"
#include "delta/commit.h"
#include "oracle.h"
#include "runner.h"
#include "types/calendar.h"

namespace lakeload::simulation {
namespace {

constexpr const char* kCopy =
    "COPY INTO delta.`/t` FROM '/in' FILEFORMAT = CSV FORMAT_OPTIONS ('header' = 'true', 'mergeSchema' = 'true') "
    "COPY_OPTIONS ('mergeSchema' = 'true')";

bool Loads(const Actor& actor) { return actor.name.starts_with("copy") || actor.name.starts_with("stream"); }

class Story {
 public:
  Story(Machine& machine, Catalog& catalog) : machine_(machine), state_(machine.state), runner_(machine, catalog) {}

  void Run() {
    Begin();
    runner_.TakeTurns(12 + Draw(16), [this] { Happen(); });
    if (state_.violation.empty()) End();
  }

 private:
  Result<CommandResult> Sql(const std::string& sql) { return runner_.Sql(sql); }

  Result<CommandResult> Stream(bool adopts, std::function<void(const StreamProgress&)> on_progress = {}) {
    return runner_.Stream(Format("SELECT * FROM STREAM read_files('/in', format => 'csv', header => 'true', "
                                 "inferColumnTypes => 'false', maxFilesPerTrigger => '{}'{})",
                                 2 + Draw(6), adopts ? ", existingHistory => 'adopt'" : ""),
                          std::move(on_progress));
  }

  void Begin() {
    state_.is_bucket = OneIn(2);
    state_.on_put = [this](const std::string& path, Actor* by) { oracle_.OnPut(path, by); };
    state_.on_name_taken = [this](const std::string& path, Actor& by) { OnNameTaken(path, by); };
    state_.on_delete = [this](const std::string& path) {
      oracle_.CheckBytes();
      const auto is_paused_writer = [](const Actor& actor) { return actor.paused_turns > 0 && !actor.wrote.empty(); };
      if (path.contains("_delta_log") && std::ranges::any_of(state_.actors, is_paused_writer))
        machine_.Occurs("14 a writer is paused past a clean-up of the log");
    };
    const Result<CommandResult> created =
        Sql(Format("CREATE TABLE delta.`/t` {} TBLPROPERTIES ('delta.checkpointInterval' = '{}', "
                   "'delta.logRetentionDuration' = 'interval {} hours', 'delta.setTransactionRetentionDuration' = "
                   "'interval 1 hours')",
                   OneIn(2) ? "(id STRING, extra STRING)" : "", 2 + Draw(5), OneIn(4) ? 720 : Draw(2)));
    machine_.Require(created.has_value(), "the table cannot be created", created ? "" : created.error().message);
    state_.switch_odds = 1 + Draw(4);
    state_.fault_odds = OneIn(3) ? 0 : 12 << Draw(4);
    AddSource();
  }

  void OnNameTaken(const std::string& path, const Actor& by) {
    if (!Loads(by) || path != CommitFile(std::ssize(oracle_.versions()) - 1) || oracle_.versions().size() < 2) return;
    const Json& before = oracle_.versions().end()[-2].metadata["schemaString"];
    if (before != oracle_.head().metadata["schemaString"] && before.get<std::string>().contains("[]"))
      machine_.Occurs("6 loaders race for a table without a schema");
    if (by.name.starts_with("stream") && oracle_.head().operation == "STREAMING UPDATE")
      machine_.Occurs("11 two streams race on one checkpoint");
  }

  void Happen() {
    static constexpr auto kEvents = std::to_array<std::pair<int, void (Story::*)()>>({
        {10, &Story::StartLoad},
        {5, &Story::StartUpkeep},
        {4, &Story::AddSource},
        {3, &Story::ChangeSource},
        {2, &Story::KillActor},
        {2, &Story::PauseActor},
        {1, &Story::CutPower},
        {3, &Story::PassTime},
        {1, &Story::SpoilCheckpoint},
        {2, &Story::RestoreOrCleanLog},
        {2, &Story::RewriteFiles},
        {2, &Story::ChangeMetadata},
    });
    int64_t lot =
        Draw(std::ranges::fold_left(kEvents, 0, [](int sum, const auto& event) { return sum + event.first; }));
    for (const auto& [weight, event] : kEvents) {
      if (lot >= 0 && lot < weight) (this->*event)();
      lot -= weight;
    }
    if (OneIn(3)) machine_.DeliverDelayed();
  }

  [[nodiscard]] bool IsRunning(std::string_view kind) const {
    return std::ranges::any_of(state_.actors, [&](const Actor& actor) { return actor.name.starts_with(kind); });
  }
  [[nodiscard]] bool IsLoading() const {
    return std::ranges::any_of(state_.actors, [](const Actor& actor) { return Loads(actor) && !actor.wrote.empty(); });
  }

  // Our own statements.

  void StartSql(std::string_view kind, std::string sql) {
    machine_.Start(Format("{}-{}", kind, ++actors_), [this, sql = std::move(sql)](Actor& self) {
      const Result<CommandResult> result = Sql(sql);
      if (self.is_killed) return;
      if (result) oracle_.Acknowledge(self);
      if (self.name.starts_with("vacuum")) return;
      if (!result && result.error().error_class != kCommitOutcomeUnknown.name)
        machine_.Require(self.commits.empty(), "a statement that failed has committed", result.error().message);
      if (!result || !Loads(self) || result->rows[0][1].integer() == 0) return;
      // Its commit may also have been delivered late, and is then not known as its own.
      machine_.Require(state_.fault_odds > 0 || self.commits.size() == 1, "a load reports rows that it did not commit");
      for (const auto& [version, rows] : self.commits)
        machine_.Require(rows == result->rows[0][1].integer(), "a load reports other rows than it committed");
    });
  }

  void StartLoad() {
    if (!OneIn(3)) AddSource();
    if (!has_streams_ || OneIn(8)) {
      StartSql("copy", kCopy);
      return;
    }
    if (std::exchange(is_checkpoint_spoilt_, false))
      machine_.Occurs("10 a stream starts on a lost or stale checkpoint");
    machine_.Start(Format("stream-{}", ++actors_), [this](Actor& self) {
      std::ignore = Stream(OneIn(2), [&](const StreamProgress&) {
        if (!self.is_killed) oracle_.Acknowledge(self);
      });
    });
  }

  void StartUpkeep() {
    const int64_t kind = Draw(5);
    if (kind == 0) {
      StartSql("optimize", "OPTIMIZE delta.`/t`");
    } else if (kind <= 2) {
      StartSql("restore", Format("RESTORE delta.`/t` TO VERSION AS OF {}", RecentVersion()));
    } else {
      if (std::ranges::any_of(state_.actors, &Actor::paused_turns))
        machine_.Occurs("14 a VACUUM starts during a pause");
      StartSql("vacuum", OneIn(3) ? "VACUUM delta.`/t`" : "VACUUM delta.`/t` RETAIN 0 HOURS");
    }
  }

  [[nodiscard]] int64_t RecentVersion() const {
    return std::max<int64_t>(std::ssize(oracle_.versions()) - 2 - Draw(4), 0);
  }

  // Mishaps.

  void KillActor() {
    if (state_.actors.empty()) return;
    Actor& actor = Pick(state_.actors);
    if (actor.at.contains("checkpoint.parquet")) {
      machine_.Occurs("2 a kill during a checkpoint");
    } else if (!actor.commits.empty()) {
      machine_.Occurs("2 a kill after the commit");
    } else if (actor.wrote.contains("/_ledger/")) {
      machine_.Occurs(actor.wrote.ends_with(".json") ? "1 a kill after the manifest" : "1 a kill after the segment");
    } else if (actor.wrote.ends_with(".parquet")) {
      machine_.Occurs("1 a kill after the data");
    }
    machine_.Kill(actor);
  }

  void PauseActor() {
    if (state_.actors.empty()) return;
    Actor& actor = Pick(state_.actors);
    (OneIn(2) ? actor.paused_turns : actor.pause_at_commit) = 4 + Draw(24);
    machine_.Log("pause", actor.name);
  }

  void CutPower() {
    machine_.CutPower();
    oracle_.OnPowerLoss();
  }

  void PassTime() {
    // On a bucket, a VACUUM that stalls for seven days no longer keeps RESTORE out.
    const bool is_long = OneIn(3) && !(state_.is_bucket && IsRunning("vacuum"));
    state_.now_micros += is_long ? 8 * kMicrosPerDay : 2 * kMicrosPerHour;
    machine_.Log(is_long ? "eight days pass" : "two hours pass");
  }

  // Goes back to the copy that the last call made, which at first is empty.
  void SpoilCheckpoint() {
    auto replacement = std::exchange(checkpoint_copy_, {});
    for (const std::string& path : machine_.PathsIn(kCheckpoint)) checkpoint_copy_.insert(state_.files.extract(path));
    is_checkpoint_spoilt_ = !checkpoint_copy_.empty();
    state_.files.merge(replacement);
    machine_.Log("spoil the checkpoint");
  }

  // Sources. A later one has an earlier name.

  static std::string SourcePath(int source) {
    return Format("/in/{}{}.csv", source % 4 == 3 ? "sub/" : "", 99 - source);
  }

  std::string NextEdition(int source) {
    std::string text = HasExtra(source) ? "id,extra\n" : "id\n";
    ++editions_;
    for (int row = 0; row < kRowsInASource; ++row)
      text += Format("{}.{}.{}{}\n", source, editions_, row, HasExtra(source) ? ",x" : "");
    return text;
  }

  void AddSource() {
    const int source = sources_++;
    machine_.Put(SourcePath(source), NextEdition(source));
    File& file = *state_.files[SourcePath(source)];
    if (!state_.is_bucket && OneIn(4)) {
      file.is_open = true;
      file.bytes.resize(file.bytes.rfind('\n', file.bytes.size() - 2) + 1);
    } else if (OneIn(4)) {
      file.modified_micros -= 400 * kMicrosPerDay;
      if (!oracle_.head().loaded.empty()) machine_.Occurs("9 a late source has an old name and time");
    }
  }

  void RewriteSource(int source) {
    if (machine_.Find(SourcePath(source)) == nullptr) return;
    *state_.files[SourcePath(source)] = {NextEdition(source), ++state_.now_micros};
    machine_.Log("rewrite", SourcePath(source));
  }

  void ChangeSource() {
    int source = sources_ - 1 - static_cast<int>(Draw(std::min(sources_, 3)));
    for (const Actor& actor : state_.actors) {
      for (int each = 0; each < sources_; ++each) source = actor.at == SourcePath(each) ? each : source;
    }
    if (source == 0 || !OneIn(4)) {
      RewriteSource(source);
      return;
    }
    if (IsRunning("copy") || IsRunning("stream")) machine_.Occurs("8 a source is deleted during a load");
    state_.files.erase(SourcePath(source));
    machine_.Log("delete", SourcePath(source));
  }

  // Another engine, whose every change takes one instant.

  void Commit(Json info, const std::vector<Json>& actions) {
    info["timestamp"] = machine_.NowMillis();
    std::string content = Json{{"commitInfo", info}}.dump() + '\n';
    for (const Json& action : actions) content += action.dump() + '\n';
    for (const std::string& path : machine_.PathsIn(kLog)) state_.files[path]->is_synced = true;
    state_.now_micros += 2000;
    machine_.Put(CommitFile(std::ssize(oracle_.versions())), content);
    state_.now_micros += 2000;
  }

  // What turns the newest version's files into these.
  [[nodiscard]] std::vector<Json> ActionsToReach(const std::map<std::string, Json>& files) const {
    std::vector<Json> actions;
    for (const auto& [path, add] : oracle_.head().files) {
      if (files.contains(path)) continue;
      actions.push_back(
          {{"remove", {{"path", path}, {"deletionTimestamp", machine_.NowMillis()}, {"dataChange", true}}}});
    }
    for (const auto& [path, add] : files) {
      if (!oracle_.head().files.contains(path)) actions.push_back({{"add", add}});
    }
    return actions;
  }

  // One engine does not do both, as a RESTORE that it cleans out of the log cannot be seen.
  void RestoreOrCleanLog() {
    const std::vector<int64_t> checkpoints = oracle_.Checkpoints();
    if (restores_) {
      ForeignRestore(machine_.Find(CommitFile(0)) != nullptr || checkpoints.empty() ? 0 : checkpoints.front());
      return;
    }
    if (checkpoints.empty()) return;
    machine_.Occurs("13 another engine cleans up the log");
    for (const std::string& path : machine_.PathsIn(kLog)) {
      state_.files[path]->is_synced = true;
      if (path < Format("{}/{:020}", kLog, checkpoints.back())) state_.files.erase(path);
    }
  }

  void ForeignRestore(int64_t earliest) {
    const int64_t version = std::max(earliest, RecentVersion());
    const Version target = oracle_.versions()[version];
    const auto is_gone = [&](const auto& file) { return machine_.Find(InTable(file.first)) == nullptr; };
    if (IsRunning("vacuum") || std::ranges::any_of(target.files, is_gone)) return;
    // A commit that is written again gets a later time, and then the time no longer stands for it.
    const File* commit = machine_.Find(CommitFile(version));
    const auto may_write_again = [&](const Actor& actor) { return actor.commits.contains(version); };
    const bool is_by_time = OneIn(2) && commit != nullptr && commit->modified_micros == target.micros &&
                            std::ranges::none_of(state_.actors, may_write_again);
    if (IsLoading()) machine_.Occurs("12 a foreign RESTORE during a load");
    if (is_by_time) machine_.Occurs("12 a foreign RESTORE by timestamp");
    if (oracle_.head().operation == "RESTORE") machine_.Occurs("12 a foreign RESTORE of a RESTORE");
    foreign_restores_.emplace_back(version, is_by_time);
    std::vector<Json> actions = ActionsToReach(target.files);
    actions.push_back({{"metaData", target.metadata}});
    const Json parameters = is_by_time ? Json{{"datetime", std::to_string((target.micros / 1000) + 1)}}
                                       : Json{{"version", std::to_string(version)}};
    Commit({{"operation", "RESTORE"}, {"operationParameters", parameters}, {"target", std::to_string(version)}},
           actions);
  }

  void RewriteFiles() {
    if (oracle_.head().files.empty()) return;
    std::map<std::string, Json> files;
    const bool truncates = OneIn(2);
    for (auto [path, add] : truncates ? files : oracle_.head().files) {
      const std::string name = NewUuid() + ".parquet";
      machine_.Put(InTable(name), machine_.Find(InTable(path))->bytes);
      add["path"] = name;
      files[name] = add;
    }
    machine_.Occurs(truncates ? "13 a foreign TRUNCATE" : "13 a foreign OPTIMIZE");
    Commit({{"operation", truncates ? "TRUNCATE" : "OPTIMIZE"}}, ActionsToReach(files));
  }

  void SetRules(bool needs_extra, bool has_unknown_feature) {
    Json metadata = oracle_.head().metadata;
    Json schema = Json::parse(metadata["schemaString"].get<std::string>());
    for (Json& field : schema["fields"]) field["nullable"] = !needs_extra || field["name"] != "extra";
    metadata["schemaString"] = schema.dump();
    Json protocol = {{"minReaderVersion", 1}, {"minWriterVersion", has_unknown_feature ? 7 : 2}};
    if (has_unknown_feature) protocol["writerFeatures"] = {"invariants", "unheardOf"};
    if (metadata != oracle_.head().metadata || protocol != oracle_.head().protocol)
      Commit({{"operation", "CHANGE COLUMN"}}, {{{"protocol", protocol}}, {{"metaData", metadata}}});
  }

  void ChangeMetadata() {
    // A change that stops all loads is of interest only to one that is under way.
    const int64_t kind = IsLoading() ? Draw(3) : 2 + Draw(4);
    static constexpr std::array kNames = {"constraint", "protocol change", "REPLACE"};
    if (IsLoading()) machine_.Occurs(Format("15 a foreign {} during a load", kNames.at(kind)));
    if (kind != 2) {
      SetRules(kind == 0, kind == 1);
      return;
    }
    std::vector<Json> actions = ActionsToReach({});
    actions.push_back({{"metaData", oracle_.head().metadata}});
    actions.back()["metaData"]["id"] = NewUuid();
    Commit({{"operation", "CREATE OR REPLACE TABLE"}}, actions);
  }

  // Without faults or rivals, one more load must bring all that is missing.

  Result<CommandResult> LoadRest() { return has_streams_ ? Stream(/*adopts=*/true) : Sql(kCopy); }

  void End() {
    state_.switch_odds = state_.fault_odds = 0;
    SetRules(false, false);
    for (int source = 0; source < sources_; ++source) {
      if (const File* file = machine_.Find(SourcePath(source)); file != nullptr && file->is_open) RewriteSource(source);
    }
    const Result<CommandResult> loaded = LoadRest();
    oracle_.CheckRows();
    const auto is_unsure = [&](const auto& restore) {
      return restore.second || machine_.Find(CommitFile(restore.first)) == nullptr;
    };
    if (!loaded && loaded.error().error_class == "LOAD_HISTORY_UNKNOWN" &&
        std::ranges::any_of(foreign_restores_, is_unsure)) {
      machine_.Occurs("12 loads stop after a RESTORE that is ambiguous");
      return;
    }
    machine_.Require(loaded.has_value(), "the last load fails", loaded ? "" : loaded.error().ToString());
    for (int source = 0; source < sources_; ++source) {
      machine_.Require(machine_.Find(SourcePath(source)) == nullptr || oracle_.head().loaded.contains(source),
                       "a source is never loaded", SourcePath(source));
    }
    if (!OneIn(10) || oracle_.head().ledger.empty()) return;
    machine_.Occurs("13 a file of the ledger is removed");
    state_.files.erase(foreign_restores_.empty() && !oracle_.head().loaded.empty() ? Pick(oracle_.head().ledger)
                                                                                   : oracle_.head().ledger[0]);
    state_.on_delete = {};
    const Result<CommandResult> damaged = LoadRest();
    machine_.Require(!damaged && damaged.error().error_class == "LEDGER_CORRUPT", "a damaged ledger is no error");
  }

  Machine& machine_;
  Machine::State& state_;
  Runner runner_;
  Oracle oracle_{machine_};

  bool has_streams_ = OneIn(2);
  bool restores_ = !OneIn(3);
  int actors_ = 0;
  int sources_ = 0;
  int editions_ = 0;
  std::map<std::string, std::shared_ptr<File>> checkpoint_copy_;
  bool is_checkpoint_spoilt_ = false;
  // The target of each foreign RESTORE, and whether it was given as a time.
  std::vector<std::pair<int64_t, bool>> foreign_restores_;
};

}  // namespace

void RunStory(Machine& machine, Catalog& catalog) { Story(machine, catalog).Run(); }

}  // namespace lakeload::simulation
