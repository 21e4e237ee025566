#include "sources/log/mysql/dispatcher.h"

#include <algorithm>

#include "base/text.h"
#include "sources/log/mysql/numbers.h"

namespace lakeload::binlog {
namespace {

using enum EventType;
using Kind = Effect::Kind;

// A table gets a new id whenever the server opens it anew.
constexpr size_t kMostMaps = 4096;

}  // namespace

Dispatcher::Dispatcher(std::span<TableChanges* const> tables, const ServerTraits& server, Charsets& charsets)
    : server_(server), charsets_(charsets) {
  for (TableChanges* changes : tables)
    followers_.push_back({changes, {changes->table().name.at(0), changes->table().name.at(1)}});
}

Status Dispatcher::Take(const Event& event, uint64_t position) {
  switch (event.type) {
    case kGtid:
    case kAnonymousGtid:
    case kTaggedGtid:
      transaction_ = position;
      commit_micros_ = CommitMicrosOf(event);
      is_xa_ = false;
      if (maps_.size() > kMostMaps) maps_.clear();
      break;
    case kTableMap: TakeMap(event.body); break;
    case kWriteRows:
    case kUpdateRows:
    case kPartialUpdateRows:
    case kDeleteRows: return TakeRows(event);
    case kQuery:
    case kExecuteLoad: return TakeQuery(event);
    case kIncident:
      transaction_ = position;
      InvalidateAll("the server has noted that its log lacks changes");
      break;
    case kStop:
    case kRotate:
    case kIntVar:
    case kAppendBlock:
    case kDeleteFile:
    case kRand:
    case kUserVar:
    case kFormat:
    case kXid:
    case kBeginLoad:
    case kHeartbeat:
    case kRowsQuery:
    case kPreviousGtids:
    case kTransactionContext:
    case kViewChange:
    case kXaPrepare:
    case kPayload:
    case kHeartbeatV2: break;
    default:
      if ((event.flags & Event::kIgnorable) == 0) InvalidateAll("the log has an event that Lakeload does not know");
  }
  return {};
}

bool Dispatcher::IsSame(std::string_view left, std::string_view right) const {
  return server_.ignores_case ? EqualsIgnoreCase(left, right) : left == right;
}

bool Dispatcher::IsSame(const TableName& left, const TableName& right) const {
  return IsSame(left.table, right.table) && IsSame(left.database, right.database);
}

void Dispatcher::InvalidateAll(std::string_view why) {
  for (const Follower& follower : followers_) {
    if (Wants(follower)) follower.changes->Invalidate(why);
  }
}

Result<const std::set<Cascade>*> Dispatcher::CascadesOf(Follower& follower) const {
  if (!follower.cascades) follower.cascades = TRY(server_.cascades_into(follower.name));
  return &*follower.cascades;
}

void Dispatcher::TakeMap(std::string_view body) {
  ByteCursor bytes(body);
  std::shared_ptr<MappedTable>& table = maps_[TakeLittle(bytes, kTableIdBytes)];
  if (table && table->body == body) return;
  table = std::make_shared<MappedTable>(std::string(body), NameOfMap(body));
  for (size_t i = 0; i < followers_.size(); ++i) {
    if (IsSame(followers_[i].name, table->name)) table->followers.push_back(i);
  }
}

Status Dispatcher::TakeRows(const Event& event) {
  const RowsEvent rows = RowsEvent::Parse(event);
  if (rows.rows.empty()) return {};
  const auto found = maps_.find(rows.table_id);
  if (found == maps_.end()) ByteCursor::Refuse("rows come without their table");
  const std::shared_ptr<MappedTable>& table = found->second;
  if (rows.hides_cascades) TRY(CheckCascades(*table, event.type, rows));
  for (const size_t index : table->followers) {
    Follower& follower = followers_[index];
    if (!Wants(follower)) continue;
    const std::string_view why = is_xa_ ? "an XA transaction has changed it" : TRY(Prepare(*table, event.type, rows));
    if (why.empty()) {
      TRY(GiveRows(follower, table, event.type, ByteCursor(rows.rows)));
    } else {
      follower.changes->Invalidate(why);
    }
  }
  return {};
}

Result<std::string_view> Dispatcher::Prepare(MappedTable& table, EventType type, const RowsEvent& rows) {
  if (type == kPartialUpdateRows) return "a session has logged only parts of its JSON (binlog_row_value_options)";
  if (!rows.has_all_columns) return "a session has logged only some of its columns (binlog_row_image)";
  if (!std::exchange(table.is_parsed, true)) table.columns = TRY(ColumnsOfMap(table.body, charsets_));
  if (!table.columns) return "the log has not described its columns (binlog_row_metadata)";
  if (table.columns->size() != rows.columns) ByteCursor::Refuse("rows have other columns than their table");
  return "";
}

Status Dispatcher::GiveRows(Follower& follower, const std::shared_ptr<MappedTable>& table, EventType type,
                            ByteCursor rows) {
  TableChanges& changes = *follower.changes;
  const std::vector<Column>& columns = *table->columns;
  if (follower.layout != table) {
    follower.layout = table;
    Schema schema;
    for (const Column& column : columns) schema.push_back({column.name, column.ToDataType()});
    TRY(changes.SetColumns(schema, FieldNames(schema)));
  }
  follower.transaction = transaction_;
  while (rows.left() > 0) {
    if (type != kWriteRows) TRY(before_.Read(columns, rows));
    if (type != kDeleteRows) TRY(after_.Read(columns, rows));
    switch (type) {
      case kWriteRows: TRY(changes.Insert(after_.cells(), commit_micros_)); break;
      case kDeleteRows: TRY(changes.Delete(before_.cells(), commit_micros_)); break;
      default: TRY(changes.Update(before_.cells(), after_.cells(), commit_micros_));
    }
  }
  return {};
}

Status Dispatcher::CheckCascades(MappedTable& table, EventType type, const RowsEvent& rows) {
  for (Follower& follower : followers_) {
    if (!Wants(follower) || !follower.changes->stale().empty()) continue;
    for (const Cascade& cascade : *TRY(CascadesOf(follower))) {
      if (!IsSame(cascade.table, table.name) || cascade.column.empty() != (type == kDeleteRows)) continue;
      if (type != kDeleteRows && !TRY(MayUpdate(table, type, rows, cascade.column))) continue;
      follower.changes->Invalidate(Format("a change of {} may have cascaded into it, which this server does not log",
                                          QuoteName(table.name.table)));
    }
  }
  return {};
}

Result<bool> Dispatcher::MayUpdate(MappedTable& table, EventType type, const RowsEvent& rows,
                                   const std::string& column) {
  if (!TRY(Prepare(table, type, rows)).empty()) return true;
  const std::vector<Column>& columns = *table.columns;
  const size_t slot =
      std::ranges::find_if(columns, [&](const Column& each) { return EqualsIgnoreCase(each.name, column); }) -
      columns.begin();
  if (slot == columns.size()) return true;
  for (ByteCursor bytes(rows.rows); bytes.left() > 0;) {
    TRY(before_.Read(columns, bytes));
    TRY(after_.Read(columns, bytes));
    const std::string_view old = before_.cells()[slot];
    if (old.begin() != nullptr && (old != after_.cells()[slot] || after_.cells()[slot].begin() == nullptr)) return true;
  }
  return false;
}

Status Dispatcher::TakeQuery(const Event& event) {
  QueryEvent query = QueryEvent::Parse(event);
  if (query.text == "BEGIN") return {};
  const std::string text = IsAscii(query.text) || query.collation == 0
                               ? std::string(query.text)
                               : TRY(charsets_.Convert(query.collation, query.text));
  query.text = text;
  Effect effect = EffectOf(query);
  is_xa_ |= effect.kind == Kind::kStartsXa;
  if (effect.kind == Kind::kNone || effect.kind == Kind::kStartsXa) return {};
  // A temporary table may have hidden the one with that name.
  if (effect.kind == Kind::kTruncates && (event.flags & Event::kUsesTemporaryTable) != 0) effect.kind = Kind::kWrites;
  for (Follower& follower : followers_) {
    if (Wants(follower)) TRY(Apply(effect, query, follower));
  }
  return {};
}

bool Dispatcher::Reaches(const Effect& effect, const QueryEvent& query, const TableName& table) const {
  // The server lists an empty name if it does not know.
  const auto holds_it = [&](std::string_view database) { return database.empty() || IsSame(database, table.database); };
  if (effect.kind == Kind::kDropsDatabase) return holds_it(effect.dropped[0]);
  if (effect.kind == Kind::kWrites)
    return !query.written_databases || std::ranges::any_of(*query.written_databases, holds_it);
  return std::ranges::any_of(effect.tables, [&](const TableName& named) { return IsSame(named, table); });
}

Status Dispatcher::Apply(const Effect& effect, const QueryEvent& query, Follower& follower) {
  TableChanges& changes = *follower.changes;
  bool is_reached = Reaches(effect, query, follower.name);
  switch (effect.kind) {
    case Kind::kTruncates: return is_reached ? changes.Truncate(commit_micros_) : Status();
    case Kind::kRollsBack:
      if (follower.transaction == transaction_) changes.Invalidate("the log has changes that were rolled back");
      return {};
    case Kind::kDropsColumns:
      for (const std::string& column : effect.dropped) {
        if (is_reached && FindField(changes.table().remote.ToSchema(), column))
          changes.Invalidate(Format("its column {} was dropped and added again", QuoteName(column)));
      }
      return {};
    default: break;
  }
  // Its parents' earlier changes may have had another name, or gone through a foreign key that is now gone.
  if (!server_.logs_cascades) {
    for (const Cascade& cascade : *TRY(CascadesOf(follower))) is_reached |= Reaches(effect, query, cascade.table);
  }
  if (is_reached) {
    changes.Invalidate(effect.kind == Kind::kWrites
                           ? "a session has logged a statement in place of its rows (binlog_format)"
                           : "it was altered, renamed or dropped");
  }
  return {};
}

}  // namespace lakeload::binlog
