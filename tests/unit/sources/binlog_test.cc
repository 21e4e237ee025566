#include <gtest/gtest.h>
#include <isa-l/crc.h>
#include <rapidcheck/gtest.h>
#include <zstd.h>

#include <bit>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "sources/log/mysql/dispatcher.h"
#include "sources/log/mysql/event_stream.h"
#include "sources/log/mysql/json.h"
#include "sources/log/mysql/row_image.h"
#include "sources/log/mysql/statements.h"
#include "sources/log/mysql/values.h"
#include "support/random_values.h"
#include "types/text/datetime_text.h"

// The tests against a real server show that these are MySQL's encodings.

namespace lakeload::binlog {
namespace {

using namespace std::string_literals;
using Json = nlohmann::json;
using Kind = Effect::Kind;

std::string Little(uint64_t number, size_t size) {
  std::string bytes;
  for (; bytes.size() < size; number >>= 8U) bytes += static_cast<char>(number);
  return bytes;
}

std::string Big(uint64_t number, size_t size) {
  std::string bytes = Little(number, size);
  std::ranges::reverse(bytes);
  return bytes;
}

std::string Counted(const std::string& bytes) { return Little(bytes.size(), 1) + bytes; }

std::string Damaged(RandomValues& random, std::string bytes) {
  for (size_t left = 1 + random.Below(3); left > 0; --left)
    bytes[random.Below(bytes.size())] = static_cast<char>(random.OneIn(2) ? random.Below(16) : random.Below(256));
  if (random.OneIn(4)) bytes.resize(random.Below(bytes.size()));
  bytes.shrink_to_fit();
  return bytes;
}

// Damages the bytes in many ways. Some of those must show, and none may crash.
void ExpectSurvivesDamage(const std::string& bytes, const std::function<Status(const std::string&)>& decode) {
  ASSERT_TRUE(decode(bytes));
  RandomValues random(1);
  int refused = 0;
  for (int i = 0; i < 4000; ++i)
    refused += Catching("DAMAGED", "", [&] { return decode(Damaged(random, bytes)); }) ? 0 : 1;
  EXPECT_GT(refused, 100);
}

TEST(BinlogValues, PrintsAnyDecimal) {
  RandomValues random(1);
  for (int i = 0; i < 3000; ++i) {
    const size_t precision = 1 + random.Below(65);
    const size_t scale = random.Below(std::min<size_t>(precision, 30) + 1);
    std::string digits = random.Text("0123456789", precision);
    digits.insert(0, precision - digits.size(), '0');
    std::string stored;
    for (size_t at = 0, size = 0; at < precision; at += size) {
      size = at < precision - scale ? ((precision - scale - at - 1) % 9) + 1 : std::min<size_t>(9, precision - at);
      stored += Big(std::stoull(digits.substr(at, size)), std::min<size_t>((size + 1) / 2, 4));
    }
    stored[0] ^= '\x80';
    std::string expected = "0" + digits.substr(0, precision - scale);
    while (expected.size() > 1 && expected[0] == '0') expected.erase(0, 1);
    if (scale > 0) expected += "." + digits.substr(precision - scale);
    if (random.OneIn(2)) {
      for (char& byte : stored) byte = static_cast<char>(~byte);
      expected.insert(0, "-");
    }
    ByteCursor bytes(stored);
    std::string text;
    AppendDecimal(bytes, static_cast<int>(precision), static_cast<int>(scale), text);
    ASSERT_EQ(text, expected);
    ASSERT_EQ(bytes.left(), 0);
  }
}

RC_GTEST_PROP(BinlogValues, PrintsAnyTimestampAsTheCalendarDoes, (uint32_t seconds)) {
  const std::string stored = Big(seconds, 4);
  ByteCursor bytes(stored);
  const PackedTime time = TakeTimestamp(bytes, 0);
  RC_ASSERT(HasDay(time) == (seconds > 0));
  std::string text;
  AppendDatetime(time, 0, text);
  RC_ASSERT(text == (seconds > 0 ? TimestampToText(seconds * kMicrosPerSecond) : "0000-00-00 00:00:00"));
}

TEST(BinlogValues, PrintsAnyTime) {
  RandomValues random(2);
  for (int i = 0; i < 2000; ++i) {
    const size_t hours = random.Below(839), minutes = random.Below(60), seconds = 1 + random.Below(59);
    const size_t size = random.Below(4), fraction = random.Below(static_cast<size_t>(kPowersOfTen.at(2 * size)));
    const bool is_negative = random.OneIn(2);
    const uint64_t whole = (((hours << 12U) | (minutes << 6U) | seconds) << (8 * size)) | fraction;
    const std::string stored = Big((0x800000ULL << (8 * size)) + (is_negative ? -whole : whole), 3 + size);
    ByteCursor bytes(stored);
    std::string text;
    const auto digits = static_cast<int>(2 * size);
    AppendTime(TakeTime(bytes, digits), digits, text);
    ASSERT_EQ(text, Format("{}{:02}:{:02}:{:02}{}", is_negative ? "-" : "", hours, minutes, seconds,
                           size > 0 ? Format(".{:0{}}", fraction, digits) : ""));
  }
}

Json RandomJson(RandomValues& random, int depth) {
  const auto text = [&] { return random.Text("au\"\\\n\x1F/ ", 9); };
  Json items = random.OneIn(2) ? Json::array() : Json::object();
  switch (depth == 3 ? 5 : random.Below(depth > 0 ? 8 : 5)) {
    case 0: return random.OneIn(3) ? Json() : Json(random.OneIn(2));
    case 1: return static_cast<int64_t>(random.Below(SIZE_MAX)) >> random.Below(64);
    case 2: return std::ldexp(static_cast<double>(random.Below(SIZE_MAX)), static_cast<int>(random.Below(300)) - 200);
    case 3: return text();
    case 4: return UINT64_MAX - random.Below(9);
    default:
      for (size_t left = 1 + random.Below(4); left > 0; --left)
        (items.is_array() ? items[items.size()] : items[text()]) = RandomJson(random, depth - 1);
      return items;
  }
}

// With its type first. `width` is that of an offset.
std::string Stored(const Json& value, size_t width) {
  if (value.is_null() || value.is_boolean()) return "\4" + Little(value.is_null() ? 0 : (value == true ? 1 : 2), 1);
  if (value.is_number_unsigned()) return "\12" + Little(value, 8);
  if (value.is_number_float()) return "\13" + Little(std::bit_cast<uint64_t>(value.get<double>()), 8);
  if (value.is_string()) return "\14" + Counted(value);
  if (value.is_number()) {
    const int64_t number = value;
    if (std::in_range<int16_t>(number)) return "\5" + Little(number, 2);
    return std::in_range<int32_t>(number) ? "\7" + Little(number, 4) : "\11" + Little(number, 8);
  }
  const size_t start = (2 * width) + (value.size() * (1 + width + (value.is_object() ? width + 2 : 0)));
  std::string keys, entries, rest;
  for (const auto& item : value.items()) {
    if (value.is_object()) {
      keys += Little(start + rest.size(), width) + Little(item.key().size(), 2);
      rest += item.key();
    }
    std::string stored = Stored(item.value(), width);
    if (!item.value().is_string() && stored.size() <= 1 + width) {
      entries += stored.append(1 + width - stored.size(), '\0');
    } else {
      entries += stored[0] + Little(start + rest.size(), width);
      rest += stored.substr(1);
    }
  }
  return Little((value.is_object() ? 0 : 2) + (width / 4), 1) + Little(value.size(), width) +
         Little(start + rest.size(), width) + keys + entries + rest;
}

std::string Printed(const std::string& stored) {
  std::string text;
  AppendJson(stored, text);
  return text;
}

TEST(BinlogJson, ReadsBackAsTheSameDocument) {
  RandomValues random(3);
  for (int i = 0; i < 500; ++i) {
    const Json document = RandomJson(random, 3);
    ASSERT_EQ(Json::parse(Printed(Stored(document, random.OneIn(2) ? 2 : 4))).dump(), document.dump());
  }
  EXPECT_EQ(Printed(Stored({{"a", {"\x1F\\u00AB", 1e15, 1e-15, 2.0}}}, 2)),
            R"({"a": ["\u001f\\u00AB", 1e15, 0.000000000000001, 2.0]})");
}

TEST(BinlogJson, SurvivesDamageAndLoops) {
  RandomValues random(4);
  ExpectSurvivesDamage(Stored(RandomJson(random, 3), 2), [](const std::string& stored) {
    EXPECT_LE(Printed(stored).size(), 4 + (40 * stored.size()));
    return Status();
  });
  EXPECT_THROW(Printed("\2\2\0\12\0\2\0\0\2\0\0"s), std::runtime_error);
}

// An unsigned INT, DECIMAL(4, 2), a latin1 VARCHAR, BINARY(3), an ENUM, DATETIME(2), JSON and a DATE.
const std::string kMap = Little(7, 8) + "\1d\0\1t\0"s + Counted("\3\xF6\17\xFE\xFE\22\xF5\12") +
                         Counted("\4\2\12\0\xFE\3\xF7\1\2\4"s) + "\xFF" + "\1\1\x80" + "\3\2\10\77" + "\4" +
                         Counted("\1a\1b\1c\1d\1e\1f\1g\1h") + "\12\1\77" + "\6" + Counted("\2\1x\1y");
const std::string kRow = "\0\xFF\xFF\xFF\xFF"s + "\x8C\x05" + "\1\xE9" + "\1z" + "\2" + Big(0x99B2F0'8780'19, 6) +
                         Little(2, 4) + "\4\1" + Little(0, 3);

Result<std::vector<TextRow>> AskLatin1(const std::string& sql) {
  if (sql.contains("collations")) return std::vector<TextRow>{{sql.ends_with(" 8") ? "latin1" : "binary"}};
  return std::vector<TextRow>{{"\xE9", "é"}};
}

Result<std::vector<std::string>> CellsOf(std::string_view map, std::string_view row) {
  Charsets charsets(AskLatin1);
  const std::optional<std::vector<Column>> columns = TRY(ColumnsOfMap(map, charsets));
  if (!columns) return Fail("UNDESCRIBED", "No columns.");
  ByteCursor bytes(row);
  RowImage image;
  TRY(image.Read(*columns, bytes));
  std::vector<std::string> cells;
  for (const std::string_view cell : image.cells()) cells.emplace_back(cell.begin() == nullptr ? "NULL" : cell);
  return cells;
}

TEST(BinlogRows, ReadsARowAndSurvivesDamage) {
  EXPECT_EQ(NameOfMap(kMap), (TableName{"d", "t"}));
  EXPECT_EQ(CellsOf(kMap, kRow).value(), (std::vector<std::string>{"4294967295", "12.05", "é", "z\0\0"s, "y",
                                                                   "2024-03-24 08:30:00.25", "true", "NULL"}));
  ExpectSurvivesDamage(kMap, [](const std::string& map) { return CellsOf(map, kRow).transform([](auto&&) {}); });
  ExpectSurvivesDamage(kRow, [](const std::string& row) { return CellsOf(kMap, row).transform([](auto&&) {}); });
}

std::string EventOf(EventType type, const std::string& body, size_t start, size_t checksum_size) {
  const size_t size = Event::kHeaderBytes + body.size() + checksum_size;
  const std::string bytes = Little(9, 4) + static_cast<char>(type) + Little(1, 4) + Little(size, 4) +
                            Little(start + size, 4) + Little(0, 2) + body;
  const uint32_t checksum = crc32_gzip_refl(0, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  return bytes + Little(checksum, checksum_size);
}

std::string PayloadOf(const std::vector<std::string>& bodies) {
  std::string events;
  for (const std::string& body : bodies) events += EventOf(EventType::kWriteRows, body, 0, 0);
  std::string packed(ZSTD_compressBound(events.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), events.data(), events.size(), 1));
  return "\2\1\0\0"s + packed;
}

// The bodies of the rows' events in a file that has this payload.
Result<std::vector<std::string>> ReadPayload(const std::string& payload, RandomValues* damage = nullptr) {
  std::vector<std::string> file = {EventOf(EventType::kFormat, "\1", kFirstOffset, 4)};
  file.push_back(EventOf(EventType::kPayload, payload, kFirstOffset + file[0].size(), 4));
  const uint64_t end = kFirstOffset + file[0].size() + file[1].size();
  if (damage != nullptr) file[1][damage->Below(file[1].size())] ^= 4;
  size_t next = 0;
  EventStream events([&] { return next < file.size() ? std::optional<std::string_view>(file[next++]) : std::nullopt; },
                     kFirstOffset);
  std::vector<std::string> bodies;
  while (const std::optional<Event> event = TRY(events.Next())) {
    if (event->type != EventType::kWriteRows) continue;
    EXPECT_LT(events.position(), end);
    bodies.emplace_back(event->body);
  }
  EXPECT_EQ(events.position(), end);
  return bodies;
}

TEST(BinlogEvents, ExpandsATransactionOfAnySize) {
  RandomValues random(5);
  for (int i = 0; i < 40; ++i) {
    std::vector<std::string> bodies(random.Below(12));
    for (std::string& body : bodies)
      body = std::string(random.Below(1U << random.Below(21)), 'a') + random.Text("bc", 9);
    ASSERT_TRUE(ReadPayload(PayloadOf(bodies)).value() == bodies);
    EXPECT_THROW(std::ignore = ReadPayload(PayloadOf(bodies), &random), std::runtime_error);
  }
  ExpectSurvivesDamage(PayloadOf({kRow, kRow, kMap}),
                       [](const std::string& payload) { return ReadPayload(payload).transform([](auto&&) {}); });
}

TEST(BinlogEvents, ReadsHeadersAndSurvivesDamage) {
  const std::string tagged = "\2\x84\0\0\2\2"s + std::string(16, '\4') + "\4\x61\x09\6\6tag\10\x28\12\x2C\14\x7F" +
                             Little(1'800'000'000'123'456, 7);
  EXPECT_EQ(CommitMicrosOf({.type = EventType::kTaggedGtid, .body = tagged}), 1'800'000'000'123'456);
  const std::string query = Little(0, 8) + "\1\0\0"s + Little(27, 2) + "\1" + Little(4, 8) + "\6\3std\4" +
                            Little(8, 6) + "\14\2a\0b\0"s + "d\0DO f()"s;
  const QueryEvent parsed = QueryEvent::Parse({.body = query});
  EXPECT_EQ(std::tie(parsed.text, parsed.database, parsed.collation, parsed.has_ansi_quotes),
            std::tuple("DO f()", "d", 8U, true));
  EXPECT_EQ(parsed.written_databases, (std::vector<std::string_view>{"a", "b"}));
  ExpectSurvivesDamage(tagged, [](const std::string& body) {
    EXPECT_GE(CommitMicrosOf({.type = EventType::kTaggedGtid, .body = body}), 0);
    return Status();
  });
  ExpectSurvivesDamage(query, [](const std::string& body) {
    EXPECT_TRUE(body.ends_with(QueryEvent::Parse({.body = body}).text));
    return Status();
  });
  ExpectSurvivesDamage(Little(7, 8) + "\2\0\10\xFF\xFF"s + kRow, [](const std::string& body) {
    EXPECT_TRUE(body.ends_with(RowsEvent::Parse({.type = EventType::kUpdateRows, .body = body}).rows));
    return Status();
  });
}

// Why the table of kMap is stale after a transaction with its row, and then these events.
std::string StaleAfter(const std::vector<Event>& events) {
  const LogTable table{{"d", "t"}};
  const ChangeSelection selection{.columns = {.is_except = false}};
  TableChanges changes(table, selection, {}, 0, std::make_shared<Spool>(), {});
  Charsets charsets(AskLatin1);
  const ServerTraits server;
  Dispatcher dispatcher(std::array{&changes}, server, charsets);
  const std::string rows = Little(7, 8) + "\2\0\10\xFF"s + kRow;
  std::vector<Event> all = {{.type = EventType::kGtid},
                            {.type = EventType::kTableMap, .body = kMap},
                            {.type = EventType::kWriteRows, .body = rows}};
  all.append_range(events);
  for (size_t i = 0; i < all.size(); ++i) EXPECT_TRUE(dispatcher.Take(all[i], kFirstOffset + i));
  EXPECT_EQ(changes.blocks()->rows(), 1);
  return changes.stale();
}

// The server of the other tests writes neither.
TEST(BinlogDispatcher, DistrustsARollbackAndAnUnknownEvent) {
  const std::string body = Little(0, 14) + "ROLLBACK TO `s`";
  const Event rollback{.type = EventType::kQuery, .body = body};
  EXPECT_TRUE(StaleAfter({rollback}).contains("rolled back"));
  EXPECT_EQ(StaleAfter({{.type = EventType::kGtid}, rollback}), "");
  EXPECT_TRUE(StaleAfter({{.type = EventType{99}}}).contains("does not know"));
  EXPECT_EQ(StaleAfter({{.type = EventType{99}, .flags = Event::kIgnorable}}), "");
}

Effect EffectOfText(std::string_view text) { return EffectOf({.text = text, .database = "d"}); }

TEST(BinlogStatements, TellsWhatKeepsTheRows) {
  for (const char* text :
       {"COMMIT", "CREATE TABLE IF NOT EXISTS t (a INT)", "DROP INDEX i ON t", "DROP TEMPORARY TABLE t", "ALTER USER t",
        "/*!40000 ALTER TABLE t DISABLE KEYS */", "alter table t add a decimal(9, 2) default null, add index (a, b)",
        "ALTER TABLE t ADD `not` TEXT COMMENT 'it\\'s, DROP b NOT' AFTER x, ALGORITHM=INSTANT", "XA COMMIT X'61'",
        "ALTER TABLE t ADD (a INT, b INT), ALTER c SET DEFAULT 1, ENGINE = InnoDB -- , DROP d"})
    EXPECT_EQ(EffectOfText(text), Effect()) << text;
  for (const char* clause :
       {"ADD a INT DEFAULT 0", "ADD a INT NOT NULL", "ADD a INT AS (1)", "ADD a SERIAL", "MODIFY a INT",
        "ADD a TIMESTAMP", "ADD (a INT DEFAULT NULL, b INT DEFAULT 1)", "RENAME COLUMN a TO b",
        "DROP a, TRUNCATE PARTITION p", "DROP PARTITION p", "COMMENT 'a' ENGINE BLACKHOLE",
        "ADD a INT /*!80000 DEFAULT 1 */", "CONVERT TO CHARSET ascii", "IMPORT TABLESPACE"})
    EXPECT_EQ(EffectOfText("ALTER TABLE t "s + clause), (Effect{Kind::kRedefines, {{"d", "t"}}})) << clause;
  const Effect both{Kind::kRedefines, {{"d", "a"}, {"e", "b"}}};
  for (const char* text : {"RENAME TABLE a TO e.b", "DROP TABLE IF EXISTS `a`,e . b /* generated by server */",
                           "ALTER TABLE a RENAME AS e.b", "ALTER TABLE a EXCHANGE PARTITION p WITH TABLE e.b"})
    EXPECT_EQ(EffectOfText(text), both) << text;
  EXPECT_EQ(EffectOfText("ALTER TABLE t DROP a, DROP COLUMN `key`"),
            (Effect{Kind::kDropsColumns, {{"d", "t"}}, {"a", "key"}}));
  EXPECT_EQ(EffectOfText("DROP SCHEMA IF EXISTS e"), (Effect{Kind::kDropsDatabase, {}, {"e"}}));
  EXPECT_EQ(EffectOfText("ROLLBACK TO `s`").kind, Kind::kRollsBack);
  EXPECT_EQ(EffectOfText("WITH c AS (SELECT 1) DELETE FROM t").kind, Kind::kWrites);
}

RC_GTEST_PROP(BinlogStatements, FindsATableOfAnyName, (const std::string& name, const std::string& comment)) {
  const std::string text = Format("# {}\ntruncate/**/`{}`", ReplaceAll(comment, "\n", ""), ReplaceAll(name, "`", "``"));
  RC_ASSERT(EffectOfText(text) == (Effect{Kind::kTruncates, {{"d", name}}}));
}

TEST(BinlogStatements, EndsOnAnyText) {
  RandomValues random(6);
  for (int i = 0; i < 5000; ++i) {
    const Effect effect = EffectOfText("ALTER TABLE t MODIFY " + random.Text("a(),.'\"`\\/*!-# \n", 20));
    ASSERT_EQ(effect, (Effect{Kind::kRedefines, {{"d", "t"}}}));
  }
}

}  // namespace
}  // namespace lakeload::binlog
