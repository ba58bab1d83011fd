#pragma once

#include <string>
#include <string_view>

namespace melisma::metal {

/// A family of kernels as a whole program in Metal's language. One of this folder's own, such as
/// `metal/products`, continues the shared family of that name, whose functions it may call.
std::string source_of(std::string_view family, bool has_simd_groups);

}  // namespace melisma::metal
