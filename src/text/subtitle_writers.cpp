#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

#include "text/letters.h"
#include "text/markup.h"
#include "text/subtitle.h"
#include "text/writers.h"

namespace melisma {
namespace {

std::string escaped(AppendText append, std::string_view text) {
  std::string out;
  append(out, text);
  return out;
}

/// A word's start, within its cue.
int64_t start_of(const PlacedWord& word, const Subtitle& subtitle) {
  return std::clamp(word.start, subtitle.start, std::max(subtitle.start, subtitle.end));
}

std::string render(const Subtitle& subtitle, AppendText append,
                   const PlacedWord* underlined = nullptr) {
  std::string text;
  for (const PlacedWord& word : subtitle.words) {
    if (word.after_line_break) text += '\n';
    if (&word != underlined) {
      append(text, word.text);
      continue;
    }
    const std::string_view letters = strip_start(word.text);
    text.append(word.text, 0, word.text.size() - letters.size());
    text += "<u>";
    append(text, letters);
    text += "</u>";
  }
  return text;
}

/// Gives `emit` the lines, with no arrow, which would be taken for times.
void for_each_safe_line(std::string_view text, const auto& emit) {
  for (const std::string_view written : lines_of(text)) {
    std::string line = on_one_line(written);
    for (size_t at = 0; (at = line.find("-->", at)) != std::string::npos;)
      line.insert(at + 2, "\u2060");
    emit(line);
  }
}

/// In its own format it keeps all its tags, and in the other those that both have.
std::string render_markup(const WrittenCue& cue, std::string_view format, AppendText append) {
  std::string text;
  for_each_safe_line(cue.markup, [&](const std::string& written) {
    std::string line;
    for (const auto& [is_tag, piece] : parse_markup(written, cue.format)) {
      const std::u32string name = is_tag && piece[0] == '<' ? letters_of(piece) : U"";
      if (!is_tag) append(line, piece);
      if (name == U"i" || name == U"b" || name == U"u")
        line += with_initial(LetterCase::lower, piece);
    }
    if (cue.format == format) line = written;
    if (!strip(line).empty()) text += (text.empty() ? "" : "\n") + line;
  });
  return text;
}

/// A cue of SRT or WebVTT.
struct MarkedCue {
  int64_t start;
  int64_t end;
  std::string text;
  const Subtitle* subtitle;
};

/// One for each word, and for each pause.
void add_highlights(const Subtitle& subtitle, AppendText append, std::vector<MarkedCue>& cues) {
  int64_t shown_until = subtitle.start;
  for (const PlacedWord& word : subtitle.words) {
    const int64_t start = start_of(word, subtitle);
    const int64_t end = std::max(start, std::min(word.end, subtitle.end));
    if (start == end && word.start != word.end) continue;  // It lies outside the cue.
    if (start != shown_until)
      cues.push_back({shown_until, start, render(subtitle, append), &subtitle});
    cues.push_back({start, end, render(subtitle, append, &word), &subtitle});
    shown_until = end;
  }
  if (shown_until < subtitle.end)
    cues.push_back({shown_until, subtitle.end, render(subtitle, append), &subtitle});
}

std::vector<MarkedCue> marked_cues(std::span<const Subtitle> subtitles, bool highlights,
                                   std::string_view format, AppendText append) {
  std::vector<MarkedCue> cues;
  for (const Subtitle& subtitle : subtitles) {
    if (highlights && !subtitle.words.empty()) {
      add_highlights(subtitle, append, cues);
    } else {
      cues.push_back({subtitle.start, subtitle.end,
                      subtitle.cue != nullptr ? render_markup(*subtitle.cue, format, append)
                                              : render(subtitle, append),
                      &subtitle});
    }
  }
  const auto overlap = [](const Subtitle& one, const Subtitle& next) {
    return next.start < one.end;
  };
  if (highlights && std::ranges::adjacent_find(subtitles, overlap) != subtitles.end())
    std::ranges::stable_sort(cues, {}, &MarkedCue::start);
  return cues;
}

const WrittenCue* cue_in(std::string_view format, const Subtitle& subtitle) {
  return subtitle.cue != nullptr && subtitle.cue->format == format ? subtitle.cue : nullptr;
}

std::string settings_of(const WrittenCue* cue) {
  std::string settings;
  if (cue != nullptr)
    for_each_safe_line(cue->settings, [&](const std::string& line) { settings += ' ' + line; });
  return settings;
}

void write_srt(std::span<const Subtitle> subtitles, bool highlights, const TextSink& sink) {
  int64_t number = 0;
  for (const auto& [start, end, text, subtitle] :
       marked_cues(subtitles, highlights, "srt", append_srt_text)) {
    sink(fmt::format("{}\n{} --> {}{}\n{}{}\n\n", ++number, format_time(start, ','),
                     format_time(end, ','), settings_of(cue_in("srt", *subtitle)),
                     escaped(append_srt_text, label_of(subtitle->speaker)), text));
  }
}

/// What stood before a cue: blocks, each with its blank line, and then the cue's own name.
std::pair<std::string, std::string> head_of(const WrittenCue& cue) {
  std::string blocks;
  std::string name;
  for_each_safe_line(cue.head, [&](const std::string& line) {
    name += line + '\n';
    if (line.empty()) blocks += std::exchange(name, {});
  });
  return {blocks, name};
}

void write_vtt(const Transcript& transcript, std::span<const Subtitle> subtitles, bool highlights,
               const TextSink& sink) {
  const auto time_of = [](int64_t milliseconds) {
    const std::string time = format_time(milliseconds);
    return time.starts_with("00:") ? time.substr(3) : time;
  };
  // The header and the styles came before the first cue, which may not have been spoken.
  const WrittenCue* first = transcript.segments.empty() || !transcript.segments[0].cue
                                ? nullptr
                                : &*transcript.segments[0].cue;
  const std::string header =
      first != nullptr && first->format == "vtt" ? head_of(*first).first : "";
  sink(header.starts_with("WEBVTT") ? header : "WEBVTT\n\n" + header);
  for (const auto& [start, end, text, subtitle] :
       marked_cues(subtitles, highlights, "vtt", append_vtt_text)) {
    const WrittenCue* cue = cue_in("vtt", *subtitle);
    if (cue != nullptr && start == subtitle->start) {
      const auto [blocks, name] = head_of(*cue);
      sink(cue == first ? name : blocks + name);
    }
    const bool needs_voice = !subtitle->speaker.empty() && text.find("<v") == std::string::npos;
    const std::string tag =
        needs_voice ? "<v " + escaped(append_vtt_text, tidy(subtitle->speaker)) + '>' : "";
    sink(fmt::format("{} --> {}{}\n{}{}\n\n", time_of(start), time_of(end), settings_of(cue), tag,
                     text));
  }
}

/// A line has no end, so an empty one clears it before a pause.
void write_lrc(const Transcript& transcript, std::span<const Subtitle> subtitles, bool highlights,
               const TextSink& sink) {
  constexpr int64_t kShortestClearing = 1000;
  if (!transcript.segments.empty() && transcript.segments[0].cue) {
    for (const std::string_view line : lines_of(transcript.segments[0].cue->head)) {
      if (is_lrc_heading(line)) sink(on_one_line(line) + '\n');
    }
  }
  for (size_t i = 0; i < subtitles.size(); ++i) {
    const Subtitle& subtitle = subtitles[i];
    std::string line = '[' + format_lrc_time(subtitle.start) + ']';
    append_lrc_text(line, label_of(subtitle.speaker));
    const WrittenCue* cue = highlights ? nullptr : cue_in("lrc", subtitle);
    if (cue != nullptr) line += on_one_line(cue->markup);
    for (const PlacedWord& word : cue != nullptr ? std::span<const PlacedWord>() : subtitle.words) {
      const std::string_view letters = strip_start(word.text);
      line.append(word.text, 0, word.text.size() - letters.size());
      if (word.after_line_break &&
          !(is_unspaced(last_character(line)) && is_unspaced(first_character(letters))))
        line += ' ';
      if (highlights) line += '<' + format_lrc_time(start_of(word, subtitle)) + '>';
      append_lrc_text(line, letters);
    }
    sink(line + '\n');
    if (i + 1 == subtitles.size() || subtitles[i + 1].start - subtitle.end >= kShortestClearing)
      sink('[' + format_lrc_time(subtitle.end) + "]\n");
  }
}

/// Words turn from white to yellow as they are spoken.
void write_ass(std::span<const Subtitle> subtitles, const TextSink& sink) {
  sink(
      "[Script Info]\nScriptType: v4.00+\nPlayResX: 1920\nPlayResY: 1080\nWrapStyle: 0\n"
      "ScaledBorderAndShadow: yes\n\n"
      "[V4+ Styles]\nFormat: Name, Fontname, Fontsize, PrimaryColour, SecondaryColour, "
      "OutlineColour, "
      "BackColour, Bold, Italic, Underline, StrikeOut, ScaleX, ScaleY, Spacing, Angle, "
      "BorderStyle, "
      "Outline, Shadow, Alignment, MarginL, MarginR, MarginV, Encoding\n"
      "Style: "
      "Default,Arial,64,&H0000FFFF,&H00FFFFFF,&H00000000,&H80000000,0,0,0,0,100,100,0,0,1,3,1,2,"
      "60,60,54,1\n\n"
      "[Events]\nFormat: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, "
      "Text\n");
  const auto time_of = [](int64_t hundredths) {
    const std::string time = format_time(hundredths * 10);
    return time.substr(time[0] == '0' ? 1 : 0, time.size() - (time[0] == '0' ? 2 : 1));
  };
  for (const Subtitle& subtitle : subtitles) {
    std::string name;
    for (const char byte : tidy(subtitle.speaker))
      name += byte == ',' ? "\u201a" : std::string(1, byte);
    std::string line = fmt::format("Dialogue: 0,{},{},Default,{},0,0,0,,",
                                   time_of(subtitle.start / 10), time_of(subtitle.end / 10), name);
    append_ass_text(line, label_of(subtitle.speaker));
    // A word's tag gives the hundredths of a second until the next is lit.
    int64_t lit = subtitle.start / 10;
    const auto wait_until = [&](int64_t time) {
      line += fmt::format("{{\\k{}}}", std::max<int64_t>(0, time / 10 - lit));
      lit = std::max(lit, time / 10);
    };
    const std::vector<PlacedWord>& words = subtitle.words;
    if (!words.empty() && start_of(words[0], subtitle) / 10 > lit)
      wait_until(start_of(words[0], subtitle));
    for (size_t i = 0; i < words.size(); ++i) {
      if (words[i].after_line_break) line += "\\N";
      wait_until(i + 1 < words.size() ? start_of(words[i + 1], subtitle)
                                      : std::min(words[i].end, subtitle.end));
      append_ass_text(line, words[i].text);
    }
    sink(line + '\n');
  }
}

}  // namespace

void write_subtitles(const Transcript& transcript, Format format, const WriterOptions& options,
                     const TextSink& sink) {
  const bool highlights = options.highlight_words;
  const std::vector<Subtitle> subtitles =
      make_subtitles(transcript, options,
                     {.shows_speakers = format != Format::vtt,
                      .marks_words = highlights || format == Format::ass});
  if (format == Format::srt) write_srt(subtitles, highlights, sink);
  if (format == Format::vtt) write_vtt(transcript, subtitles, highlights, sink);
  if (format == Format::lrc) write_lrc(transcript, subtitles, highlights, sink);
  if (format == Format::ass) write_ass(subtitles, sink);
}

}  // namespace melisma
