#pragma once

#include <string>
#include <string_view>

#include "formats/source/discovery.h"

// What a path says of its file, in a folder and in an archive alike.

namespace lakeload {

inline constexpr std::string_view kDeltaLogName = "_delta_log";

/// Empty for an ordinary name.
std::string_view WhyPassedOver(std::string_view name, bool is_folder);

/// A name that is not UTF-8 is percent-encoded.
std::string AsText(std::string name);

/// Adds the values of the `name=value` folders in a relative path.
void AddFolderValues(std::string_view relative, SourceFile& file);

/// `what` is the subject of a sentence, and `remedy` a further one, if there is any.
Failure DeltaSourceFailure(std::string_view what, std::string_view remedy = "");

/// Puts the path that the user gave in place of the one in the storage.
Failure WithShownPath(Error error, std::string_view path, std::string_view shown);

}  // namespace lakeload
