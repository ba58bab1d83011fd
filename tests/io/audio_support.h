// Making audio files, and listening to them.
#pragma once

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <future>
#include <map>

#include "core/descriptor.h"
#include "io/support.h"
#include "melisma/audio.h"

namespace melisma::test {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

inline constexpr const char* kHello = MELISMA_SOURCE_DIR "/samples/hello.flac";

struct Heard {
  std::vector<int16_t> samples;  ///< Times 32768.
  std::vector<std::string> warnings;
};

/// `input` is what open_audio takes ahead of its warning handler.
template <class... Input>
Heard listen(const Input&... input) {
  Heard heard;
  const auto source =
      open_audio(input..., [&](const auto& line) { heard.warnings.push_back(line); });
  std::vector<float> piece(7001);
  for (size_t count = piece.size(); count == piece.size();) {
    count = source->read(piece);
    for (size_t i = 0; i < count; ++i) heard.samples.push_back(piece[i] * 32768);
  }
  EXPECT_EQ(source->read(piece), 0);
  return heard;
}

inline Heard listen_to_memory(const std::string& bytes, const std::string& name = "upload") {
  return listen(std::as_bytes(std::span(bytes)), name);
}

inline std::string number(uint64_t value, int bytes, bool big_endian = false) {
  std::string text = bytes_of(value).substr(0, bytes);
  if (big_endian) std::reverse(text.begin(), text.end());
  return text;
}

struct Wav {
  int encoding = 1;
  int channels = 1;
  int rate = kSampleRate;
  int bits = 16;
  int bytes = 2;  ///< Of one sample.
  bool extensible = false;
  bool big_endian = false;

  std::string file(const std::string& data, std::optional<uint32_t> stated_size = {}) const {
    const auto field = [&](uint64_t value, int size) { return number(value, size, big_endian); };
    std::string format = field(extensible ? 0xFFFE : encoding, 2) + field(channels, 2) +
                         field(rate, 4) + field(rate * channels * bytes, 4) +
                         field(channels * bytes, 2) + field(extensible ? 8 * bytes : bits, 2);
    if (extensible) {
      format += field(22, 2) + field(bits, 2) + field(0, 4) + field(encoding, 4) +
                field(0x100000, 4) + field(0x719B3800AA000080, 8);
    }
    const std::string body = "WAVEfmt " + field(format.size(), 4) + format + "data" +
                             field(stated_size.value_or(data.size()), 4) + data;
    return (big_endian ? "RIFX" : "RIFF") + field(body.size(), 4) + body;
  }
};

using Samples = std::vector<float>;

inline int64_t samples_in(double seconds) { return std::llround(seconds * kSampleRate); }

inline Samples read_all(AudioSource& source) {
  Samples samples;
  Samples piece(5003);
  for (size_t count = source.read(piece); count > 0; count = source.read(piece)) {
    samples.insert(samples.end(), piece.begin(), piece.begin() + static_cast<int64_t>(count));
  }
  return samples;
}

/// What `read_block` gave.
struct Blocks {
  std::vector<AudioBlock> blocks;
  std::vector<std::string> warnings;

  /// Checks their order.
  void take_all(AudioSource& source, Fidelity fidelity) {
    std::map<std::pair<int, int>, int64_t> ends;
    for (AudioBlock block; source.read_block(block, fidelity); blocks.push_back(block)) {
      int64_t& end = ends[{block.origin.track.value_or(-1), block.origin.channel.value_or(-1)}];
      EXPECT_GE(block.start, blocks.empty() ? 0 : blocks.back().start);
      EXPECT_GE(block.start, std::exchange(end, block.end()));
    }
  }

  /// With zeros for holes.
  Samples of(const AudioOrigin& origin) const {
    Samples samples;
    for (const AudioBlock& block : blocks) {
      if (block.origin != origin) continue;
      samples.resize(block.start);
      samples.insert(samples.end(), block.samples.begin(), block.samples.end());
    }
    return samples;
  }

  Samples mix() const { return of({}); }

