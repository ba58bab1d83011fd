// WAV files joined end to end, and samples far from full scale.
#include "io/audio_support.h"
#include "property.h"

namespace melisma::test {
namespace {

constexpr Wav kFloatWav = {.encoding = 3, .bits = 32, .bytes = 4};

using AudioWav = Audio;

std::string float_file(const Samples& samples) {
  return kFloatWav.file({reinterpret_cast<const char*>(samples.data()), 4 * samples.size()});
}

Samples scaled(Samples samples, float gain) {
  for (float& sample : samples) sample *= gain;
  return samples;
}

Samples read_memory(const std::string& bytes) {
  return read_all(*open_audio(std::as_bytes(std::span(bytes)), "upload"));
}

std::string list_chunk(size_t size) {
  return "LIST" + number(size, 4) + std::string(size + size % 2, 'x');
}

TEST_F(AudioWav, JoinedFilesAreOneRecording) {
  const std::string data = pcm();
  std::string joined;
  for (size_t start = 0; start < data.size(); start += 8000)
    joined += Wav{}.file(data.substr(start, 8000));
  expect_speech(listen(save("a.wav", joined)));
  expect_speech(listen_to_pipe(joined));
  EXPECT_NEAR(*open_audio(folder_ / "a.wav")->expected_duration(), 3, 0.05);
  joined.resize(joined.size() - 100);
  EXPECT_THAT(listen_to_memory(joined).warnings, ElementsAre(HasSubstr("is cut off")));
}

TEST_F(AudioWav, HoweverItIsCutIntoFilesTheSamplesAreTheSame) {
  check_property(
      [&] {
        const int bytes = *rc::gen::inRange(1, 4);
        const Wav wav{.channels = *rc::gen::inRange(1, 3), .bits = 8 * bytes, .bytes = bytes};
        const int block = bytes * wav.channels;
        std::string data;
        std::string joined;
        for (int part = *rc::gen::inRange(1, 5); part > 0; --part) {
          // Some sizes put the next header across the edge of what is read at once.
          const int size = *rc::gen::oneOf(rc::gen::inRange(6, 99), rc::gen::inRange(32740, 32790));
          std::string piece(size / block * block, '\0');
          for (size_t i = 0; i < piece.size(); ++i) piece[i] = static_cast<char>(i % 200 + part);
          const bool is_sized = *rc::gen::arbitrary<bool>();
          const bool is_padded = (is_sized || part > 1) && *rc::gen::arbitrary<bool>();
          const uint32_t placeholder = *rc::gen::element(0u, 0x7FFFFFFFu, 0xFFFFFFFFu);
          std::string file = wav.file(piece, is_sized ? piece.size() : placeholder);
          if (*rc::gen::arbitrary<bool>()) file.insert(36, list_chunk(*rc::gen::inRange(4, 40)));
          if (is_padded && piece.size() % 2 == 1) file += '\0';
          if (is_sized && is_padded) file += list_chunk(*rc::gen::inRange(4, 40));
          joined += file;
          data += piece;
        }
        const Blocks heard = hear_pipe(joined, {.channels = Channels::split});
        const Blocks whole = hear_memory(wav.file(data), {.channels = Channels::split});
        const AudioOrigin origin = whole.blocks.at(0).origin;
        RC_ASSERT(heard.of(origin) == whole.of(origin));
        RC_ASSERT(heard.warnings.empty());
      },
      60);
}

TEST_F(AudioWav, JoinedFilesMayDifferInFormat) {
  ffmpeg("-t 1 -ar 44100 -ac 2 1.wav -t 2 -c:a pcm_f32le 2.wav");
  std::vector<int16_t> expected = listen(folder_ / "1.wav").samples;
  expected.insert(expected.end(), speech_.begin(), speech_.begin() + samples_in(2));
  const std::string joined = read_file(folder_ / "1.wav") + read_file(folder_ / "2.wav");
  for (const Heard& heard : {listen_to_pipe(joined), listen_to_memory(joined)}) {
    EXPECT_TRUE(heard.samples == expected);
    EXPECT_THAT(heard.warnings, IsEmpty());
  }
}

TEST_F(AudioWav, FloatsFarFromFullScaleAreKept) {
  Samples speech = hear(kHello).mix();
  speech.insert(speech.begin(), samples_in(2), 0);
  for (const float gain : {30.0f, 32768.0f, 2147483648.0f, 3e-4f, 1e-8f}) {
    SCOPED_TRACE(gain);
    const Samples samples = scaled(speech, gain);
    const std::string file = float_file(samples);
    EXPECT_TRUE(hear_memory(file).mix() == samples);
    EXPECT_TRUE(hear_memory(file, {}, Fidelity::reference).mix() == samples);
    EXPECT_TRUE(read_memory(file) == samples);
  }
}

TEST_F(AudioWav, AFaintStretchIsKeptBesideAnOrdinaryOne) {
  const Samples speech = hear(kHello).mix();
  const Samples faint = scaled(speech, 1e-5f);
  Samples samples;
  for (const Samples* part : {&faint, &faint, &faint, &faint, &speech}) {
    samples.insert(samples.end(), part->begin(), part->end());
  }
  EXPECT_GT(correlation(read_memory(float_file(samples)), samples, 0, 40), 0.999);
}

TEST_F(AudioWav, OnlyTheReferenceIsRoundedAtOrdinaryLevels) {
  // A long opening of faint noise, and peaks a little over full scale.
  Samples samples(samples_in(35));
  for (size_t i = 0; i < samples.size(); ++i) samples[i] = i * i % 7 > 1 ? 1e-6f : -1e-6f;
  const Samples speech = hear(kHello).mix();
  const Samples loud = scaled(speech, 1.3f / std::ranges::max(speech));
  samples.insert(samples.end(), loud.begin(), loud.end());
  const std::string file = float_file(samples);
  EXPECT_TRUE(hear_memory(file).mix() == samples);

  save("a.wav", file);
  ffmpeg("-i a.wav -map 1 rounded.wav");
  EXPECT_TRUE(read_memory(file) == hear(folder_ / "rounded.wav").mix());
}

TEST_F(AudioWav, TheLargestFloatsStayInBounds) {
  Wav wav = kFloatWav;
  wav.rate = 44100;
  wav.channels = 2;
  std::string data;
  for (int i = 0; i < 4000; ++i) data += bytes_of(i / 50 % 2 == 0 ? 3e38f : -3e38f);
  for (const Samples& samples : {hear_memory(wav.file(data)).mix(), read_memory(wav.file(data))}) {
    EXPECT_GT(std::ranges::max(samples), 1e9);
    EXPECT_TRUE(
        std::ranges::all_of(samples, [](float sample) { return std::abs(sample) <= 1e10; }));
  }
}

}  // namespace
}  // namespace melisma::test
