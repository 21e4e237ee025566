// A stream appends or upserts into a table, from files or from another table, while MERGE changes the same rows.

#include <algorithm>
#include <array>

#include "base/text.h"
#include "oracle.h"
#include "runner.h"
#include "story.h"

namespace lakeload::simulation {
namespace {

constexpr const char* kSourceTable = "/s";
// So few that streams and MERGE often meet on one.
constexpr int kKeys = 8;

// What the table should hold in one version. It is worked out from the story's own records, not from the product's.
struct Model {
  /// The id of each row, by its key.
  std::multimap<std::string, std::string> rows;
  /// The numbers of the source files that the stream has taken, and of the MERGE statements that have had their effect.
  std::set<int> files;
  std::set<int> merges;

  [[nodiscard]] Ids ids() const {
    Ids ids;
    for (const auto& [key, id] : rows) ids.insert(id);
    return ids;
  }
};

// It changes one key by reading it, so a lost update shows. It also inserts a row of its own, by which it is known.
struct Merge {
  int number = 0;
  std::string updated_key;
  std::string deleted_key;
  /// The table's version when it started.
  size_t first_version = 0;

  [[nodiscard]] std::string Mark() const { return Format("m{}", number); }

  [[nodiscard]] std::string Sql() const {
    return Format(
        "MERGE INTO delta.`/t` t USING (VALUES ('{0}', false), ('{1}', false), ('{2}', true)) s(key, deletes) "
        "ON t.key = s.key WHEN MATCHED AND deletes THEN DELETE WHEN MATCHED THEN UPDATE SET id = t.id || '+{0}' "
        "WHEN NOT MATCHED AND NOT deletes THEN INSERT (key, id) VALUES (s.key, '{0}.' || s.key)",
        Mark(), updated_key, deleted_key);
  }

  void ApplyTo(Model& model) const {
    model.rows.erase(deleted_key);
    for (const std::string& key : {Mark(), updated_key}) {
      const auto [first, last] = model.rows.equal_range(key);
      for (auto row = first; row != last; ++row) row->second += "+" + Mark();
      if (first == last) model.rows.emplace(key, Format("{}.{}", Mark(), key));
    }
  }
};

class FlowsStory {
 public:
  FlowsStory(Machine& machine, Catalog& catalog)
      : machine_(machine), state_(machine.state), runner_(machine, catalog) {}

  void Run() {
    state_.is_bucket = OneIn(2);
    state_.on_put = [this](const std::string& path, Actor* by) {
      source_.OnPut(path, by);
      target_.OnPut(path, by);
    };
    state_.on_name_taken = [this](const std::string& path, Actor& by) { OnNameTaken(path, by); };
    state_.on_delete = [this](const std::string&) { target_.CheckBytes(); };
    for (const char* table : {kSourceTable, kTable}) {
      const std::string sql =
          Format("CREATE TABLE delta.`{}` (key STRING, id STRING) TBLPROPERTIES ('delta.checkpointInterval' = '{}'{})",
                 table, 2 + Draw(5), is_serializable_ ? ", 'delta.isolationLevel' = 'Serializable'" : "");
      machine_.Require(runner_.Sql(sql).has_value(), "a table cannot be created");
    }
    state_.switch_odds = 1 + Draw(3);
    state_.fault_odds = OneIn(3) ? 0 : 24 << Draw(3);
    AddFile();
    runner_.TakeTurns(14 + Draw(14), [this] { Happen(); });
    if (state_.violation.empty()) End();
  }

 private:
  void Happen() {
    static constexpr std::array kEvents = {&FlowsStory::StartStream, &FlowsStory::StartStream, &FlowsStory::StartStream,
                                           &FlowsStory::StartStream, &FlowsStory::AddFile,     &FlowsStory::AddFile,
                                           &FlowsStory::AddFile,     &FlowsStory::StartMerge,  &FlowsStory::StartMerge,
                                           &FlowsStory::StartUpkeep, &FlowsStory::Disturb,     &FlowsStory::Disturb};
    (this->*Pick(kEvents))();
    if (OneIn(3)) machine_.DeliverDelayed();
  }

  // The source.

  static std::string Id(int file, int row) { return Format("{}.0.{}", file, row); }

  // A batch of upserts may hold a key only once, so a key waits until its last row is in the table for good.
  [[nodiscard]] bool IsFree(const std::string& key) const {
    for (int file = 0; upserts_ && file < std::ssize(file_keys_); ++file) {
      if (std::ranges::contains(file_keys_[file], key) && !models_[target_.acknowledged()].files.contains(file))
        return false;
    }
    return true;
  }

