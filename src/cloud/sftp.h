#pragma once

#include <memory>

#include "cloud/object_store.h"

namespace lakeload {

/// An SFTP server as a bucket that can only be read. A file's version is its size and time.
Result<std::unique_ptr<ObjectStore>> OpenSftp(const CloudAccess& access);

/// The protocol does not tell of writers, so this file counts as open for writing until it has been still for as long
/// as the connection says.
std::unique_ptr<InputFile> AsSftpFile(std::unique_ptr<InputFile> file, const CloudAccess& access, Clock& clock);

}  // namespace lakeload
