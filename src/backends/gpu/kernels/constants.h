// Sizes and codes that the host and the kernels agree on. Valid C++, OpenCL C and Metal.

enum {
  kGroupSize = 256,  // Threads in a group, for every kernel.
  kMaxAxes = 8,
  kSlots = 8,  // Tensors of one role that a launch can bind.
  kRun = 4,    // Elements that a thread has in flight at once.
  kStrip = 8,  // Elements of a row that one thread of an element-wise kernel handles.

  // A group that sums down columns takes kSliceWidth of them, in kSlices interleaved slices.
  kSliceWidth = 32,
  kSlices = kGroupSize / kSliceWidth,

  kTile = 64,       // A group makes kTile x kTile results of a product...
  kTileDepth = 16,  // ...from operands staged this deep at a time.
  kNarrowRows = 4,  // Rows of x that one group of narrow_linear takes.

  kBlock = 32,  // Packed rows are padded to this many weights, and int8 ones share a scale.
  kBlockBytes = 4 + kBlock,
  kPackedRows = 8,  // Rows of zeros make the packed ones up to a multiple of this.

  kHeldWidth =
      kGroupSize * kStrip,  // The longest stretch of a row that a group keeps in registers.
  kHeldQuads = kStrip / kRun,

  kMedianMaxWidth = 129,

  kSmallestHead = 32,  // Head sizes are the powers of two from here...
  kLargestHead = 128,  // ...to here.
  kFastHead = 64,      // The one size that the vendors' own kernels take.
  kMaxSequences = 44,  // In one launch of attention.
  kMaxBeams = 32,
  kQueries = kSlices,  // Rows that share one reading of a slot of memory.
  kKeyRun = 32,        // Stored keys are padded to this many, which a kernel may read as a whole.
  kShareTail =
      2,  // Attention to a part of the keys leaves a head of sums, then its peak and total.

  // Element types: DType's values, then blocks of an f32 scale and kBlock i8 weights.
  kF32 = 0,
  kF16 = 1,
  kBf16 = 2,
  kI32 = 3,
  kI8 = 4,
  kScaledI8 = 5,
};

// The functions that are applied to results, as X(code, function in common.kernel). The codes and
// every branch on them come from these lists, so there is no code that a kernel passes over.
#define ACTIVATIONS(X) X(kGelu, gelu) X(kRelu, relu) X(kSilu, silu)
#define ELEMENT_FUNCTIONS(X) ACTIVATIONS(X) X(kTanh, safe_tanh)

#define CODE_OF(code, function) , code
enum { kIdentity ELEMENT_FUNCTIONS(CODE_OF) };
#undef CODE_OF

// The functions of two elements, in the order of calls::Binary's.
enum { kProduct, kGate, kMaximum, kMaximumMagnitude };
