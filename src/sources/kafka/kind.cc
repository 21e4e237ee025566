#include "plan/reader_call.h"
#include "sources/kafka/kafka_stream.h"
#include "sources/kafka/read_kafka.h"
#include "sources/registry.h"

namespace lakeload {
namespace {

Result<BoundQuery> DescribeStream(const PlanContext& context, const SqlSource& source, const Relation& relation) {
  TRY(BindKafkaCall(context, source, CallOf(relation), /*streams=*/true));
  return ScanOf(context, NoKafkaRows());
}

}  // namespace

const SourceKind& KafkaKind() {
  static const SourceKind kKind{
      .functions = {"read_kafka"},
      .scan = ScanKafka,
      .describe_stream = DescribeStream,
      .open_stream = OpenKafkaStream,
      .connection_types = {
          {"kafka", "", std::nullopt, "bootstrapservers kafka.bootstrap.servers kafka.security.protocol"}}};
  return kKind;
}

}  // namespace lakeload
