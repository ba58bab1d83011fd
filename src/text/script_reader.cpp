// Plain text, SRT, WebVTT and LRC as the lines of a script.
#include <algorithm>
#include <array>
#include <charconv>
#include <span>
#include <utility>

#include "core/fail.h"
#include "melisma/script.h"
#include "melisma/text.h"
#include "text/decoding.h"
#include "text/letters.h"
#include "text/markup.h"

namespace melisma {
namespace {

constexpr size_t kMostRepeats = 64;

struct CueTimes {
  double start;
  double end;
  std::string_view settings;
};

std::optional<CueTimes> cue_times_in(std::string_view line) {
  const std::optional<double> start = take_clock_time(line);
  line = strip_start(line);
  if (!start || !line.starts_with("-->")) return {};
  line = strip_start(line.substr(3));
  const std::optional<double> end = take_clock_time(line);
  if (!end || (!line.empty() && strip_start(line) == line)) return {};
  return CueTimes{*start, *end, strip(line)};
}

/// Whether it was meant as a cue's times.
bool looks_like_times(std::string_view line) {
  const auto colons = std::ranges::count(line, ':');
  if (colons > 0 && line.find("-->") != std::string_view::npos) return letters_of(line).size() < 24;
  return colons >= 2 && take_clock_time(line) &&
         letters_of(line).find_first_not_of(U"0123456789") == std::u32string::npos &&
         line.find(':') != std::string_view::npos;
}

std::optional<int64_t> cue_number_in(std::string_view line) {
  int64_t number = 0;
  const auto [end, failure] = std::from_chars(line.data(), line.data() + line.size(), number);
  return failure == std::errc() && end == line.data() + line.size() ? std::optional(number)
                                                                    : std::nullopt;
}

std::optional<double> take_lrc_time(std::string_view& line) {
  std::string_view rest = line.substr(std::min<size_t>(1, line.size()));
  const std::optional<double> time = line.starts_with('[') ? take_clock_time(rest) : std::nullopt;
  if (!time || !rest.starts_with(']')) return {};
  line = rest.substr(1);
  return time;
}

class ScriptReader {
 public:
  ScriptReader(std::string_view text, const std::string& name)
      : lines_(lines_of(text)), script_{name, {}} {
    for (std::string_view& line : lines_) {
      if (line.starts_with("\ufeff")) line.remove_prefix(3);  // Where files were joined.
      line = strip(line);
    }
  }

  Script read() && {
    const auto first =
        std::ranges::find_if(lines_, [](std::string_view line) { return !line.empty(); });
    const auto has_arrow = [](std::string_view line) { return cue_times_in(line).has_value(); };
    const auto has_stamp = [](std::string_view line) { return take_lrc_time(line).has_value(); };
    const std::u32string extension =
        letters_of(std::filesystem::path(script_.name).extension().string());
    if (first != lines_.end() && first->starts_with("WEBVTT")) {
      read_vtt();
    } else if (extension == U"srt" || extension == U"vtt" ||
               std::ranges::any_of(lines_, has_arrow)) {
      read_srt();
    } else if (extension == U"lrc" ||
               (first != lines_.end() &&
                (has_stamp(*first) ||
                 (is_lrc_heading(*first) && std::ranges::any_of(lines_, has_stamp))))) {
      read_lrc();
    } else {
      for (size_t i = 0; i < lines_.size(); ++i) {
        std::string text(strip(on_one_line(lines_[i])));
        if (!text.empty()) script_.lines.push_back({std::move(text), static_cast<int64_t>(i) + 1});
      }
    }
    for (ScriptLine& line : script_.lines) {
      if (line.cue) line.text = plain_text(*line.cue);
    }
    if (std::ranges::all_of(script_.lines,
                            [](const ScriptLine& line) { return letters_of(line.text).empty(); }))
      fail(ErrorKind::text, "{}: has no words", script_.name);
    return std::move(script_);
  }

 private:
  [[noreturn]] void reject(size_t index, std::string_view cause) const {
    constexpr size_t kShown = 60;
    fail(ErrorKind::text, "{}: line {}: {}: '{}'", script_.name, index + 1, cause,
         on_one_line(lines_[index].substr(0, kShown)));
  }

  /// Of the first line from `index` on that is not blank; the number of lines if there is none.
  size_t next_filled(size_t index) const {
    while (index < lines_.size() && lines_[index].empty()) ++index;
    return index;
  }

  bool has_times(size_t index) const {
    return index < lines_.size() &&
           (cue_times_in(lines_[index]) || looks_like_times(lines_[index]));
  }

