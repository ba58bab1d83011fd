// Speakers, beside another mode: the same audio goes to both, and the segments wait for the end.
#include <algorithm>
#include <list>

#include "core/fail.h"
#include "pipeline/speaker_track.h"
#include "pipeline/speaker_turns.h"

namespace melisma {
namespace {

/// A sample of a voice is this like a speaker, at least, who is given its name.
constexpr float kLikeNamedVoice = 0.45F;

void add_prints(const std::vector<WindowVoices>& windows, std::vector<const VoicePrint*>& prints) {
  for (const WindowVoices& window : windows) {
    for (const HeardVoice& voice : window) prints.push_back(&voice.print);
  }
}

class Diarization final : public StreamMode {
 public:
  Diarization(StreamContext& stream, std::unique_ptr<StreamMode> recognition)
      : stream_(stream),
        options_(stream.options().speakers),
        recognition_(std::move(recognition)),
        networks_(stream.speaker_models.networks(&stream.transcription()->abandoned)) {
    for (const Voice& voice : options_.voices) named_.push_back(print_of(voice));
  }

  AudioSink& open(const AudioOrigin& origin, int64_t frame) override {
    return sinks_.emplace_back(*this, recognition_->open(origin, frame), origin, frame);
  }

  void collect() override {
    sinks_.remove_if([](const Sink& sink) { return sink.is_finished; });
    recognition_->collect();
  }

  void catch_up() override { recognition_->catch_up(); }
  std::optional<std::string> text() const override { return recognition_->text(); }

  void drain() override {
    recognition_->drain();
    std::vector<const VoicePrint*> prints;
    for (const HeardStretch& stretch : stretches_) add_prints(stretch.windows, prints);
    const int most = options_.count > 0 ? options_.count : options_.most;
    const size_t fewest = std::max(options_.count, options_.fewest);
    std::vector<VoicePrint> speakers = find_speakers(prints, fewest, most > 0 ? most : SIZE_MAX);
    drop_noises(speakers, fewest);
    std::vector<NumberedTurn> turns = turns_of(speakers);
    stream_.transcript().give_speakers(std::move(turns), names_of(speakers), stream_.vocabulary());
  }

 private:
  class Sink final : public AudioSink {
   public:
    Sink(Diarization& mode, AudioSink& recognition, const AudioOrigin& origin, int64_t frame)
        : mode_(mode),
          recognition_(recognition),
          stretch_{origin, seconds_of(frame)},
          position_(frame * kFrameSamples),
          clips_(mode.stream_.clips()),
          track_(mode.stream_, mode.networks_) {}

    void push(std::span<const float> samples) override {
      recognition_.push(samples);
      const FrameRange pushed{position_, position_ + std::ssize(samples)};  // In samples.
      position_ = pushed.end;
      if (clips_.back().end * kFrameSamples <= pushed.begin) return;
      std::vector<float> wanted(samples.size());
      for (const FrameRange& clip : clips_) {
        const FrameRange part =
            FrameRange{clip.begin * kFrameSamples, clip.end * kFrameSamples}.within(pushed);
        if (part.size() <= 0) continue;
        const int64_t offset = part.begin - pushed.begin;
        std::copy_n(samples.begin() + offset, part.size(), wanted.begin() + offset);
      }
      track_.push(wanted);
    }

    void finish() override {
      recognition_.finish();
      stretch_.windows = track_.finish();
      for (WindowVoices& window : stretch_.windows) {
        for (HeardVoice& voice : window) voice.print.origin = stretch_.origin;
      }
      mode_.stretches_.push_back(std::move(stretch_));
      is_finished = true;
    }

    bool is_finished = false;

   private:
    Diarization& mode_;
    AudioSink& recognition_;
    HeardStretch stretch_;
    int64_t position_;
    std::vector<FrameRange> clips_;
    SpeakerTrack track_;
  };

  std::vector<NumberedTurn> turns_of(std::span<const VoicePrint> speakers) const {
    std::vector<NumberedTurn> turns;
    for (const HeardStretch& stretch : stretches_) add_turns(stretch, speakers, turns);
    for (NumberedTurn& turn : turns) turn.end = std::min(turn.end, stream_.duration());
    std::erase_if(turns, [](const NumberedTurn& turn) { return turn.end <= turn.start; });
    return turns;
  }

  /// A moment of an odd voice with no words in it is somebody's laugh or cough.
  void drop_noises(std::vector<VoicePrint>& speakers, size_t fewest) const {
    constexpr double kLongestNoise = 4;
    const auto is_short = [](const VoicePrint& print) { return print.seconds < kLongestNoise; };
    if (std::ranges::none_of(speakers, is_short)) return;
    const std::set<int> talkers =
        speakers_with_words(stream_.transcript().waiting(), turns_of(speakers));
    for (auto i = static_cast<int>(speakers.size()); i-- > 0;) {
      if (is_short(speakers[i]) && !talkers.contains(i) &&
          speakers.size() > std::max<size_t>(1, fewest))
        speakers.erase(speakers.begin() + i);
    }
  }

  /// Of whoever says most in it.
  VoiceDirection print_of(const Voice& voice) const {
    constexpr double kLeastSeconds = 1;
    if (voice.samples.empty() && !voice.file.empty())
      fail(ErrorKind::invalid_argument, "voice {}: call read_voices to read its file", voice.name);
    require_sound(voice.samples, 0);
    SpeakerTrack track(stream_, networks_);
    track.push(voice.samples);
    const std::vector<WindowVoices> windows = track.finish();
    std::vector<const VoicePrint*> prints;
    add_prints(windows, prints);
    const std::vector<VoicePrint> speakers = find_speakers(prints, 0, SIZE_MAX);
    const auto main = std::ranges::max_element(speakers, {}, &VoicePrint::seconds);
    if (main == speakers.end() || main->seconds < kLeastSeconds) {
      fail(ErrorKind::invalid_argument, "voice {}: {} has under {} s of speech", voice.name,
           voice.file.empty() ? "its audio" : voice.file.string(), kLeastSeconds);
    }
    return main->direction;
  }

  /// Empty for a speaker who is like none of the voices. The best matches are made first.
  std::vector<std::string> names_of(std::span<const VoicePrint> speakers) const {
    std::vector<std::tuple<float, size_t, size_t>> matches;
    for (size_t voice = 0; voice < named_.size(); ++voice) {
      for (size_t i = 0; i < speakers.size(); ++i)
        matches.emplace_back(likeness(named_[voice], speakers[i].direction), voice, i);
    }
    std::ranges::sort(matches, std::greater());
    std::vector<std::string> names(speakers.size());
    const auto is_given = [&](const std::string& name) {
      return std::ranges::count(names, name) > 0;
    };
    for (const auto& [merit, voice, speaker] : matches) {
      const std::string& name = options_.voices[voice].name;
      if (merit >= kLikeNamedVoice && names[speaker].empty() && !is_given(name))
        names[speaker] = name;
    }
    for (const Voice& voice : options_.voices) {
      if (!is_given(voice.name)) stream_.warn("no speaker was recognised as " + voice.name);
    }
    return names;
  }

  StreamContext& stream_;
  const SpeakerOptions& options_;
  std::unique_ptr<StreamMode> recognition_;
  const SpeakerNetworks& networks_;
  std::vector<VoiceDirection> named_;
  std::vector<HeardStretch> stretches_;
  std::list<Sink> sinks_;
};

}  // namespace

std::unique_ptr<StreamMode> with_speakers(StreamContext& stream, std::unique_ptr<StreamMode> mode) {
  return std::make_unique<Diarization>(stream, std::move(mode));
}

}  // namespace melisma
