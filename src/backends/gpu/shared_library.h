#pragma once

#include <string>

namespace melisma::gpu {

/// A vendor's library, loaded when first needed so that the program starts without it. It stays
/// loaded, since drivers leave threads and exit handlers behind.
class SharedLibrary {
 public:
  /// `api` starts every error message. Throws NoDriver.
  SharedLibrary(const char* api, std::string file);

  void* symbol(const char* name) const;

 private:
  const char* api_;
  std::string file_;
  void* handle_;
};

}  // namespace melisma::gpu

#define MELISMA_QUOTED(name) #name

/// A member that points to `function` in the member `library`. A header may define the name as a
/// macro for a later version of the function, which is then the one looked up.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name being declared.
#define MELISMA_IMPORT(function)   \
  decltype(&::function) function = \
      reinterpret_cast<decltype(&::function)>(library.symbol(MELISMA_QUOTED(function)))
// NOLINTEND(bugprone-macro-parentheses)
