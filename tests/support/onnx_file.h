#pragma once

#include <protozero/pbf_writer.hpp>

#include <string>
#include <vector>

namespace melisma::test {

struct OnnxTensor {
  std::string name;
  std::vector<int64_t> shape;
  int32_t type = 1;  ///< 1 is f32, and 10 is f16.
  std::string bytes;
};

/// A model that has nothing but a version and initialisers.
inline std::string onnx_file(const std::vector<OnnxTensor>& tensors) {
  std::string file;
  protozero::pbf_writer model(file);
  model.add_int64(1, 8);
  {
    protozero::pbf_writer graph(model, 7);
    for (const OnnxTensor& tensor : tensors) {
      protozero::pbf_writer message(graph, 5);
      for (const int64_t extent : tensor.shape) message.add_int64(1, extent);
      message.add_int32(2, tensor.type);
      message.add_string(8, tensor.name);
      message.add_bytes(9, tensor.bytes);
    }
  }
  return file;
}

}  // namespace melisma::test
