#include "understudy.h"

#include <deque>
#include <map>

#include "core/fail.h"

namespace melisma::report {
namespace {

/// What the teacher made of one request, in order.
struct Part {
  std::deque<Listening> listenings;
  std::deque<WindowResult> results;
};

class Recorder final : public Reviewer {
 public:
  Recorder(std::shared_ptr<Reviewer> reviewer, Part& part)
      : reviewer_(std::move(reviewer)), part_(part) {}

  bool after_listening(Listening& listening, Attempt& attempt) override {
    part_.listenings.push_back(listening);
    return !reviewer_ || reviewer_->after_listening(listening, attempt);
  }

  bool after_decoding(WindowResult& result, Attempt& attempt) override {
    part_.results.push_back(result);
    return reviewer_ && reviewer_->after_decoding(result, attempt);
  }

 private:
  std::shared_ptr<Reviewer> reviewer_;
  Part& part_;
};

class Prompter final : public Reviewer {
 public:
  Prompter(std::shared_ptr<Reviewer> reviewer, const Part& part)
      : reviewer_(std::move(reviewer)), part_(part) {}

  /// To the teacher's tokens, and its end token.
  void limit(Attempt& attempt) const {
    if (decoded_ < part_.results.size())
      attempt.max_tokens = static_cast<int>(part_.results[decoded_].hypothesis.tokens.size()) + 1;
  }

  bool after_listening(Listening& listening, Attempt& attempt) override {
    listening = part_.listenings.at(listened_++);
    attempt.language = likeliest(listening.languages);
    return !reviewer_ || reviewer_->after_listening(listening, attempt);
  }

  bool after_decoding(WindowResult& result, Attempt& attempt) override {
    result = part_.results.at(decoded_++);
    const bool goes_on = reviewer_ && reviewer_->after_decoding(result, attempt);
    limit(attempt);
    return goes_on;
  }

 private:
  std::shared_ptr<Reviewer> reviewer_;
  const Part& part_;
  size_t listened_ = 0;
  size_t decoded_ = 0;
};

Abilities abilities_between(const Abilities& random, const Abilities& teacher) {
  Abilities abilities = random;
  abilities.tokens = teacher.tokens;
  abilities.languages = teacher.languages;
  if (random.listens != teacher.listens) abilities.languages.resize(1);
  return abilities;
}

}  // namespace

/// Runs the teacher until it is told to play.
class Understudy::Player final : public Recogniser {
 public:
  Player(std::shared_ptr<const Recogniser> random, Model teacher)
      : Recogniser(random->source()),
        random_(std::move(random)),
        teacher_(std::move(teacher)),
        running_(&teacher_.recogniser()),
        abilities_(abilities_between(random_->abilities(), running_->abilities())) {}

  void play() {
    running_ = random_.get();
    times_asked_.clear();
  }
  bool is_playing() const { return running_ == random_.get(); }

  const Abilities& abilities() const override { return abilities_; }
  const Vocabulary& vocabulary() const override { return teacher_.recogniser().vocabulary(); }
  std::unique_ptr<Features> make_features() const override { return running_->make_features(); }
  int64_t bytes_per_window(int hypotheses) const override {
    return running_->bytes_per_window(hypotheses);
  }
  int saturating_windows() const override { return running_->saturating_windows(); }
  std::unique_ptr<Batch> make_batch(const BatchSize& size, Tally& tally) const override {
    return running_->make_batch(size, tally);
  }

  void prepare(WindowRequest& request) const override {
    const std::lock_guard lock(mutex_);
    const Place place{request.transcription->settings.options.seed, request.start,
                      request.features.extent(0)};
    Part& part = parts_[{place, times_asked_[place]++}];
    if (!is_playing()) {
      request.reviewer = std::make_shared<Recorder>(request.reviewer, part);
      return;
    }
    const auto prompter = std::make_shared<Prompter>(request.reviewer, part);
    prompter->limit(request.attempt);
    request.reviewer = prompter;
  }

 private:
  using Place = std::tuple<uint32_t, int64_t, int64_t>;  // The recording, and frames of it.

  std::shared_ptr<const Recogniser> random_;
  Model teacher_;
  const Recogniser* running_;
  Abilities abilities_;
  mutable std::mutex mutex_;
  mutable std::map<Place, int> times_asked_;
  mutable std::map<std::pair<Place, int>, Part> parts_;
};

Understudy::Understudy(std::shared_ptr<const Recogniser> random, const Model& teacher,
                       size_t recordings, Open open, bool detects_voice)
    : player_(std::make_shared<Player>(std::move(random), teacher)),
      open_(std::move(open)),
      detects_voice_(detects_voice),
      texts_(recordings) {
  transcribe(texts_);
}

Understudy::~Understudy() = default;

Performance Understudy::play() {
  player_->play();
  std::vector<std::string> texts(texts_.size());
  const Performance performance = transcribe(texts);
  if (texts != texts_) fail(ErrorKind::model, "the understudy left the teacher's course");
  return performance;
}

Performance Understudy::transcribe(std::vector<std::string>& texts) const {
  const auto start = std::chrono::steady_clock::now();
  Transcriber transcriber(Model(player_), player_->is_playing() ? 0 : 16);
  std::atomic<uint32_t> next = 0;
  const auto work = [&] {
    for (uint32_t index = next++; index < texts.size(); index = next++) {
      // Random weights loop at once, which must not end a search.
      TranscribeOptions options{.seed = index, .compression_ratio_threshold = {}};
      options.vad = detects_voice_;
      texts[index] = transcriber.transcribe(*open_(index), options).text;
    }
  };
  std::vector<std::future<void>> workers(std::min<size_t>(texts.size(), transcriber.batch_size()));
  for (std::future<void>& worker : workers) worker = std::async(std::launch::async, work);
  for (std::future<void>& worker : workers) worker.get();
  return {std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
          transcriber.stats(), transcriber.batch_size()};
}

}  // namespace melisma::report
