// INSERT OVERWRITE DIRECTORY and INSERT INTO DIRECTORY.

#include <arrow/record_batch.h>
#include <algorithm>
#include <ranges>
#include <utility>

#include "base/random.h"
#include "base/text.h"
#include "commands/commands.h"
#include "commands/export/folder.h"
#include "commands/export/part_format.h"
#include "delta/data_files.h"
#include "storage/path.h"

namespace lakeload {
namespace {

constexpr auto kSuccessFile = "_SUCCESS";

// The new files, one after another. Unless they are kept, they are deleted in the end.
class PartFiles {
 public:
  PartFiles(Storage& storage, std::string folder, const PartFormat& format)
      : storage_(storage), folder_(std::move(folder)), format_(format) {}
  PartFiles(const PartFiles&) = delete;
  PartFiles& operator=(const PartFiles&) = delete;
  ~PartFiles() {
    writer_.reset();
    for (const std::string& path : paths_) std::ignore = storage_.Delete(path);
  }

  // Ends the current file, unless it is that of this partition's folder.
  Result<PartWriter*> WriterFor(const std::string& partition) {
    if (writer_ && partition == partition_) return writer_.get();
    TRY(Finish());
    partition_ = partition;
    const std::string name = Format("part-{:05}-{}-c000{}", paths_.size(), id_, format_.ending());
    paths_.push_back(JoinPath(JoinPath(folder_, partition), name));
    writer_ = TRY(format_.Open(TRY(storage_.CreateWhole(paths_.back(), /*overwrite=*/false))));
    return writer_.get();
  }

  Status Finish() { return writer_ ? std::exchange(writer_, nullptr)->Finish() : Status(); }
  std::vector<std::string> Keep() { return std::exchange(paths_, {}); }

 private:
  Storage& storage_;
  std::string folder_;
  const PartFormat& format_;
  std::string id_ = NewUuid();
  std::vector<std::string> paths_;
  std::string partition_;
  std::unique_ptr<PartWriter> writer_;
};

class Exporter {
 public:
  Exporter(const CommandContext& context, const ExportStatement& statement, ResolvedPath folder)
      : context_(context), statement_(statement), folder_(std::move(folder)) {
    for (const SqlOption& option : statement.options) options_[ToLower(option.key.text)] = option.value.text;
  }

  Result<int64_t> Run() {
    TRY(AtPath(CheckExportFolder(context_, folder_)));
    if (!TRY(AtPath(ShouldWrite()))) return 0;
    if (statement_.overwrite && !statement_.partitioned_by.empty() && context_.settings.overwrites_dynamically) {
      return Fail("UNSUPPORTED_FEATURE",
                  "With partitionOverwriteMode DYNAMIC the other partitions would have to stay, which needs a table.");
    }
    const std::vector<FileInfo> replaced =
        statement_.overwrite ? TRY(AtPath(ListReplaced(context_, folder_))) : std::vector<FileInfo>();
    BoundQuery query = TRY(BindBatchQuery(planning_, context_.source, *statement_.query));
    TRY(CheckIsNoSource());
    const std::vector<BoundColumn> keys = TRY(TakePartitionColumns(query));
    const PartFormat format = TRY(context_.source.At(
        statement_.format.span, PartFormat::For(planning_, statement_.format.text, options_, query.columns)));

    PartFiles files(storage_, folder_.path, format);
    const int64_t rows = TRY(Write(query, keys, format, files));
    TRY(CheckIsNoSource());
    TRY(context_.monitor.CheckCancelled());
    TRY(Publish(files.Keep(), replaced));
    return rows;
  }

 private:
  template <typename T>
  [[nodiscard]] Result<T> AtPath(Result<T> result) const {
    return context_.source.At(statement_.path.span, std::move(result));
  }

  Result<bool> ShouldWrite() {
    const auto option = options_.extract("savemode");
    const std::string mode = option ? ToLower(option.mapped()) : "append";
    if ((option && statement_.overwrite) || (mode != "append" && mode != "error" && mode != "ignore"))
      return Fail("INVALID_SAVE_MODE", "Only INSERT INTO takes saveMode, which is append, error or ignore.");
    if (mode == "append" || !TRY(HoldsFiles(storage_, folder_.path))) return true;
    if (mode == "ignore") return false;
    return Fail("PATH_ALREADY_EXISTS", "{} already exists. Set the mode to overwrite, append or ignore.",
                folder_.shown);
  }

  [[nodiscard]] Status CheckIsNoSource() const {
    if (!statement_.overwrite || !sources_.was_read()) return {};
    return context_.source.FailAt(statement_.path.span, "UNSUPPORTED_OVERWRITE.PATH",
                                  "The query reads {}, so it cannot replace it. Choose another folder.", folder_.shown);
  }

