#pragma once

#include <functional>
#include <span>
#include <vector>

#include "models/whisper/decoder.h"
#include "models/whisper/search.h"
#include "models/whisper/thinning.h"

namespace melisma::whisper {

/// Finds when tokens were spoken from where the alignment heads looked.
class Aligner {
 public:
  /// A window that the decoder holds.
  struct Place {
    int64_t slot;
    int32_t sequence;  ///< Holds the opening tokens.
    int64_t frames;
    const RowSizes& key_sizes;
    bool is_thinned;
  };

  /// A row's frame is where the path enters it, as in openai/whisper, or where its attention then
  /// rises.
  enum class Mark { path, onset };

  /// Waits for the device's part, and does the host's. It needs the aligner no more, so any thread
  /// may call it, once.
  using Pending = std::function<Alignment()>;

  Aligner(const Network& network, Decoder& decoder);

  /// Another pass of the decoder, over `opening` (from the start token to the
  /// no-timestamps token) and the text. It overwrites the place's sequence.
  Alignment by_second_pass(const Place& place, std::span<const int32_t> opening,
                           std::span<const int32_t> text, Mark mark);

  /// From the pass that chose the tokens. Positions [begin, end) of the place's sequence are the
  /// opening, and `prefix` tokens follow them.
  Pending from_search(const Place& place, int64_t begin, int64_t end, int64_t prefix,
                      const SearchPath& hypothesis);

 private:
  /// Gives the alignment a frame for each of rows [first, first + count) of `cells`, but for the
  /// first `skipped` of them.
  Pending trace(const Place& place, std::span<const int32_t> cells, int64_t first, int64_t count,
                int64_t skipped, Mark mark, Alignment alignment);
  std::vector<float> probabilities(const Tensor& hidden, std::span<const int32_t> tokens);
  Tensor upload(std::span<const int32_t> indices);

  const Network& network_;
  Decoder& decoder_;
  Tensor indices_;
  Tensor matrices_;  // Several of [text positions * audio positions].
};

/// Dynamic time warping: the first column, in each row, of the path of greatest sum from corner to
/// corner of a row-major matrix. Ties fall as they do in openai/whisper on a CPU.
std::vector<int64_t> warp(std::span<const float> matrix, int64_t rows, int64_t columns);

}  // namespace melisma::whisper
