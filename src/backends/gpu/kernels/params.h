// Each kernel takes one struct by value, which stands at the top of its family's file. Here are the
// parts that several families use. All are valid C++, OpenCL C and Metal.
//
// Offsets are 64-bit and everything else 32-bit, so all compilers lay these out alike. Offsets and
// strides count elements. Axes are listed innermost first.

/// Divides any index by `value` with one multiplication.
typedef struct {
  int value;
  u32 multiplier;
  int shift;
} Divisor;

/// The extents over which a flat index runs.
typedef struct {
  int rank;
  Divisor extents[kMaxAxes];
} Space;

/// A tensor laid over a Space. Along each axis it starts over after `periods` elements.
typedef struct {
  i64 offset;
  int type;
  int periods[kMaxAxes];
  int strides[kMaxAxes];
} View;

/// A matrix.
typedef struct {
  i64 offset;
  int type;
  int row_stride;
  int column_stride;
} Rows;

/// Shares a Space out among threads: 2^lane_bits of them side by side along axis 0.
typedef struct {
  Space space;
  int rows;  // The product of the other axes.
  int lane_bits;
  int strip;  // The most elements that one thread takes.
  Divisor groups_across;
} Walk;

/// A tensor [tokens, heads, size] with contiguous rows.
typedef struct {
  i64 offset;
  int type;
  int token_stride;
  int head_stride;
  int size;
} Heads;

/// For a kernel that works along the last axes.
typedef struct {
  View x;
  View out;
  Space space;
} AxisParams;
