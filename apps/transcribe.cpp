#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <future>

#include "commands.h"
#include "display.h"
#include "interrupts.h"
#include "melisma/text.h"
#include "transcribe_flags.h"

namespace melisma::cli {
namespace {

using Clock = std::chrono::steady_clock;

// Files open beyond a full batch, so that the batch stays full while some are read or written.
constexpr size_t kSpareFiles = 2;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

std::string about(const AudioFile& input, const std::string& message) {
  return fmt::format("{}: {}", input.name(), message);
}

// An error of the audio names its file. The engine and the writers do not know it.
std::string describe_failure(const AudioFile& input, const std::exception& failure) {
  const auto* error = dynamic_cast<const Error*>(&failure);
  const bool is_named = error != nullptr && error->kind() == ErrorKind::audio;
  return is_named ? failure.what() : about(input, failure.what());
}

std::string capitalised_name(const std::string& code) {
  std::string name = language_name(code).value_or(code);
  name[0] = static_cast<char>(std::toupper(name[0]));
  return name;
}

bool detects_language(const Model& model, const std::vector<std::string>& languages) {
  if (!model.is_multilingual()) return false;
  if (languages.empty()) return !model.default_language();
  return languages.size() > 1 || !language_code(languages[0]);  // The one is `auto`.
}

std::string describe_languages(const AudioFile& input, const Transcript& transcript) {
  const std::vector<std::string> codes = spoken_languages(transcript);
  if (transcript.segments.empty() || codes.empty()) return {};
  std::string note = fmt::format("{}: detected {} ({:.0f}%)", input.name(),
                                 capitalised_name(codes[0]), 100 * transcript.language_probability);
  for (size_t index = 1; index < codes.size(); ++index) {
    note += (index + 1 < codes.size() ? ", " : " and ") + capitalised_name(codes[index]);
  }
  return note;
}

/// Turns a request's inputs into results, and keeps count of them.
class InputTranscriber {
 public:
  explicit InputTranscriber(const TranscribeRequest& request)
      : request_(request), console_(!request.quiet), interrupts_(console_) {}

  int execute() {
    const Device device = request_.model.open_device(console_);
    const std::optional<ops::Precision> precision = request_.model.precision_on(device, console_);
    for (const std::string& warning : request_.warnings) console_.warning(warning);
    find_jobs();
    if (jobs_.empty()) return conclude(0);

    const std::filesystem::path path = request_.model.fetch(console_);
    const Clock::time_point start = Clock::now();
    const Model model = Model::load(path, device, precision);
    validate(request_.options, model);
    detects_language_ = detects_language(model, request_.options.languages);
    Transcriber transcriber(model, request_.model.options.batch_size,
                            request_.model.speakers(console_));
    if (request_.options.speakers.diarize) transcriber.load_speaker_models();
    const double load_seconds = seconds_since(start);

    const std::error_code output_failure = transcribe_all(transcriber);
    console_.clear_progress();
    if (request_.stats) print_stats(transcriber.stats(), load_seconds, seconds_since(start));
    if (output_failure == std::errc::broken_pipe) {  // The reader has all it wants, as `head` does.
      if (!writes_files()) return 128 + SIGPIPE;
    } else if (output_failure) {
      console_.error("cannot write to standard output: " + output_failure.message());
      conclude(transcriber.stats().audio_seconds);
      return kFailure;
    }
    return conclude(transcriber.stats().audio_seconds);
  }

 private:
  bool writes_files() const { return !request_.output.formats.empty(); }

  void report_failure(const std::string& message) {
    console_.error(message);
    ++failed_;
  }

  // Gives the exit status.
  int conclude(double audio_seconds) {
    if (several_inputs_ && !request_.quiet) {
      console_.note(fmt::format("{} done, {} skipped, {} failed: {:.1f} s of audio in {:.1f} s",
                                done_.load(), skipped_, failed_.load(), audio_seconds,
                                seconds_since(started_)));
    }
    return failed_ > 0 ? kFailure : kSuccess;
  }

  void find_jobs() {
    const auto report = [this](const std::string& message) { report_failure(message); };
    jobs_ = plan_jobs(find_audio_files({request_.inputs.begin(), request_.inputs.end()}, report),
                      request_.output);
    several_inputs_ = jobs_.size() > 1 || request_.inputs.size() > 1;
    if (request_.skip_existing) {
      skipped_ =
          std::erase_if(jobs_, [&](const Job& job) { return is_up_to_date(job, request_.output); });
    }
    const auto postponed = interrupts_.postpone();
    if (!jobs_.empty()) prepare_folders(jobs_, request_.output);
  }

