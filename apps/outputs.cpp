#include "outputs.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <utility>

#include "core/fail.h"

namespace melisma::cli {
namespace {

namespace fs = std::filesystem;

// In ASCII lower case: some file systems cannot tell names apart by case.
std::string fold_case(std::string name) {
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter & 0xff));
  return name;
}

// The name of an input's results. It starts as `talk` and grows only as far as it must: to
// `talk.mp3`, then `monday/talk.mp3`, and at last `monday/talk.mp3-2`.
struct Name {
  fs::path above;  // The absolute folders of the input that are not yet part of the name.
  fs::path stem;
  std::string unused_extension;

  explicit Name(const AudioFile& input)
      : above(fs::absolute(input.path).lexically_normal()),
        stem(input.relative.parent_path() / input.relative.stem()),
        unused_extension(input.relative.extension().string()) {
    for (auto depth = std::ranges::distance(input.relative); depth > 0; --depth) {
      above = above.parent_path();
    }
  }

  void add_extension() { stem += std::exchange(unused_extension, {}); }

  void add_folder() {
    stem = above.filename() / stem;
    above = above.parent_path();
  }
};

// Changes at least one of several names that are equal but for case.
void tell_apart(std::vector<Name*>& names) {
  const auto differ = [&](const auto& property) {
    return std::ranges::any_of(names,
                               [&](Name* name) { return property(name) != property(names[0]); });
  };
  if (differ([](Name* name) { return fold_case(name->unused_extension); })) {
    for (Name* name : names) name->add_extension();
  } else if (differ([](Name* name) { return name->above; })) {
    for (Name* name : names) name->add_folder();
  } else {
    std::ranges::sort(names, {}, [](Name* name) {
      return std::pair(name->stem.string(), name->unused_extension);
    });
    for (size_t index = 1; index < names.size(); ++index) {
      names[index]->stem += fmt::format("-{}", index + 1);
    }
  }
}

bool separate_equal_names(std::vector<Name>& names) {
  std::map<std::string, std::vector<Name*>> groups;
  for (Name& name : names) groups[fold_case(name.stem.string())].push_back(&name);
  for (auto& [text, group] : groups) {
    if (group.size() > 1) tell_apart(group);
  }
  return groups.size() < names.size();
}

// With links followed. A path that cannot be followed leads to no input, and stays as it is.
fs::path real_path(const fs::path& path) {
  std::error_code failure;
  fs::path real = fs::canonical(path, failure);
  return failure ? path : real;
}

bool move_off_inputs(std::vector<Name>& names, const std::set<fs::path>& inputs,
                     const OutputChoice& output) {
  bool moved = false;
  for (Name& name : names) {
    const Job job{{}, output.folder / name.stem};
    const auto is_input = [&](Format format) {
      return inputs.contains(real_path(job.result(format)));
    };
    if (std::ranges::none_of(output.formats, is_input)) continue;
    if (name.unused_extension.empty()) name.unused_extension = "-2";
    name.add_extension();
    moved = true;
  }
  return moved;
}

void make_folder(const fs::path& folder) {
  std::error_code failure;
  fs::create_directories(folder, failure);
  if (failure) {
    fail(ErrorKind::output, "cannot make the folder {}: {}", folder.string(), failure.message());
  }
}

}  // namespace

fs::path Job::result(Format format) const {
  return fmt::format("{}.{}", stem.string(), kFormatNames[static_cast<size_t>(format)]);
}

std::vector<Job> plan_jobs(std::vector<AudioFile> inputs, const OutputChoice& output) {
  std::vector<Name> names(inputs.begin(), inputs.end());
  std::set<fs::path> real_inputs;
  for (const AudioFile& input : inputs) real_inputs.insert(real_path(input.path));
  real_inputs.insert(real_path(output.script));
  while (separate_equal_names(names) || move_off_inputs(names, real_inputs, output)) {
  }

  std::vector<Job> jobs;
  for (size_t index = 0; index < inputs.size(); ++index) {
    jobs.push_back({std::move(inputs[index]), output.folder / names[index].stem});
  }
  return jobs;
}

void prepare_folders(const std::vector<Job>& jobs, const OutputChoice& output) {
  if (output.formats.empty()) return;
  make_folder(output.folder);
  std::set<fs::path> tried;
  for (const Job& job : jobs) {
    const fs::path result = job.result(output.formats[0]);
    fs::path folder = result.parent_path();
    std::error_code unreadable;
    while (folder.has_parent_path() && !fs::exists(folder, unreadable)) {
      folder = folder.parent_path();
    }
    if (tried.insert(folder).second) require_writable(folder / result.filename());
  }
}

bool is_up_to_date(const Job& job, const OutputChoice& output) {
  std::error_code absent;
  fs::file_time_type changed = fs::file_time_type::min();
  for (const fs::path& input : {job.input.path, output.script}) {
    if (input != "-" && fs::is_regular_file(input, absent))
      changed = std::max(changed, fs::last_write_time(input, absent));
  }
  return std::ranges::all_of(output.formats, [&](Format format) {
    const fs::path result = job.result(format);
    return fs::is_regular_file(result, absent) && fs::last_write_time(result, absent) >= changed;
  });
}

void write_results(const Job& job, const Transcript& transcript, const OutputChoice& output,
                   WriterOptions options, Console& console) {
  // Each format of subtitles would say much the same.
  options.on_warning = [&, is_first = true](const std::string& line) mutable {
    if (std::exchange(is_first, false))
      console.warning(fmt::format("{}: {}", job.input.name(), line));
  };
  for (const Format format : output.formats) {
    const fs::path path = job.result(format);
    make_folder(path.parent_path());
    write_transcript(transcript, format, path, options);
  }
}

}  // namespace melisma::cli
