#include "sources/files/executors/shipment.h"

#include "sql/parser.h"
#include "support/random_values.h"
#include "support/support.h"

namespace lakeload {
namespace {

constexpr std::string_view kBytes("a/\0\x80\xFF", 5);

ShippedLoad RandomLoad(RandomValues& random) {
  ShippedLoad load{.accesses = {{"s3://b", {.aws_secret_key = random.Text(kBytes, 200)}}}};
  LoadShape& shape = load.inputs.shape;
  shape.source = SqlSource(
      "WITH w AS (SELECT * FROM STREAM read_files('in', a => 1.50)) SELECT sum(a) OVER (ORDER BY b ROWS 1 PRECEDING), "
      "x -> X'00', INTERVAL 1 DAY, DATE '2026-10-24', -1e0, NULL FROM w JOIN (VALUES (true)) USING (a)");
  shape.query = Must(ParseQuery(shape.source));
  shape.options.csv.quote = random.OneIn(2) ? std::nullopt : std::optional('\xA7');
  shape.options.text.date_pattern = Must(DatetimePattern::Compile("dd.MM.yyyy"));
  load.inputs.session = {Must(TimeZone::Named("Asia/Tokyo")), random.Of(TypeKind::kLong, false).integer()};
  for (size_t left = random.Below(4); left > 0; --left) {
    const DataType type = random.Type(3);
    load.inputs.source.columns.push_back({.name = random.Text(kBytes, 5), .type = type, .if_missing = random.Of(type)});
  }
  return load;
}

TEST(ShipmentTest, ALoadArrivesAsItWasSent) {
  RandomValues random(1);
  for (int round = 0; round < 300; ++round) {
    const ShippedLoad sent = RandomLoad(random);
    const auto got = Must(Unpack<ShippedLoad>(Pack(sent)));
    ASSERT_EQ(Pack(got), Pack(sent));
    ASSERT_TRUE(got.accesses == sent.accesses);
    ASSERT_EQ(got.inputs.shape.options.csv.quote, sent.inputs.shape.options.csv.quote);
    ASSERT_EQ(got.inputs.session.now_micros, sent.inputs.session.now_micros);
    ASSERT_EQ(got.inputs.session.zone.ToLocal(0), sent.inputs.session.zone.ToLocal(0));
    ASSERT_TRUE(SchemaOf(got.inputs.source.columns) == SchemaOf(sent.inputs.source.columns));
    ASSERT_TRUE(std::ranges::equal(got.inputs.source.columns, sent.inputs.source.columns, {}, &ReadColumn::if_missing,
                                   &ReadColumn::if_missing));
  }
}

TEST(ShipmentTest, AReplyArrivesAsItWasSent) {
  RandomValues random(2);
  for (int round = 0; round < 300; ++round) {
    const int64_t number = random.Of(TypeKind::kLong, false).integer();
    const AddFile file{.path = random.Text(kBytes, 300),
                       .partition_values = {{"a", std::nullopt}, {"b", random.Text(kBytes, 3)}},
                       .size = number,
                       .data_change = random.OneIn(2)};
    const TaskReply sent{
        .result = {.slices = {{.fingerprint = static_cast<uint64_t>(number)}}, .output = {.files = {file}}}};
    const auto got = Must(Unpack<TaskReply>(Pack(sent)));
    ASSERT_TRUE(got.result.output.files == sent.result.output.files);
    ASSERT_EQ(got.result.slices.at(0).fingerprint, sent.result.slices[0].fingerprint);
    ASSERT_EQ(got.result.slices[0].summary.next_record, ReadSummary::kNoRecord);
  }
}

TEST(ShipmentTest, TooFewOrTooManyBytesAreRefused) {
  RandomValues random(3);
  for (int round = 0; round < 5; ++round) {
    const std::string bytes = Pack(RandomLoad(random));
    for (size_t size = 0; size < bytes.size(); ++size) ASSERT_FALSE(Unpack<ShippedLoad>(bytes.substr(0, size))) << size;
    ASSERT_FALSE(Unpack<ShippedLoad>(bytes + '\0'));
  }
}

}  // namespace
}  // namespace lakeload
