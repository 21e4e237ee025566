#include <algorithm>
#include <array>

#include <ranges>
#include "base/text.h"
#include "oracle.h"
#include "runner.h"
#include "storage/path.h"
#include "story.h"

namespace lakeload::simulation {
namespace {

// A file, through all of its names and contents.
struct Source {
  std::string path;
  int edition = 0;
  int rows = 0;
  bool has_moved = false;
  bool was_overwritten = false;
  /// Its path was or is another source's too.
  bool is_rotated = false;
  /// What the writer that holds it open has yet to write of its last line.
  std::string rest_of_line;
  /// The newest that the table has had.
  int loaded_edition = 0;

  /// Other content under another name is another file.
  [[nodiscard]] bool IsOneFile() const { return !has_moved || !was_overwritten; }
};

class SourcesStory {
 public:
  SourcesStory(Machine& machine, Catalog& catalog)
      : machine_(machine), state_(machine.state), runner_(machine, catalog) {}

  void Run() {
    state_.is_bucket = OneIn(4);
    state_.tells_identity = true;
    state_.on_put = [this](const std::string& path, Actor* by) { oracle_.OnPut(path, by); };
    state_.on_name_taken = [](const std::string&, Actor&) {};
    state_.before_delete = [this](const std::string& path) { OnDelete(path); };
    machine_.Require(runner_.Sql("CREATE TABLE delta.`/t` (id STRING, origin STRING)").has_value(),
                     "there is no table");
    state_.switch_odds = 1 + Draw(2);
    state_.fault_odds = OneIn(2) ? 0 : 24 << Draw(3);
    // Some faults show only where nothing else happens to the file.
    for (const auto event :
         {&SourcesStory::Rotate, &SourcesStory::Grow, &SourcesStory::Overwrite, &SourcesStory::Touch}) {
      if (OneIn(3)) left_out_.push_back(event);
    }
    Add();
    runner_.TakeTurns(15 + Draw(20), [this] { Happen(); });
    if (state_.violation.empty()) End();
  }

 private:
  void Happen() {
    static constexpr std::array kEvents = {&SourcesStory::StartLoad, &SourcesStory::StartLoad, &SourcesStory::StartLoad,
                                           &SourcesStory::StartLoad, &SourcesStory::Add,       &SourcesStory::Move,
                                           &SourcesStory::Rotate,    &SourcesStory::Grow,      &SourcesStory::Grow,
                                           &SourcesStory::Overwrite, &SourcesStory::Touch,     &SourcesStory::Overtake,
                                           &SourcesStory::Disturb,   &SourcesStory::Disturb};
    const auto event = Pick(kEvents);
    if (!std::ranges::contains(left_out_, event)) (this->*event)();
    if (OneIn(3)) machine_.DeliverDelayed();
  }

  Result<CommandResult> Load(std::string_view folder) {
    if (!has_streams_) {
      return runner_.Sql(
          Format("COPY INTO delta.`/t` FROM (SELECT id, _metadata.file_path AS origin FROM '{}') FILEFORMAT = CSV "
                 "FORMAT_OPTIONS ('header' = 'true') COPY_OPTIONS ('onChange' = '{}')",
                 folder, on_change_));
    }
    return runner_.Stream(
        Format("SELECT id FROM STREAM read_files('/in', format => 'csv', schema => 'id STRING', header => 'true', "
               "maxFilesPerTrigger => '{}'{}{})",
               1 + Draw(4), on_change_ == "append" ? ", onChange => 'append'" : "",
               cleans_ ? ", cleanSource => 'DELETE', `cleanSource.retentionDuration` => '0 seconds'" : ""));
  }

  void StartLoad() {
    machine_.Start(Format("load-{}", ++names_), [this](Actor& self) {
      if (Load(OneIn(3) ? "/in/done" : "/in") && !self.is_killed) oracle_.Acknowledge(self);
    });
    if (OneIn(4)) state_.actors.back().pause_at_commit = 2 + Draw(8);
  }

  // A load that is about to commit is overtaken by one that sees a later state of the sources.
  void Overtake() {
    Add();
    StartLoad();
    const std::string name = state_.actors.back().name;
    state_.actors.back().pause_at_commit = 3 + Draw(6);
    while (!state_.actors.empty() && state_.actors.back().name == name && state_.actors.back().paused_turns == 0)
      machine_.Resume(state_.actors.back());
    OneIn(2) ? Move() : Overwrite();
    StartLoad();
  }

