#pragma once

#include <filesystem>
#include <vector>

#include "console.h"
#include "melisma/audio.h"
#include "melisma/writers.h"

namespace melisma::cli {

struct OutputChoice {
  std::filesystem::path folder;
  std::vector<Format> formats;        ///< None writes no files.
  std::filesystem::path script = {};  ///< An input too, if there is one.
};

/// An input, and where its results go.
struct Job {
  AudioFile input;
  std::filesystem::path stem;  ///< Lacks only the format's extension.

  std::filesystem::path result(Format format) const;
};

/// Names the results so that no two share a file and none replaces an input. The names depend on
/// the set of inputs but not on their order, nor on which results exist, so a job can be resumed.
std::vector<Job> plan_jobs(std::vector<AudioFile> inputs, const OutputChoice& output);

/// Makes the output folder, and throws Error (output) unless files can be made in it and in those
/// of its subfolders that the jobs need and that exist.
void prepare_folders(const std::vector<Job>& jobs, const OutputChoice& output);

/// Whether every result exists, and no input that is a file has changed since.
bool is_up_to_date(const Job& job, const OutputChoice& output);

void write_results(const Job& job, const Transcript& transcript, const OutputChoice& output,
                   WriterOptions options, Console& console);

}  // namespace melisma::cli
