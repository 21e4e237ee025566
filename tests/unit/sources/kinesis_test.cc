#include <gtest/gtest.h>
#include <openssl/evp.h>

#include "sources/kinesis/aggregate.h"
#include "sources/kinesis/position.h"
#include "support/random_values.h"

namespace lakeload {
namespace {

std::string Varint(size_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7U) bytes += static_cast<char>(number | 0x80U);
  return bytes + static_cast<char>(number);
}

std::string BytesField(size_t number, const std::string& bytes) {
  return Varint((number * 8) + 2) + Varint(bytes.size()) + bytes;
}

std::string Sealed(const std::string& message) {
  std::string digest(16, '\0');
  EVP_Digest(message.data(), message.size(), reinterpret_cast<unsigned char*>(digest.data()), nullptr, EVP_md5(),
             nullptr);
  return "\xF3\x89\x9A\xC2" + message + digest;
}

TEST(Aggregate, GivesItsRecordsAndNoBytesFromOutside) {
  RandomValues random(1);
  for (int i = 0; i < 2000; ++i) {
    std::vector<std::string> keys(1 + random.Below(3));
    std::vector<std::string> values(1 + random.Below(5));
    std::vector<UserRecord> expected;
    std::string message;
    for (std::string& key : keys) message += BytesField(1, key = random.Text("abc", 5));
    for (std::string& value : values) {
      const size_t key = random.Below(keys.size());
      message += BytesField(3, '\x08' + Varint(key) + BytesField(3, value = random.Text("a\x08\x1A", 200)));
      expected.push_back({keys[key], value});
    }
    EXPECT_EQ(SplitAggregate(Sealed(message)), expected);
    message[random.Below(message.size())] = static_cast<char>(random.Below(256));
    const std::string damaged = Sealed(message);
    for (const UserRecord& record : SplitAggregate(damaged).value_or(std::vector<UserRecord>()))
      EXPECT_TRUE(message.contains(record.data) && message.contains(record.partition_key));
  }
}

TEST(KinesisPosition, SurvivesItsJsonAndRefusesOthers) {
  const KinesisPosition position = {{"a", {1, 24, 3, {{"shardId-0", {std::string(129, '9'), 4, true}}}}}};
  const std::string json = KinesisPositionToJson(position);
  EXPECT_EQ(KinesisPositionToJson(KinesisPositionFromJson(json).value()), json);
  EXPECT_FALSE(IsAdvance(position, KinesisPositionFromJson(json).value()));
  for (const char* other : {R"({"kafkaVersion": 1})", R"({"kinesisVersion": 2})", R"({"kinesisVersion": 1})", "[1]"})
    EXPECT_FALSE(KinesisPositionFromJson(other)) << other;
}

}  // namespace
}  // namespace lakeload
