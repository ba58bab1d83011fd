#include "weights/pickle.h"

#include <algorithm>

namespace melisma {
namespace {

using Kind = PickledObject::Kind;

// A tensor takes about 150 bytes and 15 objects, and nests 4 deep in its dictionary.
constexpr size_t kMaxBytes = 8 << 20;
constexpr size_t kMaxObjects = 1 << 20;
constexpr size_t kMaxNesting = 64;

constexpr std::string_view kOrderedDictionary = "collections.OrderedDict";

/// Named as in Python's pickletools.
enum class Opcode : uint8_t {
  mark = '(',
  empty_tuple = ')',
  stop = '.',
  binfloat = 'G',
  binint = 'J',
  binint1 = 'K',
  binint2 = 'M',
  none = 'N',
  binpersid = 'Q',
  reduce = 'R',
  binunicode = 'X',
  empty_list = ']',
  append = 'a',
  build = 'b',
  global = 'c',
  appends = 'e',
  binget = 'h',
  long_binget = 'j',
  binput = 'q',
  long_binput = 'r',
  setitem = 's',
  tuple = 't',
  setitems = 'u',
  empty_dict = '}',
  proto = 0x80,
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  newtrue = 0x88,
  newfalse = 0x89,
  long1 = 0x8A,
  short_binunicode = 0x8C,
  stack_global = 0x93,
  memoize = 0x94,
  frame = 0x95,
};

/// The stack machine that a pickle is a program for.
class Machine {
 public:
  Machine(const ModelFile& file, std::span<const std::string_view> globals,
          std::deque<PickledObject>& objects)
      : cursor_(file), globals_(globals), objects_(objects) {}

  const PickledObject* run() {
    for (Opcode opcode{}; (opcode = cursor_.read<Opcode>()) != Opcode::stop;) step(opcode);
    return &pop();
  }

 private:
  // clang-format off
  void step(Opcode opcode) {
    using enum Opcode;
    switch (opcode) {
      case proto:            cursor_.take(1); return;
      case frame:            cursor_.take(8); return;
      case mark:             return open_mark();

      case none:
      case newtrue:
      case newfalse:         return push({});
      case binfloat:         cursor_.take(8); return push({});
      case binint:           return push({Kind::integer, cursor_.read<int32_t>()});
      case binint1:          return push({Kind::integer, cursor_.read<uint8_t>()});
      case binint2:          return push({Kind::integer, cursor_.read<uint16_t>()});
      case long1:            return push_long(cursor_.take(cursor_.read<uint8_t>()));
      case binunicode:       return push({Kind::text, 0, cursor_.take(cursor_.read<uint32_t>())});
      case short_binunicode: return push({Kind::text, 0, cursor_.take(cursor_.read<uint8_t>())});

      case empty_tuple:      return wrap(Kind::tuple, 0);
      case tuple1:           return wrap(Kind::tuple, 1);
      case tuple2:           return wrap(Kind::tuple, 2);
      case tuple3:           return wrap(Kind::tuple, 3);
      case tuple:            return wrap(Kind::tuple, close_mark());
      case binpersid:        return wrap(Kind::reference, 1);
      case empty_list:       return push({Kind::list});
      case append:           return extend(Kind::list, 1);
      case appends:          return extend(Kind::list, close_mark());
      case empty_dict:       return push({Kind::dictionary});
      case setitem:          return extend(Kind::dictionary, 2);
      case setitems:         return extend(Kind::dictionary, close_mark());
      // Sets attributes, such as the `_metadata` of a state dictionary, which are dropped.
      case build:            pop(); return extend(Kind::dictionary, 0);

      case binput:           return remember(cursor_.read<uint8_t>());
      case long_binput:      return remember(cursor_.read<uint32_t>());
      case memoize:          return remember(memo_.size());
      case binget:           return recall(cursor_.read<uint8_t>());
      case long_binget:      return recall(cursor_.read<uint32_t>());

      case global:           return push_global_from_lines();
      case stack_global:     return push_global_from_stack();
      case reduce:           return push_call();
      default:               refuse(fmt::format("opcode {:#04x} is not read", uint8_t(opcode)));
    }
  }
  // clang-format on

