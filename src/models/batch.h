#pragma once

#include <future>
#include <list>
#include <set>
#include <span>
#include <vector>

#include "core/backend.h"
#include "core/helpers.h"
#include "models/tally.h"
#include "models/window.h"

namespace melisma {

/// A window on its way through a batch. The recogniser fills in `result`, attempt by attempt.
struct WindowJob {
  enum class Stage { queued, encoding, decoding, reviewing, done };

  const DecodeSettings& settings() const { return request.transcription->settings; }
  bool needs_listening() const { return !request.attempt.language; }

  /// For a window that needed listening, once it is encoded. It may then be done.
  void listened(Listening listening);
  /// For when `result` has an attempt's hypothesis, no_speech_prob and, in batched mode, alignment.
  /// The window is then done, or has another attempt, for which it may be queued again.
  void decoded() { stage = reviewed(); }
  Stage reviewed();
  /// Runs `work`; if it throws, that is the window's result.
  template <class Work>
  void guard(const Work& work) {
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
      stage = Stage::done;
    }
  }

  WindowRequest request;
  WindowResult result = {};
  std::exception_ptr failure = {};
  std::promise<WindowResult> promise = {};

  // While it is in a batch.
  Stage stage = Stage::queued;
  int64_t slot = 0;
  std::vector<int32_t> sequences = {};  ///< One for each hypothesis that it may have at once.
  /// While that is its stage, another thread has the attempt and the result.
  std::future<Stage> review = {};
};

/// The size of the text over its size under zlib. Text that repeats itself has a high one.
double compression_ratio(std::string_view text);

struct BatchSize {
  int slots = 1;      ///< Windows.
  int sequences = 1;  ///< Their hypotheses.
};

/// The windows that are being worked on together. Each leaves when it is done, making room for
/// another. This decides what is done next, and a recogniser's subclass does it. One thread at a
/// time may use it.
class Batch {
 public:
  /// A step for few windows reads the decoder's weights for little, so it breaks into a pass only
  /// this often: about once a layer for the largest models on a CPU, and hardly ever for small
  /// ones.
  static constexpr auto kLongestStall = std::chrono::milliseconds(200);

  Batch(const BatchSize& size, Tally& tally, const BackendTraits& device = {.is_host = true});
  virtual ~Batch() = default;

  const BatchSize& size() const { return size_; }
  bool empty() const { return jobs_.empty(); }
  /// How many windows of the same transcription are here.
  int64_t siblings_of(const WindowRequest& request) const;
  /// A large batch keeps its last slot and sequence for a transcription that has none.
  bool has_room_for(const WindowRequest& request) const;
  void admit(WindowJob job);

  /// Does a piece of the encoder's pass or a step of the decoder, and hands back the windows that
  /// are done. An error goes to the windows that it concerns.
  void advance() noexcept;

 protected:
  using Jobs = std::span<WindowJob* const>;

  /// Sets up a pass of the encoder over the first of `queued`, and says over how many: at least
  /// one. Any pass before it is over, or given up.
  virtual size_t begin_encoding(Jobs queued) = 0;
  /// Does a bounded piece of that pass, such as a layer, and says whether the pass is over.
  /// `decode` may run between two pieces, for other windows.
  virtual bool encode_piece(Jobs pass) = 0;
  /// For those of a pass that need it, just after its last piece, if Abilities::listens.
  virtual void listen(Jobs /*jobs*/) {}
  /// Does a bounded piece of decoding, such as a token for each, beginning any new attempts.
  virtual void decode(Jobs jobs) = 0;
  /// The window in this slot has left, finished or not.
  virtual void vacate(int64_t /*slot*/) noexcept {}

  /// Calls `finish`, which completes the result, and then as WindowJob::decoded. For a remote
  /// device that is on another thread, and `finish` must hold all that it needs.
  void conclude(WindowJob& job, std::function<void()> finish);

  Tally& tally() const { return tally_; }
  /// Whether the device works while the host does, and must not be left waiting for it.
  bool is_remote() const { return is_remote_; }
  /// The rows to run for so many, the rest being idle. A device that captures does so for each
  /// number of rows, so it gets few different ones.
  int64_t padded(int64_t rows, int64_t most) const;

 private:
  using Clock = std::chrono::steady_clock;

  std::vector<WindowJob*> at(WindowJob::Stage stage);
  /// The windows to encode now, in order. Live ones go first, and then any that is its
  /// transcription's only window here. For a while no others are encoded during their searches.
  std::vector<WindowJob*> due_for_encoding();
  /// Whether so few are queued beside the searches that a pass should wait for more.
  bool gathers(size_t queued);
  /// Takes in those that are over. With nothing else to do, it waits a moment for one.
  void collect_reviews();
  /// Whether the pass has kept another transcription's search waiting for too long.
  bool holds_up(Jobs decoding) const;
  void work();
  void continue_pass();
  void hand_back();

  BatchSize size_;
  Tally& tally_;
  bool is_remote_;
  bool captures_;
  std::list<WindowJob> jobs_;
  std::vector<WindowJob*> pass_;
  int encoding_delay_ = 0;   // How many times it has been put off,
  int gathering_delay_ = 0;  // and how many of those for company.
  Clock::time_point searches_moved_ = Clock::now();
  // The lowest are taken first, so that memory for the others is never touched.
  std::set<int64_t> free_slots_;
  std::set<int32_t> free_sequences_;
  Helpers reviewers_{8};  // They mostly wait for their downloads.
};

}  // namespace melisma