  void open_cue(size_t index, const char* format) {
    const std::optional<CueTimes> times = cue_times_in(lines_[index]);
    if (!times) reject(index, "expected times such as 00:01:02,500 --> 00:01:04,000");
    if (times->end < times->start) reject(index, "the cue ends before it starts");
    script_.lines.push_back({{},
                             static_cast<int64_t>(index) + 1,
                             times->start,
                             times->end,
                             WrittenCue{format, {}, {}, std::string(times->settings)}});
  }

  void add_to_cue(size_t index) {
    if (script_.lines.empty()) reject(index, "expected a cue's number or times");
    std::string& markup = script_.lines.back().cue->markup;
    markup.append(markup.empty() ? "" : "\n").append(lines_[index]);
  }

  void read_srt() {
    std::optional<int64_t> expected = 1;  // The next cue's number, while cues have them.
    bool is_numbered = false;
    for (size_t i = next_filled(0); i < lines_.size(); i = next_filled(i + 1)) {
      const std::optional<int64_t> number = cue_number_in(lines_[i]);
      const bool is_open = !script_.lines.empty() && script_.lines.back().cue->markup.empty();
      const bool is_due = number && number == expected && !is_open;
      if (number && (has_times(i + 1) || (is_due && has_times(next_filled(i + 1))))) {
        expected = std::min(*number, INT64_MAX - 1) + 1;
        is_numbered = true;
      } else if (has_times(i)) {
        open_cue(i, "srt");
        if (!std::exchange(is_numbered, false)) expected.reset();
      } else if (is_due && (i == 0 || lines_[i - 1].empty())) {
        reject(next_filled(i + 1) < lines_.size() ? next_filled(i + 1) : i,
               fmt::format("expected the times of cue {}", *number));
      } else {
        add_to_cue(i);
      }
    }
  }

  void read_vtt() {
    std::string head;
    for (size_t i = next_filled(0); i < lines_.size(); i = next_filled(i + 1)) {
      const bool opens_block = i == 0 || lines_[i - 1].empty();
      const auto is_block = [&](std::string_view word) {
        return opens_block && lines_[i].substr(0, lines_[i].find_first_of(" \t")) == word;
      };
      const bool is_name =
          opens_block && !has_times(i) &&
          (has_times(i + 1) || (cue_number_in(lines_[i]) == std::ssize(script_.lines) + 1 &&
                                has_times(next_filled(i + 1))));
      if (std::ranges::any_of(std::array{"WEBVTT", "NOTE", "STYLE", "REGION"}, is_block)) {
        head.append(lines_[i]) += '\n';
        for (; i + 1 < lines_.size() && !lines_[i + 1].empty() && !cue_times_in(lines_[i + 1]); ++i)
          head.append(lines_[i + 1]) += '\n';
        head += '\n';
      } else if (is_name) {
        head.append(lines_[i]) += '\n';
      } else if (has_times(i)) {
        open_cue(i, "vtt");
        script_.lines.back().cue->head = std::exchange(head, {});
      } else {
        add_to_cue(i);
      }
    }
    // Notes at the very end come before the last cue instead, and after any header.
    if (script_.lines.empty()) return;
    std::string& last = script_.lines.back().cue->head;
    const size_t blocks = last.rfind("\n\n");
    last.insert(blocks == std::string::npos ? 0 : blocks + 2, head);
  }

  void read_lrc() {
    std::string head;
    size_t bytes = 0;
    for (size_t i = next_filled(0); i < lines_.size(); i = next_filled(i + 1)) {
      std::string_view line = lines_[i];
      if (is_lrc_heading(line)) {
        if (!line.starts_with("[offset:")) head.append(line) += '\n';
        continue;
      }
      std::vector<double> starts;
      while (const std::optional<double> start = take_lrc_time(line)) starts.push_back(*start);
      if (starts.empty()) reject(i, "expected a time such as [01:02.50]");
      bytes += starts.size() * line.size();
      if (starts.size() > kMostRepeats || bytes > Script::kMaxBytes)
        reject(i, "the line is repeated too often");
      if (line = strip(line); line.empty()) continue;
      for (const double start : starts)
        script_.lines.push_back(
            {{}, static_cast<int64_t>(i) + 1, start, {}, WrittenCue{"lrc", std::string(line)}});
    }
    std::ranges::stable_sort(script_.lines, {}, &ScriptLine::start);
    if (!script_.lines.empty()) script_.lines[0].cue->head = head;
  }

  std::vector<std::string_view> lines_;  // Stripped.
  Script script_;
};

}  // namespace

Script parse_script(std::string_view bytes, const std::string& name, const std::string& encoding,
                    const WarningHandler& warn) {
  if (bytes.size() > Script::kMaxBytes)
    fail(ErrorKind::text, "{}: is over the limit of {} MiB", name, Script::kMaxBytes >> 20);
  const std::string text = decode_text(bytes, name, encoding, warn);
  return ScriptReader(text, name).read();
}

}  // namespace melisma
