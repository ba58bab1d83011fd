#include <vector>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/strided.h"

MELISMA_KERNELS_BEGIN
namespace {

// Lanes hold frames, so every multiply-add is by one of the bank's non-zero weights.
constexpr int kFrameVectors = 4;
constexpr int64_t kBlockFrames = kFrameVectors * kLanes;
constexpr int64_t kPieceFrames = 512;

/// Some frames of one member of the batch. Both matrices are [frequency, frames].
struct Piece {
  Matrix<const float> x;
  Matrix<float> out;
  int64_t frames;
};

void add_pieces(const Tensor& x, const Tensor& out, std::vector<Piece>& pieces) {
  const int along = x.extent(2) >= std::min(x.extent(0), kBlockFrames) ? 2 : 0;
  const int other = 2 - along;
  for (int64_t i = 0; i < x.extent(other); ++i) {
    const Matrix<const float> from = {data<float>(x) + i * x.stride(other), x.stride(1),
                                      x.stride(along)};
    const Matrix<float> to = {data<float>(out) + i * out.stride(other), out.stride(1),
                              out.stride(along)};
    for (int64_t frame = 0; frame < x.extent(along); frame += kPieceFrames) {
      pieces.push_back({from.from(0, frame), to.from(0, frame),
                        std::min(kPieceFrames, x.extent(along) - frame)});
    }
  }
}

/// The frames are contiguous, and a multiple of kBlockFrames.
void filter(const calls::MelBank& bank, const Piece& piece) {
  const int64_t bin_stride = piece.x.row_stride;
  for (int64_t band = 0; band < std::ssize(bank.first_bins); ++band) {
    const float* first_weight = bank.weights.data() + bank.starts[band];
    const float* end_weight = bank.weights.data() + bank.starts[band + 1];
    const float* first_bin = &piece.x(bank.first_bins[band], 0);
    float* out = &piece.out(band, 0);
    for (int64_t frame = 0; frame < piece.frames; frame += kBlockFrames) {
      Floats sums[kFrameVectors] = {};
      const float* bin = first_bin + frame;
      for (const float* weight = first_weight; weight != end_weight; ++weight, bin += bin_stride) {
        MELISMA_UNROLL
        for (int v = 0; v < kFrameVectors; ++v) {
          sums[v] = fma(splat(*weight), load(bin + v * kLanes), sums[v]);
        }
      }
      MELISMA_UNROLL
      for (int v = 0; v < kFrameVectors; ++v) store(sums[v], out + frame + v * kLanes);
    }
  }
}

/// `spare` holds kBlockFrames frames of bins and of bands.
void filter_piece(const calls::MelBank& bank, int64_t bins, const Piece& piece, float* spare) {
  const int64_t bands = std::ssize(bank.first_bins);
  int64_t frame = 0;
  if (piece.x.column_stride == 1 && piece.out.column_stride == 1) {
    frame = piece.frames / kBlockFrames * kBlockFrames;
    filter(bank, {piece.x, piece.out, frame});
  }
  float* spare_bands = spare + bins * kBlockFrames;
  for (; frame < piece.frames; frame += kBlockFrames) {
    const int64_t frames = std::min(kBlockFrames, piece.frames - frame);
    if (frames < kBlockFrames) std::fill_n(spare, bins * kBlockFrames, 0.0F);
    copy_matrix(piece.x.from(0, frame), {spare, kBlockFrames}, bins, frames);
    filter(bank, {{spare, kBlockFrames}, {spare_bands, kBlockFrames}, kBlockFrames});
    copy_matrix({spare_bands, kBlockFrames}, piece.out.from(0, frame), bands, frames);
  }
}

}  // namespace

void run(Context& context, const calls::MelFilterBank& call) {
  std::vector<Piece> pieces;
  for (size_t i = 0; i < call.xs.size(); ++i) add_pieces(call.xs[i], call.outs[i], pieces);
  const int64_t bins = call.xs[0].extent(1), bands = call.outs[0].extent(1);
  const Scratch scratch = context.scratch((bins + bands) * kBlockFrames * sizeof(float));
  context.parallel_for(std::ssize(pieces), [&](int64_t piece, int thread) {
    filter_piece(call.bank, bins, pieces[piece], scratch.of<float>(thread));
  });
}

MELISMA_KERNELS_END
