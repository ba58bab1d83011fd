#include "io/audio/track_choice.h"

#include <algorithm>
#include <charconv>

#include "core/fail.h"
#include "io/audio/hop_levels.h"
#include "io/audio/piece_reader.h"
#include "io/audio/track_names.h"

namespace melisma::io {
namespace {

/// Each takes a pass over the file, and the memory of its look-ahead.
constexpr size_t kMaxTracksRead = 64;

std::string tag_of(const AVStream& stream, const char* key) {
  const AVDictionaryEntry* entry = av_dict_get(stream.metadata, key, nullptr, 0);
  return entry ? entry->value : "";
}

std::vector<Track> list_tracks(const Container& container) {
  std::vector<Track> tracks;
  for (const AVStream* stream : container.streams()) {
    if (!is_audio(*stream)) continue;
    Track track{static_cast<int>(tracks.size()), stream->index, tag_of(*stream, "language"),
                tag_of(*stream, "title")};
    if (track.language == "und") track.language.clear();
    if (track.title.empty()) track.title = tag_of(*stream, "name");  // As MP4 has it.
    tracks.push_back(std::move(track));
  }
  return tracks;
}

/// Best first, as the ffmpeg program ranks them, and so openai/whisper.
std::vector<Track> ranked(std::vector<Track> tracks, const Container& container) {
  std::ranges::stable_sort(tracks, std::greater(), [&](const Track& track) {
    const AVStream& stream = *container.streams()[track.stream_index];
    return std::pair((stream.disposition & AV_DISPOSITION_DEFAULT) != 0,
                     stream.codecpar->ch_layout.nb_channels);
  });
  return tracks;
}

std::unique_ptr<Container> open_container(InputFile& file) {
  auto container = std::make_unique<Container>(file);
  container->find_parameters();
  return container;
}

TimedFrames open_track(InputFile& file, const Track& track) {
  return TimedFrames(Demuxer(open_container(file), track.stream_index));
}

/// Reads until it has heard something, which is seldom more than a second or two.
bool has_sound(InputFile& file, const Track& track) {
  // Decibels. Even shaped dither is under the first; faint speech is told by its syllables.
  constexpr float kAudibleLevel = -60;
  constexpr float kFaintestSpeech = -90;
  constexpr float kSyllableRise = 12;
  constexpr int kMinHops = hops_in(0.3);  // More than a click.
  constexpr size_t kJudgedHops = hops_in(10);
  try {
    PieceReader pieces(open_track(file, track), {}, {});
    Levels levels;
    while (const std::optional<Piece> piece = pieces.next()) {
      for (int64_t i = 0; i + kHop <= piece->size(); i += kHop) {
        levels.push_back(level_of(&piece->mix[i]));
      }
      if (levels.size() > kJudgedHops) levels.erase(levels.begin(), levels.end() - kJudgedHops);
      const auto is_audible = [&](float level) { return level > kAudibleLevel; };
      if (std::ranges::count_if(levels, is_audible) >= kMinHops ||
          count_of(find_lively(levels, kSyllableRise, kFaintestSpeech)) >= kMinHops) {
        return true;
      }
    }
  } catch (const Error&) {  // It is reported if no other track is better.
    return false;
  }
  return false;
}

/// The first with sound, or else the first.
Track first_with_sound(InputFile& file, const std::vector<Track>& tracks) {
  if (tracks.size() == 1) return tracks[0];
  const std::span tried(tracks.data(), std::min(tracks.size(), kMaxTracksRead));
  const auto found =
      std::ranges::find_if(tried, [&](const Track& track) { return has_sound(file, track); });
  return found == tried.end() ? tracks[0] : *found;
}

/// Those that fit a number or a language best, in their order.
std::vector<Track> matching(std::vector<Track> tracks, const std::string& request) {
  int number = -1;
  const char* end = request.data() + request.size();
  const bool is_number = std::from_chars(request.data(), end, number).ptr == end;
  const auto fit = [&](const Track& track) {
    return is_number ? int{track.number == number} : match_language(request, track.language);
  };
  int best = 1;
  for (const Track& track : tracks) best = std::max(best, fit(track));
  std::erase_if(tracks, [&](const Track& track) { return fit(track) < best; });
  return tracks;
}

std::vector<OpenTrack> open_all(InputFile& file, const std::vector<Track>& tracks,
                                const WarningHandler& warn) {
  if (tracks.size() > kMaxTracksRead) {
    fail(ErrorKind::audio, "{}: has {} audio tracks; at most {} can be read together", file.name(),
         tracks.size(), kMaxTracksRead);
  }
  std::vector<OpenTrack> opened;
  opened.reserve(tracks.size());
  std::vector<std::string> failures;
  for (const Track& track : tracks) {
    try {
      opened.push_back({track.number, open_track(file, track)});
    } catch (const Error& error) {
      failures.push_back(fmt::format("{} (audio track {})", error.what(), track.number));
    }
  }
  if (opened.empty()) throw Error(ErrorKind::audio, failures[0]);
  if (warn) std::ranges::for_each(failures, warn);
  return opened;
}

std::string notice_of_unread(std::vector<Track> tracks, const Track& read, const Track& preferred) {
  tracks.erase(tracks.begin() + read.number);
  const std::string reason =
      read.number == preferred.number
          ? ""
          : fmt::format(", since track {} is silent or unreadable", preferred.number);
  return fmt::format(
      "only audio track {} is read{}; choose with --audio-track, which can be {} or all",
      describe({&read, 1}), reason, describe(tracks));
}

}  // namespace

std::vector<OpenTrack> open_tracks(InputFile& file, const std::string& request,
                                   const WarningHandler& warn) {
  std::unique_ptr<Container> container = open_container(file);
  const std::vector<Track> tracks = list_tracks(*container);
  if (tracks.empty()) fail(ErrorKind::audio, "{}: has no audio stream", file.name());
  if (request == "all" && tracks.size() > 1) return open_all(file, tracks, warn);

  std::vector<Track> candidates = ranked(tracks, *container);
  if (!request.empty() && request != "all") candidates = matching(candidates, request);
  if (candidates.empty()) {
    fail(ErrorKind::audio, "{}: has no audio track '{}'; it has {}", file.name(),
         printable(request), describe(tracks));
  }
  const Track track = first_with_sound(file, candidates);
  std::vector<OpenTrack> opened;
  opened.push_back({{}, TimedFrames(Demuxer(std::move(container), track.stream_index))});
  file.stop_keeping();
  if (request.empty() && tracks.size() > 1 && warn) {
    warn(fmt::format("{}: {}", file.name(), notice_of_unread(tracks, track, candidates[0])));
  }
  return opened;
}

}  // namespace melisma::io
