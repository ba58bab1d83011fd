// Finding the audio files of folders.
#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <set>

#include "melisma/audio.h"

namespace melisma {
namespace {

namespace fs = std::filesystem;

constexpr auto kMediaExtensions = std::to_array<const char*>(
    {".3g2",  ".3ga", ".3gp", ".aac",  ".ac3",  ".aif",  ".aifc", ".aiff", ".amr", ".ape",  ".asf",
     ".au",   ".avi", ".awb", ".bwf",  ".caf",  ".dts",  ".eac3", ".flac", ".flv", ".gsm",  ".m2ts",
     ".m4a",  ".m4b", ".m4v", ".mka",  ".mkv",  ".mov",  ".mp2",  ".mp3",  ".mp4", ".mpeg", ".mpg",
     ".mpga", ".mts", ".mxf", ".oga",  ".ogg",  ".ogv",  ".opus", ".rf64", ".sph", ".spx",  ".ts",
     ".vob",  ".w64", ".wav", ".wave", ".weba", ".webm", ".wma",  ".wmv",  ".wv"});

bool has_media_extension(const fs::path& path) {
  return std::ranges::any_of(kMediaExtensions, [extension = path.extension()](const char* known) {
    return strcasecmp(extension.c_str(), known) == 0;
  });
}

class FileSearch {
 public:
  explicit FileSearch(const WarningHandler& report) : report_(report) {}

  void add_argument(const fs::path& path) {
    if (path == "-") return add_file({path, "stdin"});
    std::error_code failure;
    const fs::file_status status = fs::status(path, failure);
    if (failure) return report(path, failure.message());
    if (!fs::is_directory(status)) return add_file({path, path.filename()});

    const int64_t before = findings_;
    add_folder(path, {});
    if (findings_ == before) report(path, "no audio or video files in this folder");
  }

  std::vector<AudioFile> take() { return std::move(inputs_); }

 private:
  void report(const fs::path& path, const std::string& cause) {
    ++findings_;
    if (report_) report_(fmt::format("{}: {}", path.empty() ? "''" : path.string(), cause));
  }

  // Links to one file under different names are different inputs: each name gets its result.
  void add_file(AudioFile input) {
    ++findings_;
    const fs::path place =
        input.is_stdin()
            ? input.path
            : fs::canonical(fs::absolute(input.path).parent_path()) / input.path.filename();
    if (seen_.insert(place).second) inputs_.push_back(std::move(input));
  }

  void add_folder(const fs::path& folder, const fs::path& relative) {
    std::error_code failure;
    const fs::path real = fs::canonical(folder, failure);
    if (!failure && !open_folders_.insert(real).second) return;  // A link that leads back up.

    std::set<fs::path> names;
    for (fs::directory_iterator entry(folder, failure), end; entry != end;
         entry.increment(failure)) {
      names.insert(entry->path().filename());
    }
    if (failure) report(folder, failure.message());
    for (const fs::path& name : names) {
      if (!name.string().starts_with('.')) add_entry(folder / name, relative / name);
    }
    open_folders_.erase(real);
  }

  void add_entry(const fs::path& path, const fs::path& relative) {
    std::error_code failure;
    const fs::file_status status = fs::status(path, failure);
    if (fs::is_directory(status)) return add_folder(path, relative);
    if (!has_media_extension(path)) return;
    if (failure) report(path, failure.message());
    if (fs::is_regular_file(status)) add_file({path, relative});  // A pipe might wait for ever.
  }

  const WarningHandler& report_;
  std::vector<AudioFile> inputs_;
  std::set<fs::path> seen_;
  std::set<fs::path> open_folders_;
  int64_t findings_ = 0;  // Files, repeated or not, and failures.
};

}  // namespace

std::vector<AudioFile> find_audio_files(const std::vector<fs::path>& paths,
                                        const WarningHandler& report) {
  FileSearch search(report);
  for (const fs::path& path : paths) search.add_argument(path);
  return search.take();
}

}  // namespace melisma
