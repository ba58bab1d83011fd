#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace melisma {

// Times are seconds from the start of the audio, with 0 <= start <= end <= duration. Every string
// is valid UTF-8, and keeps the leading space that the model gave it.

struct Word {
  std::string text;
  double start = 0;
  double end = 0;
  double probability = 0;
  std::string speaker = {};  ///< Its segment's.
};

/// A word's text, start and end.
using WordTime = std::tuple<std::string, double, double>;

/// A cue as it stood in the subtitles that were aligned, but for its times.
struct WrittenCue {
  std::string format;  ///< `srt`, `vtt` or `lrc`.
  std::string markup;  ///< Its lines, with their tags. It holds while it shows the segment's text.
  std::string head = {};      ///< The lines before it: a header, notes, styles, its name.
  std::string settings = {};  ///< What follows its times.
};

struct Segment {
  int64_t seek = 0;  ///< Where its window starts, in frames of 10 ms.
  double start = 0;
  double end = 0;
  std::string text = {};
  std::vector<int32_t> tokens = {};        ///< Timestamp tokens included.
  std::vector<float> token_logprobs = {};  ///< One for each token.
  std::vector<Word> words = {};            ///< Empty unless word times were asked for.

  // These describe the whole window.
  double temperature = 0;
  double avg_logprob = 0;
  double compression_ratio = 0;
  double no_speech_prob = 0;

  /// Of the speech; a code, such as `en`. Empty if none was given and the model cannot tell.
  std::string language = {};
  // Set where a file's tracks or channels were heard apart; see AudioOrigin. Segments are in the
  // order of their starts, and only those that differ in these may overlap.
  std::optional<int> track = {};
  std::optional<int> channel = {};
  std::string speaker = {};  ///< Such as `Speaker 1`, or a voice's name. Empty without `diarize`.

  /// In place of `words` where those were not asked for. Subtitles are timed by it.
  std::vector<WordTime> word_times = {};
  /// Of an aligned line, from 0, if it was not heard, to 1.
  std::optional<double> confidence = {};
  std::optional<WrittenCue> cue = {};
};

/// How segments become subtitles; see docs/subtitles.md.
enum class Layout {
  segments,   ///< As openai/whisper does it.
  broadcast,  ///< By the rules for their language.
  lines,      ///< The same, but no cue holds two segments, and written cues stay as they are.
};

inline constexpr std::array<std::string_view, 3> kLayoutNames = {"segments", "broadcast", "lines"};

/// A stretch in which one person speaks.
struct Turn {
  double start = 0;
  double end = 0;
  std::string speaker;
};

struct Transcript {
  std::string text = {};
  std::string language = {};        ///< The commonest of the segments'.
  double language_probability = 1;  ///< 1 if it was given, and 0 if it is empty.
  double duration = 0;
  bool has_words = false;  ///< Whether word times were asked for.
  std::vector<Segment> segments = {};
  /// With `diarize`. In the order of their starts; they may overlap.
  std::vector<Turn> turns = {};
  Layout layout = Layout::segments;  ///< Of its subtitles, unless another is asked for.
};

/// Whether it is an aligned line that has no place in the audio.
inline bool is_unspoken(const Segment& segment) {
  return segment.confidence == 0 && segment.start == segment.end;
}

/// Moves its `words` to its `word_times`.
inline void put_words_away(Segment& segment) {
  segment.word_times.reserve(segment.words.size());
  for (Word& word : segment.words)
    segment.word_times.emplace_back(std::move(word.text), word.start, word.end);
  segment.words = std::vector<Word>();
}

/// A row of the table of fields, from which JSON, the server's lists and Python's objects are made.
struct Field {
  /// When JSON has it. An optional one that is unset is always left out.
  enum class Shown { always, unless_empty, with_speakers, with_words, with_token_logprobs };

  const char* name;
  Shown shown = Shown::always;
  bool is_served = true;  ///< Whether the server's lists, which follow OpenAI's, have it.
  const char* json_name = name;
};

template <class Type, class Record>
concept MaybeConst = std::same_as<const Type, const Record>;

// Each calls `visit(const Field&, member)` for every member, in the order of JSON's keys.

void for_each_field(MaybeConst<Word> auto& word, const auto& visit) {
  visit({.name = "text", .json_name = "word"}, word.text);
  visit({"start"}, word.start);
  visit({"end"}, word.end);
  visit({.name = "probability", .is_served = false}, word.probability);
  visit({"speaker", Field::Shown::with_speakers}, word.speaker);
}

void for_each_field(MaybeConst<Turn> auto& turn, const auto& visit) {
  visit({"start"}, turn.start);
  visit({"end"}, turn.end);
  visit({"speaker"}, turn.speaker);
}

void for_each_field(MaybeConst<WrittenCue> auto& cue, const auto& visit) {
  visit({"format"}, cue.format);
  visit({"markup"}, cue.markup);
  visit({"head", Field::Shown::unless_empty}, cue.head);
  visit({"settings", Field::Shown::unless_empty}, cue.settings);
}

void for_each_field(MaybeConst<Segment> auto& segment, const auto& visit) {
  using enum Field::Shown;
  visit({"seek"}, segment.seek);
  visit({"start"}, segment.start);
  visit({"end"}, segment.end);
  visit({"text"}, segment.text);
  visit({"tokens"}, segment.tokens);
  visit({"temperature"}, segment.temperature);
  visit({"avg_logprob"}, segment.avg_logprob);
  visit({"compression_ratio"}, segment.compression_ratio);
  visit({"no_speech_prob"}, segment.no_speech_prob);
  visit({"language", unless_empty}, segment.language);
  visit({"track"}, segment.track);
  visit({"channel"}, segment.channel);
  visit({"speaker", with_speakers}, segment.speaker);
  visit({"confidence"}, segment.confidence);
  visit({"cue", always, /*is_served=*/false}, segment.cue);
  visit({"words", with_words, /*is_served=*/false}, segment.words);
  visit({"word_times", unless_empty, /*is_served=*/false}, segment.word_times);
  visit({"token_logprobs", with_token_logprobs, /*is_served=*/false}, segment.token_logprobs);
}

}  // namespace melisma
