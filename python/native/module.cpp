// The module and its exceptions.
#include "job.h"

namespace melisma::python {
namespace {

nb::object exception_class(ErrorKind kind) {
  const auto ours = [](const char* name) -> nb::object {
    return nb::module_::import_("melisma._errors").attr(name);
  };
  switch (kind) {
    case ErrorKind::invalid_argument:
      return nb::borrow(PyExc_ValueError);
    case ErrorKind::audio:
      return ours("AudioError");
    case ErrorKind::model:
    case ErrorKind::network:
      return ours("ModelError");
    case ErrorKind::device:
      return ours("DeviceError");
    case ErrorKind::text:
      return ours("TextError");
    case ErrorKind::output:
      return nb::borrow(PyExc_OSError);
    case ErrorKind::cancelled:
      break;
  }
  return nb::borrow(PyExc_RuntimeError);
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    PyErr_SetObject(exception_class(error.kind()).ptr(), message_text(error.what()).ptr());
  }
}

void end_all_work() {
  close_streams();
  Job::join_all();
}

}  // namespace
}  // namespace melisma::python

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param): nanobind's signature.
  using namespace melisma::python;
  nb::set_leak_warnings(false);  // A model that a daemon thread holds at exit is no leak.
  nb::register_exception_translator(translate);
  if (Py_AtExit(end_all_work) != 0) throw std::runtime_error("Python has too many exit functions");
  module.attr("version") = MELISMA_VERSION;
  nb::class_<Job>(module, "Job").def("next", &Job::next).def("cancel", &Job::cancel);
  bind_tensors(module);
  bind_operators(module);
  bind_conversions(module);
  bind_engine(module);
  bind_streams(module);
}
