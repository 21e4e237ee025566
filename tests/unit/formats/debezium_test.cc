#include <arrow/record_batch.h>
#include <arrow/util/base64.h>
#include <gtest/gtest.h>

#include "base/text.h"
#include "formats/debezium/change_rows.h"
#include "formats/debezium/mongo_document.h"
#include "support/random_values.h"
#include "types/text/number_text.h"

namespace lakeload {
namespace {

std::string_view Padded(std::string_view text, ByteBuffer& room) {
  room.Resize(0);
  room.Room(0);
  room.Append(text);
  return room.view();
}

std::string Damaged(RandomValues& random, std::string text) {
  return text.replace(random.Below(text.size()), random.Below(4), random.Text("\"\\{}[]:,-.019en$ ", 4));
}

TEST(Debezium, ReadsAnyDecimal) {
  RandomValues random(1);
  const TimeZone zone;
  ConnectValueReader reader(zone);
  ByteBuffer room;
  for (int i = 0; i < 3000; ++i) {
    const int precision = 1 + static_cast<int>(random.Below(kMaxDecimalPrecision));
    const int scale = static_cast<int>(random.Below(precision + 1));
    const DataType type = DataType::Decimal(precision, scale);
    const Value value = random.Of(type, /*nullable=*/false);
    std::string bytes;
    for (int shift = 120; shift >= 0; shift -= 8) bytes += static_cast<char>(value.decimal() >> shift);
    // Java leaves out the bytes that only repeat the sign.
    while (bytes.size() > 1 && bytes[0] == (bytes[1] < 0 ? -1 : 0) && !random.OneIn(30)) bytes.erase(0, 1);
    const std::string json = JsonString(arrow::util::base64_encode(bytes));
    EXPECT_EQ(reader.Read(Padded(json, room), {"", type, ConnectField::Spelling::kDecimal, scale}, type), value);
    const ConnectField variable{"", TypeKind::kString, ConnectField::Spelling::kVariableDecimal};
    EXPECT_EQ(reader.Read(Padded(Format(R"({{"scale":{},"value":{}}})", scale, json), room), variable, variable.type),
              Value(DecimalToText(value.decimal(), scale)));
  }
}

TEST(Debezium, ADamagedEventGivesASoundRowOrAFault) {
  const std::string event = R"({"schema":{"type":"struct","fields":[{"type":"struct","field":"after","fields":[
      {"field":"d","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}},
      {"field":"t","type":"int64","name":"io.debezium.time.Timestamp"},
      {"field":"z","type":"string","name":"io.debezium.time.ZonedTimestamp"},
      {"field":"m","type":"map","keys":{"type":"int8"},"values":{"type":"array","items":{"type":"string"}}}]}]},
      "payload":{"after":{"d":"AYY=","t":1792828800000000,"z":"2026-10-24T08:00:00.5Z","m":[[1,["a",null]]]},
      "source":{"table":"a"},"op":"c","ts_ms":5}})";
  RandomValues random(2);
  ByteBuffer room;
  ReadRequest request;
  ChangeRows rows(request);
  ASSERT_TRUE(rows.Survey(Padded(event, room), [&](const Schema& columns) {
    for (const Field& column : columns) request.columns.push_back({column.name, column.type});
    return Status();
  }));
  int sound = 0;
  for (int i = 0; i < 3000; ++i) {
    ReadFaults faults;
    const auto outcome = rows.Add({Padded(i == 0 ? event : Damaged(random, event), room)}, faults);
    ASSERT_EQ(rows.size(), outcome == ChangeRows::Outcome::kRow ? 1U : 0U);
    const BatchPtr batch = rows.Finish().value();
    ASSERT_TRUE(batch->ValidateFull().ok());
    if (i == 0) EXPECT_EQ(ValueAt(*batch->column(0), 0), Value(Int128{390}));
    sound += batch->num_rows() == 1 && faults.empty() ? 1 : 0;
  }
  EXPECT_GT(sound, 100);
  EXPECT_LT(sound, 1500);
}

TEST(Debezium, ADamagedDocumentGivesAValidVariantOrAnError) {
  const std::string document = R"({"_id": {"$oid": "59"}, "a": [{"$date": {"$numberLong": "15"}}, 1.5, NaN, {}],
      "b": {"$numberDecimal": "1.50"}, "c": {"$date": "2026-10-24T08:00:00Z"}})";
  ASSERT_TRUE(MongoToVariant(document));
  RandomValues random(3);
  for (int i = 0; i < 5000; ++i) {
    const Result<std::string> variant = MongoToVariant(Damaged(random, document));
    EXPECT_TRUE(!variant || VariantView(*variant).IsValid());
  }
}

}  // namespace
}  // namespace lakeload
