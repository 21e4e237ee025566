#include "sources/log/mysql/events.h"

#include <bit>

#include "sources/log/mysql/numbers.h"
#include "types/calendar.h"

namespace lakeload::binlog {
namespace {

constexpr size_t kUuidBytes = 16;
constexpr uint64_t kMicrosMask = (uint64_t{1} << 55U) - 1;

// In a tagged GTID. Each of the lowest bits that are set stands for one more byte.
uint64_t TakeVariable(ByteCursor& bytes) {
  const auto first = static_cast<uint8_t>(TakeLittle(bytes, 1));
  const int more = std::countr_one(first);
  if (more == 8) return TakeLittle(bytes, 8);
  return (TakeLittle(bytes, more) << (7 - more)) | (first >> (more + 1));
}

std::optional<uint64_t> MicrosOfTagged(ByteCursor body) {
  enum : uint8_t { kUuid = 1, kTag = 3, kCommitTime = 6 };
  // The format's version, the size, and the last field that a reader must know.
  for (int i = 0; i < 3; ++i) TakeVariable(body);
  for (uint64_t field = 0; body.left() > 0 && (field = TakeVariable(body)) <= kCommitTime;) {
    for (size_t i = 1; field == kUuid && i < kUuidBytes; ++i) TakeVariable(body);
    const uint64_t value = TakeVariable(body);
    if (field == kTag) body.Take(value);
    if (field == kCommitTime) return value;
  }
  return std::nullopt;
}

std::string_view TakeShortText(ByteCursor& bytes) { return bytes.Take(TakeLittle(bytes, 1)); }

void ReadDatabases(ByteCursor& settings, QueryEvent& query) {
  // A higher count means too many to list.
  constexpr uint64_t kMostListed = 16;
  const uint64_t count = TakeLittle(settings, 1);
  if (count > kMostListed) return;
  query.written_databases.emplace();
  for (uint64_t i = 0; i < count; ++i) {
    const std::string_view rest(settings.position(), settings.left());
    query.written_databases->push_back(settings.Take(rest.find('\0')));
    settings.Take(1);
  }
}

// Only its code tells a setting's size. Those that matter come before all that are not known here.
void ReadSettings(ByteCursor settings, QueryEvent& query) {
  enum : uint8_t {
    kFlags,
    kMode,
    kIncrement = 3,
    kCharsets,
    kZone,
    kCatalog,
    kLocale,
    kDefaultCharset,
    kUpdatedTables,
    kInvoker = 11,
    kDatabases,
  };
  constexpr uint64_t kAnsiQuotes = 1U << 2U;
  constexpr uint64_t kNoBackslashEscapes = 1U << 20U;
  while (settings.left() > 0) {
    switch (TakeLittle(settings, 1)) {
      case kMode: {
        const uint64_t mode = TakeLittle(settings, 8);
        query.has_ansi_quotes = (mode & kAnsiQuotes) != 0;
        query.has_backslash_escapes = (mode & kNoBackslashEscapes) == 0;
        break;
      }
      case kCharsets: query.collation = TakeLittle(settings, 6) & 0xFFFFU; break;
      case kLocale:
      case kDefaultCharset: settings.Take(2); break;
      case kFlags:
      case kIncrement: settings.Take(4); break;
      case kUpdatedTables: settings.Take(8); break;
      case kInvoker: TakeShortText(settings); [[fallthrough]];
      case kZone:
      case kCatalog: TakeShortText(settings); break;
      case kDatabases: ReadDatabases(settings, query); return;
      default: return;
    }
  }
}

}  // namespace

Event Event::Parse(std::string_view bytes) {
  ByteCursor header(bytes);
  Event event;
  event.seconds = TakeLittle(header, 4);
  event.type = static_cast<EventType>(TakeLittle(header, 1));
  // The server's id.
  header.Take(4);
  event.size = TakeLittle(header, 4);
  event.end = TakeLittle(header, 4);
  event.flags = TakeLittle(header, 2);
  event.body = TakeRest(header);
  return event;
}

int64_t CommitMicrosOf(const Event& event) {
  // After the flags, the GTID and the logical clock.
  constexpr size_t kTimeAt = 1 + kUuidBytes + 8 + 17;
  constexpr size_t kTimeBytes = 7;
  ByteCursor body(event.body);
  std::optional<uint64_t> micros;
  if (event.type == EventType::kTaggedGtid) {
    micros = MicrosOfTagged(body);
  } else if (body.left() >= kTimeAt + kTimeBytes) {
    body.Take(kTimeAt);
    micros = TakeLittle(body, kTimeBytes);
  }
  return micros ? static_cast<int64_t>(*micros & kMicrosMask) : event.seconds * kMicrosPerSecond;
}

QueryEvent QueryEvent::Parse(const Event& event) {
  ByteCursor body(event.body);
  // The session's id and the duration.
  body.Take(8);
  const uint64_t database_size = TakeLittle(body, 1);
  // The error.
  body.Take(2);
  const uint64_t settings_size = TakeLittle(body, 2);
  // Which file, and where the text names it.
  if (event.type == EventType::kExecuteLoad) body.Take(13);
  QueryEvent query;
  ReadSettings(ByteCursor(body.Take(settings_size)), query);
  query.database = body.Take(database_size + 1).substr(0, database_size);
  query.text = TakeRest(body);
  return query;
}

RowsEvent RowsEvent::Parse(const Event& event) {
  constexpr uint64_t kIgnoresForeignKeys = 0x02;
  // Since 9.6.
  constexpr uint64_t kLogsCascades = 0x10;
  ByteCursor body(event.body);
  RowsEvent rows;
  rows.table_id = TakeLittle(body, 6);
  const uint64_t flags = TakeLittle(body, 2);
  rows.hides_cascades = event.type != EventType::kWriteRows && (flags & (kIgnoresForeignKeys | kLogsCascades)) == 0;
  // The partition. The size counts itself.
  body.Take(TakeLittle(body, 2) - 2);
  rows.columns = TakePacked(body);
  rows.has_all_columns = true;
  const bool is_update = event.type == EventType::kUpdateRows || event.type == EventType::kPartialUpdateRows;
  for (int image = 0; image < (is_update ? 2 : 1); ++image) {
    const std::string_view present = body.Take((rows.columns / 8) + (rows.columns % 8 > 0 ? 1 : 0));
    for (uint64_t column = 0; column < rows.columns; ++column) rows.has_all_columns &= HasBit(present, column);
  }
  rows.rows = TakeRest(body);
  return rows;
}

}  // namespace lakeload::binlog
