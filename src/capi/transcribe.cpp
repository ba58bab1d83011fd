// Models and transcripts.
#include "capi/boundary.h"
#include "capi/handles.h"

namespace melisma::capi {
namespace {

/// Empty if the caller has no callback.
WarningHandler warning_handler(const melisma_options& options) {
  if (options.on_warning.function == nullptr) return {};
  return [callback = options.on_warning](const std::string& line) { callback(line.c_str()); };
}

TranscribeHooks hooks_of(const melisma_options& options) {
  return {
      .on_segment = [&](const Segment& segment) { options.on_segment(SegmentView(segment).get()); },
      .on_progress = options.on_progress,
      .on_warning = warning_handler(options),
      .cancel = options.cancel};
}

melisma_model* load(std::string_view name, const melisma_options& options) {
  LoadOptions chosen = options.load;
  chosen.device.on_warning = warning_handler(options);
  chosen.hub.cancel = options.cancel;
  const Device device = Device::open(chosen.device_name, chosen.device);
  const Model model = Model::load(fetch_model(name, chosen.hub), device, chosen.precision);
  return new melisma_model{
      Transcriber(model, chosen.batch_size, speaker_source(chosen.speaker_model, chosen.hub))};
}

/// `script` may be null.
melisma_transcript* transcribe(melisma_model* model, auto& audio, const melisma_script* script,
                               const melisma_options& options) {
  Transcriber& transcriber = required(model, "model")->transcriber;
  TranscribeOptions chosen = with_voices(options);
  if (script != nullptr) chosen.script = script->value;
  return new melisma_transcript(transcriber.transcribe(audio, chosen, hooks_of(options)));
}

melisma_transcript* transcribe_file(melisma_model* model, const char* path,
                                    const melisma_script* script, const melisma_options& options) {
  AudioOptions reading = options.audio;
  reading.cancel = options.cancel;
  const auto audio = open_audio(required(path, "path"), warning_handler(options), reading);
  return transcribe(model, *audio, script, options);
}

melisma_transcript* transcribe_samples(melisma_model* model, const float* samples, size_t count,
                                       const melisma_script* script,
                                       const melisma_options& options) {
  const std::span<const float> audio = required_array(samples, count, "samples");
  require_options_for_samples(options);
  return transcribe(model, audio, script, options);
}

melisma_script* handle_of(Script script) {
  return new melisma_script{std::make_shared<Script>(std::move(script))};
}

}  // namespace

TranscribeOptions with_voices(const melisma_options& options) {
  TranscribeOptions chosen = options.transcribe;
  validate(chosen);
  read_voices(chosen.speakers);
  return chosen;
}

SegmentView::SegmentView(const Segment& segment) {
  words_.reserve(segment.words.size());  // So that no word moves.
  for (const Word& word : segment.words) {
    words_.push_back(
        {word.text.c_str(), word.start, word.end, word.probability, word.speaker.c_str()});
    word_pointers_.push_back(&words_.back());
  }
  segment_ = {.text = segment.text.c_str(),
              .start = segment.start,
              .end = segment.end,
              .word_count = words_.size(),
              .words = word_pointers_.data(),
              .avg_logprob = segment.avg_logprob,
              .no_speech_prob = segment.no_speech_prob,
              .language = segment.language.c_str(),
              .track = segment.track.value_or(-1),
              .channel = segment.channel.value_or(-1),
              .token_count = segment.tokens.size(),
              .tokens = segment.tokens.data(),
              .token_logprobs = segment.token_logprobs.data(),
              .seek = segment.seek,
              .temperature = segment.temperature,
              .compression_ratio = segment.compression_ratio,
              .speaker = segment.speaker.c_str(),
              .confidence = segment.confidence.value_or(-1)};
}

}  // namespace melisma::capi

using namespace melisma::capi;

melisma_transcript::melisma_transcript(melisma::Transcript transcript)
    : value(std::move(transcript)), segments(value.segments.begin(), value.segments.end()) {}

