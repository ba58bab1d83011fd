// Calls, ordinary stereo and films.
#include <numbers>
#include <random>

#include "io/audio_support.h"

namespace melisma::test {
namespace {

constexpr AudioOrigin kLeft = {.channel = 0};
constexpr AudioOrigin kRight = {.channel = 1};

/// `sound` from `start` seconds, at a gain in decibels.
Samples placed(const Samples& sound, double start, double gain = 0) {
  Samples samples(samples_in(start));
  const auto factor = static_cast<float>(std::pow(10, gain / 20));
  for (const float sample : sound) samples.push_back(sample * factor);
  return samples;
}

Samples operator+(Samples sum, const Samples& more) {
  sum.resize(std::max(sum.size(), more.size()));
  for (size_t i = 0; i < more.size(); ++i) sum[i] += more[i];
  return sum;
}

Samples noise(double seconds, double gain, unsigned seed) {
  std::minstd_rand random(seed);
  Samples samples(samples_in(seconds));
  for (float& sample : samples) sample = static_cast<float>(random() % 2001) / 1000 - 1;
  return placed(samples, 0, gain);
}

/// Chords that change twice a second.
Samples music(double seconds, double gain, int key) {
  Samples samples(samples_in(seconds));
  for (size_t t = 0; t < samples.size(); ++t) {
    const int root = key + static_cast<int>(t / (kSampleRate / 2) * 5 % 12);
    for (const int step : {0, 7, 16}) {
      const double hertz = 330 * std::exp2((root + step) / 12.0);
      samples[t] +=
          static_cast<float>(std::sin(2 * std::numbers::pi * hertz * t / kSampleRate) / 3);
    }
  }
  return placed(samples, 0, gain);
}

/// Echoes that take about a second to die away.
Samples in_a_room(const Samples& sound) {
  Samples heard = placed(sound, 0, -6) + Samples(sound.size() + kSampleRate);
  for (const size_t delay : {1051, 1567}) {
    for (size_t t = delay; t < heard.size(); ++t) heard[t] += 0.55f * heard[t - delay];
  }
  return heard;
}

float peak_of(const Samples& samples, double from, double to) {
  float peak = 0;
  for (int64_t t = samples_in(from); t < samples_in(to); ++t) {
    peak = std::max(peak, std::abs(samples.at(t)));
  }
  return peak;
}

class AudioChannels : public Audio {
 protected:
  /// A float WAV file whose channels have no labels.
  static std::string file_of(const std::vector<Samples>& channels) {
    size_t size = 0;
    for (const Samples& channel : channels) size = std::max(size, channel.size());
    Samples frames(size * channels.size());
    for (size_t c = 0; c < channels.size(); ++c) {
      for (size_t t = 0; t < channels[c].size(); ++t)
        frames[t * channels.size() + c] = channels[c][t];
    }
    const Wav wav{
        .encoding = 3, .channels = static_cast<int>(channels.size()), .bits = 32, .bytes = 4};
    return wav.file({reinterpret_cast<const char*>(frames.data()), 4 * frames.size()});
  }

  Blocks hear_encoded(const std::vector<Samples>& channels, const std::string& options,
                      const std::string& name) const {
    save("raw.wav", file_of(channels));
    ffmpeg(fmt::format("-i raw.wav -y -map 1 {} {}", options, name));
    return hear(folder_ / name);
  }

  Samples synthesise() const {
    const fs::path path = folder_ / "voice.wav";
    const std::string command = fmt::format(
        "espeak-ng -w '{}' 'Good morning. I am calling about the parcel that you sent last week, "
        "which has not arrived yet. Could you look it up?'",
        path.string());
    EXPECT_EQ(std::system(command.c_str()), 0);
    Samples samples = hear(path).mix();
    samples.resize(samples_in(6));
    return placed(samples, 0, -6);
  }

