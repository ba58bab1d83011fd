// What a program may ask the recording device, which it finds with dlsym.
#pragma once

#include <map>
#include <string>

namespace melisma::recording {

/// In seconds, by the names of launches.
struct Ledger {
  std::map<std::string, double> busy;
  std::map<std::string, double> idle_before;
};

}  // namespace melisma::recording

/// Hands over what has been recorded since the last call.
extern "C" void melisma_take_ledger(melisma::recording::Ledger* ledger);