  void AddFile() {
    const int file = static_cast<int>(file_keys_.size());
    file_keys_.emplace_back();
    std::string text = "key,id\n";
    for (int row = 0; row < kRowsInASource; ++row) {
      std::string key = Format("k{}", Draw(kKeys));
      if (!IsFree(key)) key = Format("k{}.{}", file, row);
      text += Format("{},{}\n", key, Id(file, row));
      file_keys_.back().push_back(key);
    }
    machine_.Put(Format("/in/{}.csv", file), text);
    if (reads_table_) StartSql("copy", kFillSource, source_);
  }

  // Statements.

  void StartSql(std::string_view kind, std::string sql, Oracle& oracle) {
    machine_.Start(Format("{}-{}", kind, ++actors_), [this, sql = std::move(sql), &oracle](Actor& self) {
      if (runner_.Sql(sql) && !self.is_killed) oracle.Acknowledge(self);
    });
  }

  Result<CommandResult> Stream(std::function<void(const StreamProgress&)> on_progress = {}) {
    const std::string source = reads_table_ ? "delta.`/s`"
                                            : Format(
                                                  "read_files('/in', format => 'csv', header => 'true', schema => "
                                                  "'key STRING, id STRING', maxFilesPerTrigger => '{}')",
                                                  1 + Draw(3));
    return runner_.Stream("SELECT key, id FROM STREAM " + source, std::move(on_progress), upserts_ ? "key" : "");
  }

  void StartStream() {
    machine_.Start(Format("stream-{}", ++actors_), [this](Actor& self) {
      std::ignore = Stream([&](const StreamProgress&) {
        if (!self.is_killed) target_.Acknowledge(self);
      });
    });
    if (OneIn(4)) state_.actors.back().pause_at_commit = 2 + Draw(6);
  }

  void StartMerge() {
    const int64_t key = Draw(kKeys);
    const Merge merge{static_cast<int>(merges_.size()), Format("k{}", key), Format("k{}", key + 1 + Draw(kKeys)),
                      models_.size() - 1};
    merges_.push_back(merge);
    machine_.Start(Format("merge-{}", ++actors_), [this, merge](Actor& self) {
      const Result<CommandResult> result = runner_.Sql(merge.Sql());
      if (self.is_killed) return;
      if (result) target_.Acknowledge(self);
      const bool has_landed =
          std::ranges::any_of(models_, [&](const Model& model) { return model.merges.contains(merge.number); });
      if (!FailedWith(result, ErrorKind::kCommitOutcomeUnknown))
        machine_.Require(has_landed == result.has_value(), "a MERGE misreports whether it has committed");
    });
    if (OneIn(3)) state_.actors.back().pause_at_commit = 2 + Draw(6);
  }

  void StartUpkeep() {
    const int64_t kind = Draw(4);
    if (kind == 0 && reads_table_) return StartSql("optimize", "OPTIMIZE delta.`/s`", source_);
    if (kind <= 1) return StartSql("optimize", "OPTIMIZE delta.`/t`", target_);
    // After a RESTORE, one batch would bring several upserts of a key.
    if (kind == 2 || upserts_) return StartSql("vacuum", "VACUUM delta.`/t` RETAIN 0 HOURS", target_);
    const int64_t version = std::max<int64_t>(std::ssize(models_) - 2 - Draw(3), 0);
    StartSql("restore", Format("RESTORE delta.`/t` TO VERSION AS OF {}", version), target_);
  }

  void Disturb() {
    if (OneIn(5)) return CutPower();
    if (state_.actors.empty()) return;
    Actor& actor = Pick(state_.actors);
    if (OneIn(2)) {
      (OneIn(2) ? actor.paused_turns : actor.pause_at_commit) = 2 + Draw(8);
      return;
    }
    if (!actor.wrote.empty() && (actor.name.starts_with("stream") || actor.name.starts_with("merge")))
      machine_.Occurs("22 a stream or a MERGE is killed after it has written");
    machine_.Kill(actor);
  }

  void CutPower() {
    machine_.CutPower();
    source_.OnPowerLoss();
    target_.OnPowerLoss();
    models_.resize(target_.versions().size());
  }

  void OnNameTaken(const std::string& path, const Actor& by) {
    if (path != CommitFile(std::ssize(models_) - 1)) return;
    const std::string& winner = target_.head().operation;
    if (by.name.starts_with("stream") && winner == "STREAMING UPDATE" && reads_table_)
      machine_.Occurs("19 two streams race from one position");
    if (by.name.starts_with("stream") && winner == "MERGE" && upserts_)
      machine_.Occurs("20 an upsert loses a race to a MERGE");
    if (by.name.starts_with("merge") && winner == "STREAMING UPDATE")
      machine_.Occurs("21 a MERGE loses a race to a stream");
  }

