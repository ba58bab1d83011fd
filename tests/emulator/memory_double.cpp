// The driver's memory and copies. A real capture would make nodes of copies and of allocations from
// a pool; since none of those belong in a recorded step, they are refused instead.
#include <bit>
#include <cstring>
#include <new>

#include "emulator/machine.h"

struct CUmemPoolHandle_st {};

namespace {

using namespace melisma::simt;

constexpr std::align_val_t kAlignment{256};

unsigned char* pointer_to(CUdeviceptr address) { return std::bit_cast<unsigned char*>(address); }

CUresult allocate(Machine& state, CUdeviceptr* address, size_t size) {
  if (size == 0) return CUDA_ERROR_INVALID_VALUE;
  if (state.used + size > state.capacity) return CUDA_ERROR_OUT_OF_MEMORY;
  auto* bytes = static_cast<unsigned char*>(::operator new(size, kAlignment));
  std::memset(bytes, 0xFF, size);
  state.allocations.emplace(bytes, size);
  state.used += size;
  state.note("allocate");
  *address = std::bit_cast<CUdeviceptr>(bytes);
  return CUDA_SUCCESS;
}

/// Frees at once, or when the stream gets there. Either way it counts as free from now on.
CUresult release(Machine& state, CUdeviceptr address, CUstream stream) {
  const auto found = state.allocations.find(pointer_to(address));
  if (found == state.allocations.end()) return CUDA_ERROR_INVALID_VALUE;
  state.used -= found->second;
  state.note("free");
  const auto erase = [&state, found] {
    ::operator delete(found->first, kAlignment);
    state.allocations.erase(found);
  };
  if (stream != nullptr) {
    stream->pending.emplace_back(erase);
  } else {
    erase();
  }
  return CUDA_SUCCESS;
}

CUresult queue_copy(void* to, const void* from, size_t size, CUdeviceptr address, CUstream stream,
                    const char* event) {
  return in_context([&](Machine& state) {
    if (const CUresult refusal = Machine::outside_capture(stream)) return refusal;
    if (state.memory_from(pointer_to(address)).size() < size) return CUDA_ERROR_INVALID_VALUE;
    state.note(event);
    stream->pending.emplace_back([=] { std::memcpy(to, from, size); });
    return CUDA_SUCCESS;
  });
}

}  // namespace

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return in_context([&](Machine& state) {
    *total = state.capacity;
    *free = state.capacity - std::min(state.used, state.capacity);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  return in_context([&](Machine& state) {
    if (const CUresult refusal = state.unsafe_call()) return refusal;
    return allocate(state, address, size);
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return in_context([&](Machine& state) {
    if (const CUresult refusal = state.unsafe_call()) return refusal;
    return release(state, address, nullptr);
  });
}

CUresult cuMemAllocHost(void** bytes, size_t size) {
  return in_context([&](Machine& state) {
    if (const CUresult refusal = state.unsafe_call()) return refusal;
    *bytes = ::operator new(size);
    ++state.handles;
    return CUDA_SUCCESS;
  });
}

CUresult cuMemFreeHost(void* bytes) {
  return in_context([&](Machine& state) {
    ::operator delete(bytes);
    --state.handles;
    return CUDA_SUCCESS;
  });
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  if (properties->allocType != CU_MEM_ALLOCATION_TYPE_PINNED ||
      properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE || properties->location.id != 0) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  return in_context([&](Machine& state) {
    return state.has_pools ? create(state, pool) : CUDA_ERROR_NOT_SUPPORTED;
  });
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) { return destroy(pool); }

// This pool keeps nothing that is not in use.

CUresult cuMemPoolSetAttribute(CUmemoryPool /*pool*/, CUmemPool_attribute attribute,
                               void* /*value*/) {
  return attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool /*pool*/, CUmemPool_attribute attribute, void* value) {
  if (attribute != CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT &&
      attribute != CU_MEMPOOL_ATTR_USED_MEM_CURRENT) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  return in_context([&](Machine& state) {
    *static_cast<cuuint64_t*>(value) = state.used;
    return CUDA_SUCCESS;
  });
}

CUresult cuMemPoolTrimTo(CUmemoryPool /*pool*/, size_t /*kept*/) { return CUDA_SUCCESS; }

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t size, CUmemoryPool pool,
                                 CUstream stream) {
  if (pool == nullptr) return CUDA_ERROR_INVALID_VALUE;
  return in_context([&](Machine& state) {
    if (const CUresult refusal = Machine::outside_capture(stream)) return refusal;
    if (const CUresult refusal = state.unsafe_call()) return refusal;
    return allocate(state, address, size);
  });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return in_context([&](Machine& state) {
    if (const CUresult refusal = Machine::outside_capture(stream)) return refusal;
    return release(state, address, stream);
  });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  return queue_copy(pointer_to(to), from, size, to, stream, "upload");
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  return queue_copy(to, pointer_to(from), size, from, stream, "download");
}
