#include "plan/inputs.h"
#include "plan/reader_call.h"
#include "sources/kafka/read_kafka.h"
#include "sources/registry.h"

namespace lakeload {
namespace {

Result<BoundQuery> DescribeStream(const PlanContext& context, const SqlSource& source, const Relation& relation) {
  TRY(BindKafkaCall(context, source, CallOf(relation), /*streams=*/true));
  return ScanOf(context, NoKafkaRows());
}

Result<SourceMarks> MarkOffsets(const PlanContext& context, const Input& input, const SourceMarks& /*known*/) {
  const bool streams = input.relation.streams;
  const KafkaPlanner planner(TRY(BindKafkaCall(context, input.source, CallOf(input.relation), streams)),
                             context.monitor);
  const KafkaExtent extent = TRY(planner.Survey());
  SourceMarks marks;
  for (const auto& [partition, end] : extent.latest) {
    // Records that retention has removed change only a read of the whole topic.
    const int64_t start = streams ? 0 : extent.earliest.at(partition);
    marks.insert(Format("{} {} {} {}", extent.topic_ids.at(partition.topic), partition.ToString(), start, end));
  }
  return marks;
}

}  // namespace

const SourceKind& KafkaKind() {
  static const SourceKind kKind{
      .functions = {"read_kafka"},
      .scan = ScanKafka,
      .describe_stream = DescribeStream,
      .open_stream = OpenKafkaStream,
      .mark_contents = MarkOffsets,
      .connection_types = {
          {"kafka", "", std::nullopt, "bootstrapservers kafka.bootstrap.servers kafka.security.protocol"}}};
  return kKind;
}

}  // namespace lakeload
