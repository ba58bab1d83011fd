// Sizes that the host and CUDA's own kernels agree on. It follows gpu/kernels/constants.h.

enum {
  kWarp = 32,
  kWarps = kGroupSize / kWarp,

  // One tensor-core product is [kMmaRows, kMmaDepth] by [kMmaDepth, kMmaColumns].
  kMmaRows = 16,
  kMmaColumns = 8,
  kMmaDepth = 16,
  kChunk = 8,  // f16 in the widest load.

  kMostTensorRows = 4 * kMmaColumns,  // Of x, in tensor_linear.
  kBands = 2,                         // Of kMmaRows queries, to a warp of flash_attention.
  kFlashQueries = kWarps * kBands * kMmaRows,
  kCrossKeys = kWarps * kMmaDepth,  // That a group of cross_attention takes at a time.
  kCrossByteKeys = 2 * kCrossKeys,  // The same, in 8 bits.
  kRelativeHead = 128,              // The one size that flash_relative_attention takes.
  kRelativeQueries = kWarps * kMmaRows,
};

typedef struct {
  int quads;
} UnpackParams;
