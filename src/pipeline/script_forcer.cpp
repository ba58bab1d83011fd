#include "pipeline/script_forcer.h"

#include <cmath>

#include "text/letters.h"
#include "text/retiming.h"

namespace melisma {
namespace {

/// So many units for others are a mishearing, however unlikely the model finds them, as with a
/// name.
constexpr size_t kMostMisheard = 3;
/// The mean log-probability of tokens that were spoken is seldom lower.
constexpr double kLeastSpokenLogprob = -4;

}  // namespace

ScriptForcer::ScriptForcer(std::shared_ptr<ExcerptReviewer> reviewer,
                           std::shared_ptr<const Transcription> transcription,
                           std::shared_ptr<const ScriptIndex> script)
    : reviewer_(std::move(reviewer)),
      transcription_(std::move(transcription)),
      script_(std::move(script)) {}

bool ScriptForcer::after_decoding(WindowResult& result, Attempt& attempt) {
  ExcerptReviewer::Outcome& outcome = reviewer_->outcome();
  if (!attempt.forced.empty()) {
    if (result.alignment.tokens != attempt.forced) return false;  // They were too many.
    if (drop_unlikely(result.alignment)) return force(attempt);
    outcome.reading.words = reviewer_->words_of(result, attempt);
    outcome.reading.lost = reviewer_->lost_by(outcome.reading.words, attempt);
    return false;
  }
  const Attempt encoded = attempt;
  if (reviewer_->after_decoding(result, attempt)) return true;
  if ((!outcome.cuts.empty() && !outcome.cuts_are_a_trial) || !encoded.prefix.empty()) return false;
  attempt = {encoded.shortcuts, encoded.levels, outcome.reading.result.language};
  find_corrections();
  return force(attempt);
}

void ScriptForcer::find_corrections() {
  const std::vector<AlignedWord>& words = reviewer_->outcome().reading.words;
  heard_ = ScriptIndex::heard_units(whole_words(std::vector<Word>(words.begin(), words.end())));
  const std::span<const Unit> units = script_->units();
  for (const Match& match : script_->match(heard_)) {
    const auto written = match.written(units);
    if (match.kind == Match::Kind::same || written.empty()) continue;
    const bool has_before = match.begin.heard > 0;
    const bool has_after = match.end.heard < heard_.size();
    // Past the window's first and last words, the text may be another window's.
    if ((!has_before || !has_after) &&
        (match.kind == Match::Kind::apart || match.heard(heard_).empty()))
      continue;
    const Excerpt& excerpt = reviewer_->excerpt();
    const FrameRange room{
        has_before ? nearest_frame(heard_[match.begin.heard - 1].start) : 0,
        has_after ? nearest_frame(heard_[match.end.heard].end) : excerpt.frames()};
    if (weight_of(written) > kMostLettersPerSecond * seconds_of(excerpt.speech_frames(room)))
      continue;
    const bool is_misheard = match.kind == Match::Kind::changed && !match.heard(heard_).empty() &&
                             written.size() <= kMostMisheard;
    corrections_.push_back({match, !is_misheard});
  }
}

bool ScriptForcer::force(Attempt& attempt) {
  std::string text;
  size_t next = 0;
  const auto copy_heard = [&](size_t end) {
    for (; next < end; ++next) text += heard_[next].text;
  };
  for (Correction& correction : corrections_) {
    copy_heard(correction.match.begin.heard);
    correction.first_byte = text.size();
    const std::span<const Unit> units = script_->units();
    for (const Unit& unit : correction.match.written(units)) {
      if (unit.seam == Unit::Seam::line && !is_unspaced(unit.key[0]) && !unit.text.starts_with(' '))
        text += ' ';
      text += unit.text;
    }
    correction.end_byte = text.size();
    next = correction.match.end.heard;
  }
  copy_heard(heard_.size());
  if (!corrections_.empty()) attempt.forced = transcription_->vocabulary.encode(text);
  return !corrections_.empty();
}

bool ScriptForcer::drop_unlikely(const Alignment& alignment) {
  return 0 < std::erase_if(corrections_, [&](const Correction& correction) {
           double margin = 0;
           for (size_t i = 0, byte = 0; i < alignment.tokens.size() && byte < correction.end_byte;
                ++i) {
             byte += transcription_->vocabulary.bytes_of(alignment.tokens[i]).size();
             if (byte > correction.first_byte)
               margin += std::log(alignment.probabilities[i]) - kLeastSpokenLogprob;
           }
           return correction.is_doubtful && margin < 0;
         });
}

}  // namespace melisma
