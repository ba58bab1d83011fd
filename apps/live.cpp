// `melisma live`: captions from a microphone or a pipe.
#include <fmt/chrono.h>

#include <csignal>
#include <future>

#include "captions.h"
#include "commands.h"
#include "core/fail.h"
#include "interrupts.h"
#include "melisma/live_audio.h"
#include "melisma/text.h"
#include "transcribe_flags.h"

namespace melisma::cli {
namespace {

constexpr std::chrono::milliseconds kInterruptPollTime(25);

int list_input_devices(Console& console) {
  const std::vector<InputDevice> devices = input_devices();
  for (const auto& [name, description] : devices)
    console.print(fmt::format("{}  {}\n", name, on_one_line(description)));
  if (devices.empty()) console.note("No input device was found");
  return kSuccess;
}

/// Pushes the input until it ends or `stop` is set, and then finishes the stream in any case.
void feed(const LiveRequest& request, const std::atomic<bool>& stop, Console& console,
          Stream& stream) {
  AudioOptions reading = request.audio;
  reading.cancel = &stop;
  reading.live = true;
  std::exception_ptr failure;
  try {
    const auto warn = [&](const std::string& line) { console.warning(line); };
    const std::unique_ptr<AudioSource> audio =
        request.inputs.empty() ? open_microphone(request.input_device)
        : request.raw_rate     ? open_pcm(request.inputs[0], {.rate = *request.raw_rate}, reading)
                               : open_audio(request.inputs[0], warn, reading);
    if (request.inputs.empty() && !request.quiet) console.note("Listening; Ctrl-C stops");
    for (AudioBlock block; !stop && audio->read_block(block, Fidelity::exact);)
      stream.push(std::move(block));
  } catch (...) {
    if (!stop) failure = std::current_exception();
  }
  stream.finish();
  if (failure) std::rethrow_exception(failure);
}

/// Standard input and the microphone are named by the time, so that no run replaces another's.
Job job_of(const LiveRequest& request) {
  const std::filesystem::path input = request.inputs.empty() ? "-" : request.inputs[0];
  std::filesystem::path name = input.filename();
  if (std::error_code missing; !is_regular_file(input, missing) || input == "-") {
    const std::time_t now = std::time(nullptr);
    std::tm local{};
    localtime_r(&now, &local);
    name = fmt::format("live-{:%Y-%m-%d-%H%M%S}", local);
    return {{input, name}, request.output.folder / name};
  }
  return plan_jobs({{input, name}}, request.output)[0];
}

}  // namespace

int live_command(Flags& flags) {
  const std::optional<LiveRequest> parsed = parse_live_flags(flags);
  if (!parsed) return kSuccess;
  const LiveRequest& request = *parsed;
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  Console console(!request.quiet);
  if (request.lists_devices) return list_input_devices(console);

  Interrupts interrupts(console);
  const Device device = request.model.open_device(console);
  const std::optional<ops::Precision> precision = request.model.precision_on(device, console);
  for (const std::string& warning : request.warnings) console.warning(warning);
  const Job job = job_of(request);
  prepare_folders({job}, request.output);
  const Model model = Model::load(request.model.fetch(console), device, precision);
  console.clear_progress();
  Transcriber transcriber(model, request.model.options.batch_size);
  TranscribeOptions options = request.options;
  options.word_timestamps = true;
  Stream stream(transcriber, options);

  using enum Captions::Style;
  Captions captions(console, request.json_lines ? json_lines : request.quiet ? none : text);
  const std::future<void> interrupt = interrupts.intercept();
  std::atomic<bool> stop = false;
  std::future<void> feeding =
      std::async(std::launch::async, [&] { feed(request, stop, console, stream); });
  std::error_code output_failure;
  std::optional<StreamEvent> event;
  try {
    while (!event || event->kind != StreamEvent::Kind::end) {
      const bool is_unread = output_failure && request.output.formats.empty();
      if (is_unread || interrupt.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
        stop = true;
      if (event = stream.take(kInterruptPollTime); !event) continue;
      if (event->kind == StreamEvent::Kind::warning) console.warning(event->warning);
      if (!output_failure) output_failure = captions.show(*event);
    }
  } catch (...) {
    stop = true;
    stream.cancel();
    throw;
  }
  console.clear_progress();

  Transcript& transcript = event->transcript;
  if (!request.options.word_timestamps) {
    transcript.has_words = false;
    for (Segment& segment : transcript.segments) put_words_away(segment);
  }
  if (transcript.duration > 0) {  // Also if the input failed later on.
    const auto postponed = interrupts.postpone();
    write_results(job, transcript, request.output, request.writer, console);
    for (const Format format : request.output.formats) {
      if (!request.quiet) console.note("Wrote " + job.result(format).string());
    }
  }
  feeding.get();
  if (output_failure == std::errc::broken_pipe)
    return request.output.formats.empty() ? 128 + SIGPIPE : kSuccess;
  if (output_failure) throw std::system_error(output_failure, "cannot write to standard output");
  return kSuccess;
}

}  // namespace melisma::cli
