#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <hwy/targets.h>

#include "base/text.h"
#include "formats/byte_stream.h"
#include "formats/csv/tokenizer.h"
#include "formats/file_reader.h"
#include "support/random_values.h"
#include "support/support.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

template <typename Body>
void OnEachSimdTarget(Body body) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    body(static_cast<uint64_t>(target));
  }
  hwy::SetSupportedTargetsForTest(0);
}

// The grammar, a byte at a time.
std::vector<uint32_t> ReferenceFieldEnds(std::string_view text, const CsvDialect& dialect) {
  std::vector<uint32_t> ends;
  bool quoted = false;
  bool may_open = true;
  bool line_start = true;
  bool escaped = false;
  for (uint32_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    const bool is_quote = c == '"' && !escaped;
    const bool may_end = !escaped || !dialect.escapes_unquoted;
    escaped = !escaped && c == dialect.escape;
    if (std::exchange(line_start, false) && c == dialect.comment) {
      at = static_cast<uint32_t>(std::min(text.find_first_of("\r\n", at), text.size())) - 1;
    } else if (quoted) {
      quoted = !is_quote;
      may_open = is_quote;
    } else if (may_end && (c == '\n' || c == '\r' || text.substr(at).starts_with(dialect.separator))) {
      ends.push_back(at);
      line_start = c == '\n' || c == '\r';
      at += line_start ? 0 : dialect.separator.size() - 1;
      may_open = true;
    } else {
      quoted = is_quote && may_open;
      may_open = false;
    }
  }
  return ends;
}

TEST(CsvTokenizer, AgreesWithTheGrammarOnAnyBytes) {
  OnEachSimdTarget([](uint64_t) {
    for (uint64_t seed = 0; seed < 4000; ++seed) {
      RandomValues random(seed);
      CsvDialect dialect{.separator = std::array{",", ",", ",,", ",a,"}.at(random.Below(4))};
      if (random.OneIn(3)) dialect.escape = '\\';
      if (random.OneIn(3)) dialect.comment = '#';
      dialect.escapes_unquoted = dialect.escape && !dialect.comment && random.OneIn(2);
      const std::string text =
          random.Text(random.OneIn(2) ? "a,,\"\"\n\r\\#" : "aaaaaaaaaaaaaaaaaaaaaaaa,,,,\"\n\\#", 400);
      const std::string padded = text + std::string(128, ",\"\n"[seed % 3]);
      CsvTokens tokens;
      TokenizeCsv({padded.data(), text.size()}, dialect, SIZE_MAX, 1 << 20, tokens);
      const auto ends = tokens.field_ends.As<uint32_t>();
      ASSERT_EQ(std::vector(ends.begin(), ends.end()), ReferenceFieldEnds(text, dialect)) << "seed " << seed;
    }
  });
}

struct Table {
  Schema schema;
  std::vector<Row> rows;
  std::string csv;
};

Table RandomTable(RandomValues& random, size_t rows) {
  Table table{.schema = {{"id", TypeKind::kInt}}, .csv = random.OneIn(4) ? "\uFEFFid" : "id"};
  const std::string separator = std::array{",", ",", ";", "\t", "|"}.at(random.Below(5));
  const std::string line_end = std::array{"\n", "\r\n", "\r"}.at(random.Below(3));
  for (size_t count = 1 + random.Below(5); count > 0; --count) {
    table.schema.push_back({"c" + std::to_string(count), random.Primitive()});
    table.csv += separator + table.schema.back().name;
  }
  for (size_t id = 0; id < rows; ++id) {
    Row& row = table.rows.emplace_back(Row{static_cast<int64_t>(id)});
    table.csv += line_end + (random.OneIn(40) ? line_end : "") + std::to_string(id);
    for (size_t column = 1; column < table.schema.size(); ++column) {
      const Value& value = row.emplace_back(random.Of(table.schema[column].type));
      table.csv += separator;
      if (value.is_null()) continue;
      const std::string text = ValueToText(value, table.schema[column].type);
      const bool quote = text.empty() || text.starts_with('"') ||
                         text.find_first_of(separator + "\r\n") != std::string::npos || random.OneIn(5);
      table.csv += quote ? '"' + ReplaceAll(text, "\"", "\"\"") + '"' : text;
    }
  }
  if (random.OneIn(2)) table.csv += line_end;
  return table;
}