  static void expect_one_mix(const Blocks& heard) {
    EXPECT_THAT(heard.edges(), testing::SizeIs(2));
    EXPECT_THAT(heard.edges(kLeft), IsEmpty());
  }

  const Samples hello_ = placed(hear(kHello).mix(), 0, -6);  // 10.3 s
  const Samples caller_ = synthesise();                      // 6 s
};

TEST_F(AudioChannels, PartiesWhoTalkTogetherAreGivenWhole) {
  for (const double gain : {0, -25}) {
    const Samples right = placed(caller_, 2, gain);
    const Blocks heard = hear_memory(file_of({hello_, right}));
    EXPECT_THAT(heard.edges(), IsEmpty());
    EXPECT_GT(correlation(heard.of(kLeft), hello_, 0, 11), 0.999) << gain;
    EXPECT_GT(correlation(heard.of(kRight), right, 0, 11), 0.99) << gain;
  }
}

TEST_F(AudioChannels, ACallIsFoundThroughCodecsAndNoise) {
  const Samples right = placed(caller_, 11);
  const std::vector channels = {hello_ + noise(17, -45, 1), right + noise(17, -45, 2)};
  for (const auto& [options, name] : {std::pair("-ar 8000 -c:a pcm_mulaw", "a.wav"),
                                      {"-b:a 32k", "a.mp3"},
                                      {"-b:a 32k -compression_level 0", "a.opus"}}) {
    SCOPED_TRACE(name);
    const Blocks heard = hear_encoded(channels, options, name);
    EXPECT_GT(correlation(heard.of(kLeft), hello_, 0, 17), 0.9);
    EXPECT_GT(correlation(heard.of(kRight), right, 0, 17), 0.9);
  }
}

TEST_F(AudioChannels, CrosstalkAndEchoAreSilenced) {
  const Samples right = placed(caller_, 11);
  for (const auto& [gain, delay] : {std::pair(-15.0, 0.0), {-40, 0}, {-20, 0.3}}) {
    SCOPED_TRACE(gain);
    const Blocks heard = hear_memory(
        file_of({hello_ + placed(right, delay, gain), right + placed(hello_, delay, gain)}));
    EXPECT_EQ(peak_of(heard.of(kRight), 0, 10.5), 0);
    EXPECT_EQ(peak_of(heard.of(kLeft), 11, 17), 0);
    EXPECT_GT(correlation(heard.of(kLeft), hello_, 0, 10.3), 0.999);
    EXPECT_GT(correlation(heard.of(kRight), right, 11, 17), 0.999);
  }
}

TEST_F(AudioChannels, ALatePartySplitsItOnceAndInAPause) {
  Samples left;
  for (int i = 0; i < 6; ++i) left = left + placed(hello_, 10.5 * i);
  const Samples right = placed(caller_, 61);
  const Blocks heard = hear_pipe(file_of({left, right}));
  ASSERT_THAT(heard.edges(), ElementsAre(0, testing::Lt(61)));
  const double change = heard.edges()[1];
  EXPECT_THAT(heard.edges(kRight), ElementsAre(change, 67));
  EXPECT_LT(peak_of(left, change - 0.05, change + 0.05), 0.02);
  EXPECT_GT(correlation(heard.of(kRight), right, 0, 67), 0.999);
}

TEST_F(AudioChannels, SpeechInBothChannelsEndsTheSplit) {
  const Samples shared = placed(hello_, 40);
  const Blocks heard = hear_memory(file_of({hello_ + shared, placed(caller_, 3) + shared}));
  EXPECT_THAT(heard.edges(kLeft), ElementsAre(0, testing::Le(40.1)));
  EXPECT_GT(correlation(heard.mix(), shared, 0, 51), 0.999);
}

TEST_F(AudioChannels, OrdinaryStereoIsOneMix) {
  const Samples reply = placed(caller_, 11);
  const std::map<std::string, std::vector<Samples>> cases = {
      {"dual mono", {hello_, hello_}},
      {"panned", {hello_, placed(hello_, 0, -20)}},
      {"two panned voices", {hello_ + placed(reply, 0, -8), placed(hello_, 0, -8) + reply}},
      {"spaced", {hello_, placed(hello_, 0.01, -3)}},
      {"left late", {placed(hello_, 0.4), hello_}},
      {"reverberant", {hello_, in_a_room(hello_)}},
      {"one dead", {Samples(), hello_}},
      {"one with line noise", {hello_, noise(11, -40, 1)}},
      {"one with only an echo", {hello_, placed(hello_, 0.25, -20)}},
      {"over music", {hello_ + music(14, -18, 0), hello_ + music(14, -18, 3)}}};
  for (const auto& [name, channels] : cases) {
    SCOPED_TRACE(name);
    expect_one_mix(hear_memory(file_of(channels)));
  }
  Samples inverted = hello_;
  for (float& sample : inverted) sample = -sample;
  EXPECT_GT(correlation(hear_memory(file_of({hello_, inverted})).mix(), hello_, 0, 11), 0.999);
}

TEST_F(AudioChannels, TheOptionDecides) {
  const std::string call = file_of({hello_, caller_});
  expect_one_mix(hear_memory(call, {.channels = Channels::mix}));
  const Samples read = read_all(*open_audio(std::as_bytes(std::span(call)), "call"));
  EXPECT_GT(correlation(read, hello_ + caller_, 0, 11), 0.999);

  const AudioOptions split = {.channels = Channels::split};
  const Blocks three = hear_memory(file_of({hello_, hello_, placed(hello_, 0, -6)}), split);
  EXPECT_TRUE(three.of(kRight) == hello_);
  EXPECT_TRUE(three.of({.channel = 2}) == placed(hello_, 0, -6));
  expect_one_mix(hear(kHello, split));
}

TEST_F(AudioChannels, AFilmsDialogueComesFromTheCentre) {
  const Samples front = music(11, -3, 0);
  const std::vector film = {front, music(11, -3, 3), hello_, Samples(), front, front};
  EXPECT_GT(correlation(hear_encoded(film, "", "a.flac").mix(), hello_, 0, 11), 0.999);
  EXPECT_GT(correlation(read_all(*open_audio(folder_ / "a.flac")), hello_, 0, 11), 0.999);
  EXPECT_GT(correlation(hear_memory(file_of(film)).mix(), hello_, 0, 11), 0.999);
}

TEST_F(AudioChannels, SpeechOutsideTheCentreIsKept) {
  for (const int channel : {0, 3, 5}) {
    std::vector<Samples> channels(6);
    channels[2] = noise(11, -60, 1);
    channels[channel] = hello_;
    EXPECT_GT(correlation(hear_encoded(channels, "", "a.flac").mix(), hello_, 0, 11), 0.99);
  }
  const Samples reply = placed(caller_, 11);
  const Blocks by_turns = hear_encoded({reply, reply, hello_, {}, {}, {}}, "", "a.flac");
  EXPECT_GT(correlation(by_turns.mix(), hello_, 0, 10), 0.99);
  EXPECT_GT(correlation(by_turns.mix(), reply, 11, 17), 0.99);

  Samples beat = music(11, -12, 0);  // It rises and falls as speech does.
  for (size_t t = 0; t < beat.size(); ++t) beat[t] *= t % 4000 < 2000 ? 1 : 0;
  const Blocks off_centre = hear_encoded({hello_, hello_, beat, {}, {}, {}}, "", "a.flac");
  for (int second = 0; second < 10; ++second)
    EXPECT_GT(correlation(off_centre.mix(), hello_, second, second + 1), 0.3) << second;

  const Blocks array = hear_memory(file_of({caller_, {}, hello_, {}, {}, {}}));
  EXPECT_GT(correlation(array.mix(), caller_, 0, 6), 0.3);
  EXPECT_GT(correlation(array.mix(), hello_, 0, 6), 0.3);
}

}  // namespace
}  // namespace melisma::test
