// The check of Metal source, which every program passes on its way to the double, must be able to
// fail. Each mistake is planted in the very text that the driver sends.
#include <gmock/gmock.h>

#include "backends/metal/source.h"
#include "metal/double/emulated_gpu.h"

namespace melisma::metal_double {
namespace {

struct Mistake {
  const char* name;
  const char* family;
  std::string_view right;
  std::string_view wrong;
  const char* complaint;
  bool has_simd_groups = true;
};

const Mistake kMistakes[] = {
    {"GroupMemoryAsABuffer", "median", "searched_median(SHARED", "searched_median(GLOBAL",
     "cannot pass pointer to address space '__local'"},
    {"ACastBetweenSpaces", "median", "((GLOBAL half*)out)", "((SHARED half*)out)",
     "mismatching address spaces"},
    {"AnArgumentAsABuffer", "median", "offset_of(ARGUMENT", "offset_of(GLOBAL",
     "no matching function for call to 'offset_of'"},
    {"APointerWithNoSpace", "median", "order(PRIVATE u32*", "order(u32*",
     "must have an explicit address space"},
    {"ACastWithNoSpace", "median", "((GLOBAL half*)out)", "((half*)out)",
     "must have an explicit address space"},
    {"AMisspeltAttribute", "median", "thread_position_in_threadgroup", "thread_position_in_group",
     "unknown attribute"},
    {"AThreadIdWithNoAttribute", "median", "[[thread_position_in_threadgroup]]", "",
     "no buffer and no thread id"},
    {"AnAmbiguousCall", "median", "min(*low, *high)", "min(*low, 1)", "ambiguous"},
    {"TooMuchGroupMemory", "median", "SHARED_ARRAY u32 keys[", "SHARED_ARRAY u32 keys[8192 + ",
     "bytes of threadgroup memory"},
    {"SimdGroupsWhereThereAreNone", "median", "HAS_SIMD_GROUPS 0", "HAS_SIMD_GROUPS 1",
     "no member named 'simd_", false},
    {"AFragmentOfTheWrongType", "metal/products", "HalfFragment left", "FloatFragment left",
     "no matching function for call to 'simdgroup_load'"},
};

class Planted : public testing::TestWithParam<Mistake> {};

TEST_P(Planted, IsRefused) {
  const Mistake& mistake = GetParam();
  std::string source = metal::source_of(mistake.family, mistake.has_simd_groups);
  const size_t at = source.find(mistake.right);
  ASSERT_NE(at, std::string::npos);
  const Program program =
      compile(source.replace(at, mistake.right.size(), mistake.wrong), mistake.has_simd_groups);
  EXPECT_EQ(program.handle, nullptr);
  EXPECT_THAT(program.messages, testing::HasSubstr(mistake.complaint));
}

INSTANTIATE_TEST_SUITE_P(Language, Planted, testing::ValuesIn(kMistakes),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace melisma::metal_double
