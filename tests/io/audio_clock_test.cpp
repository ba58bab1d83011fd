// Times are those that a player shows.
#include "io/audio/timeline.h"
#include "io/audio_support.h"
#include "property.h"

namespace melisma::test {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

constexpr const char* kPicture = "-f lavfi -i color=size=32x32:rate=25:duration=";

class AudioClock : public Audio {
 protected:
  /// A filter that moves the timestamps from 2 s on.
  static std::string hole_of(int seconds) {
    return fmt::format("-af \"atrim=end=5,asetpts='PTS+gte(T,2)*{}/TB'\"", seconds);
  }

  /// A codec's frames and priming blur each edge by up to 0.13 s.
  void expect_edges(const std::string& name, const std::vector<double>& edges) const {
    SCOPED_TRACE(name);
    for (const Blocks& heard : hear_each_way(name)) {
      EXPECT_THAT(heard.edges(), Pointwise(DoubleNear(0.15), edges));
      EXPECT_THAT(heard.warnings, IsEmpty());
    }
  }

  void join(const std::string& name, const std::string& first, const std::string& second) const {
    save(name, read_file(folder_ / first) + read_file(folder_ / second));
  }
};

TEST_F(AudioClock, SoundThatStartsAfterThePictureIsLate) {
  std::string outputs;
  for (const char* name : {"-c:v mpeg4 a.mp4", "-c:v mpeg4 -c:a flac a.mkv", "a.ts", "a.mpg",
                           "-c:v flv -c:a aac a.flv", "-output_ts_offset 95435 wrapped.ts"}) {
    outputs += fmt::format(" -map 1 -map 0 -af atrim=end=2,asetpts=PTS+12/TB {}", name);
  }
  ffmpeg(fmt::format("{}14 {}", kPicture, outputs));
  for (const char* name : {"a.mp4", "a.mkv", "a.ts", "a.mpg", "a.flv", "wrapped.ts"}) {
    expect_edges(name, {12, 14});
  }
  Samples expected(samples_in(12));
  const Samples hello = read_all(*open_audio(kHello));
  expected.insert(expected.end(), hello.begin(), hello.begin() + samples_in(2));
  EXPECT_TRUE(read_all(*open_audio(folder_ / "a.mkv")) == expected);
  EXPECT_NEAR(*open_audio(folder_ / "a.mp4")->expected_duration(), 14, 0.1);
}

TEST_F(AudioClock, SoundAloneStartsAtZero) {
  const std::string late = "-af atrim=end=2,asetpts=PTS+7/TB";
  ffmpeg(fmt::format("{0} a.mka {0} a.ts {0} a.opus", late));
  for (const char* name : {"a.mka", "a.ts", "a.opus"}) expect_edges(name, {0, 2});
}

TEST_F(AudioClock, HolesAreKeptAndAreNoDamage) {
  ffmpeg(
      fmt::format("{0}13 {1} -c:v mpeg4 a.mp4 {1} -c:v mpeg4 -c:a flac -frame_size 512 a.mkv "
                  "{1} a.ts -map 0 {1} -c:a libopus -live 1 a.webm",
                  kPicture, hole_of(8)));
  for (const char* name : {"a.mp4", "a.mkv", "a.ts", "a.webm"}) expect_edges(name, {0, 2, 10, 13});
  const Samples samples = read_all(*open_audio(folder_ / "a.mkv"));
  EXPECT_EQ(samples.size(), samples_in(13));
  EXPECT_TRUE(samples == hear(folder_ / "a.mkv", {}, Fidelity::reference).mix());
}

TEST_F(AudioClock, AHoleOfHoursTakesNoSamples) {
  ffmpeg(fmt::format("{0} a.m4a {0} -c:a aac a.mka", hole_of(36000)));
  for (const char* name : {"a.m4a", "a.mka"}) expect_edges(name, {0, 2, 36002, 36005});
}

TEST_F(AudioClock, ABroadcastsLongHoleIsKeptIfItsPictureGoesOn) {
  ffmpeg(fmt::format("{}95 {} a.ts", kPicture, hole_of(90)));
  expect_edges("a.ts", {0, 2, 92, 95});
}

TEST_F(AudioClock, AJumpOfTheClockIsNoSilence) {
  ffmpeg(
      "-t 3 a.ts -t 3 -output_ts_offset 36000 b.ts -t 6 -output_ts_offset 95440 wrapped.ts "
      "-t 3 a.ogg -t 3 -ar 44100 -ac 2 b.ogg -t 3 a.opus -t 3 b.opus");
  join("forward.ts", "a.ts", "b.ts");
  join("backward.ts", "b.ts", "a.ts");
  join("chain.ogg", "a.ogg", "b.ogg");
  join("chain.opus", "a.opus", "b.opus");
  for (const char* name : {"forward.ts", "backward.ts", "wrapped.ts", "chain.ogg", "chain.opus"}) {
    expect_edges(name, {0, 6});
  }
  EXPECT_LT(open_audio(folder_ / "forward.ts")->expected_duration().value_or(0), 100);
}

TEST_F(AudioClock, SpeechAfterDamageKeepsItsTime) {
  ffmpeg(
      "a.ts -c:a aac -cluster_time_limit 500 a.mka -movflags faststart a.m4a a.flac a.mp3 a.ac3");
  for (const char* name : {"a.ts", "a.mka", "a.m4a", "a.flac", "a.mp3", "a.ac3"}) {
    SCOPED_TRACE(name);
    const double end = hear(folder_ / name).edges().back();
    std::string bytes = read_file(folder_ / name);
    bytes.replace(bytes.size() * 2 / 5, bytes.size() / 6, bytes.size() / 6, '\0');
    save(name, bytes);
    for (const Blocks& heard : hear_each_way(name)) {
      const std::vector<double> edges = heard.edges();
      ASSERT_EQ(edges.size(), 4);
      EXPECT_GT(edges[2] - edges[1], 1);
      EXPECT_NEAR(edges[3], end, 0.1);
      EXPECT_THAT(heard.warnings, ElementsAre(HasSubstr("is damaged, first at")));
    }
  }
}

/// The start of each of 500 frames of 20 ms, whose timestamps are off by `error` seconds.
std::vector<double> place_frames(const std::function<double(int)>& error) {
  constexpr int kAhead = 101;
  std::vector<io::Stamp> stamps;
  stamps.reserve(500 + kAhead);
  for (int i = 0; i < 500 + kAhead; ++i) stamps.push_back({5 + 0.02 * i + error(i), 0.02, 100 * i});
  io::Timeline timeline({});
  std::vector<double> starts(500);
  for (int i = 0; i < 500; ++i) starts[i] = timeline.place({&stamps[i], kAhead}).start;
  return starts;
}

TEST(AudioTimeline, JitterMovesNothing) {
  const std::vector<double> steady = place_frames([](int) { return 0; });
  check_property(
      [&] {
        const auto late = *rc::gen::container<std::vector<int>>(601, rc::gen::inRange(0, 300));
        // Every second has a frame that is on time.
        RC_ASSERT(place_frames([&](int i) { return i % 50 == 0 ? 0 : late[i] / 1e3; }) == steady);
      },
      20);
}

TEST(AudioTimeline, AFewWildTimestampsMoveNothing) {
  for (const double error : {-40, 40}) {
    EXPECT_NEAR(place_frames([&](int i) { return i / 10 == 20 ? error : 0; }).back(), 9.98, 1e-9);
  }
}

TEST(AudioTimeline, SmallLossesAddUp) {
  const auto error = [](int i) { return 0.02 * std::floor(i / 10.0); };
  EXPECT_NEAR(place_frames(error).back(), 9.98 + error(499), 0.11);
}

}  // namespace
}  // namespace melisma::test
