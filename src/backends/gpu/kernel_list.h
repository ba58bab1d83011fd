#pragma once

/// X(family, kernel, parameters) for every kernel. A family is a file kernels/<family>.kernel, and
/// the unit in which a driver compiles at run time.
#define MELISMA_GPU_KERNELS(X)                                  \
  X(elementwise, copy_bits, CopyBitsParams)                     \
  X(elementwise, fill, FillParams)                              \
  X(elementwise, sum, SumParams)                                \
  X(elementwise, sum_quads, SumParams)                          \
  X(elementwise, probe_reading, ProbeParams)                    \
  X(elementwise, sum_repeats, SumRepeatsParams)                 \
  X(elementwise, largest, LargestParams)                        \
  X(elementwise, to_decibels, DecibelParams)                    \
  X(rows, layer_norm, LayerNormParams)                          \
  X(rows, layer_norm_quads, LayerNormParams)                    \
  X(rows, softmax, AxisParams)                                  \
  X(rows, standardize_columns, AxisParams)                      \
  X(rows, embedding, IndexedRowsParams)                         \
  X(rows, scatter_rows, IndexedRowsParams)                      \
  X(median, median_filter, MedianParams)                        \
  X(products, matmul, MatmulParams)                             \
  X(products, integer_matmul, MatmulParams)                     \
  X(products, narrow_linear, NarrowParams)                      \
  X(products, im2col, Im2colParams)                             \
  X(products, convolve, ConvolveParams)                         \
  X(products, pack, PackParams)                                 \
  X(attention, attention, AttentionParams)                      \
  X(audio, spectrum_table, SpectrumTableParams)                 \
  X(audio, spectrogram, SpectrogramParams)                      \
  X(audio, mel_filter_bank, MelParams)                          \
  X(decoder_attention, append_to_cache, CachedAttentionParams)  \
  X(decoder_attention, cached_attention, CachedAttentionParams) \
  X(decoder_attention, store_memory, StoreMemoryParams)         \
  X(decoder_attention, memory_attention, MemoryAttentionParams) \
  X(decoder_attention, merge_shares, MemoryAttentionParams)     \
  X(decoder_attention, memory_scores, MemoryScoresParams)       \
  X(search, logit_rules, SearchParams)                          \
  X(search, prefer_timestamps, SearchParams)                    \
  X(search, shortlist, SearchParams)                            \
  X(search, top_k, SearchParams)                                \
  X(search, sample, SearchParams)                               \
  X(search, advance_search, SearchParams)
