#include "fuzz/fuzz.h"
#include "io/audio/wav_joiner.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace melisma;
  fuzz::may_refuse(ErrorKind::audio, [&] {
    io::InputFile file(std::as_bytes(std::span(data, size)), "input");
    io::has_trailing_index(file);
    size_t total = 0;
    for (std::optional<int64_t> start = 0; start;) {
      const std::optional<io::WavHeader> header = io::read_wav_header(file, *start);
      if (!header || header->format.empty()) break;
      io::WavJoiner joiner(file, *start, *header);
      std::vector<char> bytes(1000);
      while (const size_t count = joiner.read(bytes)) total += count;
      fuzz::require(joiner.next_part().value_or(INT64_MAX) > *start);
      start = joiner.next_part();
    }
    fuzz::require(total <= size);
  });
  return 0;
}
