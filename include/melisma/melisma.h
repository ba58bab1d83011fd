/* The C API: speech to timed text. It is C99; docs/options.md lists the options.
 *
 * A function that can fail returns a status. Its last parameter, unless NULL, then receives one
 * line that names the thing and the cause, to be freed with melisma_string_free. It receives NULL
 * on success, and if there is no memory for the line. After a failure the result is NULL too.
 *
 * Text is UTF-8. Every `options` that is only read may be NULL, for the defaults, and every
 * function that frees accepts NULL. The functions that return no status need a valid handle. */
#ifndef MELISMA_MELISMA_H
#define MELISMA_MELISMA_H

#include <stddef.h>
#include <stdint.h>

#include "melisma/export.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Later versions may add values, which are failures too. */
typedef enum melisma_status {
  MELISMA_OK = 0,
  MELISMA_INVALID_ARGUMENT = 1, /**< A wrong call, such as an unknown option. */
  MELISMA_AUDIO_ERROR = 2,      /**< Audio that cannot be opened or decoded. */
  MELISMA_MODEL_ERROR = 3,      /**< A missing, damaged or foreign model. */
  MELISMA_NETWORK_ERROR = 4,    /**< A failed download. */
  MELISMA_DEVICE_ERROR = 5,     /**< A device that is absent, fails or is out of memory. */
  MELISMA_CANCELLED = 6,
  MELISMA_OUT_OF_MEMORY = 7,
  MELISMA_OTHER_ERROR = 8,
  MELISMA_TEXT_ERROR = 9 /**< A text that cannot be read, or that belongs to other audio. */
} melisma_status;

typedef struct melisma_cancel melisma_cancel;
typedef struct melisma_options melisma_options;
typedef struct melisma_model melisma_model;
typedef struct melisma_script melisma_script;
typedef struct melisma_transcript melisma_transcript;
typedef struct melisma_stream melisma_stream;

/* Only the library makes the next three, so later versions may add fields at their ends. Times are
 * seconds from the start of the audio, and text keeps the leading space that Whisper gave it. */

typedef struct melisma_word {
  const char* text;
  double start;
  double end;
  double probability;
  const char* speaker; /**< Its segment's. */
} melisma_word;

typedef struct melisma_segment {
  const char* text;
  double start;
  double end;
  size_t word_count; /**< 0 without the option word_timestamps. */
  const melisma_word* const* words;
  double avg_logprob; /**< This and the next describe the segment's whole window. */
  double no_speech_prob;
  const char* language; /**< A code, such as "en"; "" if not given and the model cannot tell. */
  /* Each counts from 0, and is -1 unless the file's tracks, or channels, were heard apart. Segments
   * are in the order of their starts, and only those that differ in these may overlap. */
  int track;
  int channel;
  size_t token_count; /**< Timestamp tokens included. */
  const int32_t* tokens;
  const float* token_logprobs;
  int64_t seek; /**< Where its window starts, in frames of 10 ms. The next two describe that too. */
  double temperature;
  double compression_ratio;
  const char*
      speaker; /**< Such as "Speaker 1", or a voice's name; "" without the option diarize. */
  /* Of an aligned line, from 0 to 1; otherwise -1. One that was not spoken has 0, and lasts no
   * time. */
  double confidence;
} melisma_segment;

/** Later versions may add kinds, which a program can ignore. */
typedef enum melisma_event_kind {
  MELISMA_EVENT_SEGMENT = 1,  /**< `segment` is final. They come in the order of their starts. */
  MELISMA_EVENT_WARNING = 2,  /**< `warning` says what went wrong without stopping the work. */
  MELISMA_EVENT_PROGRESS = 3, /**< So many `seconds` of the audio are done. */
  MELISMA_EVENT_FLUSHED = 4,  /**< Every segment of the `seconds` before a flush has come. */
  MELISMA_EVENT_END = 5,      /**< The last event, with the whole `transcript`. */
  /* These come if the option "mode" is "live". Their segments always have words. */
  MELISMA_EVENT_PARTIAL = 6,      /**< `segment` replaces the provisional words; it may be empty. */
  MELISMA_EVENT_FINAL = 7,        /**< `segment` has the next words, which never change. */
  MELISMA_EVENT_SPEECH_START = 8, /**< Somebody began to speak at `seconds`, */
  MELISMA_EVENT_SPEECH_END = 9    /**< and stopped at `seconds`. All those words are final. */
} melisma_event_kind;

