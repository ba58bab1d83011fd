#include "pipeline/second_opinion.h"

#include <algorithm>
#include <set>

#include "pipeline/levels.h"

namespace melisma {
namespace {

// Given music or noise, the model says that nobody speaks, or cannot tell the language, or is
// unsure of its text, or writes a syllable over and over, or a phrase that is too short for the
// sound.
constexpr double kMostNoSpeech = 0.85;
constexpr double kLeastClarity = 0.55;
constexpr double kLeastLogprob = -1.3;
constexpr double kLeastTokensPerSecond = 1.5;
/// With less chance of no speech than this, there is a voice even if its language is unclear.
constexpr double kSurelySpeech = 0.25;
/// The text of no more than this many seconds is written, at a brisk rate.
constexpr double kWrittenSeconds = 8;
constexpr double kTokensPerSecond = 2.5;

bool may_be_speech(const Listening& listening) {
  return listening.no_speech_prob <
         (listening.clarity > kLeastClarity ? kMostNoSpeech : kSurelySpeech);
}

class DecodeIfPromising final : public Reviewer {
 public:
  bool after_listening(Listening& listening, Attempt& /*attempt*/) override {
    return may_be_speech(listening);
  }
  bool after_decoding(WindowResult& /*result*/, Attempt& /*attempt*/) override { return false; }
};

enum class Opinion { speech, no_speech, unsure };

Opinion ask(StreamContext& stream, std::span<const float> samples) {
  const Tensor features = stream.features_of(samples);
  const double seconds = std::clamp(seconds_of(features.extent(0)), 2.5, kWrittenSeconds);
  const WindowResult result = stream.wait(stream.submit(
      {.features = features,
       .attempt = {.shortcuts = stream.unwritten_shortcuts(),
                   .levels = {{{0, features.extent(0)}, gain_for(samples)}},
                   .language = stream.abilities().listens ? std::nullopt : stream.given_language(),
                   .max_tokens = static_cast<int>(seconds * kTokensPerSecond)},
       .reviewer = std::make_shared<DecodeIfPromising>()}));
  if (!may_be_speech(result.listening)) return Opinion::no_speech;
  const std::set<int32_t> distinct(result.hypothesis.tokens.begin(),
                                   result.hypothesis.tokens.end());
  const bool says_something =
      static_cast<double>(distinct.size()) >= seconds * kLeastTokensPerSecond;
  return says_something && result.avg_logprob > kLeastLogprob ? Opinion::speech : Opinion::unsure;
}

}  // namespace

SecondOpinion second_opinion_of(StreamContext& stream) {
  if (stream.options().vad_options.threshold > VadOptions().threshold) return {};
  return [&stream](std::span<const float> sample, std::span<const float> phrase) {
    const Opinion first = ask(stream, sample);
    const bool asks_again = first == Opinion::unsure && phrase.size() > sample.size();
    return (asks_again ? ask(stream, phrase) : first) == Opinion::speech;
  };
}

}  // namespace melisma
