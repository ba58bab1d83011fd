#include "text/alignment_report.h"

#include <fmt/format.h>

#include <algorithm>

#include "melisma/text.h"

namespace melisma {
namespace {

constexpr size_t kMostReports = 10;
constexpr size_t kQuotedWords = 6;
/// Fewer units are a slip of the tongue or of the model.
constexpr size_t kLeastExtraSpeech = 4;
/// In seconds.
constexpr double kLongInterlude = 10;

/// The start of some words or units.
std::string quotation(const auto& words) {
  std::string text;
  for (size_t i = 0; i < std::min(kQuotedWords, words.size()); ++i) text += words[i].text;
  return fmt::format("\"{}{}\"", strip(text), words.size() > kQuotedWords ? " ..." : "");
}

std::vector<std::string> unspoken_text(const AlignedScript& aligned) {
  const auto& lines = aligned.script.lines;
  const auto is_missing = [&](size_t line) {
    return !aligned.lines[line].is_heard &&
           (aligned.lines[line].has_words || is_unspoken(aligned.segments[line]));
  };
  const auto is_timeless = [](const Word& word) {
    return word.probability == 0 && word.start == word.end;
  };
  std::vector<std::string> reports;
  for (size_t line = 0; line < lines.size(); ++line) {
    const Segment& segment = aligned.segments[line];
    if (is_missing(line)) {
      const int64_t first = lines[line].number;
      while (line + 1 < lines.size() && is_missing(line + 1) &&
             is_unspoken(aligned.segments[line + 1]) == is_unspoken(segment)) {
        ++line;
      }
      reports.push_back(fmt::format(
          "{} of {} {}: {}",
          lines[line].number == first ? fmt::format("line {}", first)
                                      : fmt::format("lines {} to {}", first, lines[line].number),
          aligned.script.name,
          is_unspoken(segment) ? "went unheard, and got no time"
                               : "went unheard, and moved with the cues around",
          quotation(segment.words)));
    } else if (aligned.lines[line].is_heard) {
      for (auto word = segment.words.begin();
           (word = std::find_if(word, segment.words.end(), is_timeless)) != segment.words.end();) {
        const std::span part(word, std::find_if_not(word, segment.words.end(), is_timeless));
        reports.push_back(fmt::format("{} words in line {} of {} went unheard, and got no time: {}",
                                      part.size(), lines[line].number, aligned.script.name,
                                      quotation(part)));
        word += std::ssize(part);
      }
    }
  }
  return reports;
}

std::vector<std::string> unwritten_speech(const AlignedScript& aligned) {
  std::vector<std::string> reports;
  for (size_t begin = 0, end = 0; end <= aligned.heard.size(); ++end) {
    if (end < aligned.heard.size() && !aligned.is_used[end]) continue;
    if (const auto part = aligned.heard.subspan(begin, end - begin);
        part.size() >= kLeastExtraSpeech) {
      reports.push_back(fmt::format("the speech from {:.1f} s to {:.1f} s is not in {}: {}",
                                    part.front().start, part.back().end, aligned.script.name,
                                    quotation(part)));
    }
    begin = end + 1;
  }
  return reports;
}

/// Subtitles have long gaps of their own, so only one that has grown counts.
std::vector<std::string> interludes(const AlignedScript& aligned) {
  std::vector<std::string> reports;
  const auto& lines = aligned.script.lines;
  std::vector<std::pair<double, double>> sounds;
  sounds.reserve(aligned.heard.size());
  for (const Unit& unit : aligned.heard) sounds.emplace_back(unit.start, unit.end);
  std::ranges::sort(sounds);
  for (size_t i = 1, line = 0; i < sounds.size(); ++i) {
    const double start = sounds[i - 1].second;
    const double end = sounds[i].first;
    if (end - start < kLongInterlude) continue;
    while (line + 1 < lines.size() &&
           (!aligned.lines[line].is_heard || aligned.segments[line].end < end))
      ++line;
    size_t before = line;
    while (before > 0 && !aligned.lines[--before].is_heard) continue;
    const double written = lines[line].start.value_or(0) - lines[before].start.value_or(0);
    if (written > 0 &&
        aligned.segments[line].start - aligned.segments[before].start - 1.05 * written <
            kLongInterlude)
      continue;
    reports.push_back(
        fmt::format("no words were heard from {:.1f} s to {:.1f} s, before line {} of {}", start,
                    end, lines[line].number, aligned.script.name));
  }
  return reports;
}

}  // namespace

void report_alignment(const AlignedScript& aligned, const WarningHandler& warn) {
  for (const auto find : {unspoken_text, unwritten_speech, interludes}) {
    const std::vector<std::string> reports = find(aligned);
    for (size_t i = 0; i < std::min(kMostReports, reports.size()); ++i) warn(reports[i]);
    if (reports.size() > kMostReports)
      warn(fmt::format("and so in {} more places", reports.size() - kMostReports));
  }
}

}  // namespace melisma
