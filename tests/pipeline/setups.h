// Models, audio and options that the tests of whole transcriptions share.
#pragma once

#include <string>
#include <vector>

#include "melisma/hub.h"
#include "melisma/transcriber.h"
#include "support/random_model.h"
#include "support/temporary_folder.h"

namespace melisma::test {

inline const Device& cpu() {
  static const Device kDevice = Device::open("cpu");
  return kDevice;
}

/// A published model, downloaded on first use.
inline Model published(const std::string& name, std::optional<ops::Precision> precision = {}) {
  return Model::load(fetch_model(name), cpu(), precision);
}

inline const std::filesystem::path& random_model_path() {
  static const TemporaryFolder kFolder;
  if (std::filesystem::is_empty(kFolder.path())) write_random_model(kFolder.path());
  return kFolder.path();
}

inline constexpr double kHelloSeconds = 10.3;
inline constexpr int kHelloWords = 28;

/// samples/hello.flac once for each gap, which is the seconds of silence before it.
inline std::vector<float> hello(const std::vector<double>& gaps = {0}) {
  std::vector<float> clip(size_t{11} * kSampleRate);
  clip.resize(open_audio(MELISMA_SOURCE_DIR "/samples/hello.flac")->read(clip));
  std::vector<float> samples;
  for (const double gap : gaps) {
    samples.resize(samples.size() + static_cast<size_t>(gap * kSampleRate));
    samples.insert(samples.end(), clip.begin(), clip.end());
  }
  return samples;
}

/// Random weights talk nonsense about anything; this keeps it short and takes it as it comes.
inline TranscribeOptions brief_options(Mode mode) {
  return {.mode = mode,
          .temperatures = {0},
          .max_window_tokens = 12,
          .compression_ratio_threshold = {},
          .logprob_threshold = {},
          .no_speech_threshold = {},
          .word_timestamps = true,
          .vad = false};
}

/// For a model whose search ends by itself.
inline TranscribeOptions unreviewed_options() {
  return {.logprob_threshold = {}, .word_timestamps = true, .vad = false};
}

inline std::vector<int32_t> tokens_of(const Transcript& transcript) {
  std::vector<int32_t> tokens;
  for (const Segment& segment : transcript.segments) {
    tokens.insert(tokens.end(), segment.tokens.begin(), segment.tokens.end());
  }
  return tokens;
}

inline std::vector<float> logprobs_of(const Transcript& transcript) {
  std::vector<float> logprobs;
  for (const Segment& segment : transcript.segments) {
    logprobs.insert(logprobs.end(), segment.token_logprobs.begin(), segment.token_logprobs.end());
  }
  return logprobs;
}

inline std::vector<Word> words_of(const Transcript& transcript) {
  std::vector<Word> words;
  for (const Segment& segment : transcript.segments) {
    words.insert(words.end(), segment.words.begin(), segment.words.end());
  }
  return words;
}

/// Every segment's start, its words' starts and ends, and its end, in that order.
inline std::vector<double> times_of(const Transcript& transcript) {
  std::vector<double> times;
  for (const Segment& segment : transcript.segments) {
    times.push_back(segment.start);
    for (const Word& word : segment.words) times.insert(times.end(), {word.start, word.end});
    times.push_back(segment.end);
  }
  return times;
}

}  // namespace melisma::test
