// The module, its exceptions and its jobs.
#include "job.h"

namespace melisma::python {
namespace {

constexpr auto kSignalPollTime = std::chrono::milliseconds(50);
/// Cancelled work that takes longer to stop is stuck on a pipe or a server, or is loading a model.
constexpr auto kStopTime = std::chrono::milliseconds(200);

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

}  // namespace

void Channel::send(const char* kind, Deferred value) {
  const std::lock_guard lock(mutex_);
  messages_.emplace_back(kind, std::move(value));
  changed_.notify_all();
}

WarningHandler Channel::warning_handler() {
  return [weak = weak_from_this()](const std::string& message) {
    if (const auto channel = weak.lock()) {
      channel->send("warning", [message] { return message_text(message.c_str()); });
    }
  };
}

Job::Job(std::function<Deferred(Channel&)> work, nb::object borrowed)
    : borrowed_(std::move(borrowed)), thread_([channel = channel_, work = std::move(work)] {
        try {
          channel->send("result", work(*channel));
        } catch (...) {
          channel->send("error", [error = std::current_exception()]() -> nb::object {
            std::rethrow_exception(error);
          });
        }
        const std::lock_guard lock(channel->mutex_);
        channel->finished_ = true;
        channel->changed_.notify_all();
      }) {}

Job::~Job() {
  cancel();
  const ReleasedGil released;
  std::unique_lock lock(channel_->mutex_);
  const bool finished =
      channel_->changed_.wait_for(lock, kStopTime, [&] { return channel_->finished_; });
  lock.unlock();
  finished || borrowed_.is_valid() ? thread_.join() : thread_.detach();
}

nb::tuple Job::next() {
  std::pair<const char*, Deferred> message;
  while (!message.second) {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    const ReleasedGil released;
    std::unique_lock lock(channel_->mutex_);
    auto& messages = channel_->messages_;
    if (channel_->changed_.wait_for(lock, kSignalPollTime, [&] { return !messages.empty(); })) {
      message = std::move(messages.front());
      messages.pop_front();
    }
  }
  return nb::make_tuple(message.first, message.second());
}

}  // namespace melisma::python

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param): nanobind's signature.
  using namespace melisma::python;
  nb::set_leak_warnings(false);  // A model that a daemon thread holds at exit is no leak.
  nb::register_exception_translator(translate);
  module.attr("version") = MELISMA_VERSION;
  nb::class_<Job>(module, "Job").def("next", &Job::next).def("cancel", &Job::cancel);
  bind_tensors(module);
  bind_operators(module);
  bind_transcripts(module);
  bind_engine(module);
  bind_folders(module);
}
