#pragma once

#include <ucontext.h>

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "storage/storage.h"

namespace lakeload::simulation {

/// From 0 to `bound` - 1. It draws from the one seeded sequence, as the product's RandomBits does here.
int64_t Draw(int64_t bound);
inline bool OneIn(int64_t count) { return count > 0 && Draw(count) == 0; }

template <typename Range>
auto& Pick(Range& range) {
  return *std::next(range.begin(), Draw(std::ssize(range)));
}

struct File {
  std::string bytes;
  int64_t modified_micros = 0;
  bool is_synced = true;
  bool is_open = false;
  Inode inode;
};

/// A process that runs one statement, on a stack of its own.
struct Actor {
  std::string name;
  std::function<void(Actor&)> body;
  ucontext_t context{};
  std::vector<char> stack;
  bool has_ended = false;
  /// It runs on to its end, but no call of it has an effect.
  bool is_killed = false;
  int64_t paused_turns = 0;
  /// Becomes `paused_turns` just before it next tries to commit.
  int64_t pause_at_commit = 0;
  /// The path of the call that it is about to make.
  std::string at;
  /// The newest file that it has finished.
  std::string wrote;
  /// The versions that it has committed, with the rows that each added.
  std::map<int64_t, int64_t> commits;
};

/// A fault in the store that the oracle must catch, which shows that it can fail.
struct PlantedBug {
  /// A file whose path holds this is acknowledged before it is synced.
  std::string syncs_late;
  /// If it accepts the text of a commit that has lost its race, that becomes the next version all the same.
  bool (*ignores_conflict)(std::string_view commit) = nullptr;
};

/// A store, a clock, and processes that take turns at its calls.
class Machine final : public Storage, public Clock {
 public:
  struct State {
    bool is_bucket = false;
    /// Files have inodes or, in a bucket, versions.
    bool tells_identity = false;
    /// One in so many calls ends a turn, or goes wrong. Writes do so more often. 0 is never.
    int64_t switch_odds = 0;
    int64_t fault_odds = 0;
    PlantedBug bug;
    int64_t now_micros = 0;
    std::map<std::string, std::shared_ptr<File>> files;
    std::set<std::string> folders;
    std::list<Actor> actors;
    /// Conditional writes that are still on their way.
    std::vector<std::pair<std::string, std::string>> delayed;
    std::function<void(const std::string& path, Actor* by)> on_put;
    std::function<void(const std::string& path, Actor& by)> on_name_taken;
    std::function<void(const std::string& path)> before_delete;
    std::function<void(const std::string& path)> on_delete;
    bool traces = false;
    std::vector<std::string> trace;
    /// The first thing that must not have happened.
    std::string violation;
  };

  State state;
  /// How often each scenario has occurred, over all seeds.
  std::map<std::string, int64_t> occurred;

  void Reset(uint64_t seed);
  void Log(std::string_view what, std::string_view detail = "");
  void Occurs(const std::string& scenario);
  void Require(bool holds, std::string_view otherwise, std::string_view detail = "");

  void Start(std::string name, std::function<void(Actor&)> body);
  /// Gives the actor one turn. It is gone if it has ended.
  void Resume(Actor& actor);
  void Kill(Actor& actor);
  void CutPower();
  void DeliverDelayed();
  /// As another program would, at one instant.
  void Put(const std::string& path, std::string bytes, bool is_synced = true);
  [[nodiscard]] const File* Find(const std::string& path) const;
  /// Of the files at any depth.
  [[nodiscard]] std::vector<std::string> PathsIn(const std::string& folder) const;

  int64_t NowMicros() override { return state.now_micros; }
  void SleepMicros(int64_t duration) override;

  Result<std::string> Canonical(std::string_view location) override { return std::string(location); }
  Result<std::optional<FileInfo>> Stat(const std::string& path) override;
  Result<std::vector<FileInfo>> List(const std::string& folder) override;
  Result<std::vector<std::string>> ListNames(const std::string& folder, std::string_view from) override;
  Result<std::unique_ptr<InputFile>> Open(const std::string& path) override;
  Result<std::unique_ptr<InputFile>> OpenListed(const FileInfo& file) override;
  Result<std::unique_ptr<OutputFile>> Create(const std::string& path) override;
  Result<std::unique_ptr<OutputFile>> Hold(const std::string& path) override;
  Result<PutOutcome> PutIfAbsent(const std::string& path, std::string_view bytes) override;
  Status Replace(const std::string& path, std::string_view bytes) override;
  Result<std::unique_ptr<OutputFile>> CreateWhole(const std::string& path, bool overwrite) override;
  Status CreateFolder(const std::string& path) override;
  Status Delete(const std::string& path) override;
  Result<bool> DeleteIfUnchanged(const FileInfo& file) override;
  Status DeleteTree(const std::string& path) override;

 private:
  class Input;
  class Output;
  enum class Access : uint8_t { kRead, kWrite };

  void RunCurrent();
  [[nodiscard]] FileInfo InfoOf(const std::string& path, const File& file) const;
  [[nodiscard]] bool IsStillThere(const FileInfo& file) const;
  [[nodiscard]] bool IsKilled() const { return current_ != nullptr && current_->is_killed; }
  [[nodiscard]] bool GoesWrong(int64_t odds) const { return state.fault_odds > 0 && OneIn(odds); }
  /// Stands before each call: others may run, and the call may fail.
  Status Call(std::string_view name, const std::string& path, Access access);
  [[nodiscard]] bool IsFolder(const std::string& path) const;
  Status SyncFolderOf(const std::string& path);
  Result<PutOutcome> PutOverNetwork(const std::string& path, std::string_view bytes);

  ucontext_t scheduler_{};
  Actor* current_ = nullptr;
  std::vector<std::vector<char>> spare_stacks_;
};

Machine& TheMachine();

}  // namespace lakeload::simulation