/** What a stream gives. A pointer that its kind does not name is NULL; the others last as long as
 * the event. */
typedef struct melisma_event {
  melisma_event_kind kind;
  const melisma_segment* segment;
  const char* warning;
  double seconds;
  const melisma_transcript* transcript;
} melisma_event;

/** Of the library that is running, such as "0.1.0". */
MELISMA_EXPORT const char* melisma_version(void);
MELISMA_EXPORT void melisma_string_free(char* string);

/* Cancelling */

/** NULL if there is no memory. */
MELISMA_EXPORT melisma_cancel* melisma_cancel_create(void);
/** Makes every download, transcription and stream whose options name `cancel`, now or later, end
 * with MELISMA_CANCELLED. It may be called from any thread, a callback or a signal handler. */
MELISMA_EXPORT void melisma_cancel_request(melisma_cancel* cancel);
MELISMA_EXPORT void melisma_cancel_free(melisma_cancel* cancel);

/* Options. One handle holds those of loading, transcribing and formatting, and each call reads
 * its own. Calls may share a handle, which must not be changed or freed while one of them runs. */

/** The defaults, or NULL if there is no memory. */
MELISMA_EXPORT melisma_options* melisma_options_create(void);
MELISMA_EXPORT void melisma_options_free(melisma_options* options);

/** These refuse an unknown name or a value of the wrong kind, and then change nothing. The call
 * that uses an option checks its range. A switch is the number 0 or 1. */
MELISMA_EXPORT melisma_status melisma_options_set_text(melisma_options* options, const char* name,
                                                       const char* value, char** message);
MELISMA_EXPORT melisma_status melisma_options_set_number(melisma_options* options, const char* name,
                                                         double value, char** message);
/** For a list. No numbers at all unset an option that may be unset, such as a threshold. */
MELISMA_EXPORT melisma_status melisma_options_set_numbers(melisma_options* options,
                                                          const char* name, const double* values,
                                                          size_t count, char** message);

/** `cancel` must outlive the calls and streams that use these options. NULL removes it. */
MELISMA_EXPORT void melisma_options_set_cancel(melisma_options* options,
                                               const melisma_cancel* cancel);

/* Callbacks run on the thread of the call, and what they are given lasts until they return. NULL
 * removes one. */

/** Hears each segment as it finishes, in order. */
MELISMA_EXPORT void melisma_options_on_segment(melisma_options* options,
                                               void (*callback)(const melisma_segment* segment,
                                                                void* context),
                                               void* context);
/** Hears how many seconds of the audio are done. */
MELISMA_EXPORT void melisma_options_on_progress(melisma_options* options,
                                                void (*callback)(double seconds, void* context),
                                                void* context);
/** Hears of what went wrong without stopping the work, such as damage part-way through a file. */
MELISMA_EXPORT void melisma_options_on_warning(melisma_options* options,
                                               void (*callback)(const char* message, void* context),
                                               void* context);

/* Models */

/** `name` is a folder, a whisper.cpp or `.pt` file, or a name such as "base" or a Hugging Face
 * repository, which are downloaded unless they are in the cache. */
MELISMA_EXPORT melisma_status melisma_model_load(const char* name, const melisma_options* options,
                                                 melisma_model** model, char** message);
/** No call may be using the model. Its transcripts stay valid. */
MELISMA_EXPORT void melisma_model_free(melisma_model* model);

/* Transcribing. These block. Any number of threads may call them on one model, and their audio is
 * then batched together. */

/** Any audio or video that FFmpeg reads; "-" is standard input. */
MELISMA_EXPORT melisma_status melisma_transcribe_file(melisma_model* model, const char* path,
                                                      const melisma_options* options,
                                                      melisma_transcript** transcript,
                                                      char** message);
/** Mono samples at 16,000 Hz, nominally within [-1, 1]. The options audio_track and channels must
 * have their defaults. */
MELISMA_EXPORT melisma_status melisma_transcribe_samples(melisma_model* model, const float* samples,
                                                         size_t count,
                                                         const melisma_options* options,
                                                         melisma_transcript** transcript,
                                                         char** message);

/* Aligning: times for a text that you have. Each line or cue becomes a segment with words. */

/** Plain text, SRT, WebVTT or LRC. `encoding` is a name such as "windows-1250", or NULL to detect
 * it. Of the options, only the callback for warnings counts. */