class TableFile {
 public:
  explicit TableFile(const Table& table) : file_(Must(LocalStorage().Open(folder_.Write("t.csv", table.csv)))) {
    for (const Field& field : table.schema) {
      request_.columns.push_back({field.name, field.type});
      request_.hints.names.push_back(field.name);
    }
    std::ranges::sort(request_.hints.names);
    request_.options.text.number_style = NumberStyle::kPoint;
    // Random text can look like records.
    request_.options.csv.states_quote = true;
    reader_ = Must(FileReader::For(request_));
  }

  // As a load does: each range guesses its start, and is read again if the one before disagrees.
  std::vector<Row> ReadInRanges(std::vector<int64_t> cuts) {
    std::vector<Row> rows;
    cuts.push_back(INT64_MAX);
    ByteRange range;
    for (const int64_t cut : cuts) {
      range.end = cut;
      const int64_t expected = reader_->summary().next_record;
      Result<std::vector<Row>> part = Read(range);
      if (range.begin > 0 && (!part || reader_->summary().first_record != expected))
        part = Read({range.begin, range.end, expected});
      std::ranges::move(Must(std::move(part)), std::back_inserter(rows));
      range.begin = cut;
    }
    return rows;
  }

 private:
  Result<std::vector<Row>> Read(const ByteRange& range) {
    std::vector<Row> rows;
    TRY(reader_->Start(*file_, range));
    ReadFaults faults;
    while (const BatchPtr batch = TRY(reader_->Next(faults))) {
      if (!faults.empty()) return Fail(kMalformedRecord, "{}", faults[0].why);
      for (int64_t i = 0; i < batch->num_rows(); ++i) {
        Row& row = rows.emplace_back();
        for (const ArrayPtr& column : batch->columns()) row.push_back(ValueAt(*column, i));
      }
    }
    return rows;
  }

  TempFolder folder_;
  std::unique_ptr<InputFile> file_;
  ReadRequest request_;
  std::unique_ptr<FileReader> reader_;
};

TEST(CsvReader, SmallTablesComeBackEqualWhereverTheyAreCut) {
  OnEachSimdTarget([](uint64_t target) {
    for (uint64_t seed = target; seed < target + 12; ++seed) {
      RandomValues random(seed);
      const Table table = RandomTable(random, random.Below(12));
      TableFile file(table);
      for (int64_t cut = 1; cut <= std::ssize(table.csv); ++cut) {
        ASSERT_TRUE(file.ReadInRanges({cut}) == table.rows) << "seed " << seed << ", cut " << cut << "\n" << table.csv;
      }
    }
  });
}

TEST(CsvReader, TablesOfManyBlocksComeBackEqual) {
  OnEachSimdTarget([](uint64_t target) {
    for (uint64_t seed = target; seed < target + 3; ++seed) {
      RandomValues random(seed);
      const Table table = RandomTable(random, 20'000);
      std::vector<int64_t> cuts(random.Below(30));
      for (int64_t& cut : cuts) cut = 1 + static_cast<int64_t>(random.Below(table.csv.size()));
      std::ranges::sort(cuts);
      ASSERT_TRUE(TableFile(table).ReadInRanges(cuts) == table.rows) << "seed " << seed;
    }
  });
}

TEST(CsvReader, ABlockMayEndAtAnyByteOfARecord) {
  const std::string tail = "\r\n2,\"a\"\"é\r\n,\"\r\n3,5\" disk\r\n";
  for (size_t shift = 0; shift <= tail.size(); ++shift) {
    const std::string head = "id,text\r\n1,";
    const std::string filler(kBlockBytes - head.size() - shift, 'x');
    const Table table{{{"id", TypeKind::kInt}, {"text", TypeKind::kString}},
                      {{1, filler}, {2, "a\"é\r\n,"}, {3, "5\" disk"}},
                      head + filler + tail};
    ASSERT_TRUE(TableFile(table).ReadInRanges({}) == table.rows) << shift;
  }
}

}  // namespace
}  // namespace lakeload
