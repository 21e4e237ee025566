#include "base/error.h"

namespace lakeload {

Failure FailWith(ErrorClass error_class, std::string_view format, std::format_args args) {
  return Failure(Error{std::string(error_class.name), FormatWith(format, args), error_class.kind});
}

}  // namespace lakeload
