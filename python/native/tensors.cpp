// Devices and tensors, and their exchange with other libraries through DLPack.
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <array>

#include "bindings.h"
#include "melisma/ops.h"

namespace melisma::python {
namespace {

using Foreign = nb::ndarray<nb::ro>;

constexpr nb::dlpack::dtype dlpack_type(nb::dlpack::dtype_code code, uint8_t bits) {
  return {static_cast<uint8_t>(code), bits, 1};
}

/// In the order of DType.
constexpr std::array kDlpackTypes = {
    nb::dtype<float>(), dlpack_type(nb::dlpack::dtype_code::Float, 16),
    dlpack_type(nb::dlpack::dtype_code::Bfloat, 16), nb::dtype<int32_t>(), nb::dtype<int8_t>()};

bool is_host(const Device& device) { return device.info().name == "cpu"; }

/// A view of another library's array, which must lie on `device`.
Tensor view_of(const Foreign& array, const Device& device) {
  const auto* type = std::ranges::find(kDlpackTypes, array.dtype());
  if (type == kDlpackTypes.end()) {
    throw nb::type_error("expected an array of float32, float16, bfloat16, int32 or int8");
  }
  const auto dtype = static_cast<DType>(type - kDlpackTypes.begin());
  const Shape shape(std::span(array.shape_ptr(), array.ndim()));
  Shape strides(std::span(array.stride_ptr(), array.ndim()));
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) strides[axis] = std::abs(strides[axis]);
  }
  return Tensor::adopt(device, shape, strides, dtype,
                       {std::make_shared<Foreign>(array), const_cast<void*>(array.data())});
}

/// A view for other libraries, of a tensor whose device DLPack calls (type, id).
nb::ndarray<nb::array_api> share(const Tensor& tensor, int device_type, int device_id) {
  {
    const ReleasedGil released;
    tensor.device().synchronize();
  }
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  return {tensor.address(),
          shape.size(),
          shape.data(),
          nb::cast(tensor, nb::rv_policy::copy),
          tensor.strides().begin(),
          kDlpackTypes.at(static_cast<size_t>(tensor.dtype())),
          device_type,
          device_id};
}

/// A row-major copy on another device. One of the two is the host.
Tensor moved(const Tensor& tensor, const Device& device) {
  const ReleasedGil released;
  const auto bytes_of = [](const Tensor& host) {
    return std::span(static_cast<std::byte*>(host.address()), host.count() * size_of(host.dtype()));
  };
  Tensor result = Tensor::empty(device, tensor.shape(), tensor.dtype());
  if (is_host(device)) {
    tensor.download(bytes_of(result));
  } else if (tensor.is_contiguous() && tensor.offset() == 0) {
    result.upload(bytes_of(tensor));
  } else {
    const Tensor dense = Tensor::empty(tensor.device(), tensor.shape(), tensor.dtype());
    ops::copy(tensor, dense);
    result.upload(bytes_of(dense));
  }
  return result;
}

}  // namespace

void bind_tensors(nb::module_& module) {
  nb::enum_<ops::Precision>(module, "Precision")
      .value("f32", ops::Precision::f32)
      .value("f16", ops::Precision::f16)
      .value("int8", ops::Precision::int8);
  nb::enum_<DType>(module, "DType")
      .value("float32", DType::f32)
      .value("float16", DType::f16)
      .value("bfloat16", DType::bf16)
      .value("int32", DType::i32)
      .value("int8", DType::i8);

  nb::class_<Device>(module, "Device")
      .def_prop_ro("name", [](const Device& self) { return self.info().name; })
      .def_prop_ro("transfers", [](const Device& self) {
        const TransferCounts counts = self.transfers();
        return nb::make_tuple(counts.uploads, counts.downloads);
      });
  module.def("devices", [] {
    std::vector<DeviceInfo> found;
    {
      const ReleasedGil released;
      found = Device::available();
    }
    nb::dict descriptions;
    for (const DeviceInfo& info : found) descriptions[info.name.c_str()] = info.description;
    return descriptions;
  });

  nb::class_<Tensor>(module, "Tensor")
      .def_prop_ro("shape",
                   [](const Tensor& self) {
                     return std::vector<int64_t>(self.shape().begin(), self.shape().end());
                   })
      .def_prop_ro("dtype", &Tensor::dtype)
      .def_prop_ro("device", [](const Tensor& self) { return self.device(); })
      .def("share", share)
      .def("moved", moved);
  module.def("view_of", view_of);
}

}  // namespace melisma::python
