#pragma once

#include "form.h"

namespace melisma::serve {

/// A JSON object as the fields `name[key]` that a form would spell it with; a null is left out.
/// Nothing if it is no JSON object, or holds a list or another object.
std::optional<std::vector<FormField>> fields_of_object(const std::string& name,
                                                       const std::string& json);

}  // namespace melisma::serve
