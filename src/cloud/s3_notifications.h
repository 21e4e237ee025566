#pragma once

#include <string>

#include "base/clock.h"
#include "base/monitor.h"
#include "storage/file_events.h"

// The resources that bring a bucket's events to a stream: a rule of the bucket and a topic for each prefix, and a queue
// for each stream. Their names follow from the source and the stream, so nothing about them is stored.

namespace lakeload {

/// Makes whatever is missing, and gives `settings` the queue's URL and region. `root` is the canonical source, and
/// `stream` is any text that is the stream's alone.
Status SetUpS3Notifications(QueueSettings& settings, const std::string& root, const std::string& stream, Clock& clock,
                            const Monitor& monitor);

/// Removes the queue of this stream or, if `stream` is empty, of all on this source. The topic and the rule go with
/// their last queue.
Status TearDownS3Notifications(const QueueSettings& settings, const std::string& root, const std::string& stream,
                               Clock& clock, const Monitor& monitor);

}  // namespace lakeload
