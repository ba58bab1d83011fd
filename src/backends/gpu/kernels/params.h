// The one struct that each kernel takes by value. Valid C++, OpenCL C and Metal.
//
// Offsets are 64-bit and everything else 32-bit, so all compilers lay these out alike. Offsets and
// strides count elements. Axes are listed innermost first.

// ---- Addressing ----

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

// ---- Element by element ----

typedef struct {
  View x;
  View out;
  Walk walk;
  int bytes;  // In one element.
} CopyBitsParams;

typedef struct {
  View out;
  Walk walk;
  float value;
} FillParams;

typedef struct {
  View inputs[kSlots];
  View out;
  Walk walk;
  int count;
  int function;
  int arguments;  // The function is of the sum of this many inputs; the rest are added after it.
} SumParams;

typedef struct {
  i64 offset;
  int quads;
} ProbeParams;

/// x is seen twice: over the elements of out, and over the repeats of each.
typedef struct {
  View x;
  View repeat;
  View out;
  Space space;
  Space repeat_space;
  int count;
  int repeats;
} SumRepeatsParams;

typedef struct {
  View x;
  Space space;
  int count;
  int groups;
} LargestParams;

typedef struct {
  View x;
  View out;
  Walk walk;
  int peaks;        // Partial maxima of x that are at hand; 0 when none is needed.
  float reference;  // 0 is the maximum.
  float multiplier;
  float cutoff_db;
  float top_db;  // Negative is none.
} DecibelParams;

// ---- Along an axis ----

typedef struct {
  View x;
  View out;
  Space space;
} AxisParams;

typedef struct {
  AxisParams rows;
  Rows gain;
  Rows bias;
  float epsilon;
} LayerNormParams;

typedef struct {
  AxisParams rows;
  int width;
  Divisor segments;  // In a row.
  int stores_quads;
} MedianParams;

typedef struct {
  Rows table;
  Rows rows;
  Rows ids;
  int table_rows;
  int width;
} IndexedRowsParams;

// ---- Products ----

/// Where a product goes, and what happens to it on the way. Axis 0 is its columns.
typedef struct {
  View out;
  View residual;
  i64 bias;  // An offset; negative is none.
  Space space;
  int has_residual;
  int function;
  int rows_adjacent;  // Whether out's rows, and not its columns, lie next to each other.
} Result;

/// In a and b, axis 0 is the one summed over, axis 1 is out's rows or columns, the rest the batch.
typedef struct {
  View a;
  View b;
  Result result;
  int rows;
  int columns;
  int depth;
} MatmulParams;

typedef struct {
  MatmulParams product;
  int lane_bits;  // 2^lane_bits threads run along each row of weights.
} NarrowParams;

typedef struct {
  int extent;
  int stride;
  int step;
  int padding;
  int dilation;
  Divisor taps;
  Divisor outputs;
} PatchAxis;

/// An image batch seen as the matrix [positions, cells] that im2col would make of it.
typedef struct {
  i64 offset;
  int type;
  int image_stride;
  int channel_stride;
  int positions;
  int cells;
  PatchAxis vertical;
  PatchAxis horizontal;
} Patches;

typedef struct {
  Patches x;
  View out;
  Walk walk;
} Im2colParams;

typedef struct {
  Patches x;
  Rows weights;
  Result result;
} ConvolveParams;

typedef struct {
  Rows weights;
  int outputs;
  int inputs;
  int padded_inputs;
  int type;  // Of the storage.
} PackParams;

// ---- Attention ----

/// A tensor [tokens, heads, kHeadSize] with contiguous rows.
typedef struct {
  i64 offset;
  int type;
  int token_stride;
  int head_stride;
} Heads;

typedef struct {
  int first_token;
  int queries;
  int keys;
  int first_tile;  // Tiles of queries are numbered through all sequences of the launch.
} Sequence;

typedef struct {
  Heads q;
  Heads k;
  Heads v;
  Heads out;
  i64 key_bias;  // An offset; negative is none.
  int causal;
  int count;
  int tiles;
  Sequence sequences[kMaxSequences];
} AttentionParams;

// ---- Audio ----

typedef struct {
  i64 window;  // An offset; negative is the default window.
  int window_length;
  int nfft;
} SpectrumTableParams;

typedef struct {
  Rows x;  // One sample a row.
  Rows out;
  int samples;
  int frames;
  int window_length;
  int window_step;
  int lead;  // Samples of padding before the signal.
  int reflect;
  int nfft;
  int power;
} SpectrogramParams;

/// x [outer, bins, inner] and out [outer, bands, inner]. Here the strides are in that order.
typedef struct {
  i64 x_offset;
  i64 out_offset;
  int x_strides[3];
  int out_strides[3];
  int positions;  // outer x inner
  int first_group;
  int along_bands;  // Whether neighbouring threads take neighbouring bands, and not positions.
  Divisor inner;
  Divisor band_groups;  // Groups that together cover all bands.
} MelMember;

typedef struct {
  MelMember members[kSlots];
  int count;
  int bands;
} MelParams;

// ---- Decoding ----

typedef struct {
  Heads qkv;  // The queries; keys and values follow each token's heads.
  Heads out;
  Rows sequences;
  Rows positions;
  i64 ancestry;  // An offset.
  i64 cache;     // An offset.
  int cache_type;
  int cache_sequences;
  int cache_positions;
  int heads;
  int is_aligned;  // Whether the cache can be loaded in quads.
  int appends;     // Whether cached_attention does the work of append_to_cache too.
} CachedAttentionParams;

/// An AttentionMemory's storage: i32 [slots] numbers of keys, f32 [slots, max_keys] biases, and
/// from `first_head` on, for each slot and head, keys as [kHeadSize / kRun, max_keys, kRun] and
/// then values as [max_keys, kHeadSize]. Either way neighbouring threads read neighbouring memory.
typedef struct {
  i64 first_head;
  int type;
  int slots;
  int heads;
  int max_keys;  // A multiple of 16.
} MemoryLayout;

typedef struct {
  MemoryLayout memory;
  Heads k;
  Heads v;
  i64 key_bias;  // An offset; negative is none.
  int slot;
  int keys;
} StoreMemoryParams;

typedef struct {
  MemoryLayout memory;
  Heads q;
  Heads out;
  Rows slots;
  int rows;
  int parts;  // Groups that share out one head's keys...
  int span;   // ...this many to each.
} MemoryAttentionParams;

typedef struct {
  MemoryLayout memory;
  Rows q;
  Rows out;
  int slot;
  int head;
  int keys;
} MemoryScoresParams;

/// ops::SearchRow.
typedef struct {
  int sequence, slot, beam, beams, timestamps, suppress_blank, max_initial_timestamp;
  float temperature;
  u32 seed;
  int token, position, cell, sampled, previous_token, last_timestamp;
  float score, logprob;
  int parent, ended;
  float end_score;
} Hypothesis;

/// What a group leaves of its part of a row of logits.
typedef struct {
  float peak;
  float mass;       // The sum of exp(x - peak).
  float text_peak;  // For the rules, whose peak and mass are those of the timestamps.
} Summary;

/// For all four operators that choose tokens. Each leaves alone the fields that it has no use for.
typedef struct {
  Rows logits;
  i64 rows;  // This and the next three are offsets.
  i64 ids;
  i64 logprobs;
  i64 table;  // Of suppressed tokens, or the ancestry.
  int table_rows;
  int table_columns;
  int count;  // Of rows.
  int vocabulary;
  int parts;  // Of a row of logits, kHeldWidth to each.
  int candidates;
  int blank;
  int end;
  int no_timestamps;
  int first_timestamp;
} SearchParams;
