#pragma once

#include "lakeload/scheduler.h"
#include "records.h"
#include "statements.h"

namespace lakeload {

/// Scheduled refreshes wait in the queue of statements like any other, and show in the audit log and the metrics.
SchedulerHost ServerAsSchedulerHost(Statements& statements, Records& records);

}  // namespace lakeload
