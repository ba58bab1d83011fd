// The smallest recogniser there is: it writes " beep" for each run of loud frames, and " boop" for
// one that is longer than half a second. Its model is any file whose name ends in `.toy`.
#include <cmath>

#include "models/family.h"

namespace melisma::toy {
namespace {

constexpr float kLoud = 0.01F;
constexpr int64_t kLongSound = kFramesPerSecond / 2;

class TwoWords final : public Vocabulary {
 public:
  int32_t text_tokens() const override { return 2; }
  const std::string& bytes_of(int32_t id) const override { return words_.at(id); }
  std::vector<int32_t> encode(std::string_view /*text*/) const override { return {0}; }

  std::string decode(std::span<const int32_t> tokens) const override {
    std::string text;
    for (const int32_t token : tokens) text += bytes_of(token);
    return text;
  }

 private:
  std::vector<std::string> words_ = {" beep", " boop"};
};

/// The greatest sample of each frame.
class Peaks final : public Features {
 public:
  explicit Peaks(Device device) : device_(std::move(device)) {}

  void push(std::span<const float> samples) override {
    samples_.insert(samples_.end(), samples.begin(), samples.end());
  }

  Tensor finish_excerpt() override {
    std::vector<float> peaks(samples_.size() / kFrameSamples);
    for (size_t frame = 0; frame < peaks.size(); ++frame)
      peaks[frame] =
          std::ranges::max(std::span(samples_).subspan(frame * kFrameSamples, kFrameSamples));
    return Tensor::from(device_, {std::ssize(peaks), 1}, peaks);
  }

 private:
  Device device_;
  std::vector<float> samples_;
};

class ToyBatch final : public Batch {
 public:
  ToyBatch(const BatchSize& size, Tally& tally) : Batch(size, tally), encoded_(size.slots) {}

 private:
  size_t begin_encoding(Jobs queued) override { return queued.size(); }

  bool encode_piece(Jobs pass) override {
    for (const WindowJob* job : pass) encoded_[job->slot] = job->request.features.to_floats();
    return true;
  }

  void decode(Jobs jobs) override {
    for (WindowJob* job : jobs) {
      job->result.alignment = sounds_in(encoded_[job->slot]);
      const std::vector<int32_t>& tokens = job->result.alignment.tokens;
      job->result.hypothesis = {tokens, std::vector<float>(tokens.size())};
      job->decoded();
    }
  }

  static Alignment sounds_in(std::span<const float> peaks) {
    const auto is_loud = [](float peak) { return peak > kLoud; };
    Alignment sounds;
    auto end = peaks.begin();
    for (auto begin = end; (begin = std::find_if(end, peaks.end(), is_loud)) != peaks.end();) {
      end = std::find_if_not(begin, peaks.end(), is_loud);
      sounds.tokens.push_back(end - begin > kLongSound ? 1 : 0);
      sounds.probabilities.push_back(1);
      sounds.frames.push_back(begin - peaks.begin());
    }
    sounds.frames.push_back(end - peaks.begin());
    return sounds;
  }

  std::vector<std::vector<float>> encoded_;  // By slot.
};

class Toy final : public Recogniser {
 public:
  using Recogniser::Recogniser;

  const Abilities& abilities() const override { return abilities_; }
  const Vocabulary& vocabulary() const override { return vocabulary_; }
  int64_t bytes_per_window(int /*hypotheses*/) const override { return 1; }

  std::unique_ptr<Features> make_features() const override {
    return std::make_unique<Peaks>(source().device);
  }

  std::unique_ptr<Batch> make_batch(const BatchSize& size, Tally& tally) const override {
    return std::make_unique<ToyBatch>(size, tally);
  }

 private:
  Abilities abilities_ = {.languages = {0}, .longest_window = 10 * kFramesPerSecond, .tokens = 2};
  TwoWords vocabulary_;
};

}  // namespace

ModelFamily family() {
  return {.claims = [](const std::filesystem::path& path) { return path.extension() == ".toy"; },
          .load = [](const Recogniser::Source& source) -> std::unique_ptr<Recogniser> {
            return std::make_unique<Toy>(source);
          }};
}

}  // namespace melisma::toy