melisma_status melisma_model_load(const char* name, const melisma_options* options,
                                  melisma_model** model, char** message) {
  return produce(model, message,
                 [&] { return load(required(name, "name"), or_defaults(options)); });
}

void melisma_model_free(melisma_model* model) { delete model; }

melisma_status melisma_transcribe_file(melisma_model* model, const char* path,
                                       const melisma_options* options,
                                       melisma_transcript** transcript, char** message) {
  return produce(transcript, message,
                 [&] { return transcribe_file(model, path, nullptr, or_defaults(options)); });
}

melisma_status melisma_transcribe_samples(melisma_model* model, const float* samples, size_t count,
                                          const melisma_options* options,
                                          melisma_transcript** transcript, char** message) {
  return produce(transcript, message, [&] {
    return transcribe_samples(model, samples, count, nullptr, or_defaults(options));
  });
}

melisma_status melisma_script_read(const char* path, const char* encoding,
                                   const melisma_options* options, melisma_script** script,
                                   char** message) {
  return produce(script, message, [&] {
    return handle_of(melisma::read_script(required(path, "path"),
                                          encoding != nullptr ? encoding : "",
                                          warning_handler(or_defaults(options))));
  });
}

melisma_status melisma_script_parse(const char* bytes, size_t size, const char* encoding,
                                    const melisma_options* options, melisma_script** script,
                                    char** message) {
  return produce(script, message, [&] {
    return handle_of(melisma::parse_script({required_array(bytes, size, "bytes").data(), size},
                                           "the text", encoding != nullptr ? encoding : "",
                                           warning_handler(or_defaults(options))));
  });
}

void melisma_script_free(melisma_script* script) { delete script; }

melisma_status melisma_align_file(melisma_model* model, const char* path,
                                  const melisma_script* script, const melisma_options* options,
                                  melisma_transcript** transcript, char** message) {
  return produce(transcript, message, [&] {
    return transcribe_file(model, path, required(script, "script"), or_defaults(options));
  });
}

melisma_status melisma_align_samples(melisma_model* model, const float* samples, size_t count,
                                     const melisma_script* script, const melisma_options* options,
                                     melisma_transcript** transcript, char** message) {
  return produce(transcript, message, [&] {
    return transcribe_samples(model, samples, count, required(script, "script"),
                              or_defaults(options));
  });
}

melisma_status melisma_transcript_load(const char* path, const melisma_options* options,
                                       melisma_transcript** transcript, char** message) {
  return produce(transcript, message, [&] {
    return new melisma_transcript(
        melisma::load_transcript(required(path, "path"), warning_handler(or_defaults(options))));
  });
}

const char* melisma_transcript_text(const melisma_transcript* transcript) {
  return transcript->value.text.c_str();
}

const char* melisma_transcript_language(const melisma_transcript* transcript) {
  return transcript->value.language.c_str();
}

double melisma_transcript_duration(const melisma_transcript* transcript) {
  return transcript->value.duration;
}

size_t melisma_transcript_segment_count(const melisma_transcript* transcript) {
  return transcript->segments.size();
}

const melisma_segment* melisma_transcript_segment(const melisma_transcript* transcript,
                                                  size_t index) {
  return index < transcript->segments.size() ? transcript->segments[index].get() : nullptr;
}

melisma_status melisma_transcript_format(const melisma_transcript* transcript, const char* format,
                                         const melisma_options* options, char** document,
                                         char** message) {
  return produce(document, message, [&] {
    melisma::WriterOptions writer = or_defaults(options).writer;
    writer.on_warning = warning_handler(or_defaults(options));
    return new_string(melisma::format_transcript(required(transcript, "transcript")->value,
                                                 melisma::format_named(required(format, "format")),
                                                 writer));
  });
}

void melisma_transcript_free(melisma_transcript* transcript) { delete transcript; }
