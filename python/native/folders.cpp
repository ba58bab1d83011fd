// Searching a folder by the program's own rules.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/vector.h>

#include "../../apps/inputs.h"
#include "bindings.h"

namespace melisma::python {

void bind_folders(nb::module_& module) {
  module.def("search_folder", [](const std::filesystem::path& folder, const nb::callable& report) {
    const auto tell = [&](const std::string& failure) { report(message_text(failure.c_str())); };
    std::vector<std::filesystem::path> paths;
    for (cli::Input& input : cli::find_inputs({folder.string()}, tell)) {
      paths.push_back(std::move(input.path));
    }
    return paths;
  });
}

}  // namespace melisma::python
