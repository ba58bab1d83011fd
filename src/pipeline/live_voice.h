#pragma once

#include "pipeline/doubtful_text.h"
#include "pipeline/live_hearing.h"

namespace melisma {

/// One unbroken stretch of one origin in live mode. An *utterance* is speech up to a long pause.
/// Its latest seconds are heard again and again as they grow, and words are made final from the
/// front.
class LiveVoice final : public AudioSink {
 public:
  /// `languages` outlasts it. `on_lag` hears how many seconds of audio a hearing had to catch up.
  LiveVoice(StreamContext& stream, const AudioOrigin& origin, int64_t first_frame,
            LanguageTracker& languages, std::function<void(double)> on_lag);

  void push(std::span<const float> samples) override;
  void finish() override;
  /// Hears what has been pushed, as far as that is due.
  void catch_up() { advance(false); }

  bool is_finished() const { return is_finished_; }
  /// No later segment starts before this frame of the stream.
  int64_t position() const;

 private:
  void advance(bool is_at_end);
  /// The frames of silence that end an utterance.
  int64_t closing_pause() const;
  /// The speech, so far, of the first that has not been closed.
  std::optional<FrameRange> utterance() const;
  /// Only ever forward.
  void move_start(int64_t frame);
  void hear_until(int64_t end, bool is_over);
  void make_room(int64_t end);
  /// Leaves the audio of all the final words out of later hearings.
  void start_afresh(int64_t end);
  void make_final(const LiveReading& reading, size_t count, int64_t end);
  void write_segments(bool is_over);
  Segment segment_of(std::span<const AlignedWord> words) const;

  StreamContext& stream_;
  const AudioOrigin origin_;
  const int64_t first_frame_;  // In the stream. All other frames and times count from it.
  LanguageTracker& languages_;
  std::function<void(double)> on_lag_;
  LiveTrack track_;
  GibberishFinder gibberish_;
  bool is_finished_ = false;

  bool is_speaking_ = false;
  bool language_is_settled_ = true;
  int64_t start_ = 0;  // Of the audio that is heard again.
  int64_t heard_until_ = 0;
  int64_t reviewed_until_ = 0;
  std::vector<AlignedWord> known_;      // The final words in that audio.
  std::vector<AlignedWord> tail_;       // The provisional ones.
  std::vector<AlignedWord> unwritten_;  // Final, and in no segment yet.
  double final_until_ = 0;
  WindowResult latest_;  // That gave final words.
};

}  // namespace melisma
