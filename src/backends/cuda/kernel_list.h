#pragma once

/// The kernels of the fast paths, listed as in gpu/kernel_list.h.
#define MELISMA_CUDA_KERNELS(X)                         \
  X(tensor_products, tensor_linear, MatmulParams)       \
  X(tensor_products, unpack, UnpackParams)              \
  X(tensor_attention, flash_attention, AttentionParams) \
  X(tensor_attention, cross_attention, MemoryAttentionParams)
