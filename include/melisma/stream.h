#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "melisma/export.h"
#include "melisma/transcriber.h"

namespace melisma {

/// Later versions may add kinds, which a program can ignore.
struct StreamEvent {
  enum class Kind {
    segment,   ///< `segment` is final. They come in the order of their starts.
    warning,   ///< `warning` is a line about something that went wrong without stopping the work.
    progress,  ///< So many `seconds` of the audio are done.
    flushed,   ///< Every segment of the `seconds` of audio before a flush has come.
    end,       ///< The last event, with the whole `transcript`.

    // Of live mode. The segments of the first two always have words and their times.
    partial,  ///< `segment` replaces the provisional words after the final ones; it may be empty.
    final,    ///< `segment` has the next words, which never change. `segment` events group them.
    speech_start,  ///< Somebody began to speak at `seconds`,
    speech_end,    ///< and stopped at `seconds`. All those words are final.
  };

  Kind kind = Kind::end;
  Segment segment = {};
  std::string warning = {};
  double seconds = 0;
  Transcript transcript = {};
};

/// Audio in, events out. The work goes on in a thread of the stream's own, and its windows are
/// batched with all the Transcriber's others. Except in live mode, the text does not depend on how
/// the audio is divided into pushes, nor on when they come.
///
/// Any thread may call any function. Events wait until they are taken, so one thread may also push
/// everything first. Once the work has failed, its error is thrown by every function but `cancel`;
/// `take` first gives the events from before it.
class MELISMA_EXPORT Stream {
 public:
  /// Throws Error (invalid_argument) as `validate` does. It may outlive the transcriber.
  explicit Stream(Transcriber& transcriber, const TranscribeOptions& options = {});
  Stream(Stream&&) noexcept;
  Stream& operator=(Stream&&) noexcept;
  /// Cancels what is not done.
  ~Stream();

  /// Copies mono samples at kSampleRate, which follow all that was pushed before. It waits while
  /// the work is some seconds of audio behind. A sample that is not finite is Error (audio): then
  /// none is taken, and the stream goes on.
  void push(std::span<const float> samples);
  /// The same for audio with holes, tracks or channels, by the rules of AudioSource::read_block.
  void push(AudioBlock block);
  /// Waits until a block can be pushed without waiting, and says whether that time has come.
  bool wait_for_room(std::chrono::milliseconds timeout);

  /// Has all that was pushed transcribed now, as at the end of a sentence. Pushing may go on.
  /// Sequential mode transcribes nothing before this or `finish`.
  void flush();
  /// Ends the audio. Nothing more may be pushed.
  void finish();
  /// Drops the work and the events. Calls that wait, and all later ones, throw Error (cancelled).
  void cancel();

  /// The next event, or nothing if none comes in time. After the end it is Error
  /// (invalid_argument).
  std::optional<StreamEvent> take(std::chrono::milliseconds timeout);
  /// Waits for it however long that is.
  StreamEvent take();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace melisma
