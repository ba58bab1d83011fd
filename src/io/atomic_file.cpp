#include "io/atomic_file.h"

#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "core/fail.h"
#include "text/writers.h"

namespace melisma {
namespace {

// Not made from the final name, which may already be as long as a name can be.
std::string temporary_name() {
  std::random_device random;
  return fmt::format(".melisma-{:08x}{:08x}.tmp", random(), random());
}

}  // namespace

AtomicFile::AtomicFile(std::filesystem::path path)
    : path_(std::move(path)),
      temporary_(path_.parent_path() / temporary_name()),
      file_(std::fopen(temporary_.c_str(), "wbx")) {
  check(file_ != nullptr);
}

AtomicFile::~AtomicFile() {
  std::fclose(file_);
  if (!committed_) std::remove(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  check(std::fwrite(bytes.data(), 1, bytes.size(), file_) == bytes.size());
}

void AtomicFile::commit() {
  // Without the sync, a power cut could leave the name on an empty file.
  check(std::fflush(file_) == 0 && fsync(fileno(file_)) == 0);
  check(std::rename(temporary_.c_str(), path_.c_str()) == 0);
  committed_ = true;
}

void AtomicFile::check(bool succeeded) const {
  if (succeeded) return;
  const std::string cause = std::generic_category().message(errno);
  fail(ErrorKind::output, "cannot write {}: {}", path_.string(), cause);
}

void write_transcript(const Transcript& transcript, Format format,
                      const std::filesystem::path& path, const WriterOptions& options) {
  AtomicFile file(path);
  write_in_pieces(
      transcript, format, options, [&](std::string_view piece) { file.write(piece); },
      path.stem().string());
  file.commit();
}

void require_writable(const std::filesystem::path& path) { const AtomicFile trial(path); }

}  // namespace melisma
