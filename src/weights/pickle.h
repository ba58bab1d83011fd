// Python's pickle format, read as data. A pickle is a program that may call any function that it
// names; here a call is only written down, and only if the caller has listed the function.
#pragma once

#include <deque>
#include <span>
#include <string_view>
#include <vector>

#include "weights/model_file.h"

namespace melisma {

struct PickledObject {
  enum class Kind {
    other,       ///< None, a boolean, a float, or an integer of more than 64 bits.
    integer,     ///< `integer`
    text,        ///< `text`
    tuple,       ///< `items`
    list,        ///< `items`
    dictionary,  ///< `items` are keys and values by turns. An OrderedDict is one too.
    global,      ///< `text` is `module.name`.
    call,        ///< Of the global `text`. The one item is the tuple of its arguments.
    reference,   ///< To something outside the pickle. The one item is its persistent id.
  };

  Kind kind = Kind::other;
  int64_t integer = 0;
  std::string_view text = {};
  /// Objects may share an item, and may hold themselves: whoever walks them must set a limit.
  std::vector<const PickledObject*> items = {};
};

class Pickle {
 public:
  /// Reads protocols 2 to 5. Throws Error (model) if the file is damaged or too large, or names a
  /// global that is not in `globals`. Texts are views of the file and of `globals`.
  Pickle(const ModelFile& file, std::span<const std::string_view> globals);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const PickledObject& root() const { return *root_; }

 private:
  std::deque<PickledObject> objects_;
  const PickledObject* root_;
};

}  // namespace melisma
