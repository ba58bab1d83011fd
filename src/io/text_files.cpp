#include <cstdio>
#include <memory>
#include <system_error>

#include "core/fail.h"
#include "melisma/audio.h"
#include "melisma/script.h"
#include "text/writers.h"

namespace melisma {
namespace {

/// It stops once it has more than `limit`.
std::string read_up_to(const AudioFile& input, size_t limit) {
  constexpr size_t kPiece = 1 << 16;
  const std::unique_ptr<FILE, int (*)(FILE*)> opened(
      input.is_stdin() ? nullptr : std::fopen(input.path.c_str(), "rb"), std::fclose);
  FILE* file = input.is_stdin() ? stdin : opened.get();
  std::string bytes;
  for (size_t count = kPiece; file != nullptr && count == kPiece && bytes.size() <= limit;) {
    bytes.resize(bytes.size() + kPiece);
    count = std::fread(&bytes[bytes.size() - kPiece], 1, kPiece, file);
    bytes.resize(bytes.size() - kPiece + count);
  }
  if (file == nullptr || std::ferror(file) != 0)
    fail(ErrorKind::text, "{}: {}", input.name(), std::generic_category().message(errno));
  return bytes;
}

}  // namespace

Script read_script(const std::filesystem::path& path, const std::string& encoding,
                   const WarningHandler& warn) {
  const AudioFile input{path, {}};
  return parse_script(read_up_to(input, Script::kMaxBytes), input.name(), encoding, warn);
}

Transcript load_transcript(const std::filesystem::path& path, const WarningHandler& warn) {
  const AudioFile input{path, {}};
  return parse_transcript(read_up_to(input, kMaxTranscriptBytes), input.name(), warn);
}

}  // namespace melisma
