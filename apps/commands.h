#pragma once

#include "flags.h"

// A command declares its flags, parses them, works, and returns the exit status. It may throw:
// Error (invalid_argument) is a wrong call and anything else a failure. main.cpp lists them.
namespace melisma::cli {

inline constexpr int kSuccess = 0;
inline constexpr int kFailure = 1;
inline constexpr int kWrongCall = 2;

int transcribe_command(Flags& flags);
int align_command(Flags& flags);
int format_command(Flags& flags);
int live_command(Flags& flags);
int serve_command(Flags& flags);
int pull_command(Flags& flags);
int devices_command(Flags& flags);
int bench_command(Flags& flags);
int check_command(Flags& flags);

}  // namespace melisma::cli
