#include "melisma/audio.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <future>

#include "io/loopback_server.h"
#include "io/support.h"

namespace melisma::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

constexpr const char* kHello = MELISMA_SOURCE_DIR "/samples/hello.flac";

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

Heard listen_to_memory(const std::string& bytes, const std::string& name = "upload") {
  return listen(std::as_bytes(std::span(bytes)), name);
}

std::string number(uint64_t value, int bytes, bool big_endian = false) {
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

TEST_F(Audio, FilesPipesAndMemoryGiveTheSamplesOfTheFfmpegProgram) {
  const std::string picture = "-map 0 -map 1:v -c:v ";
  const std::vector<std::pair<std::string, std::string>> formats = {
      {"a.flac", "-map 0 -ar 44100 -ac 2 -sample_fmt s32"},
      {"a.mp3", "-map 0 -ar 44100 -ac 2"},
      {"cover.mp3", picture + "png -disposition:v attached_pic -vf fps=0.2"},
      {"index-last.m4a", "-map 0 -ar 48000 -ac 2 -aac_coder fast -b:a 320k"},
      {"index-first.m4a", "-map 0 -aac_coder fast -movflags faststart"},
      {"a.opus", "-map 0 -compression_level 0"},
      {"long-picture.mkv", picture + "mpeg4 -af atrim=end=1 -c:a flac"},
      {"long-picture.mp4", picture + "mpeg4 -af atrim=end=1"},
      {"a.ts", picture + "mpeg2video -r 25 -c:a mp2"},
      {"surround.wav", "-map 0 -af 'pan=5.1|c0=0.3*c0|c2=c0'"},
      {"alaw.wav", "-map 0 -ar 8000 -c:a pcm_alaw"},
      {"rf64.wav", "-map 0 -rf64 always -c:a pcm_f32le"}};
  std::string encoding = "-f lavfi -i color=size=32x32:rate=5:duration=3";
  std::string inputs;
  std::string outputs;
  for (size_t i = 0; i < formats.size(); ++i) {
    const auto& [name, options] = formats[i];
    encoding += fmt::format(" {} -t 3 {}", options, name);
    inputs += " -i " + name;
    outputs += fmt::format(" -map {}:a -f s16le -ac 1 -ar 16000 {}.raw", i + 1, name);
  }
  ffmpeg(encoding);
  ffmpeg(inputs + outputs);

  for (const auto& [name, options] : formats) {
    SCOPED_TRACE(name);
    const std::string expected = read_file(folder_ / (name + ".raw"));
    ASSERT_GE(expected.size(), 2 * kSampleRate);
    const std::string bytes = read_file(folder_ / name);
    for (const Heard& heard :
         {listen(folder_ / name), listen_to_pipe(bytes), listen_to_memory(bytes)}) {
      ASSERT_EQ(2 * heard.samples.size(), expected.size());
      EXPECT_EQ(std::memcmp(heard.samples.data(), expected.data(), expected.size()), 0);
      EXPECT_THAT(heard.warnings, IsEmpty());
    }
  }
}

TEST_F(Audio, KnowsItsDuration) {
  EXPECT_EQ(open_audio(save("a.wav", Wav{}.file(pcm())))->expected_duration(), 3.0);
}

TEST_F(Audio, DashIsStandardInputFromWhereItStands) {
  const io::Descriptor original(dup(STDIN_FILENO));
  const io::Descriptor file(open(save("a", "skip" + Wav{}.file(pcm())).c_str(), O_RDONLY));
  lseek(file.get(), 4, SEEK_SET);
  dup2(file.get(), STDIN_FILENO);
  expect_speech(listen("-"));
  dup2(original.get(), STDIN_FILENO);
}

TEST_F(Audio, AnyNameIsAFile) {
  const fs::path previous = fs::current_path();
  fs::current_path(folder_.path());
  for (const char* name : {"pipe:0", "concat:a|b", "10:30 %03d.png", "\xFF\xFE.wav", "wav.mp3"}) {
    SCOPED_TRACE(name);
    save(name, Wav{}.file(pcm()));
    expect_speech(listen(name));
  }
  fs::current_path(previous);
}

TEST_F(Audio, OpensNoUrl) {
  LoopbackServer server([](const Request&) { return http_head(404); });
  const std::string url = server.url() + "/a.wav";
  EXPECT_EQ(error_of(url), "No such file or directory");
  for (const std::string& playlist :
       {"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n" + url + "\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile " + url + "\n"}) {
    EXPECT_THAT(error_of(save("a.m3u8", playlist)), HasSubstr("is a playlist"));
  }
  EXPECT_THAT(server.take_requests(), IsEmpty());
}

TEST_F(Audio, BytesInMemoryLeadToNoFileOrUrl) {
  LoopbackServer server([](const Request&) { return http_head(404); });
  const fs::path file = save("a.wav", Wav{}.file(pcm()));
  const fs::path previous = fs::current_path();
  fs::current_path(folder_.path());
  const auto error_of_bytes = [](const std::string& bytes, const std::string& name) {
    return error_from(ErrorKind::audio, [&] { listen_to_memory(bytes, name); });
  };
  for (const std::string& target :
       {server.url() + "/a.wav", file.string(), "file:" + file.string(), std::string("a.wav")}) {
    SCOPED_TRACE(target);
    EXPECT_EQ(error_of_bytes("", target), target + ": is empty");
    for (const std::string& playlist :
         {"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n" + target + "\n#EXT-X-ENDLIST\n",
          "ffconcat version 1.0\nfile " + target + "\n",
          "<MPD profiles='urn:mpeg:dash:profile:isoff-on-demand:2011'><Period><AdaptationSet>"
          "<Representation mimeType='audio/wav'><BaseURL>" +
              target + "</BaseURL></Representation></AdaptationSet></Period></MPD>"}) {
      for (const std::string name : {"upload", "a.m3u8", "a.mp3"}) {
        EXPECT_THAT(error_of_bytes(playlist, name), StartsWith(name + ": is a playlist"));
      }
    }
  }
  fs::current_path(previous);
  EXPECT_THAT(server.take_requests(), IsEmpty());
}

TEST_F(Audio, NoSamplesAndOneSampleAreFine) {
  const Heard none = listen(save("0.wav", Wav{}.file("")));
  EXPECT_THAT(none.samples, IsEmpty());
  EXPECT_THAT(none.warnings, IsEmpty());
  EXPECT_THAT(listen(save("1.wav", Wav{}.file(number(-5, 2)))).samples, ElementsAre(-5));
}

TEST_F(Audio, UnusualWavLayoutsGiveTheSameSamples) {
  const auto check = [&](const char* layout, const Wav& wav, const auto& encode) {
    SCOPED_TRACE(layout);
    expect_speech(listen(save("a.wav", wav.file(encoded(encode)))));
  };
  check("big-endian", {.bits = 24, .bytes = 3, .big_endian = true},
        [](int sample) { return number(sample * 256, 3, true); });
  check("high 24 of 32 bits", {.bits = 24, .bytes = 4, .extensible = true},
        [](int sample) { return number(sample * 65536, 4); });
  check("low 24 of 32 bits", {.bits = 24, .bytes = 4},
        [](int sample) { return number(sample * 256, 4); });
  check("low 24 of 32 bits, extensible", {.bits = 24, .bytes = 4, .extensible = true},
        [](int sample) { return number(sample * 256 + 1, 3) + '\0'; });
}

TEST_F(Audio, ChannelsWithoutALayoutAreAveraged) {
  const std::string data =
      encoded([](int sample) { return std::string(20, '\0') + number(sample, 2); });
  const Heard heard = listen(save("a.wav", Wav{.channels = 11}.file(data)));
  ASSERT_EQ(heard.samples.size(), speech_.size());
  for (size_t i = 0; i < speech_.size(); ++i) ASSERT_NEAR(heard.samples[i], speech_[i] / 11.0, 1);
}

TEST_F(Audio, PlaceholderSizesAreNoDamage) {
  for (const uint32_t size : {0u, 0x7FFFF000u, 0x7FFFFFFFu, 0x80000000u, 0xFFFFFFFFu}) {
    SCOPED_TRACE(size);
    expect_speech(listen(save("a.wav", Wav{}.file(pcm(), size))));
    expect_speech(listen_to_pipe(Wav{}.file(pcm(), size)));
  }
}

TEST_F(Audio, SamplesPastAStaleSizeAreReadButTagsAreNot) {
  expect_speech(listen(save("stale.wav", Wav{}.file(pcm(), 1000))));
  const std::string picture = "id3 " + number(50'000, 4) + std::string(50'000, 'x');
  expect_speech(listen(save("tagged.wav", Wav{}.file(pcm()) + picture)));
}

TEST_F(Audio, FormatMayChangeMidStream) {
  ffmpeg("-t 2 -ar 44100 -ac 2 -aac_coder fast 1.aac -t 2 -ar 22050 -aac_coder fast 2.aac");
  const Heard both = listen_to_pipe(read_file(folder_ / "1.aac") + read_file(folder_ / "2.aac"));
  EXPECT_EQ(both.samples.size(),
            listen(folder_ / "1.aac").samples.size() + listen(folder_ / "2.aac").samples.size());
  EXPECT_THAT(both.warnings, IsEmpty());
}

TEST_F(Audio, JoinedAndPaddedMp3IsNoDamage) {
  ffmpeg("-t 2 a.mp3");
  const std::string mp3 = read_file(folder_ / "a.mp3");
  const Heard heard = listen(save("joined.mp3", mp3 + mp3 + std::string(500, '\0')));
  EXPECT_GE(heard.samples.size(), 4 * kSampleRate);
  EXPECT_THAT(heard.warnings, IsEmpty());
}

TEST_F(Audio, CutOffFileGivesItsStartAndOneWarning) {
  ffmpeg("a.wav a.flac a.mp3 a.aiff -c:a flac a.mkv -aac_coder fast -movflags faststart a.m4a");
  for (const char* name : {"a.wav", "a.flac", "a.mp3", "a.aiff", "a.mkv", "a.m4a"}) {
    SCOPED_TRACE(name);
    const std::vector<int16_t> whole = listen(folder_ / name).samples;
    std::string bytes = read_file(folder_ / name);
    bytes.resize(bytes.size() / 2);
    for (const Heard& heard :
         {listen(save(name, bytes)), listen_to_pipe(bytes), listen_to_memory(bytes)}) {
      ASSERT_GT(heard.samples.size(), 4 * kSampleRate);
      EXPECT_TRUE(std::equal(&whole[0], &whole[4 * kSampleRate], heard.samples.begin()));
      EXPECT_THAT(heard.warnings, ElementsAre(HasSubstr("is cut off")));
    }
  }
}

TEST_F(Audio, ReadsOnPastDamageWithOneWarning) {
  ffmpeg("a.flac a.mp3 a.ogg -aac_coder fast a.aac");
  testing::internal::CaptureStderr();
  for (const char* name : {"a.flac", "a.mp3", "a.ogg", "a.aac"}) {
    SCOPED_TRACE(name);
    std::string bytes = read_file(folder_ / name);
    for (const size_t start : {bytes.size() / 3, bytes.size() / 2})
      bytes.replace(start, 700, 700, 'x');
    const Heard heard = listen(save(name, bytes));
    EXPECT_GT(heard.samples.size(), 7 * kSampleRate);
    EXPECT_THAT(heard.warnings, ElementsAre(AllOf(HasSubstr(name), HasSubstr("damaged"))));
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST_F(Audio, NonFiniteSamplesBecomeSilence) {
  std::string data;
  for (const float sample : {0.5f, NAN, INFINITY, -INFINITY, 1e30f}) data += bytes_of(sample);
  const Heard heard = listen(save("a.wav", Wav{.encoding = 3, .bits = 32, .bytes = 4}.file(data)));
  ASSERT_EQ(heard.samples.size(), 5);
  EXPECT_THAT(std::span(heard.samples).first(4), ElementsAre(16384, 0, 0, 0));
  EXPECT_THAT(heard.warnings, ElementsAre(HasSubstr("damaged")));
}

TEST_F(Audio, CancellingChannelsGiveTheLeftOne) {
  const std::string data = encoded([](int left) { return number(left, 2) + number(-left, 2); });
  const Heard heard = listen(save("a.wav", Wav{.channels = 2}.file(data)));
  EXPECT_TRUE(heard.samples == speech_);
  EXPECT_THAT(heard.warnings, ElementsAre(HasSubstr("cancel each other")));
}

TEST_F(Audio, OtherStereoIsMixed) {
  const std::string one_side = encoded([](int right) { return number(0, 2) + number(right, 2); });
  const Heard heard = listen(save("a.wav", Wav{.channels = 2}.file(one_side)));
  for (size_t i = 0; i < speech_.size(); ++i) ASSERT_NEAR(heard.samples.at(i), speech_[i] / 2.0, 1);
  EXPECT_THAT(heard.warnings, IsEmpty());

  const std::string offsets = encoded([](int) { return number(900, 2) + number(-900, 2); });
  EXPECT_THAT(listen(save("b.wav", Wav{.channels = 2}.file(offsets))).warnings, IsEmpty());
}

TEST_F(Audio, WhatCannotBeReadGetsOneLine) {
  ffmpeg("-f lavfi -i color=size=32x32:duration=1 -map 1 -c:v mpeg4 silent.mp4 -map 0 -t 1 a.m4a");
  EXPECT_EQ(error_of(folder_ / "missing.wav"), "No such file or directory");
  EXPECT_EQ(error_of(folder_.path()), "is a folder, not an audio file");
  EXPECT_EQ(error_of(save("empty.wav", "")), "is empty");
  EXPECT_EQ(error_of(folder_ / "silent.mp4"), "has no audio stream");
  for (const char* name : {"text", "text.wav", "text.mp3", "text.flac", "text.m4a", "text.aac"}) {
    EXPECT_THAT(error_of(save(name, "Dear diary, this is no recording.\n")), HasSubstr("not audio"))
        << name;
  }
  const std::string wav = Wav{}.file(pcm());
  for (const std::string& start :
       {wav.substr(0, 34), wav.substr(0, 44), read_file(kHello).substr(0, 30),
        read_file(kHello).substr(0, 100), read_file(folder_ / "a.m4a").substr(0, 3000)}) {
    EXPECT_THAT(error_of(save("start", start)), HasSubstr("is cut off")) << start.size();
  }
  EXPECT_THAT(error_of(save("slow.wav", Wav{.rate = 1}.file(pcm()))), HasSubstr("the limits are"));
  EXPECT_THAT(error_of(save("wide.wav", Wav{.channels = 100}.file(pcm()))), HasSubstr("limits"));
}

}  // namespace
}  // namespace melisma::test
