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

/// Single notes with rests between them, whose level rises and falls as that of syllables does.
Samples solo(double seconds, double gain, unsigned seed) {
  std::minstd_rand random(seed);
  Samples samples;
  while (std::ssize(samples) < samples_in(seconds)) {
    const double hertz = 200 * std::exp2(static_cast<double>(random() % 20) / 12);
    for (int t = 0; t < kSampleRate / 4; ++t) {
      const double time = static_cast<double>(t) / kSampleRate;
      double sample = 0;
      for (int k = 1; k <= 5; ++k) sample += std::sin(2 * std::numbers::pi * hertz * k * time) / k;
      samples.push_back(static_cast<float>(sample * std::exp(-8 * time) / 2));
    }
    samples.resize(samples.size() + random() % (kSampleRate / 2));
  }
  return placed(samples, 0, gain);
}

/// Through a line that dulls it, at a delay in seconds and a gain in decibels.
Samples as_echo(const Samples& sound, double delay, double gain) {
  return placed(sound, delay, gain - 4) + placed(sound, delay + 0.0002, gain - 8) +
         placed(sound, delay + 0.003, gain - 14);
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

  Samples synthesise(const std::string& voice = "en") const {
    const fs::path path = folder_ / "voice.wav";
    const std::string command = fmt::format(
        "espeak-ng -v {} -w '{}' 'Good morning. I am calling about the parcel that you sent last "
        "week, which has not arrived yet. Could you look it up?'",
        voice, path.string());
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

TEST_F(AudioChannels, ACallWithoutALeakKeepsItsSamples) {
  const Samples right = placed(caller_, 7) + noise(13, -60, 2);
  const Samples left = hello_ + noise(13, -60, 1);
  const Blocks heard = hear_memory(file_of({left, right}));
  const auto second_of = [](const Samples& samples, int second) {
    return Samples(&samples.at(samples_in(second)), &samples.at(samples_in(second + 1)));
  };
  for (const int second : {1, 4, 8})
    EXPECT_TRUE(second_of(heard.of(kLeft), second) == second_of(left, second)) << second;
  for (const int second : {8, 11})
    EXPECT_TRUE(second_of(heard.of(kRight), second) == second_of(right, second)) << second;
}

TEST_F(AudioChannels, APartyUnderTheEchoIsUncovered) {
  for (const auto& [start, delay] : {std::pair(7.0, 0.0), {7, 0.31}, {2, 0.05}}) {
    SCOPED_TRACE(fmt::format("from {} s, delay {} s", start, delay));
    const Samples quiet = placed(caller_, start, -26);
    const Samples right = quiet + as_echo(hello_, delay, -13) + noise(13, -80, 1);
    ASSERT_LT(correlation(right, quiet, start, start + 3), 0.6);
    const Blocks heard = hear_memory(file_of({hello_, right}));
    EXPECT_GT(correlation(heard.of(kRight), quiet, start, start + 3), 0.98);
    EXPECT_GT(correlation(heard.of(kRight), quiet, 0, 13), 0.98);
    EXPECT_GT(correlation(heard.of(kLeft), hello_, 0, 13), 0.999);
  }
}

TEST_F(AudioChannels, APartyUnderAnEchoThatNoShortFilterMatchesIsUncovered) {
  Samples drifting;  // Through a clock that is 100 parts in a million slow.
  for (double t = 0; t + 1 < static_cast<double>(hello_.size()); t += 0.9999) {
    const auto whole = static_cast<size_t>(t);
    drifting.push_back(std::lerp(hello_[whole], hello_[whole + 1], t - static_cast<double>(whole)));
  }
  Samples distorted = hello_;
  for (float& sample : distorted) sample = std::tanh(20 * sample) / 8;
  const std::map<std::string, Samples> echoes = {
      {"ringing", in_a_room(hello_)}, {"drifting", drifting}, {"distorted", distorted}};
  const Samples quiet = placed(caller_, 7, -22);
  for (const auto& [name, echo] : echoes) {
    SCOPED_TRACE(name);
    const Samples right = quiet + placed(echo, 0.1, -15) + noise(13, -80, 1);
    ASSERT_LT(correlation(right, quiet, 7, 10), 0.7);
    const Blocks heard = hear_memory(file_of({hello_, right}));
    EXPECT_GT(correlation(heard.of(kRight), quiet, 7, 10), 0.85);
    EXPECT_GT(correlation(heard.of(kLeft), hello_, 0, 13), 0.999);
  }
}

TEST_F(AudioChannels, AnEchoThatMovesOrStopsIsStillSilenced) {
  const Samples early(hello_.begin(), hello_.begin() + samples_in(6));
  const Samples late = placed(Samples(hello_.begin() + samples_in(6), hello_.end()), 6);
  const Samples right = placed(caller_, 11) + as_echo(early, 0.1, -15);
  for (const Samples& rest : {as_echo(late, 0.12, -15), Samples()}) {
    const Blocks heard = hear_memory(file_of({hello_, right + rest}));
    EXPECT_EQ(peak_of(heard.of(kRight), 0, 10.3), 0);
    EXPECT_GT(correlation(heard.of(kRight), right, 11, 17), 0.999);
  }
}

/// As Opus does when it is short of bits.
TEST_F(AudioChannels, ALeakThatGrowsIsSilenced) {
  Samples leak = hello_;
  for (size_t t = 0; t < leak.size(); ++t) {
    leak[t] *= static_cast<float>(std::pow(10, (-55.0 + 42.0 * t / leak.size()) / 20));
  }
  const Samples right = placed(caller_, 11.5);
  const Blocks heard = hear_memory(file_of({hello_, right + leak}));
  EXPECT_EQ(peak_of(heard.of(kRight), 0, 10.3), 0);
  EXPECT_GT(correlation(heard.of(kRight), right, 11, 18), 0.999);
}

TEST_F(AudioChannels, ACallThatItsCodecMadeMonoIsOneMix) {
  const Samples right = placed(caller_, 11);
  const Blocks heard = hear_encoded({hello_, right}, "-b:a 10k -compression_level 0", "a.opus");
  expect_one_mix(heard);
  EXPECT_GT(correlation(heard.mix(), hello_ + right, 0, 17), 0.7);
}

TEST_F(AudioChannels, SpeechIsPartedFromMusicOnTheOtherSide) {
  for (const Samples& other : {music(12, -20, 0), music(12, 0, 0), solo(12, -6, 1)}) {
    const Blocks heard = hear_memory(file_of({other, hello_}));
    EXPECT_THAT(heard.edges(), IsEmpty());
    EXPECT_GT(correlation(heard.of(kRight), hello_, 0, 12), 0.999);
  }
}

TEST_F(AudioChannels, AWhisperIsPartedFromSoundOnTheOtherSide) {
  const Samples whisper = synthesise("en+whisper");
  for (const Samples& other : {music(6, -20, 0), solo(6, -20, 1), noise(6, -25, 1)}) {
    const Blocks heard = hear_memory(file_of({whisper, other}));
    EXPECT_THAT(heard.edges(), IsEmpty());
    EXPECT_GT(correlation(heard.of(kLeft), whisper, 0, 6), 0.99);
  }
}

TEST_F(AudioChannels, SpeechBetweenTwoInstrumentsIsGivenOnce) {
  const Samples speech = placed(hello_, 1, -12);
  const std::map<std::string, Samples> on_the_right = {{"centred", speech},
                                                       {"to the left", placed(speech, 0, -7)},
                                                       {"late", placed(speech, 0.012, -3)},
                                                       {"reverberant", in_a_room(speech)}};
  for (const auto& [name, right] : on_the_right) {
    SCOPED_TRACE(name);
    expect_one_mix(hear_memory(file_of({speech + solo(12, -6, 1), right + solo(12, -6, 2)})));
  }
  expect_one_mix(hear_memory(file_of({solo(12, -6, 1), solo(12, -6, 2)})));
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