  // Leaves in the query the columns that go into the files.
  Result<std::vector<BoundColumn>> TakePartitionColumns(BoundQuery& query) const {
    TRY(context_.source.At(statement_.query->span, CheckNamesDiffer(query.ToSchema())));
    std::vector<BoundColumn> keys;
    for (const Identifier& name : statement_.partitioned_by) {
      const std::optional<size_t> index = FindField(query.ToSchema(), name.text);
      if (!index)
        return context_.source.FailAt(name.span, kUnresolvedColumn, "The query has no column {}.",
                                      QuoteName(name.text));
      keys.push_back(query.columns[*index]);
      query.columns.erase(query.columns.begin() + static_cast<ptrdiff_t>(*index));
      if (keys.back().type.IsNested())
        return context_.source.FailAt(name.span, "INVALID_PARTITION_COLUMN_DATA_TYPE", "This is no simple value.");
      if (query.columns.empty())
        return context_.source.FailAt(name.span, "ALL_PARTITION_COLUMNS_NOT_ALLOWED", "The files need a column too.");
    }
    return keys;
  }

  // Each partition's rows come together, so that one file is open at a time. They keep the query's own order.
  static PlanPtr InPartitionOrder(PlanPtr rows, std::span<const BoundColumn> keys) {
    if (keys.empty()) return rows;
    PlanNode::Sort sort;
    for (const BoundColumn& key : keys) sort.keys.push_back({key.id});
    if (const auto* own = std::get_if<PlanNode::Sort>(&rows->step); own != nullptr && !own->limit && own->offset == 0) {
      sort.keys.append_range(own->keys);
      rows = PlanPtr(rows->inputs[0]);
    }
    return MakePlan(std::move(sort), {std::move(rows)});
  }

  Result<int64_t> Write(const BoundQuery& query, const std::vector<BoundColumn>& keys, const PartFormat& format,
                        PartFiles& files) const {
    TypedExprs selected = format.selected();
    const int width = static_cast<int>(selected.size());
    for (const BoundColumn& key : keys) selected.push_back(key.Ref());
    const std::vector<std::string> names(selected.size());
    const StreamPtr batches =
        TRY(context_.engine.Run(Projected(planning_, InPartitionOrder(query.plan, keys), std::move(selected), names)));
    const Schema partition_columns = BoundQuery{.columns = keys}.ToSchema();
    // Even without rows there is a file, which shows the columns.
    if (keys.empty()) TRY(files.WriterFor(""));
    const std::vector<int> own_columns(std::from_range, std::views::iota(0, width));
    int64_t rows = 0;
    while (const BatchPtr batch = TRY(batches->Next())) {
      const auto partition_at = [&](int64_t row) {
        Row values;
        for (int i = width; i < batch->num_columns(); ++i) values.push_back(ValueAt(*batch->column(i), row));
        return values;
      };
      const BatchPtr written = TRY(FromArrow(batch->SelectColumns(own_columns)));
      for (int64_t start = 0, end = 0; start < batch->num_rows(); start = end) {
        const Row partition = partition_at(start);
        for (end = keys.empty() ? batch->num_rows() : start + 1;
             end < batch->num_rows() && partition_at(end) == partition;)
          ++end;
        PartWriter& writer = *TRY(files.WriterFor(TRY(PartitionFolder(partition_columns, partition))));
        TRY(writer.Write(*written->Slice(start, end - start)));
      }
      rows += batch->num_rows();
    }
    TRY(files.Finish());
    return rows;
  }

  // Only what was there at the start is deleted, and a folder only if that leaves it empty.
  Status Publish(const std::vector<std::string>& written, const std::vector<FileInfo>& replaced) const {
    for (const FileInfo& old : replaced) {
      const Status deleted = storage_.Delete(old.path);
      if (deleted || old.is_folder) continue;
      return Fail(deleted.error(), "The {} new files are complete, but old ones remain beside them. {}", written.size(),
                  deleted.error().message);
    }
    return storage_.Replace(JoinPath(folder_.path, kSuccessFile), "");
  }

  const CommandContext& context_;
  const ExportStatement& statement_;
  ResolvedPath folder_;
  std::map<std::string, std::string> options_;
  Storage& storage_ = context_.env.storage;
  WatchedStorage sources_{storage_, folder_.path};
  const PlanContext& given_ = context_.planning;
  const PlanContext planning_{{sources_, context_.env.clock},
                              given_.resolver,
                              given_.monitor,
                              given_.session,
                              given_.sources,
                              given_.run,
                              given_.shared,
                              given_.objects};
};

}  // namespace

Result<CommandResult> Run(const CommandContext& context, const ExportStatement& statement) {
  const int64_t rows = TRY(Exporter(context, statement, TRY(context.ResolvePath(statement.path, Use::kWrite))).Run());
  return CommandResult{{{"num_affected_rows", TypeKind::kLong}}, {{rows}}};
}

}  // namespace lakeload
