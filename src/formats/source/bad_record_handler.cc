#include "formats/source/bad_record_handler.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/text.h"

namespace lakeload {
namespace {

using Kind = ReadFault::Kind;

// The members of an object, for faults whose paths agree above `depth`.
void AppendMembers(std::span<const ReadFault* const> faults, size_t depth, std::string& json) {
  std::map<std::string_view, std::vector<const ReadFault*>> nested;
  for (const ReadFault* fault : faults) {
    if (fault->path.size() > depth + 1) nested[fault->path[depth]].push_back(fault);
  }
  const ReadFault* previous = nullptr;
  for (const ReadFault* fault : faults) {
    const std::string& name = fault->path[depth];
    const bool is_leaf = fault->path.size() == depth + 1;
    // Two columns may read one value.
    if (is_leaf ? previous != nullptr && previous->path == fault->path && previous->json == fault->json
                : nested[name].front() != fault)
      continue;
    if (std::exchange(previous, fault) != nullptr) json += ',';
    AppendJsonString(name, json);
    json += is_leaf ? ":" + fault->json : ":{";
    if (is_leaf) continue;
    AppendMembers(nested[name], depth + 1, json);
    json += '}';
  }
}

std::string RescuedJson(std::span<const ReadFault* const> faults, const SourceFile& file) {
  std::string json = "{";
  AppendMembers(faults, 0, json);
  json += R"(,"_file_path":)";
  AppendJsonString(file.shown, json);
  return json + '}';
}

// The value has the column's type and two readings. Rescuing it would hide the message that says how to choose.
bool NeedsAnOption(const ReadFault& fault) {
  return fault.misfit == Misfit::kAmbiguousZone || fault.misfit == Misfit::kNeedsNumberStyle;
}

// A path as ALTER TABLE takes it, where an array's index is `element`.
std::string ColumnPath(const ReadFault& fault, const ReadRequest& request) {
  const auto column = std::ranges::find(request.columns, request.MatchKey(fault.path[0]),
                                        [&](const ReadColumn& read) { return request.MatchKey(read.name); });
  if (column == request.columns.end()) return QuoteName(fault.path[0]);
  std::string path = QuoteName(column->name);
  DataType type = column->type;
  for (const std::string& part : fault.path | std::views::drop(1)) {
    if (!type.IsNested()) break;
    const Schema& children = type.children();
    const Field child = type.Is(TypeKind::kStruct) ? children[FindField(children, part).value_or(0)] : children.back();
    path += '.' + QuoteName(child.name);
    type = child.type;
  }
  return path;
}

// What a user can do about a record that fails the load, besides what the fault says itself.
std::string RemedyFor(const ReadFault& fault, const ReadRequest& request) {
  if (fault.is_footer || NeedsAnOption(fault)) return "";
  if (fault.is_short) return " To load it with NULL for the missing fields, set mode to 'PERMISSIVE'.";
  if (fault.kind == Kind::kBroken) return " To load the other records, set mode to 'DROPMALFORMED'.";
  if (fault.mending_type.Is(TypeKind::kNull) || request.table_name.empty() || fault.path.empty())
    return " To load the rest, set rescuedDataColumn, or mode to 'PERMISSIVE' or 'DROPMALFORMED'.";
  return Format(
      " The column's type was inferred from earlier files. To change it: ALTER TABLE {} ALTER COLUMN {} TYPE {}",
      request.table_name, ColumnPath(fault, request), fault.mending_type.ToSql());
}

}  // namespace

BadRecordHandler::BadRecordHandler(const ReadRequest& request, RejectHandler reject)
    : request_(request),
      reject_(std::move(reject)),
      mode_(request.options.faults.mode),
      rescues_(std::ranges::contains(request.columns, ColumnOrigin::kRescued, &ReadColumn::origin)),
      keeps_corrupt_records_(
          std::ranges::contains(request.columns, ColumnOrigin::kCorruptRecord, &ReadColumn::origin)) {
  if (mode_ != ParserMode::kUnstated) return;
  if (request.options.faults.rejects_by_default) mode_ = ParserMode::kDropMalformed;
  if (keeps_corrupt_records_) mode_ = ParserMode::kPermissive;
  if (request.options.faults.bad_records_path) mode_ = ParserMode::kDropMalformed;
}

std::string BadRecordHandler::Place(const SourceFile& file, int64_t line) const {
  const FileFormat format = request_.options.format;
  return Format("{}, {} {}", file.shown, format > FileFormat::kText || format == FileFormat::kExcel ? "row" : "line",
                line);
}

Failure BadRecordHandler::FailFor(FileReader& reader, const SourceFile& file, const ReadFault& fault,
                                  ErrorClass error_class, std::string_view remedy) const {
  std::string place = Place(file, TRY(reader.LineOf(fault.row)) + fault.lines_down);
  const std::string name = fault.path.empty() ? "" : QuoteName(Join(fault.path, "."));
  if (fault.column_number > 0) {
    place += Format(", column {}{}", fault.column_number,
                    name.empty() || fault.kind == Kind::kSurplus ? "" : " (" + name + ")");
  } else if (!name.empty()) {
    place += ", column " + name;
  }
  return Fail(error_class, "{}: {}{}", place, fault.why, remedy);
}

Status BadRecordHandler::HandleRecord(FileReader& reader, const SourceFile& file, int64_t rows,
                                      std::span<const ReadFault> faults, HandledRows& handled) const {
  const int64_t row = faults[0].row;
  // Inference passes over such a record unless it is to be loaded, so it cannot be drift.
  const bool is_misshapen = faults[0].kind <= Kind::kSurplus && request_.options.faults.mode != ParserMode::kPermissive;
  const ReadFault* loss = nullptr;
  const ReadFault* failed_cast = nullptr;
  std::vector<const ReadFault*> rescued;
  for (const ReadFault& fault : faults) {
    if (fault.kind == Kind::kExtra && !request_.rescues_extras && !is_misshapen) {
      return FailFor(reader, file, fault, kSchemaDrift,
                     "the first file lacks it. Set the format option mergeSchema to 'true'.");
    }
    if ((fault.kind == Kind::kUnforeseen && !is_misshapen && !request_.has_final_types) ||
        (fault.kind == Kind::kBroken && request_.may_gain_corrupt_column)) {
      return FailFor(reader, file, fault, request_.has_seen_all_records ? kMalformedRecord : kSchemaDrift, "");
    }
    if (fault.kind == Kind::kFailedCast) {
      if (failed_cast == nullptr) failed_cast = &fault;
    } else if (rescues_ && fault.kind != Kind::kBroken && !NeedsAnOption(fault)) {
      rescued.push_back(&fault);
    } else if (loss == nullptr) {
      loss = &fault;
    }
  }
  if (loss != nullptr && (mode_ == ParserMode::kUnstated || mode_ == ParserMode::kFailFast)) {
    return FailFor(reader, file, *loss, kMalformedRecord, RemedyFor(*loss, request_));
  }
  const bool drops = loss != nullptr && mode_ == ParserMode::kDropMalformed;
  if (failed_cast != nullptr && !drops) return FailFor(reader, file, *failed_cast, failed_cast->error_class, "");
  const auto cell = [&](auto& column) -> decltype(auto) {
    column.resize(rows);
    return column[row];
  };
  if (!rescued.empty()) cell(handled.rescued) = RescuedJson(rescued, file);
  if (loss == nullptr) return {};
  if (keeps_corrupt_records_ && !drops) {
    cell(handled.corrupt_records) = TRY(reader.RecordOf(row));
    return {};
  }
  if (drops) cell(handled.dropped) = true;
  ++handled.rejects;
  if (!reject_) return {};
  const bool has_column = !loss->path.empty() && loss->kind > Kind::kSurplus;
  return reject_({file.shown, TRY(reader.LineOf(row)), has_column ? std::optional(Join(loss->path, ".")) : std::nullopt,
                  loss->why + (loss->mending_type.Is(TypeKind::kNull) ? "" : RemedyFor(*loss, request_)),
                  TRY(reader.RecordOf(row))});
}

Result<HandledRows> BadRecordHandler::Handle(FileReader& reader, const SourceFile& file, int64_t rows,
                                             ReadFaults& faults) const {
  std::erase_if(faults, [&](const ReadFault& fault) { return fault.row >= rows; });
  std::ranges::stable_sort(faults, {}, [](const ReadFault& fault) {
    return std::tuple(fault.row, fault.kind > Kind::kSurplus, fault.column_number);
  });
  HandledRows handled;
  for (const auto record : faults | std::views::chunk_by([](const ReadFault& left, const ReadFault& right) {
                             return left.row == right.row;
                           })) {
    TRY(HandleRecord(reader, file, rows, record, handled));
  }
  return handled;
}

}  // namespace lakeload
