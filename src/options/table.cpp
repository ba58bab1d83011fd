// The options table. A row gives a member its name, placeholder, help and limits; its type and its
// default are the member's own. After a change, run scripts/write_options.py.
#include "melisma/decoding_ops.h"
#include "options/rows.h"

namespace melisma {
namespace {

constexpr Option::Limits kNotNegative = {0};
constexpr Option::Limits kFraction = {0, 1};
constexpr Option::Limits kSeconds = {0, 1e9};
constexpr Option::Limits kBeams = {1, ops::kMaxBeams};
constexpr double kMaxTokens = 448;

void add_speech(Rows& rows, TranscribeOptions& options) {
  rows.topic("Speech");
  rows.add("language", options.languages, "NAME,...",
           "A code, a tag such as pt-BR or an English name, or several to choose from")
      .unset = "auto, or a fine-tune's own";
  rows.add_choice("task", options.task, "TASK", "transcribe, or translate into English",
                  {{"transcribe", Task::transcribe}, {"translate", Task::translate}});
  rows.add_choice("mode", options.mode, "MODE",
                  "batched, sequential as openai/whisper, or live; auto is batched where it can be",
                  {{"auto", {}},
                   {"batched", Mode::batched},
                   {"sequential", Mode::sequential},
                   {"live", Mode::live}});
  rows.add("clip_timestamps", options.clips, "START,END,...",
           "Only these stretches, in seconds; the last end may be left out", kSeconds)
      .unset = "all";
}

void add_shortcuts(Rows& rows, TranscribeOptions& options) {
  rows.topic("Shortcuts of batched mode");
  rows.add("fold_padding", options.fold_padding, "WHEN",
           "Encode a short window's padding, and long pauses, in few positions")
      .unset = "auto";
  rows.add("thin_encoder", options.thin_encoder, "WHEN",
           "Merge neighbouring positions that are alike")
      .unset = "auto";
  rows.add("shortcuts", options.shortcuts, "",
           "Let auto take those that the model is known to lose no words by");
}

void add_live(Rows& rows, TranscribeOptions& options) {
  rows.topic("Live mode");
  rows.add("latency", options.latency, "SECONDS",
           "About how long after a word it is final; more is more accurate", {0.2, 10});
  rows.add("end_pause", options.end_pause, "SECONDS",
           "A pause this long makes all that came before it final", {0.1, 10});
}

void add_prompts(Rows& rows, TranscribeOptions& options) {
  rows.topic("Prompts");
  rows.add("initial_prompt", options.initial_prompt, "TEXT",
           "Text taken to come before the audio, which steers spelling and style");
  rows.add("carry_initial_prompt", options.carry_initial_prompt, "",
           "Give it to every window, as batched mode always does");
  as_phrases(rows.add("hotwords", options.hotwords, "TEXT", "Names and terms to spell as given"));
  rows.add("prefix", options.prefix, "TEXT", "Text that the first window is taken to begin with");
  rows.add("condition_on_previous_text", options.condition_on_previous_text, "",
           "Prompt with the text so far; needs sequential mode")
      .unset = "on if sequential";
}

void add_words(Rows& rows, TranscribeOptions& options) {
  rows.topic("Words");
  rows.add("word_timestamps", options.word_timestamps, "",
           "Give every word a start, an end and a probability");
  rows.add("prepend_punctuations", options.prepend_punctuations, "TEXT",
           "Marks that join the next word");
  rows.add("append_punctuations", options.append_punctuations, "TEXT",
           "Marks that join the previous word");
  rows.add("hallucination_silence_threshold", options.hallucination_silence_threshold, "SECONDS",
           "Skip unlikely text between longer silences; needs word times and sequential mode",
           kSeconds);
}

void add_speakers(Rows& rows, TranscribeOptions& options) {
  constexpr Option::Limits kSpeakers = {0, 100};
  SpeakerOptions& speakers = options.speakers;
  rows.topic("Speakers");
  rows.add("diarize", speakers.diarize, "", "Give every segment and word its speaker");
  rows.add("speakers", speakers.count, "N", "How many speak; 0 is unknown", kSpeakers);
  rows.add("min_speakers", speakers.fewest, "N", "At least so many speak", kSpeakers);
  rows.add("max_speakers", speakers.most, "N", "At most so many speak; 0 is no limit", kSpeakers);
  rows.add("voice", speakers.voices, "NAME=FILE",
           "Call a speaker by name, given some seconds of their voice; once for each");
}

void add_voice_detection(Rows& rows, TranscribeOptions& options) {
  VadOptions& vad = options.vad_options;
  rows.topic("Voice detection");
  rows.add("vad", options.vad, "", "Decode only where a voice is heard").unset = "on if batched";
  rows.add("vad_threshold", vad.threshold, "P", "Probability at which speech starts", kFraction);
  rows.add("vad_exit_threshold", vad.exit_threshold, "P", "Probability below which it ends",
           kFraction)
      .unset = "0.15 under the threshold";
  rows.add("vad_min_speech", vad.min_speech, "SECONDS", "Shorter speech is dropped", {0, 30});
  rows.add("vad_min_silence", vad.min_silence, "SECONDS", "Shorter silence does not end speech",
           {0, 30});
  rows.add("vad_padding", vad.padding, "SECONDS", "Kept on each side of speech", {0, 5});
}

void add_search(Rows& rows, TranscribeOptions& options) {
  rows.topic("Search");
  rows.add("beam_size", options.beam_size, "N", "Beams at temperature 0", kBeams);
  rows.add("patience", options.patience, "X", "Finished beams to wait for, per beam", {0, 100});
  rows.add("length_penalty", options.length_penalty, "X",
           "Divide scores by ((5 + length) / 6) to this power, rather than by length", kFraction);
  rows.add("best_of", options.best_of, "N", "Samples drawn at temperatures above 0", kBeams);
  rows.add("seed", options.seed, "N", "The same seed and input give the same samples",
           {0, UINT32_MAX});
  rows.add("repetition_penalty", options.repetition_penalty, "X",
           "Above 1, the tokens that a window has used are less likely", {0.01, 100});
  rows.add("no_repeat_ngram_size", options.no_repeat_ngram_size, "N",
           "No run of so many tokens comes twice in a window; 0 is off", {0, kMaxTokens});
  rows.add("suppress_tokens", options.suppress_tokens, "ID,...",
           "Tokens never chosen; -1 stands for the non-speech symbols", {-1});
  rows.add("suppress_blank", options.suppress_blank, "", "A window cannot start with a blank");
  rows.add("without_timestamps", options.without_timestamps, "",
           "Decode no timestamp tokens, as batched mode never does");
  rows.add("max_initial_timestamp", options.max_initial_timestamp, "SECONDS",
           "Latest first timestamp of a window, or 0 for any; needs sequential mode", {0, 30});
  rows.add("max_window_tokens", options.max_window_tokens, "N", "Most tokens from one window",
           {2, kMaxTokens});
}

void add_fallback(Rows& rows, TranscribeOptions& options) {
  rows.topic("Fallback");
  rows.add("temperature", options.temperatures, "T,...",
           "Tried in turn until the text passes the thresholds", {0, 100})
      .takes_none = false;
  rows.add("compression_ratio_threshold", options.compression_ratio_threshold, "X",
           "Text that zlib shrinks more than this fails, as repetitive", kNotNegative);
  rows.add("logprob_threshold", options.logprob_threshold, "X",
           "Text with a lower mean log-probability fails");
  rows.add("no_speech_threshold", options.no_speech_threshold, "P",
           "Such a failure is silence if the probability of no speech is higher", kNotNegative);
}

}  // namespace

std::vector<Option> options_of(LoadOptions& options) {
  using enum ops::Precision;
  Rows rows;
  rows.topic("Model and device");
  rows.add("device", options.device_name, "NAME", "auto, or one that `melisma devices` lists");
  rows.add_choice("precision", options.precision, "TYPE",
                  "f32, f16 or int8; auto is int8 on a CPU and f16 on a GPU",
                  {{"auto", {}}, {"f32", f32}, {"f16", f16}, {"int8", int8}});
  rows.add("threads", options.device.threads, "N",
           "CPU threads; 0 follows the affinity mask and the cgroup quota", kNotNegative);
  rows.add("batch_size", options.batch_size, "N",
           "Most windows decoded together; 0 suits the model and the device",
           {0, Transcriber::kMaxBatchSize});
  rows.add("model_dir", options.hub.cache_dir, "DIR", "Where downloads are kept").unset =
      "Hugging Face's cache";
  rows.add("speaker_model", options.speaker_model, "PATH", "CAM++'s .pt file, to tell speakers by")
      .unset = "a download";
  rows.add("offline", options.hub.offline, "", "Download nothing");
  return rows.take();
}

std::vector<Option> options_of(AudioOptions& options) {
  using enum Channels;
  Rows rows;
  rows.topic("Audio");
  as_label(rows.add("audio_track", options.track, "TRACK", "A number from 0, a language, or all"))
      .unset = "the default track, unless it is silent";
  rows.add_choice("channels", options.channels, "HOW",
                  "mix them, or split them; auto splits those that carry different speech",
                  {{"auto", automatic}, {"mix", mix}, {"split", split}});
  return rows.take();
}

std::vector<Option> options_of(TranscribeOptions& options) {
  Rows rows;
  for (const auto add : {add_speech, add_shortcuts, add_live, add_prompts, add_words, add_speakers,
                         add_voice_detection, add_search, add_fallback}) {
    add(rows, options);
  }
  return rows.take();
}

std::vector<Option> options_of(WriterOptions& options) {
  Rows rows;
  rows.topic("Layout");
  rows.add_choice(
      "layout", options.layout, "HOW",
      "broadcast rules, the same within lines, or segments as openai/whisper; auto suits the mode",
      {{"auto", {}},
       {"broadcast", Layout::broadcast},
       {"lines", Layout::lines},
       {"segments", Layout::segments}});
  rows.add("max_line_width", options.max_line_width, "N",
           "Columns in a line of a subtitle; 0 suits the language", kNotNegative);
  rows.add("max_line_count", options.max_line_count, "N", "Lines in a subtitle; 0 is two",
           kNotNegative);
  rows.add("max_words_per_line", options.max_words_per_line, "N",
           "Words in a subtitle; 0 is no limit", kNotNegative);
  rows.add("max_reading_speed", options.max_reading_speed, "N",
           "Characters a second; 0 suits the language", {0, 1000});
  rows.add("min_cue", options.min_cue, "SECONDS", "The least that a subtitle lasts; 0 is 5/6",
           {0, 3600});
  rows.add("max_cue", options.max_cue, "SECONDS", "The most; 0 is 7", {0, 3600});
  rows.add("highlight_words", options.highlight_words, "",
           "Mark each word of a subtitle as it is spoken");
  rows.add("token_logprobs", options.token_logprobs, "",
           "Add each token's log-probability to json");
  return rows.take();
}

}  // namespace melisma
