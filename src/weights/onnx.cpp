#include "weights/onnx.h"

#include <protozero/pbf_reader.hpp>

namespace melisma {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

constexpr uint32_t bytes_field(uint32_t number) {
  return protozero::tag_and_type(number, pbf_wire_type::length_delimited);
}
constexpr uint32_t number_field(uint32_t number) {
  return protozero::tag_and_type(number, pbf_wire_type::varint);
}

// The numbers of fields in onnx.proto.
constexpr uint32_t kGraphOfModel = 7;
constexpr uint32_t kInitializerOfGraph = 5;
enum TensorField { kDims = 1, kDataType = 2, kFloatData = 4, kTensorName = 8, kRawData = 9 };

void add_initializer(const ModelFile& file, pbf_reader message, StoredTensors& tensors) {
  Shape shape;
  int32_t type = 0;
  std::string name;
  protozero::data_view data;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case number_field(kDims):
        add_axis(shape, message.get_int64(), file, name);
        break;
      case bytes_field(kDims):
        for (const int64_t extent : message.get_packed_int64()) add_axis(shape, extent, file, name);
        break;
      case number_field(kDataType):
        type = message.get_int32();
        break;
      case bytes_field(kTensorName):
        name = message.get_string();
        break;
      case bytes_field(kFloatData):  // Packed, it has the same bytes.
      case bytes_field(kRawData):
        data = message.get_view();
        break;
      default:
        message.skip();
    }
  }
  const auto stored = [&] {
    constexpr int32_t kFloat = 1;
    constexpr int32_t kFloat16 = 10;
    if (type != kFloat && type != kFloat16)
      return StoredTensor::of_unread_type(file, name, fmt::format("ONNX's type {}", type));
    if (data.empty()) return StoredTensor::unread(file, name, "has no values in this file");
    StoredTensor tensor(file, name, type == kFloat ? Encoding::f32 : Encoding::f16, shape,
                        data.data() - file.bytes().data());
    if (tensor.bytes().size() != data.size())
      reject(file.name(), "tensor {} does not have the size of its shape", quote(name));
    return tensor;
  };
  if (!tensors.emplace(name, stored()).second)
    reject(file.name(), "has two tensors called {}", quote(name));
}

}  // namespace

StoredTensors read_onnx(const ModelFile& file) {
  constexpr size_t kMostTensors = 1 << 17;
  StoredTensors tensors;
  try {
    pbf_reader model(file.bytes().data(), file.bytes().size());
    while (model.next(kGraphOfModel, pbf_wire_type::length_delimited)) {
      pbf_reader graph = model.get_message();
      while (graph.next(kInitializerOfGraph, pbf_wire_type::length_delimited)) {
        if (tensors.size() == kMostTensors)
          reject(file.name(), "has over {} tensors", kMostTensors);
        add_initializer(file, graph.get_message(), tensors);
      }
    }
  } catch (const protozero::exception& error) {
    reject(file.name(), "is no ONNX file, or is damaged: {}", error.what());
  }
  return tensors;
}

}  // namespace melisma
