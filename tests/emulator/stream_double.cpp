// The driver's streams, events and graphs.
#include <memory>
#include <utility>

#include "emulator/machine.h"

using namespace melisma::simt;

struct CUevent_st {
  CUstream stream = nullptr;
  std::shared_ptr<bool> is_reached;
};

struct CUgraph_st {
  std::shared_ptr<const std::vector<Work>> works;
};

struct CUgraphExec_st : CUgraph_st {};

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) {
  return in_context([&](Machine& state) {
    create(state, stream);
    state.streams.insert(*stream);
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamDestroy(CUstream stream) {
  in_context([&](Machine& state) {
    state.streams.erase(stream);
    return state.drain(stream, [] { return true; });
  });
  return destroy(stream);
}

CUresult cuStreamSynchronize(CUstream stream) {
  return in_context([&](Machine& state) {
    if (const CUresult refusal = Machine::outside_capture(stream)) return refusal;
    if (const CUresult refusal = state.unsafe_call()) return refusal;
    return state.drain(stream, [] { return true; });
  });
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  return in_context([&](Machine& state) { return create(state, event); });
}

CUresult cuEventDestroy(CUevent event) { return destroy(event); }

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return in_context([&](Machine&) {
    if (const CUresult refusal = Machine::outside_capture(stream)) return refusal;
    *event = {stream, std::make_shared<bool>(false)};
    stream->pending.emplace_back([is_reached = event->is_reached] { *is_reached = true; });
    return CUDA_SUCCESS;
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return in_context([&](Machine& state) {
    if (const CUresult refusal = state.unsafe_call()) return refusal;
    if (event->stream == nullptr || *event->is_reached) return CUDA_SUCCESS;
    return state.drain(event->stream, [&] { return !*event->is_reached; });
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  return in_context([&](Machine& state) {
    if (stream == nullptr) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (stream->capture) return CUDA_ERROR_ILLEGAL_STATE;
    state.note("capture");
    stream->capture = {mode, std::this_thread::get_id()};
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  *graph = nullptr;
  return in_context([&](Machine& state) {
    if (!stream->capture) return CUDA_ERROR_ILLEGAL_STATE;
    Capture capture = *std::exchange(stream->capture, std::nullopt);
    if (capture.is_broken) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    return create(state, graph, {std::make_shared<std::vector<Work>>(std::move(capture.works))});
  });
}

CUresult cuGraphDestroy(CUgraph graph) { return destroy(graph); }

CUresult cuGraphInstantiateWithFlags(CUgraphExec* ready, CUgraph graph, unsigned long long flags) {
  if (graph == nullptr || flags != 0) return CUDA_ERROR_INVALID_VALUE;
  return in_context([&](Machine& state) { return create(state, ready, {*graph}); });
}

CUresult cuGraphExecDestroy(CUgraphExec ready) { return destroy(ready); }

CUresult cuGraphLaunch(CUgraphExec ready, CUstream stream) {
  return in_context([&](Machine& state) {
    if (const CUresult refusal = Machine::outside_capture(stream)) return refusal;
    state.note("graph");
    stream->pending.emplace_back([&state, works = ready->works] {
      for (const Work& work : *works) state.run(work, state.fault == "graph");
    });
    return CUDA_SUCCESS;
  });
}