  void Disturb() {
    if (state_.actors.empty()) return;
    Actor& actor = Pick(state_.actors);
    if (OneIn(3)) return machine_.Kill(actor);
    (OneIn(2) ? actor.paused_turns : actor.pause_at_commit) = 2 + Draw(8);
  }

  // What other programs do to the sources.

  // The ids of all editions have one length, so an overwrite can keep the size.
  [[nodiscard]] std::string Id(const Source& source, int row) const {
    return Format("{}.{:03}.{:02}", &source - sources_.data(), source.edition, row);
  }

  std::string NextEdition(Source& source) {
    source.edition = ++editions_;
    std::string text = "id\n";
    for (int row = 0; row < source.rows; ++row) text += Id(source, row) + '\n';
    return text;
  }

  Source& AddAt(const std::string& path) {
    Source& source = sources_.emplace_back(Source{.path = path, .rows = 2});
    machine_.Put(path, NextEdition(source));
    return source;
  }

  void Add() { AddAt(Format("/in/{}.csv", ++names_)); }

  // Null if it has been cleaned away.
  Source* PickSource() {
    Source& source = sources_[sources_.size() - 1 - Draw(std::min<int64_t>(std::ssize(sources_), 3))];
    return source.path.empty() ? nullptr : &source;
  }

  File& Change(const Source& source, std::string_view how, bool keeps_time) {
    machine_.Log(how, source.path);
    File& file = *state_.files[source.path];
    file.inode.changed_nanos = ++state_.now_micros * 1000;
    if (!keeps_time) file.modified_micros = state_.now_micros;
    return file;
  }

  void Rename(Source& source, const std::string& path) {
    Change(source, "move to " + path, /*keeps_time=*/true);
    if (!state_.actors.empty()) machine_.Occurs("16 a source moves while loads run");
    state_.files[path] = state_.files.extract(source.path).mapped();
    source.path = path;
    source.has_moved = true;
  }

  // In a bucket, a moved object is a new one.
  void Move() {
    Source* source = PickSource();
    if (source == nullptr || state_.is_bucket) return;
    const bool keeps_name = (keeps_names_ || OneIn(2)) && !source->is_rotated && !IsWithin(source->path, "/in/done");
    if (keeps_names_ && !keeps_name) return;
    Rename(*source, keeps_name ? JoinPath("/in/done", FileName(source->path))
                               : Format("/in/{}{}.csv", OneIn(2) ? "done/" : "", ++names_));
  }

  // The rows of both files get one path, which `replace` refuses.
  void Rotate() {
    Source* source = PickSource();
    if (source == nullptr || state_.is_bucket || source->was_overwritten || on_change_ == "replace") return;
    machine_.Occurs("16 a log rotates");
    const std::string path = source->path;
    source->is_rotated = true;
    Rename(*source, Format("/in/{}.csv", ++names_));
    AddAt(path).is_rotated = true;
  }

  void FinishLine(Source& source) {
    File& file = Change(source, "finish a line of", /*keeps_time=*/false);
    file.bytes += std::exchange(source.rest_of_line, {});
    file.is_open = false;
  }

  void Grow() {
    Source* source = PickSource();
    if (source == nullptr) return;
    if (!state_.actors.empty()) machine_.Occurs("17 a source grows while loads run");
    FinishLine(*source);
    File& file = *state_.files[source->path];
    for (int64_t rows = 1 + Draw(2); rows > 0; --rows) file.bytes += Id(*source, source->rows++) + '\n';
    if (state_.is_bucket || !OneIn(3)) return;
    const size_t written = file.bytes.size() - 1 - Draw(4);
    source->rest_of_line = file.bytes.substr(written);
    file.bytes.resize(written);
    file.is_open = true;
  }

