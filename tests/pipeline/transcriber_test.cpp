// What holds for any model: sharing, cancelling, seeds, odd inputs and errors.
#include <gmock/gmock.h>

#include <cmath>
#include <fstream>
#include <future>

#include "pipeline/setups.h"

namespace melisma::test {
namespace {

using testing::HasSubstr;

const Model& random_model() {
  static const Model kModel = Model::load(random_model_path(), cpu());
  return kModel;
}

/// The message of the Error that `call` throws, which must be of this kind.
std::string refusal(ErrorKind kind, const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), kind) << error.what();
    return error.what();
  }
  return "nothing was thrown";
}

TEST(Transcriber, ConcurrentCallsGiveWhatEachGivesAloneToTheBit) {
  const auto transcribe = [](Transcriber& transcriber, uint32_t call) {
    TranscribeOptions options = brief_options(call % 3 == 2 ? Mode::sequential : Mode::batched);
    options.beam_size = call % 2 == 0 ? 1 : 3;
    options.temperatures = {call == 4 ? 0.8 : 0};
    options.initial_prompt = call == 3 ? "abcd efgh" : "";
    options.max_window_tokens = static_cast<int>(6 + call);
    if (options.mode == Mode::batched) options.fold_padding = options.thin_encoder = true;
    return transcriber.transcribe(
        synthetic_waveform((call == 0 ? 33 : call) * int64_t{kSampleRate}, call), options);
  };
  Transcriber shared(random_model(), 4);
  std::vector<std::future<Transcript>> together;
  for (uint32_t call = 0; call < 6; ++call) {
    together.push_back(std::async(std::launch::async, transcribe, std::ref(shared), call));
  }
  Transcriber single(Model::load(random_model_path(), Device::open("cpu", {.threads = 1})), 1);
  for (uint32_t call = 0; call < 6; ++call) {
    const Transcript alone = transcribe(single, call);
    const Transcript batched = together[call].get();
    ASSERT_FALSE(alone.segments.empty());
    EXPECT_EQ(tokens_of(batched), tokens_of(alone));
    EXPECT_EQ(logprobs_of(batched), logprobs_of(alone));
    EXPECT_EQ(times_of(batched), times_of(alone));
    EXPECT_EQ(batched.language, alone.language);
  }
  EXPECT_LT(shared.stats().steps, shared.stats().tokens) << "no step was shared";
}

TEST(Transcriber, CancellingOneCallLeavesAnother) {
  Transcriber transcriber(random_model(), 2);
  const std::vector<float> clip = synthetic_waveform(2 * kSampleRate);
  const std::vector<float> long_audio = synthetic_waveform(int64_t{600} * kSampleRate);
  const TranscribeOptions options = brief_options(Mode::batched);
  const Transcript expected = transcriber.transcribe(clip, options);

  std::atomic<bool> cancel = false;
  auto other =
      std::async(std::launch::async, [&] { return transcriber.transcribe(clip, options); });
  const TranscribeHooks hooks{.on_segment = [&](const Segment&) { cancel = true; },
                              .cancel = &cancel};
  EXPECT_EQ(
      refusal(ErrorKind::cancelled, [&] { transcriber.transcribe(long_audio, options, hooks); }),
      "cancelled");
  EXPECT_EQ(tokens_of(other.get()), tokens_of(expected));
  EXPECT_EQ(tokens_of(transcriber.transcribe(clip, options)), tokens_of(expected));
}

TEST(Transcriber, SamplingFollowsTheSeed) {
  Transcriber transcriber(random_model());
  const auto sampled = [&](uint32_t seed) {
    TranscribeOptions options = brief_options(Mode::batched);
    options.temperatures = {1};
    options.seed = seed;
    options.fold_padding = true;
    return tokens_of(transcriber.transcribe(synthetic_waveform(kSampleRate / 2), options));
  };
  EXPECT_EQ(sampled(1), sampled(1));
  EXPECT_NE(sampled(1), sampled(2));
}

TEST(Transcriber, FallbackUnfoldsFirstAndKeepsTheBestAttempt) {
  Transcriber transcriber(random_model());
  TranscribeOptions options = brief_options(Mode::batched);
  options.temperatures = {0, 2, 3};
  options.logprob_threshold = 0;  // Nothing passes.
  options.fold_padding = true;
  const Transcript transcript =
      transcriber.transcribe(synthetic_waveform(kSampleRate / 2), options);
  ASSERT_FALSE(transcript.segments.empty());
  EXPECT_EQ(transcript.segments[0].temperature, 0);
  EXPECT_EQ(transcriber.stats().windows, 2);
  EXPECT_EQ(transcriber.stats().steps, 4 * options.max_window_tokens);

  options.mode = Mode::sequential;  // As the reference does, this keeps the last.
  options.fold_padding = {};
  EXPECT_EQ(transcriber.transcribe(synthetic_waveform(kSampleRate / 2), options)
                .segments.at(0)
                .temperature,
            3);
}

