#pragma once

#include <deque>
#include <map>

#include "models/window.h"
#include "text/chinese_script.h"
#include "text/script_index.h"
#include "text/speaker_labels.h"

namespace melisma {

/// Makes one transcript of the segments of every track and channel.
class TranscriptBuilder {
 public:
  TranscriptBuilder(const DecodeSettings& settings, const TranscribeHooks& hooks);

  /// Notes the language of so many seconds of speech.
  void heard(const LanguageChoice& language, double seconds);
  /// Notes speech that gave no words, which a script may have.
  void lose(const FrameRange& speech) {
    if (awaits_script_) lost_.push_back(speech);
  }
  /// Adds the next segment of an origin, with its times put in order and brought to at most
  /// `latest` seconds.
  void add(Segment segment, const AudioOrigin& origin, int language, double latest);
  /// Gives a segment its origin and language, and that language's script. `add` does so too.
  void label(Segment& segment, const AudioOrigin& origin, int language);
  /// Passes on what starts by this time, since no later segment will start before it.
  void pass_on(double seconds);
  void report_progress(double seconds);
  /// Both.
  void release(double seconds);
  /// Those that are not yet passed on, by their starts.
  std::vector<Segment> waiting() const { return {waiting_.begin(), waiting_.end()}; }
  /// With `diarize`, nothing is passed on until this has labelled all the segments.
  void give_speakers(std::vector<NumberedTurn> turns, std::vector<std::string> names,
                     const Vocabulary& vocabulary);
  /// With a script, nothing is passed on until this has put its lines in place of the segments.
  void align(const ScriptIndex& script, double duration);
  /// `text` is the whole of it, if it is not the segments' joined.
  Transcript finish(double duration, std::optional<std::string> text = {});

 private:
  struct Share {
    double seconds = 0;
    double probability = 0;  ///< The greatest.
  };

  void write_in_one_script(std::string& text, std::span<Word> words, int language);

  const DecodeSettings& settings_;
  const TranscribeHooks& hooks_;
  std::optional<ChineseScript> script_;
  std::map<int, Share> languages_;
  std::map<AudioOrigin, double> ends_;
  std::deque<Segment> waiting_;  // By start.
  bool awaits_speakers_ = settings_.options.speakers.diarize;
  bool awaits_script_ = settings_.options.script != nullptr;
  std::vector<FrameRange> lost_;
  double progress_ = 0;
  Transcript transcript_;
};

}  // namespace melisma