  // What must hold.

  void Judge(const Ids& rows, const Json& info) {
    const std::string operation = info["operation"];
    Model model = models_.back();
    Ids added;
    std::ranges::set_difference(rows, model.ids(), std::inserter(added, added.end()));
    if (operation == "STREAMING UPDATE") {
      TakeBatch(added, model);
    } else if (operation == "MERGE") {
      TakeMerge(rows, added, model);
    } else if (operation == "RESTORE") {
      model = models_.at(std::stoll(info["operationParameters"]["version"].get<std::string>()));
    }
    machine_.Require(rows == model.ids(), Format("the rows after a {} are not the model's", operation),
                     Format("{} and {}", Json(rows).dump(), Json(model.ids()).dump()));
    models_.push_back(std::move(model));
  }

  // Each row of a source has an id of its own, so the new ids tell which files the batch must have taken, whole.
  void TakeBatch(const Ids& added, Model& model) {
    for (int file = 0; file < std::ssize(file_keys_); ++file) {
      if (!added.contains(Id(file, 0)) || !model.files.insert(file).second) continue;
      for (int row = 0; row < kRowsInASource; ++row) {
        if (upserts_ && model.rows.erase(file_keys_[file][row]) > 0)
          machine_.Occurs(reads_table_ ? "23 a table's row replaces one" : "24 a file's row replaces one");
        model.rows.emplace(file_keys_[file][row], Id(file, row));
      }
    }
    machine_.Require(!reads_table_ || std::ranges::contains(source_.versions(), model.files, &Version::loaded),
                     "a stream has taken rows that no version of its source had");
  }

  void TakeMerge(const Ids& rows, const Ids& added, Model& model) {
    const auto merge = std::ranges::find_if(merges_, [&](const Merge& each) {
      return added.contains(Format("{0}.{0}", each.Mark())) && !model.merges.contains(each.number);
    });
    if (merge == merges_.end()) return;
    model.merges.insert(merge->number);
    // Delta's default isolation lets a MERGE count as earlier than the plain appends that have overtaken it.
    const size_t oldest = upserts_ || is_serializable_ ? models_.size() - 1 : merge->first_version;
    const Model before = model;
    for (size_t read = oldest; read < models_.size(); ++read) {
      model = before;
      auto unseen = ExtractAppendsAfter(models_[read], model);
      merge->ApplyTo(model);
      model.rows.merge(unseen);
      if (model.ids() == rows) return;
    }
  }

  // Takes out of `model` the rows that the stream has added since `earlier`, unless a MERGE has changed them.
  static decltype(Model::rows) ExtractAppendsAfter(const Model& earlier, Model& model) {
    decltype(Model::rows) appended;
    std::erase_if(model.rows, [&](const auto& row) {
      const bool is_later = !row.second.contains('m') && !earlier.files.contains(std::stoi(row.second));
      if (is_later) appended.insert(row);
      return is_later;
    });
    return appended;
  }

  // Without faults or rivals, one more run must bring all that is missing.
  void End() {
    state_.switch_odds = state_.fault_odds = 0;
    if (reads_table_) machine_.Require(runner_.Sql(kFillSource).has_value(), "the source table cannot be filled");
    const Result<CommandResult> streamed = Stream();
    machine_.Require(streamed.has_value(), "the last stream fails", streamed ? "" : streamed.error().ToString());
    machine_.Require(models_.back().files.size() == file_keys_.size(), "a source's rows never arrive");
    source_.CheckRows();
    target_.CheckRows();
  }

  static constexpr const char* kFillSource =
      "COPY INTO delta.`/s` FROM '/in' FILEFORMAT = CSV FORMAT_OPTIONS ('header' = 'true')";

  Machine& machine_;
  Machine::State& state_;
  Runner runner_;
  Oracle source_{machine_, {}, kSourceTable};
  Oracle target_{machine_, [this](const Ids& rows, const Json& info) { Judge(rows, info); }};

  // The other stories append from files.
  bool upserts_ = !OneIn(3);
  bool reads_table_ = !upserts_ || OneIn(2);
  bool is_serializable_ = OneIn(3);
  int actors_ = 0;
  // The keys of each source file's rows. With `reads_table_`, COPY INTO appends the files to the source table.
  std::vector<std::vector<std::string>> file_keys_;
  std::vector<Merge> merges_;
  // One for each version of the table.
  std::vector<Model> models_ = {{}};
};

}  // namespace

void RunFlowsStory(Machine& machine, Catalog& catalog) { FlowsStory(machine, catalog).Run(); }

}  // namespace lakeload::simulation