  [[noreturn]] void refuse(std::string_view cause) const {
    reject(cursor_.file().name(), "before byte {}: {}", cursor_.offset(), cause);
  }

  void push(PickledObject object) {
    if (objects_.size() == kMaxObjects) refuse(fmt::format("more than {} objects", kMaxObjects));
    stack_.push_back(&objects_.emplace_back(std::move(object)));
  }

  /// What lies under the latest mark is out of reach.
  void require_objects(size_t count) const {
    if (stack_.size() - (marks_.empty() ? 0 : marks_.back()) < count) refuse("too few objects");
  }

  PickledObject& pop() {
    require_objects(1);
    PickledObject* top = stack_.back();
    stack_.pop_back();
    return *top;
  }

  PickledObject& pop(Kind kind) {
    PickledObject& top = pop();
    if (top.kind != kind) refuse("an object of the wrong type");
    return top;
  }

  void open_mark() {
    if (marks_.size() == kMaxNesting) refuse(fmt::format("nested more than {} deep", kMaxNesting));
    marks_.push_back(stack_.size());
  }

  /// Gives the number of objects since the mark.
  size_t close_mark() {
    if (marks_.empty()) refuse("a mark is missing");
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return count;
  }

  std::vector<const PickledObject*> pop_items(size_t count) {
    require_objects(count);
    std::vector<const PickledObject*> items(stack_.end() - count, stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  void wrap(Kind kind, size_t count) { push({.kind = kind, .items = pop_items(count)}); }

  void extend(Kind kind, size_t count) {
    if (kind == Kind::dictionary && count % 2 != 0) refuse("a key without a value");
    const std::vector<const PickledObject*> items = pop_items(count);
    PickledObject& container = pop(kind);
    container.items.insert(container.items.end(), items.begin(), items.end());
    stack_.push_back(&container);
  }

  /// Little-endian, in two's complement.
  void push_long(std::string_view bytes) {
    if (bytes.size() > sizeof(int64_t)) return push({});
    int64_t value = !bytes.empty() && static_cast<int8_t>(bytes.back()) < 0 ? -1 : 0;
    std::memcpy(&value, bytes.data(), bytes.size());
    push({Kind::integer, value});
  }

  /// Python counts up from 0, so no index can be beyond the number of objects.
  void remember(size_t index) {
    require_objects(1);
    if (index > objects_.size()) refuse(fmt::format("memo {} is out of order", index));
    memo_.resize(std::max(memo_.size(), index + 1));
    memo_[index] = stack_.back();
  }

  void recall(size_t index) {
    if (index >= memo_.size() || !memo_[index]) refuse(fmt::format("memo {} is not set", index));
    stack_.push_back(memo_[index]);
  }

  void push_global_from_lines() {
    const std::string_view module = cursor_.take_line();
    push_global(module, cursor_.take_line());
  }

  void push_global_from_stack() {
    const std::string_view name = pop(Kind::text).text;
    push_global(pop(Kind::text).text, name);
  }

  void push_global(std::string_view module, std::string_view name) {
    const std::string path = fmt::format("{}.{}", module, name);
    if (path == kOrderedDictionary) return push({Kind::global, 0, kOrderedDictionary});
    const auto listed = std::ranges::find(globals_, path);
    if (listed == globals_.end()) {
      reject(cursor_.file().name(), "names {}, and only tensors and dictionaries are read",
             quote(path));
    }
    push({Kind::global, 0, *listed});
  }

  void push_call() {
    const PickledObject& arguments = pop(Kind::tuple);
    const std::string_view function = pop(Kind::global).text;
    if (function != kOrderedDictionary) return push({Kind::call, 0, function, {&arguments}});
    if (!arguments.items.empty()) refuse("an OrderedDict with arguments");
    push({Kind::dictionary});
  }

  FileCursor cursor_;
  std::span<const std::string_view> globals_;
  std::deque<PickledObject>& objects_;
  std::vector<PickledObject*> stack_;
  std::vector<size_t> marks_;  ///< Sizes that the stack had.
  std::vector<PickledObject*> memo_;
};

}  // namespace

Pickle::Pickle(const ModelFile& file, std::span<const std::string_view> globals) {
  require_at_most(file, kMaxBytes);
  root_ = Machine(file, globals, objects_).run();
}

}  // namespace melisma