MELISMA_EXPORT melisma_status melisma_script_read(const char* path, const char* encoding,
                                                  const melisma_options* options,
                                                  melisma_script** script, char** message);
/** The same for a file's bytes. */
MELISMA_EXPORT melisma_status melisma_script_parse(const char* bytes, size_t size,
                                                   const char* encoding,
                                                   const melisma_options* options,
                                                   melisma_script** script, char** message);
MELISMA_EXPORT void melisma_script_free(melisma_script* script);
/** These are as the two functions that transcribe. */
MELISMA_EXPORT melisma_status melisma_align_file(melisma_model* model, const char* path,
                                                 const melisma_script* script,
                                                 const melisma_options* options,
                                                 melisma_transcript** transcript, char** message);
MELISMA_EXPORT melisma_status melisma_align_samples(melisma_model* model, const float* samples,
                                                    size_t count, const melisma_script* script,
                                                    const melisma_options* options,
                                                    melisma_transcript** transcript,
                                                    char** message);

/* Streams: samples in, events out. The work goes on in a thread of the stream's own, batched with
 * the model's other work, and the text does not depend on how the audio is divided into pushes.
 *
 * Any thread may call any of these. Events wait until they are taken, so one thread may also push
 * everything first. Once the work has failed or is cancelled, each gives that status, though a
 * failure comes after the events from before it. */

/** The options are copied, and are those of melisma_transcribe_samples. Events take the place of
 * their callbacks. The stream may outlive the model. */
MELISMA_EXPORT melisma_status melisma_stream_open(melisma_model* model,
                                                  const melisma_options* options,
                                                  melisma_stream** stream, char** message);
/** Copies mono samples at 16,000 Hz, and waits while the work is some seconds of audio behind. If
 * one is not finite, none is taken, and the stream goes on. */
MELISMA_EXPORT melisma_status melisma_stream_push(melisma_stream* stream, const float* samples,
                                                  size_t count, char** message);
/** Has all that was pushed transcribed now, as at the end of a sentence. Pushing may go on. */
MELISMA_EXPORT melisma_status melisma_stream_flush(melisma_stream* stream, char** message);
/** Ends the audio. */
MELISMA_EXPORT melisma_status melisma_stream_finish(melisma_stream* stream, char** message);
/** Drops the work and the events, and ends the calls that wait. It is not for a signal handler,
 * which can use melisma_cancel_request. */
MELISMA_EXPORT void melisma_stream_cancel(melisma_stream* stream);
/** The next event, for melisma_event_free, or NULL with MELISMA_OK if none comes within `timeout`
 * seconds. A negative timeout is none. After the end it is a wrong call. */
MELISMA_EXPORT melisma_status melisma_stream_take(melisma_stream* stream, double timeout,
                                                  melisma_event** event, char** message);
MELISMA_EXPORT void melisma_event_free(melisma_event* event);
/** Cancels what is not done. No call may be using the stream. Its events stay valid. */
MELISMA_EXPORT void melisma_stream_free(melisma_stream* stream);

/* Transcripts. Text and segments last as long as their transcript. */

/** Reads the "json" of any version, or of openai/whisper. Of the options, only the callback for
 * warnings counts. */
MELISMA_EXPORT melisma_status melisma_transcript_load(const char* path,
                                                      const melisma_options* options,
                                                      melisma_transcript** transcript,
                                                      char** message);
MELISMA_EXPORT const char* melisma_transcript_text(const melisma_transcript* transcript);
/** The commonest of the segments' languages. */
MELISMA_EXPORT const char* melisma_transcript_language(const melisma_transcript* transcript);
/** Of the audio, in seconds. */
MELISMA_EXPORT double melisma_transcript_duration(const melisma_transcript* transcript);
MELISMA_EXPORT size_t melisma_transcript_segment_count(const melisma_transcript* transcript);
/** NULL past the last one. */
MELISMA_EXPORT const melisma_segment* melisma_transcript_segment(
    const melisma_transcript* transcript, size_t index);
/** The whole document as "txt", "vtt", "srt", "lrc", "ass", "tsv", "json" or "rttm", for
 * melisma_string_free. */
MELISMA_EXPORT melisma_status melisma_transcript_format(const melisma_transcript* transcript,
                                                        const char* format,
                                                        const melisma_options* options,
                                                        char** document, char** message);
MELISMA_EXPORT void melisma_transcript_free(melisma_transcript* transcript);

#ifdef __cplusplus
}
#endif

#endif