  void Overwrite() {
    Source* source = PickSource();
    if (source == nullptr || source->is_rotated || !source->rest_of_line.empty()) return;
    source->was_overwritten = true;
    const bool keeps_time = OneIn(2) && !state_.is_bucket;
    if (keeps_time) machine_.Occurs("17 a source is overwritten with its size and time kept");
    if (!keeps_time && OneIn(2)) ++source->rows;
    const int64_t time = state_.files[source->path]->modified_micros;
    if (OneIn(2)) machine_.Put(source->path, "");
    File& file = Change(*source, "overwrite", keeps_time);
    file.bytes = NextEdition(*source);
    if (keeps_time) file.modified_micros = time;
  }

  void Touch() {
    if (const Source* source = PickSource()) Change(*source, "touch", /*keeps_time=*/OneIn(2) && !state_.is_bucket);
  }

  // What must hold.

  void Judge(const Ids& rows) {
    std::map<std::pair<int, int>, int> counts;
    for (const std::string& id : rows) {
      machine_.Require(rows.count(id) == 1, "a row is loaded twice", id);
      const std::vector<std::string_view> parts = Split(id, '.');
      const bool is_whole = parts.size() == 3 && parts[2].size() == 2;
      machine_.Require(is_whole, "half a line is loaded", id);
      if (!is_whole) return;
      const auto number = [&](size_t part) { return std::stoi(std::string(parts[part])); };
      machine_.Require(number(2) == counts[{number(0), number(1)}]++, "a line is left out", id);
    }
    std::set<int> seen;
    for (const auto& [index, edition] : counts | std::views::keys) {
      Source& source = sources_[index];
      machine_.Require(seen.insert(index).second || !source.IsOneFile(), "two contents of one file are loaded",
                       source.path);
      machine_.Require(edition >= source.loaded_edition || !source.IsOneFile(), "old content replaces a correction",
                       source.path);
      if (edition > source.loaded_edition && source.loaded_edition > 0 && source.IsOneFile())
        machine_.Occurs("18 a correction replaces rows");
      source.loaded_edition = edition;
    }
    for (const std::string& id : on_change_ == "replace" ? Ids() : oracle_.head().rows)
      machine_.Require(rows.contains(id), "a row is lost", id);
  }

  [[nodiscard]] bool HasRow(const Source& source, int row) const {
    return oracle_.head().rows.contains(Id(source, row));
  }

  void OnDelete(const std::string& path) {
    const auto source = std::ranges::find(sources_, path, &Source::path);
    if (source == sources_.end()) return;
    machine_.Occurs("18 cleanSource deletes a source");
    machine_.Require(HasRow(*source, source->rows - 1), "a source is deleted unread", path);
    source->path.clear();
  }

  void End() {
    state_.switch_odds = state_.fault_odds = 0;
    for (Source& source : sources_) {
      if (!source.rest_of_line.empty()) FinishLine(source);
    }
    // A stream may meet a rotated log in a later batch than the file that took its name.
    for (int run = 0; run < (has_streams_ ? 2 : 1); ++run) {
      const Result<CommandResult> loaded = Load("/in");
      const bool is_emptied = machine_.PathsIn("/in").empty();
      machine_.Require(loaded || is_emptied, "the last load fails", loaded ? "" : loaded.error().ToString());
    }
    oracle_.CheckRows();
    for (const Source& source : sources_) {
      if (source.path.empty() || (source.was_overwritten && on_change_ != "replace")) continue;
      // If a cleaned file had this path, this one is a change of it.
      if (source.is_rotated && cleans_) continue;
      machine_.Require(HasRow(source, on_change_ == "skip" ? 0 : source.rows - 1), "a source is never loaded",
                       source.path);
    }
  }

  static constexpr std::array<std::string_view, 3> kModes = {"skip", "append", "replace"};

  Machine& machine_;
  Machine::State& state_;
  Runner runner_;
  Oracle oracle_{machine_, [this](const Ids& rows, const Json&) { Judge(rows); }};

  std::string_view on_change_ = Pick(kModes);
  bool has_streams_ = on_change_ != "replace" && OneIn(2);
  bool cleans_ = has_streams_ && OneIn(2);
  bool keeps_names_ = OneIn(3);
  std::vector<void (SourcesStory::*)()> left_out_;
  int names_ = 0;
  int editions_ = 0;
  std::vector<Source> sources_;
};

}  // namespace

void RunSourcesStory(Machine& machine, Catalog& catalog) { SourcesStory(machine, catalog).Run(); }

}  // namespace lakeload::simulation