  /// The seconds at which each stretch of an origin without a hole starts and ends, by turns.
  std::vector<double> edges(const AudioOrigin& origin = {}) const {
    std::vector<double> edges;
    for (const AudioBlock& block : blocks) {
      if (block.origin != origin) continue;
      if (edges.empty() || samples_in(edges.back()) != block.start) {
        edges.insert(edges.end(), 2, static_cast<double>(block.start) / kSampleRate);
      }
      edges.back() = static_cast<double>(block.end()) / kSampleRate;
    }
    return edges;
  }
};

inline Blocks hear(const fs::path& path, const AudioOptions& options = {},
                   Fidelity fidelity = Fidelity::exact) {
  Blocks heard;
  const auto warn = [&](const std::string& line) { heard.warnings.push_back(line); };
  heard.take_all(*open_audio(path, warn, options), fidelity);
  return heard;
}

inline Blocks hear_memory(const std::string& bytes, const AudioOptions& options = {},
                          Fidelity fidelity = Fidelity::exact) {
  Blocks heard;
  const auto warn = [&](const std::string& line) { heard.warnings.push_back(line); };
  heard.take_all(*open_audio(std::as_bytes(std::span(bytes)), "upload", warn, options), fidelity);
  return heard;
}

/// From -1 to 1, over the seconds from `from` to `to`. What either lacks counts as zeros.
inline double correlation(const Samples& first, const Samples& second, double from, double to) {
  double product = 0;
  double first_energy = 0;
  double second_energy = 0;
  for (int64_t t = samples_in(from); t < samples_in(to); ++t) {
    const double a = t < std::ssize(first) ? first[t] : 0;
    const double b = t < std::ssize(second) ? second[t] : 0;
    product += a * b;
    first_energy += a * a;
    second_energy += b * b;
  }
  return product == 0 ? 0 : product / std::sqrt(first_energy * second_energy);
}

class Audio : public testing::Test {
 protected:
  /// Runs the ffmpeg program in the test's folder, with the sample as its first input.
  void ffmpeg(const std::string& arguments) const {
    const std::string command = fmt::format("cd '{}' && ffmpeg -nostdin -v error -i '{}' {}",
                                            folder_.path().string(), kHello, arguments);
    ASSERT_EQ(std::system(command.c_str()), 0) << command;
  }

  fs::path save(const std::string& name, const std::string& bytes) const {
    write_file(folder_ / name, bytes);
    return folder_ / name;
  }

  Heard listen_to_pipe(const std::string& bytes) const {
    const fs::path path = folder_ / "pipe";
    mkfifo(path.c_str(), 0600);
    const auto writer = std::async(std::launch::async, [&] { write_file(path, bytes); });
    return listen(path);
  }

  Blocks hear_pipe(const std::string& bytes, const AudioOptions& options = {}) const {
    const fs::path path = folder_ / "pipe";
    mkfifo(path.c_str(), 0600);
    std::signal(SIGPIPE, SIG_IGN);  // A reader may leave the rest of a picture unread.
    const auto writer = std::async(std::launch::async,
                                   [&] { Descriptor(open(path.c_str(), O_WRONLY)).write(bytes); });
    return hear(path, options);
  }

  /// As a file, through a pipe and from memory.
  std::vector<Blocks> hear_each_way(const std::string& name,
                                    const AudioOptions& options = {}) const {
    const std::string bytes = read_file(folder_ / name);
    return {hear(folder_ / name, options), hear_pipe(bytes, options), hear_memory(bytes, options)};
  }

  static std::string error_of(const fs::path& path) {
    const std::string message = error_from(ErrorKind::audio, [&] { open_audio(path); });
    EXPECT_THAT(message, StartsWith(path.string() + ": "));
    return message.substr(std::min(path.string().size() + 2, message.size()));
  }

  /// What `encode` makes of each sample of the speech.
  std::string encoded(const std::function<std::string(int)>& encode) const {
    std::string bytes;
    for (const int sample : speech_) bytes += encode(sample);
    return bytes;
  }

  std::string pcm() const {
    return encoded([](int sample) { return number(sample, 2); });
  }

  void expect_speech(const Heard& heard) const {
    EXPECT_TRUE(heard.samples == speech_) << heard.samples.size() << " samples";
    EXPECT_THAT(heard.warnings, IsEmpty());
  }

  TemporaryFolder folder_;
  const std::vector<int16_t> speech_ = [] {
    std::vector<int16_t> samples = listen(kHello).samples;
    samples.resize(3 * kSampleRate);
    return samples;
  }();
};

}  // namespace melisma::test
