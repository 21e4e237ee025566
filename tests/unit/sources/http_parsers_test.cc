#include <gtest/gtest.h>

#include <algorithm>

#include "base/text.h"
#include "sources/http/cursor.h"
#include "sources/http/reply_json.h"
#include "sources/http/url.h"
#include "support/random_values.h"

namespace lakeload {
namespace {

std::string RandomJson(RandomValues& random, int depth, bool is_object = false) {
  const size_t kind = is_object ? 4 : random.Below(depth > 0 ? 5 : 3);
  if (kind == 0) return JsonString(random.Text("a{}[],:\"\\\n ", 8));
  if (kind < 3) return std::string(Split("null true -1.5e3 0", ' ')[random.Below(4)]);
  std::vector<std::string> items;
  for (size_t left = random.Below(4); left > 0; --left) {
    const std::string key = kind == 3 ? "" : JsonString(random.OneIn(3) ? "data" : random.Text("k]\"", 3)) + ":";
    items.push_back(random.Text(" \r\n\t", 2) + key + RandomJson(random, depth - 1) + random.Text(" \n", 1));
  }
  return Format("{}{}{}", kind == 3 ? '[' : '{', Join(items, ","), kind == 3 ? ']' : '}');
}

std::string Plain(std::string_view json) {
  std::string text;
  JsonNode::Parse(json).value_or(JsonNode{JsonNode::Kind::kString, "malformed"}).AppendTo(text, /*as_doubles=*/false);
  return text;
}

Result<JsonNode> SplitInPieces(RandomValues& random, std::string_view text, std::vector<std::string>& records) {
  RecordSplitter splitter(TRY(ParseFieldPath("records", "result.data")), [&](std::string_view record) {
    EXPECT_FALSE(record.contains('\n'));
    records.push_back(Plain(record));
    return Status();
  });
  while (!text.empty()) {
    const std::string_view piece = text.substr(0, random.Below(20));
    TRY(splitter.Take(piece));
    text.remove_prefix(piece.size());
  }
  return splitter.Finish();
}

TEST(RecordSplitter, FindsTheRecordsHoweverTheReplyIsCut) {
  RandomValues random(1);
  for (int i = 0; i < 2000; ++i) {
    std::vector<std::string> items;
    std::vector<std::string> expected;
    for (size_t left = random.Below(5); left > 0; --left) {
      const std::string& item = items.emplace_back(RandomJson(random, 3, !random.OneIn(4)));
      expected.push_back(Plain(item.starts_with('{') ? item : Format(R"({{"value":{}}})", item)));
    }
    const std::string before = RandomJson(random, 3);
    const std::string after = RandomJson(random, 2);
    const auto reply = [&](std::string_view list) {
      return Format(R"( {{"data":{},"result" : {{"d\u0061ta": [{}], "next":{}}}}})", before, list, after);
    };
    const std::string text = reply(Join(items, random.OneIn(2) ? "," : " ,\n"));
    std::vector<std::string> records;
    const Result<JsonNode> around = SplitInPieces(random, text, records);
    ASSERT_TRUE(around) << text;
    EXPECT_EQ(records, expected) << text;
    EXPECT_EQ(around->ToText(false), Plain(reply(""))) << text;
    EXPECT_FALSE(SplitInPieces(random, text.substr(0, random.Below(text.size())), records)) << text;

    // What is no JSON never passes: either the splitter or the reader of a record refuses it.
    std::string damaged = text;
    damaged[2 + random.Below(text.size() - 3)] = "{}[],:\"\\x"[random.Below(9)];
    records.clear();
    if (SplitInPieces(random, damaged, records) && !std::ranges::contains(records, "\"malformed\"")) {
      EXPECT_TRUE(JsonNode::Parse(damaged)) << damaged;
    }
  }
}

TEST(Url, NoPathLeavesItsBase) {
  RandomValues random(2);
  const Url base = Url::Parse("https://api.example.com/v1").value();
  const std::vector<std::string_view> parts = Split("/ / . .. %2e %2F %25 \\ ? # @ : ; a evil.example", ' ');
  int accepted = 0;
  for (int i = 0; i < 5000; ++i) {
    std::string path;
    for (size_t left = random.Below(7); left > 0; --left) path += parts[random.Below(parts.size())];
    const Result<Url> url = base.Below(path);
    if (!url) continue;
    ++accepted;
    // As curl reads it, after it has resolved the dots.
    const std::optional<Url> sent = Url::Parse(url->ToString());
    EXPECT_TRUE(sent && sent->IsWithin(base)) << path;
  }
  EXPECT_GT(accepted, 2500);
}

TEST(Url, AnOriginHasOneSpelling) {
  const Url base = Url::Parse("https://api.example.com/v1").value();
  for (const char* link : {"HTTPS://API.example.com:443/v1/a", "//api.example.com/v1", "?page=2", "/v1/a/../b"})
    EXPECT_TRUE(base.Resolve(link).value().IsWithin(base)) << link;
  for (const char* link : {"http://api.example.com/v1", "https://api.example.com:444/v1", "/v1x", "//example.com/v1",
                           "https://api.example.com.example.org/v1", "https://api.example.com\\@example.org/v1"})
    EXPECT_FALSE(base.Resolve(link).value_or(Url()).IsWithin(base)) << link;
}

TEST(LinkHeader, FindsNextAmongOthers) {
  RandomValues random(3);
  for (int i = 0; i < 2000; ++i) {
    const auto link = [&](std::string_view target, std::string_view relation) {
      return Format("<{}>{}; title={};{}{}", target, random.Text(" ", 1), JsonString(random.Text("<>,;\"rel=next", 12)),
                    random.Text(" ", 1), relation);
    };
    const std::string target = "/" + random.Text("a,;=?\"", 8);
    const std::string others = link("/first", "rel=first") + ", " + link("/nextish", "rel=\"nextish\"");
    const std::string_view relation = Split("rel=next|REL=\"Next\"|rel=\"last next\"", '|')[random.Below(3)];
    const std::string header =
        random.OneIn(2) ? others + "," + link(target, relation) : link(target, relation) + "," + others;
    EXPECT_EQ(FindNextLink(header), target) << header;
    EXPECT_EQ(FindNextLink(others), std::nullopt) << others;
    EXPECT_EQ(FindNextLink(header.substr(0, random.Below(header.size()))).value_or("/").front(), '/') << header;
  }
}

TEST(CursorValue, ItsTextIsRoundedDownByLessThanOneStep) {
  RandomValues random(4);
  for (int i = 0; i < 2000; ++i) {
    const std::string date =
        Format("{:04}-{:02}-{:02}", 2 + random.Below(9990), 1 + random.Below(12), 1 + random.Below(28));
    const std::string time = Format("{}T{:02}:30:59.{}", date, random.Below(24), random.Below(1'000'000));
    const std::string number = Format("{}{}.{}", random.Text("-", 1), random.Below(SIZE_MAX), random.Below(100));
    for (const std::string& text : {date, time, time + "Z", time + "-0830", number}) {
      const std::optional<CursorValue> cursor = CursorValue::Parse(text);
      ASSERT_TRUE(cursor) << text;
      const CursorValue stored = CursorValue::Parse(cursor->ToText()).value();
      EXPECT_EQ(stored.kind, cursor->kind) << text;
      EXPECT_TRUE(stored.millionths <= cursor->millionths && cursor->millionths - stored.millionths < 1'000'000)
          << text;
    }
  }
  for (const char* wrong : {"", "soon", "24/10/2026", "2026-13-01", "1e40"})
    EXPECT_FALSE(CursorValue::Parse(wrong)) << wrong;
}

}  // namespace
}  // namespace lakeload
