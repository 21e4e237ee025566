#include <gtest/gtest.h>

#include <random>

#include "base/text.h"
#include "cloud/queue.h"

namespace lakeload {
namespace {

using Names = std::vector<std::string>;

std::string S3Event(std::string_view key, std::string_view name = "ObjectCreated:Put") {
  return Format(R"({{"Records":[{{"eventName":"{}","s3":{{"bucket":{{"name":"b"}},"object":{{"key":"{}"}}}}}}]}})",
                name, key);
}

std::string InSnsEnvelope(std::string_view message) {
  std::string text = R"({"Type":"Notification","Message":)";
  AppendJsonString(message, text);
  return text + '}';
}

std::string BlobEvent(std::string_view type, std::string_view api) {
  return Format(R"({{"topic":"/subscriptions/s/storageAccounts/Acct","eventType":"Microsoft.Storage.{}",)"
                R"("subject":"/blobServices/default/containers/c/blobs/in/blobs/a b","data":{{"api":"{}"}}}})",
                type, api);
}

Names ObjectsIn(std::string_view body) { return ParseNotification(body).objects; }

TEST(Notification, NamesNewObjectsInEachVendorsForm) {
  EXPECT_EQ(ObjectsIn(S3Event("in/a+b%2B.csv")), Names{"b/in/a b+.csv"});
  EXPECT_EQ(ObjectsIn(InSnsEnvelope(S3Event("a"))), Names{"b/a"});
  EXPECT_EQ(ObjectsIn(R"({"detail-type":"Object Created","detail":{"bucket":{"name":"b"},"object":{"key":"a+b"}}})"),
            (Names{"b/a+b", "b/a b"}));
  EXPECT_EQ(ObjectsIn(R"({"eventType":"OBJECT_FINALIZE","bucketId":"b","objectId":"a+%41"})"), Names{"b/a+%41"});
  EXPECT_EQ(ObjectsIn(BlobEvent("BlobCreated", "PutBlob")), Names{"c@acct/in/blobs/a b"});
  EXPECT_EQ(ObjectsIn('[' + BlobEvent("BlobRenamed", "RenameFile") + ']'), Names{"c@acct/in/blobs/a b"});
  EXPECT_EQ(ObjectsIn(R"({"specversion":"1.0","type":"Microsoft.Storage.BlobCreated","source":"/s/acct",)"
                      R"("subject":"/blobServices/default/containers/c/blobs/a"})"),
            Names{"c@acct/a"});
  EXPECT_TRUE(ParseNotification(BlobEvent("DirectoryRenamed", "RenameDirectory")).is_incomplete);
}

TEST(Notification, NamesNothingForOtherMessages) {
  for (const std::string& body :
       {S3Event("a", "ObjectRemoved:Delete"), S3Event("in/../a"), S3Event("in//a"), S3Event("in/"), S3Event("a%00"),
        BlobEvent("BlobCreated", "CreateFile"), BlobEvent("BlobCreated", "SftpWrite"),
        BlobEvent("BlobDeleted", "DeleteBlob"), InSnsEnvelope("hello"), std::string(R"({"Event":"s3:TestEvent"})"),
        std::string(R"({"Records":[1,null,{"eventName":2}]})"), std::string(),
        std::string(100'000, '[') + std::string(100'000, ']')}) {
    EXPECT_EQ(ObjectsIn(body), Names()) << body.substr(0, 200);
  }
}

TEST(Notification, AnyKeySurvivesItsEncodingAndDamageNamesNoOddPath) {
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): the same cases in each run.
  for (int round = 0; round < 2000; ++round) {
    std::string key = "k";
    while (random() % 8 != 0) key += static_cast<char>(1 + (random() % 255));
    std::erase(key, '/');
    std::string body = InSnsEnvelope(S3Event(ReplaceAll(PercentEncode(key, " "), " ", "+")));
    ASSERT_EQ(ObjectsIn(body), Names{"b/" + key});
    body[random() % body.size()] = "/.\"\\{}[]%0"[random() % 10];
    for (const std::string& object : ObjectsIn(body)) ASSERT_FALSE(object.contains("//") || object.ends_with('/'));
  }
}

}  // namespace
}  // namespace lakeload
