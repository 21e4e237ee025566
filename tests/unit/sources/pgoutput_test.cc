#include "sources/log/postgresql/pgoutput.h"

#include <arrow/record_batch.h>
#include <gtest/gtest.h>

#include <bit>

#include "base/text.h"
#include "sources/database/postgresql_copy.h"
#include "sources/log/change_blocks.h"
#include "sources/log/postgresql/values.h"
#include "support/random_values.h"

namespace lakeload {
namespace {

using Texts = std::vector<std::optional<std::string>>;

template <typename T>
std::string BigEndian(T number) {
  const auto bytes = std::bit_cast<std::array<char, sizeof(T)>>(std::byteswap(number));
  return {bytes.begin(), bytes.end()};
}

Texts RandomTexts(RandomValues& random, std::string_view letters) {
  Texts texts(random.Below(5));
  for (std::optional<std::string>& text : texts) {
    if (random.Below(4) > 0) text = random.Below(9) == 0 ? "NULL" : random.Text(letters, 6);
  }
  return texts;
}

Texts TextsOf(std::span<const std::string_view> cells) {
  Texts texts;
  for (const std::string_view cell : cells)
    texts.push_back(cell.begin() == nullptr ? std::nullopt : std::optional(std::string(cell)));
  return texts;
}

std::string TupleOf(const Texts& texts) {
  std::string tuple = BigEndian<uint16_t>(texts.size());
  for (const std::optional<std::string>& text : texts)
    tuple += text ? "t" + BigEndian<uint32_t>(text->size()) + *text : "n";
  return tuple;
}

TEST(Pgoutput, GivesAnUpdatesRowsAndRefusesAnyPartOfIt) {
  RandomValues random(1);
  PgMessage message;
  for (int i = 0; i < 2000; ++i) {
    const Texts before = RandomTexts(random, "tnuKN");
    const Texts after = RandomTexts(random, "tnuKN");
    std::string bytes = "w" + std::string(24, '\0') + "U" + BigEndian<uint32_t>(i) +
                        (before.empty() ? "" : "K" + TupleOf(before)) + "N" + TupleOf(after);
    ASSERT_TRUE(ParsePgMessage(bytes, message));
    EXPECT_EQ(message.relation_id, i);
    EXPECT_EQ(TextsOf(message.before), before);
    EXPECT_EQ(TextsOf(message.after), after);
    EXPECT_FALSE(ParsePgMessage(bytes.substr(0, random.Below(bytes.size())), message));

    bytes[25] = "IUDRBCT"[random.Below(7)];
    bytes[random.Below(bytes.size())] = static_cast<char>(random.Below(256));
    if (!ParsePgMessage(bytes, message) || message.kind != PgMessage::Kind::kUpdate) continue;
    for (const std::string_view cell : message.after)
      EXPECT_TRUE(cell.empty() || IsUnchanged(cell) ||
                  (cell.begin() >= bytes.data() && cell.end() <= bytes.data() + bytes.size()));
  }
}

std::string CopyCell(const std::optional<std::string>& text) {
  return text ? BigEndian<uint32_t>(text->size()) + *text : BigEndian<int32_t>(-1);
}

TEST(PgCopyDecoder, GivesItsRowsAndSurvivesDamage) {
  constexpr std::array<uint32_t, 2> kBigintAndTexts = {20, 1009};
  RandomValues random(3);
  for (int i = 0; i < 2000; ++i) {
    std::string bytes = "PGCOPY" + std::string(13, '\0');
    std::vector<Row> rows(random.Below(4));
    for (Row& row : rows) {
      const auto number = static_cast<int64_t>(random.Below(1000)) - 500;
      std::string array = BigEndian<uint32_t>(1) + std::string(16, '\0');
      Row elements;
      for (const std::optional<std::string>& text : RandomTexts(random, "ab")) {
        array += CopyCell(text);
        elements.push_back(text ? Value(*text) : Value());
      }
      const bool is_null = random.Below(4) == 0;
      bytes +=
          BigEndian<int16_t>(2) + CopyCell(BigEndian(number)) + CopyCell(is_null ? std::nullopt : std::optional(array));
      row = {number, is_null ? Value() : Value(elements)};
    }
    const auto decode = [&] {
      PgCopyDecoder decoder = PgCopyDecoder::For(kBigintAndTexts).value();
      decoder.Add(bytes + BigEndian<int16_t>(-1));
      return decoder.TakeBatch();
    };
    EXPECT_TRUE(ReadRows(*StreamOf({decode().value()})).value() == rows);

    bytes[random.Below(bytes.size())] = static_cast<char>(random.Below(256));
    const Result<BatchPtr> damaged = decode();
    EXPECT_TRUE(!damaged || (*damaged)->Validate().ok());
  }
}

TEST(PgCellMaker, GivesAnArraysElements) {
  constexpr std::string_view kLetters = "a {},\"\\";
  RandomValues random(2);
  PgCellMaker maker({.type = DataType::Array(TypeKind::kString)}, 0);
  for (int i = 0; i < 5000; ++i) {
    const Texts elements = RandomTexts(random, kLetters);
    std::vector<std::string> printed;
    for (const std::optional<std::string>& text : elements) {
      const bool is_bare = !text || (!text->empty() && text->find_first_not_of('a') == std::string::npos);
      printed.push_back(is_bare ? text.value_or("NULL")
                                : '"' + ReplaceAll(ReplaceAll(*text, "\\", "\\\\"), "\"", "\\\"") + '"');
    }
    EXPECT_EQ(TextsOf(ElementsOf(maker.CellOf("{" + Join(printed, ",") + "}"))), elements);

    const std::string noise = random.Text(kLetters, 10);
    const std::string_view cell = maker.CellOf(noise);
    EXPECT_TRUE(cell == noise || ElementsOf(cell).size() <= noise.size());
  }
}

}  // namespace
}  // namespace lakeload