TEST(Transcriber, TimesAreInOrderWhateverTheAudioAndTheClips) {
  Transcriber transcriber(random_model());
  const std::vector<std::pair<int64_t, std::vector<Clip>>> inputs = {
      {0, {}},
      {1, {}},
      {160, {}},
      {479, {}},
      {12800, {}},
      {16000, {{5, 9}}},
      {16000, {{0.5, 900}}},
      {32000, {{0, 0.01}, {0.01, 0.01}, {1.5}}},
      {480160, {{29.5}}}};
  for (const Mode mode : {Mode::sequential, Mode::batched}) {
    for (const auto& [samples, clips] : inputs) {
      SCOPED_TRACE(samples);
      TranscribeOptions options = brief_options(mode);
      options.languages = {"en"};
      options.max_window_tokens = 5;
      options.clips = clips;
      if (mode == Mode::batched) options.fold_padding = true;
      const Transcript transcript = transcriber.transcribe(synthetic_waveform(samples), options);
      EXPECT_EQ(transcript.duration, static_cast<double>(samples) / kSampleRate);
      std::vector<double> times = times_of(transcript);
      const double earliest = std::min(clips.empty() ? 0 : clips[0].start, transcript.duration);
      EXPECT_EQ(times.empty(), transcript.duration - earliest < 0.01);
      times.insert(times.begin(), earliest);
      times.push_back(transcript.duration);
      EXPECT_TRUE(std::ranges::is_sorted(times)) << testing::PrintToString(times);
    }
  }
}

TEST(Transcriber, ChoosesAmongCandidateLanguages) {
  Transcriber transcriber(random_model());
  TranscribeOptions options = brief_options(Mode::sequential);
  options.languages = {"Welsh", "mi"};
  const Transcript transcript = transcriber.transcribe(synthetic_waveform(kSampleRate), options);
  EXPECT_THAT(transcript.language, testing::AnyOf("cy", "mi"));
  EXPECT_GE(transcript.language_probability, 0.5);
}

TEST(Transcriber, NeverChoosesSuppressedTokens) {
  Transcriber transcriber(random_model());
  const std::vector<float> clip = synthetic_waveform(kSampleRate / 2);
  TranscribeOptions options = brief_options(Mode::batched);
  options.suppress_tokens = tokens_of(transcriber.transcribe(clip, options));
  const std::vector<int32_t> tokens = tokens_of(transcriber.transcribe(clip, options));
  ASSERT_FALSE(tokens.empty());
  EXPECT_THAT(tokens, testing::Each(testing::Not(testing::AnyOfArray(options.suppress_tokens))));
}

TEST(Transcriber, TheLongestPromptAndPrefixFitWithWarnings) {
  Transcriber transcriber(random_model());
  for (const Mode mode : {Mode::sequential, Mode::batched}) {
    TranscribeOptions options = brief_options(mode);
    options.hotwords = options.initial_prompt = options.prefix = std::string(900, '7');
    options.max_window_tokens = 448;
    std::vector<std::string> warnings;
    const Transcript transcript = transcriber.transcribe(
        synthetic_waveform(kSampleRate / 2), options,
        {.on_warning = [&](const std::string& w) { warnings.push_back(w); }});
    EXPECT_THAT(warnings, testing::ElementsAre(HasSubstr("hotwords"), HasSubstr("initial prompt"),
                                               HasSubstr("prefix")));
    EXPECT_FALSE(transcript.segments.empty());
  }
}

TEST(Transcriber, NonFiniteLogitsAreAnErrorAtEveryPrecision) {
  const TemporaryFolder folder;
  write_random_model(folder.path());
  {  // Bytes of 0xFF are NaN. These lie among the last weights of the file.
    std::fstream file(folder / "model.safetensors",
                      std::ios::in | std::ios::out | std::ios::binary);
    file.seekp(-5000, std::ios::end) << std::string(8, '\xFF');
  }
  for (const auto precision : {ops::Precision::f32, ops::Precision::f16, ops::Precision::int8}) {
    Transcriber transcriber(Model::load(folder.path(), cpu(), precision));
    for (const int beams : {1, 2}) {
      TranscribeOptions options = brief_options(Mode::batched);
      options.beam_size = beams;
      options.fold_padding = true;
      if (beams == 2) options.languages = {"en"};
      EXPECT_THAT(
          refusal(ErrorKind::model,
                  [&] { transcriber.transcribe(synthetic_waveform(kSampleRate), options); }),
          HasSubstr("not finite"));
    }
  }
}

TEST(Transcriber, RefusesSamplesThatAreNoSound) {
  std::vector<float> samples(1000);
  samples[700] = NAN;
  EXPECT_THAT(refusal(ErrorKind::audio, [&] { Transcriber(random_model()).transcribe(samples); }),
              HasSubstr("sample 700"));
}

TEST(Options, WrongOnesAreNamed) {
  const std::vector<std::pair<TranscribeOptions, std::string>> wrong = {
      {{.languages = {"Klingon"}}, "Klingon"},
      {{.languages = {"yue"}}, "does not know"},
      {{.clips = {{5, 2}}}, "clip"},
      {{.clips = {{0}, {4, 5}}}, "clip"},
      {{.temperatures = {}}, "temperature"},
      {{.temperatures = {NAN}}, "temperature"},
      {{.beam_size = 33}, "beam size"},
      {{.beam_size = 2, .patience = 0.1}, "patience"},
      {{.suppress_tokens = {51865}}, "suppress"},
      {{.hallucination_silence_threshold = 2}, "word timestamps"},
      {{.mode = Mode::batched, .condition_on_previous_text = true}, "sequential"},
      {{.mode = Mode::sequential, .thin_encoder = true}, "batched"},
      {{.mode = Mode::sequential, .fold_padding = true}, "batched"}};
  for (const auto& entry : wrong) {
    EXPECT_THAT(
        refusal(ErrorKind::invalid_argument, [&] { validate(entry.first, random_model()); }),
        HasSubstr(entry.second));
  }
}

}  // namespace
}  // namespace melisma::test
