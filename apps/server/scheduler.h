#pragma once

#include <stop_token>
#include <string>

#include "records.h"
#include "statements.h"

namespace lakeload {

/// Submits the refreshes that are due, as their tables' owners, until it is asked to stop.
void RunSchedules(const std::stop_token& stop, const std::string& warehouse, Statements& statements, Records& records);

}  // namespace lakeload
