#include "melisma/audio.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "io/audio_support.h"
#include "io/loopback_server.h"

namespace melisma::test {
namespace {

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
      {"quad.wav", "-map 0 -af 'pan=quad|c0=0.3*c0|c2=c0'"},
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
    EXPECT_TRUE(hear(folder_ / name, {}, Fidelity::reference).mix() ==
                read_all(*open_audio(folder_ / name)));
  }
}

TEST_F(Audio, KnowsItsDuration) {
  EXPECT_EQ(open_audio(save("a.wav", Wav{}.file(pcm())))->expected_duration(), 3.0);
}

TEST_F(Audio, DashIsStandardInputFromWhereItStands) {
  const Descriptor original(dup(STDIN_FILENO));
  const Descriptor file(open(save("a", "skip" + Wav{}.file(pcm())).c_str(), O_RDONLY));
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

TEST_F(Audio, ALongFileThatIsDecodedAheadGivesWhatAPipeDoes) {
  ffmpeg("-af apad=whole_dur=15,aloop=4:240000 -ar 44100 -ac 2 a.flac");
  std::string bytes = read_file(folder_ / "a.flac");
  bytes.resize(bytes.size() * 9 / 10);
  const Heard from_file = listen(save("a.flac", bytes));
  EXPECT_GT(from_file.samples.size(), 60 * kSampleRate);
  EXPECT_TRUE(from_file.samples == listen_to_pipe(bytes).samples);
  EXPECT_THAT(from_file.warnings, ElementsAre(HasSubstr("is cut off")));
  Samples start(40 * kSampleRate);  // It may be closed while it decodes.
  EXPECT_EQ(open_audio(folder_ / "a.flac")->read(start), start.size());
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
  for (const float sample : {0.5f, NAN, INFINITY, -INFINITY, -0.25f}) data += bytes_of(sample);
  const Heard heard = listen(save("a.wav", Wav{.encoding = 3, .bits = 32, .bytes = 4}.file(data)));
  EXPECT_THAT(heard.samples, ElementsAre(16384, 0, 0, 0, -8192));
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
