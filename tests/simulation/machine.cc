#include "machine.h"

#include <algorithm>
#include <random>

#include "base/random.h"
#include "storage/path.h"

namespace lakeload {
namespace {

std::mt19937_64& Sequence() {
  static std::mt19937_64 sequence;  // NOLINT(bugprone-random-generator-seed): Reset seeds it.
  return sequence;
}

}  // namespace

// The linker takes these two in place of the product's, which has no way to be seeded.
uint64_t RandomBits() { return Sequence()(); }

std::string NewUuid() {
  const uint64_t first = RandomBits() >> 32;
  return Format("{:08x}-0000-4000-8000-{:012x}", first, RandomBits() >> 16);
}

namespace simulation {
namespace {

constexpr size_t kStackBytes = size_t{2} << 20;
constexpr int64_t kStartMicros = 1'800'000'000'000'000;

Failure NotFound(const std::string& path) { return Fail(kPathNotFound, "There is no {}.", path); }

}  // namespace

int64_t Draw(int64_t bound) { return static_cast<int64_t>(RandomBits() % static_cast<uint64_t>(bound)); }

Machine& TheMachine() {
  static Machine machine;
  return machine;
}

class Machine::Input final : public InputFile {
 public:
  Input(Machine& machine, FileInfo info, std::shared_ptr<File> file)
      : machine_(machine), info_(std::move(info)), file_(std::move(file)) {}

  [[nodiscard]] const FileInfo& info() const override { return info_; }

  Result<size_t> ReadAt(int64_t offset, std::span<char> into) override {
    // The many reads of one Parquet file would take up most of the turns and faults.
    if (!std::exchange(was_read_, true) || !info_.path.ends_with(".parquet"))
      TRY(machine_.Call("read", info_.path, Access::kRead));
    if (machine_.state.is_bucket && machine_.Find(info_.path) == nullptr) return NotFound(info_.path);
    if (!info_.version.empty() && !machine_.IsStillThere(info_)) return NotFound(info_.path);
    return file_->bytes.copy(into.data(), into.size(), std::min<size_t>(offset, file_->bytes.size()));
  }

  Result<bool> HasChanged() override {
    TRY(machine_.Call("check", info_.path, Access::kRead));
    const bool has_changed = info_.version.empty() ? !IsUnchanged(machine_.InfoOf(info_.path, *file_), info_)
                                                   : !machine_.IsStillThere(info_);
    if (has_changed) machine_.Occurs("8 a source changes while it is read");
    return has_changed;
  }

  std::optional<bool> IsOpenForWriting() override {
    if (machine_.state.is_bucket) return std::nullopt;
    if (file_->is_open && !file_->bytes.empty()) machine_.Occurs("7 a load meets a half-written source");
    return file_->is_open;
  }

 private:
  Machine& machine_;
  FileInfo info_;
  std::shared_ptr<File> file_;
  bool was_read_ = false;
};

class Machine::Output final : public OutputFile {
 public:
  Output(Machine& machine, std::string path, bool is_visible)
      : machine_(machine), path_(std::move(path)), is_visible_(is_visible) {
    if (!is_visible_) return;
    machine_.Put(path_, "", /*is_synced=*/machine_.state.is_bucket);
    file_ = machine_.state.files[path_];
    file_->is_open = true;
  }

  ~Output() override {
    if (!is_closed_ && is_visible_) std::ignore = machine_.Delete(path_);
    file_->is_open = false;
  }

  // No turn ends here, as the writer's buffers belong to the thread, which all actors share.
  Status Append(std::string_view bytes) override {
    if (machine_.IsKilled() || machine_.GoesWrong(4 * machine_.state.fault_odds))
      return Fail("DISK_FULL", "Cannot write {}.", path_);
    file_->bytes += bytes;
    file_->modified_micros = machine_.state.now_micros;
    return {};
  }

  Status Close() override {
    TRY(machine_.Call("close", path_, Access::kWrite));
    const State& state = machine_.state;
    if (state.is_bucket) {
      machine_.Put(path_, file_->bytes);
      TRY(machine_.Call("await the reply to", path_, Access::kRead));
    }
    file_->is_open = false;
    file_->is_synced = state.bug.syncs_late.empty() || !path_.contains(state.bug.syncs_late);
    is_closed_ = true;
    if (machine_.current_ != nullptr) machine_.current_->wrote = path_;
    return {};
  }

