#include "plan/inputs.h"
#include "plan/reader_call.h"
#include "sources/kafka/changes.h"
#include "sources/kafka/read_kafka.h"
#include "sources/registry.h"

namespace lakeload {
namespace {

Result<BoundQuery> DescribeStream(const PlanContext& context, const SqlSource& source, const Relation& relation) {
  KafkaCall call = TRY(BindKafkaCall(context, source, CallOf(relation), /*streams=*/true));
  if (!call.reading.changes.is_debezium) return ScanOf(context, NoKafkaRows());
  const KafkaPlanner planner(std::move(call), context.monitor);
  const KafkaExtent extent = TRY(planner.Survey());
  TRY(planner.CheckFound(extent, {}));
  Schema columns;
  return ScanOf(context, TRY(ReadChanges(planner, extent, {}, NoKafkaRows(), columns)));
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