  // A call of transcribe blocks, and the windows of concurrent calls are batched together.
  std::error_code transcribe_all(Transcriber& transcriber) {
    Display display(console_, jobs_.size(), several_inputs_);
    // Without files to write, there is no point in going on once nobody reads the segments.
    const std::atomic<bool>* cancel = writes_files() ? nullptr : &display.output_failed();
    std::atomic<size_t> next = 0;
    const auto work = [&] {
      for (size_t job = next++; job < jobs_.size() && !(cancel && *cancel); job = next++) {
        display.start(job, jobs_[job].input.name());
        display.finish(job, transcribe_one(job, transcriber, display, cancel));
      }
    };
    std::vector<std::future<void>> others(
        std::min(jobs_.size(), transcriber.batch_size() + kSpareFiles) - 1);
    for (std::future<void>& other : others) other = std::async(std::launch::async, work);
    work();
    for (std::future<void>& other : others) other.get();
    return display.output_failure();
  }

  // Returns a note for the user, if there is one.
  std::string transcribe_one(size_t job, Transcriber& transcriber, Display& display,
                             const std::atomic<bool>* cancel) {
    const AudioFile& input = jobs_[job].input;
    TranscribeHooks hooks;
    hooks.cancel = cancel;
    hooks.on_warning = [&](const std::string& message) { console_.warning(about(input, message)); };
    if (request_.show_segments) {
      hooks.on_segment = [&](const Segment& segment) { display.segment(job, segment); };
    }
    AudioOptions reading = request_.audio;
    reading.cancel = cancel;
    try {
      const std::unique_ptr<AudioSource> audio = open_audio(
          input.path, [&](const std::string& line) { console_.warning(line); }, reading);
      hooks.on_progress = [&, duration = audio->expected_duration()](double seconds) {
        display.progress(job, seconds, duration);
      };
      const Transcript transcript = transcriber.transcribe(*audio, request_.options, hooks);
      const auto postponed = interrupts_.postpone();
      write_results(jobs_[job], transcript, request_.output, request_.writer, console_);
      ++done_;
      if (detects_language_) return describe_languages(input, transcript);
    } catch (const std::exception& error) {
      if (!(cancel && *cancel)) report_failure(describe_failure(input, error));
    }
    return {};
  }

  void print_stats(const TranscriberStats& stats, double load_seconds, double total_seconds) {
    for (const auto& [stage, seconds] : {std::pair("model load", load_seconds),
                                         {"reading", stats.reading_seconds},
                                         {"voice detection", stats.voice_detection_seconds},
                                         {"log-mel", stats.log_mel_seconds},
                                         {"encoder", stats.encoder_seconds},
                                         {"decoder", stats.decoder_seconds},
                                         {"alignment", stats.alignment_seconds},
                                         {"speakers", stats.speaker_seconds},
                                         {"total", total_seconds}}) {
      if (std::string_view(stage) == "speakers" && !request_.options.speakers.diarize) continue;
      console_.note(fmt::format("{:16}{:9.3f} s", stage, seconds));
    }
    console_.note(fmt::format("{} windows, {} decoder steps, {} tokens", stats.windows, stats.steps,
                              stats.tokens));
    console_.note(fmt::format("{:.1f} s of audio at {:.1f}x real time", stats.audio_seconds,
                              stats.audio_seconds / total_seconds));
  }

  const TranscribeRequest& request_;
  Console console_;
  Interrupts interrupts_;
  std::vector<Job> jobs_;
  bool several_inputs_ = false;
  bool detects_language_ = false;
  const Clock::time_point started_ = Clock::now();
  size_t skipped_ = 0;
  std::atomic<size_t> done_ = 0;
  std::atomic<size_t> failed_ = 0;
};

int run_request(const std::optional<TranscribeRequest>& request) {
  if (!request) return kSuccess;
  // A closed pipe and a file-size limit become errors from write, so that nothing is left half
  // done.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return InputTranscriber(*request).execute();
}

}  // namespace

int transcribe_command(Flags& flags) { return run_request(parse_transcribe_flags(flags)); }
int align_command(Flags& flags) { return run_request(parse_align_flags(flags)); }

}  // namespace melisma::cli