 private:
  Machine& machine_;
  std::string path_;
  std::shared_ptr<File> file_ = std::make_shared<File>();
  bool is_visible_;
  bool is_closed_ = false;
};

void Machine::Reset(uint64_t seed) {
  Sequence().seed(seed);
  state = {.now_micros = kStartMicros};
}

void Machine::Log(std::string_view what, std::string_view detail) {
  if (state.traces)
    state.trace.push_back(Format("{:>12} {} {}", current_ != nullptr ? current_->name : "*", what, detail));
}

void Machine::Occurs(const std::string& scenario) {
  ++occurred[scenario];
  Log("scenario", scenario);
}

void Machine::Require(bool holds, std::string_view otherwise, std::string_view detail) {
  if (holds || !state.violation.empty()) return;
  state.violation = Format("{}. {}", otherwise, detail);
  Log("VIOLATION:", state.violation);
}

void Machine::Start(std::string name, std::function<void(Actor&)> body) {
  Actor& actor = state.actors.emplace_back(std::move(name), std::move(body));
  if (spare_stacks_.empty()) spare_stacks_.emplace_back(kStackBytes);
  actor.stack = std::move(spare_stacks_.back());
  spare_stacks_.pop_back();
  getcontext(&actor.context);
  actor.context.uc_stack = {.ss_sp = actor.stack.data(), .ss_size = actor.stack.size()};
  actor.context.uc_link = &scheduler_;
  makecontext(&actor.context, [] { TheMachine().RunCurrent(); }, 0);
}

void Machine::RunCurrent() {
  current_->body(*current_);
  current_->has_ended = true;
}

void Machine::Resume(Actor& actor) {
  current_ = &actor;
  swapcontext(&scheduler_, &actor.context);
  current_ = nullptr;
  if (!actor.has_ended) return;
  spare_stacks_.push_back(std::move(actor.stack));
  state.actors.remove_if([](const Actor& each) { return each.has_ended; });
}

void Machine::Kill(Actor& actor) {
  Log("kill", actor.name);
  actor.is_killed = true;
  Resume(actor);
}

void Machine::CutPower() {
  Log("power loss");
  while (!state.actors.empty()) Kill(state.actors.front());
  // A new name may be lost, and so may the end of a file that was written piece by piece.
  for (const std::string& path : PathsIn("")) {
    File& file = *state.files[path];
    if (std::exchange(file.is_synced, true)) continue;
    Occurs("5 a power loss drops an unsynced write");
    Log("lose", path);
    if (path.ends_with(".parquet") && !path.contains("_delta_log") && OneIn(2)) {
      file.bytes.resize(file.bytes.size() / 2);
    } else {
      state.files.erase(path);
    }
  }
}

void Machine::DeliverDelayed() {
  for (auto& [path, bytes] : std::exchange(state.delayed, {})) {
    if (Find(path) != nullptr) continue;
    if (path.contains("_delta_log")) Occurs("3 a commit arrives after its sender gave up");
    Put(path, std::move(bytes));
  }
}

void Machine::Put(const std::string& path, std::string bytes, bool is_synced) {
  Log("appears", path);
  const int64_t now = ++state.now_micros;
  // So few numbers that they are used again.
  const Inode inode{1 + static_cast<uint64_t>(now % 5), now * 1000, now * 1000};
  state.files[path] = std::make_shared<File>(std::move(bytes), now, is_synced, false, inode);
  if (!state.is_bucket) state.folders.emplace(ParentPath(path));
  if (state.on_put) state.on_put(path, current_);
}

FileInfo Machine::InfoOf(const std::string& path, const File& file) const {
  FileInfo info{path, std::ssize(file.bytes), file.modified_micros};
  if (state.tells_identity && state.is_bucket) info.version = std::to_string(file.inode.changed_nanos);
  if (state.tells_identity && !state.is_bucket) info.inode = file.inode;
  return info;
}

bool Machine::IsStillThere(const FileInfo& file) const {
  return Find(file.path) != nullptr && IsUnchanged(InfoOf(file.path, *Find(file.path)), file);
}

const File* Machine::Find(const std::string& path) const {
  const auto found = state.files.find(path);
  return found == state.files.end() ? nullptr : found->second.get();
}

std::vector<std::string> Machine::PathsIn(const std::string& folder) const {
  std::vector<std::string> paths;
  const std::string prefix = folder + '/';
  for (auto file = state.files.lower_bound(prefix); file != state.files.end() && file->first.starts_with(prefix);
       ++file)
    paths.push_back(file->first);
  return paths;
}

bool Machine::IsFolder(const std::string& path) const {
  const auto next = state.files.lower_bound(path + '/');
  return state.folders.contains(path) || (next != state.files.end() && IsWithin(next->first, path));
}

void Machine::SleepMicros(int64_t duration) {
  state.now_micros += duration;
  if (current_ != nullptr && !IsKilled() && state.switch_odds > 0) swapcontext(&current_->context, &scheduler_);
}

Status Machine::Call(std::string_view name, const std::string& path, Access access) {
  const auto odds = [&](int64_t base) { return access == Access::kWrite ? base : 8 * base; };
  if (current_ != nullptr && !IsKilled() && OneIn(odds(state.switch_odds))) {
    current_->at = path;
    swapcontext(&current_->context, &scheduler_);
  }
  if (IsKilled()) return Fail("IO_ERROR", "Killed.");
  state.now_micros += 1000;
  Log(name, path);
  if (!GoesWrong(odds(state.fault_odds))) return {};
  if (access == Access::kWrite) Occurs("4 a write or a sync fails");
  if (name == "list" && path.starts_with("/in")) Occurs("9 a listing fails");
  Log("fails");
  return Fail("IO_ERROR", "Cannot {} {}.", name, path);
}

Result<std::optional<FileInfo>> Machine::Stat(const std::string& path) {
  TRY(Call("stat", path, Access::kRead));
  if (const File* file = Find(path)) return InfoOf(path, *file);
  if (IsFolder(path)) return FileInfo{.path = path, .is_folder = true};
  return std::nullopt;
}

Result<std::vector<FileInfo>> Machine::List(const std::string& folder) {
  TRY(Call("list", folder, Access::kRead));
  if (!IsFolder(folder)) return NotFound(folder);
  std::vector<FileInfo> entries;
  for (const std::string& path : PathsIn(folder)) {
    const size_t slash = path.find('/', folder.size() + 1);
    if (slash == std::string::npos) {
      entries.push_back(InfoOf(path, *Find(path)));
    } else if (entries.empty() || !IsWithin(path, entries.back().path)) {
      entries.push_back({.path = path.substr(0, slash), .is_folder = true});
    }
  }
  std::ranges::sort(entries, {}, &FileInfo::path);
  return entries;
}

Result<std::vector<std::string>> Machine::ListNames(const std::string& folder, std::string_view from) {
  std::vector<std::string> names;
  for (const FileInfo& entry : TRY(List(folder))) {
    if (FileName(entry.path) >= from) names.emplace_back(FileName(entry.path));
  }
  return names;
}

Result<std::unique_ptr<InputFile>> Machine::Open(const std::string& path) {
  TRY(Call("open", path, Access::kRead));
  if (Find(path) == nullptr) return NotFound(path);
  return std::make_unique<Input>(*this, InfoOf(path, *Find(path)), state.files[path]);
}

Result<std::unique_ptr<InputFile>> Machine::OpenListed(const FileInfo& file) {
  if (file.version.empty()) return Open(file.path);
  return std::make_unique<Input>(*this, file, IsStillThere(file) ? state.files[file.path] : nullptr);
}

Result<std::unique_ptr<OutputFile>> Machine::Create(const std::string& path) {
  TRY(Call("create", path, Access::kWrite));
  if (Find(path) != nullptr) return Fail("PATH_ALREADY_EXISTS", "{} exists.", path);
  return std::make_unique<Output>(*this, path, /*is_visible=*/!state.is_bucket);
}

Result<std::unique_ptr<OutputFile>> Machine::Hold(const std::string& path) {
  TRY(Call("hold", path, Access::kWrite));
  return std::make_unique<Output>(*this, path, /*is_visible=*/true);
}

// Others can see a file on a disk before this has made its name durable.
Status Machine::SyncFolderOf(const std::string& path) {
  TRY(Call("sync the folder of", path, Access::kWrite));
  const bool is_log = path.contains("_delta_log");
  for (const std::string& each : is_log ? PathsIn(std::string(ParentPath(path))) : std::vector{path}) {
    if (Find(each) != nullptr)
      state.files[each]->is_synced = state.bug.syncs_late.empty() || !each.contains(state.bug.syncs_late);
  }
  return {};
}

Result<PutOutcome> Machine::PutOverNetwork(const std::string& path, std::string_view bytes) {
  const int64_t mishap = GoesWrong(state.fault_odds / 4) ? Draw(4) : -1;
  if (mishap == 0) state.delayed.emplace_back(path, bytes);
  if (mishap == 0 || mishap == 1) return PutOutcome::kUnknown;
  Put(path, std::string(bytes));
  if (!Call("await the reply to", path, Access::kWrite)) return PutOutcome::kUnknown;
  if (mishap < 0) return PutOutcome::kCreated;
  if (path.contains("_delta_log"))
    Occurs(mishap == 2 ? "3 a commit's reply is lost" : "3 a commit is retried into 'exists'");
  return mishap == 2 ? PutOutcome::kUnknown : PutOutcome::kAlreadyExists;
}

Result<PutOutcome> Machine::PutIfAbsent(const std::string& path, std::string_view bytes) {
  if (current_ != nullptr && !IsKilled() && current_->pause_at_commit > 0 && path.ends_with(".json") &&
      path.contains("_delta_log")) {
    current_->paused_turns = std::exchange(current_->pause_at_commit, 0);
    Log("pauses");
    swapcontext(&current_->context, &scheduler_);
  }
  TRY(Call("put", path, Access::kWrite));
  if (Find(path) != nullptr) {
    if (state.bug.ignores_conflict != nullptr && state.bug.ignores_conflict(bytes)) {
      const int64_t next = std::stoll(std::string(FileName(path))) + 1;
      return PutIfAbsent(Format("{}/{:020}.json", ParentPath(path), next), bytes);
    }
    if (current_ != nullptr) state.on_name_taken(path, *current_);
    return PutOutcome::kAlreadyExists;
  }
  if (current_ != nullptr) current_->wrote = path;
  if (state.is_bucket) return PutOverNetwork(path, bytes);
  Put(path, std::string(bytes), /*is_synced=*/false);
  return SyncFolderOf(path) ? PutOutcome::kCreated : PutOutcome::kUnknown;
}

Status Machine::Replace(const std::string& path, std::string_view bytes) {
  TRY(Call("replace", path, Access::kWrite));
  const File* old = Find(path);
  Put(path, std::string(bytes), state.is_bucket || (old != nullptr && old->is_synced));
  return state.is_bucket ? Call("await the reply to", path, Access::kWrite) : SyncFolderOf(path);
}

Result<std::unique_ptr<OutputFile>> Machine::CreateWhole(const std::string& path, bool /*overwrite*/) {
  return Fail("INTERNAL_ERROR", "No actor copies a file, as to {}.", path);
}

Status Machine::CreateFolder(const std::string& path) {
  TRY(Call("create the folder", path, Access::kRead));
  if (!state.is_bucket) state.folders.insert(path);
  return {};
}

Status Machine::Delete(const std::string& path) {
  TRY(Call("delete", path, Access::kWrite));
  state.folders.erase(path);
  if (Find(path) != nullptr && state.before_delete) state.before_delete(path);
  if (state.files.erase(path) > 0 && state.on_delete) state.on_delete(path);
  return {};
}

Result<bool> Machine::DeleteIfUnchanged(const FileInfo& file) {
  TRY(Call("delete, if it is unchanged,", file.path, Access::kWrite));
  if (!IsStillThere(file)) return false;
  if (state.before_delete) state.before_delete(file.path);
  state.files.erase(file.path);
  return true;
}

Status Machine::DeleteTree(const std::string& path) {
  for (const std::string& file : PathsIn(path)) TRY(Delete(file));
  return Delete(path);
}

}  // namespace simulation
}  // namespace lakeload
