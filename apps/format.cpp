// `melisma format`: saved transcripts, written again.
#include <csignal>

#include "commands.h"
#include "display.h"
#include "interrupts.h"
#include "transcribe_flags.h"

namespace melisma::cli {

int format_command(Flags& flags) {
  const std::optional<TranscribeRequest> request = parse_format_flags(flags);
  if (!request) return kSuccess;
  std::signal(SIGXFSZ, SIG_IGN);
  Console console;
  Interrupts interrupts(console);
  for (const std::string& warning : request->warnings) console.warning(warning);
  std::vector<AudioFile> inputs;
  for (const std::filesystem::path path : request->inputs)
    inputs.push_back({path, path == "-" ? "stdin" : path.filename()});
  const std::vector<Job> jobs = plan_jobs(inputs, request->output);

  int status = kSuccess;
  const auto warn = [&](const std::string& line) { console.warning(line); };
  for (const Job& job : jobs) {
    try {
      const Transcript transcript = load_transcript(job.input.path, warn);
      const std::vector<Format>& formats = request->output.formats;
      if (std::ranges::count(formats, Format::rttm) > 0 && transcript.turns.empty() &&
          !transcript.segments.empty())
        throw Error(ErrorKind::text, job.input.name() + ": has no speakers, which rttm needs");
      WriterOptions writer = request->writer;
      writer.token_logprobs |= std::ranges::any_of(transcript.segments, [](const Segment& segment) {
        return !segment.token_logprobs.empty();
      });
      const auto postponed = interrupts.postpone();
      write_results(job, transcript, request->output, writer, console);
      for (const Segment& segment : transcript.segments) {
        if (const auto failure =
                formats.empty() ? console.print(segment_line(segment)) : std::error_code())
          throw std::system_error(failure, "cannot write to standard output");
      }
    } catch (const Error& error) {
      console.error(error.what());
      status = kFailure;
    }
  }
  return status;
}

}  // namespace melisma::cli
