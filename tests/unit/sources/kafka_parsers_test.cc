#include <gtest/gtest.h>

#include "sources/kafka/jaas.h"
#include "sources/kafka/offsets.h"
#include "support/random_values.h"

namespace lakeload {
namespace {

std::string RandomText(RandomValues& random, std::string_view characters) {
  std::string text;
  for (size_t left = random.Below(12); left > 0; --left) text += characters[random.Below(characters.size())];
  return text;
}

std::string Damaged(RandomValues& random, std::string text) {
  return text.replace(random.Below(text.size()), random.Below(4), RandomText(random, "\"'\\{}[]:;=-.0e9 "));
}

TEST(Jaas, ReadsAnyPasswordAndQuotesNone) {
  RandomValues random(1);
  for (int i = 0; i < 3000; ++i) {
    const std::string password = "xyzzy" + RandomText(random, "ab \"'\\;=$/*7");
    const char quote = "\"'"[random.Below(2)];
    std::string written;
    for (const char c : password) written += c == quote || c == '\\' ? std::string{'\\', c} : std::string{c};
    const std::string space = RandomText(random, " \n\t");
    const std::string text = Format(
        "{0}kafkashaded.a.PlainLoginModule required username{0}={0}u {0}password={1}{2}{1}{0};", space, quote, written);
    const Result<JaasLogin> login = ParseJaas(text);
    ASSERT_TRUE(login) << text;
    EXPECT_EQ(login->module, "PlainLoginModule");
    EXPECT_EQ(login->options, (std::map<std::string, std::string>{{"username", "u"}, {"password", password}}));
    const Result<JaasLogin> damaged = ParseJaas(Damaged(random, text));
    EXPECT_TRUE(damaged || !damaged.error().message.contains("xyzzy"));
  }
}

TEST(Jaas, TakesJavasEscapesAndOneEntry) {
  EXPECT_EQ(ParseJaas(R"(M required a="\t\101\477\q";)")->options.at("a"), "\tA'7q");
  for (const char* wrong : {"", "M", "M a=b;", "M required a;", "M required a=\"b;", "M required; N required;"})
    EXPECT_FALSE(ParseJaas(wrong)) << wrong;
}

TEST(Offsets, APositionSurvivesItsJson) {
  RandomValues random(2);
  for (int i = 0; i < 1000; ++i) {
    KafkaPosition position;
    for (size_t left = random.Below(5); left > 0; --left) {
      const std::string topic = RandomText(random, "ab.-_");
      position.topic_ids[topic] = RandomText(random, "AZ09+/");
      position.offsets[{topic, static_cast<int32_t>(random.Below(12))}] = INT64_MAX >> random.Below(64);
    }
    EXPECT_EQ(KafkaPosition::FromJson(position.ToJson()).value(), position);
    const KafkaPosition damaged = KafkaPosition::FromJson(Damaged(random, position.ToJson())).value_or(position);
    for (const auto& [source, offset] : damaged.offsets) EXPECT_TRUE(source.partition >= 0 && offset >= 0);
  }
  EXPECT_FALSE(KafkaPosition::FromJson(R"({"kafkaVersion": 2, "offsets": {}, "topicIds": {}})"));
  EXPECT_FALSE(KafkaPosition::FromJson(R"({"tableId": "a", "version": 1})"));
}

TEST(Offsets, WrongJsonIsRefused) {
  for (const char* wrong :
       {"", "[]", R"({"t": 1})", R"({"t": {"a": 1}})", R"({"t": {"-1": 1}})", R"({"t": {"0": -3}})",
        R"({"t": {"0": 1.5}})", R"({"t": {"0": 18446744073709551615}})", R"({"t": [2147483648]})"}) {
    EXPECT_FALSE(ParsePartitionOffsets(wrong, kEarliestOffset)) << wrong;
    EXPECT_FALSE(ParseAssignment(wrong)) << wrong;
  }
}

TEST(Offsets, SharesHoldEachOffsetOnce) {
  RandomValues random(3);
  const auto below = [&](size_t end) { return static_cast<int64_t>(random.Below(end)); };
  for (int i = 0; i < 2000; ++i) {
    OffsetRanges ranges;
    PartitionOffsets next;
    for (auto partition = static_cast<int32_t>(below(6)); partition > 0; --partition) {
      const int64_t from = next[{"t", partition}] = below(100);
      ranges.push_back({{"t", partition}, from, from + below(30)});
    }
    const int64_t most = 1 + below(100);
    LimitRanges(ranges, most);
    EXPECT_LE(CountOffsets(ranges), most + std::ssize(ranges));
    const int64_t count = 1 + below(8);
    const std::vector<OffsetRanges> shares = DivideRanges(ranges, count);
    EXPECT_LE(std::ssize(shares), count);
    for (const OffsetRanges& share : shares) {
      for (const OffsetRange& range : share) {
        EXPECT_GT(range.size(), 0);
        EXPECT_EQ(std::exchange(next[range.source], range.to), range.from);
      }
    }
    for (const OffsetRange& range : ranges) EXPECT_EQ(next[range.source], range.to);
  }
}

}  // namespace
}  // namespace lakeload
