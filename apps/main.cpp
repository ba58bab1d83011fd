#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <system_error>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "commands.h"
#include "console.h"
#include "core/fail.h"

namespace melisma::cli {
namespace {

struct Command {
  const char* name;
  const char* summary;
  int (*run)(Flags&);
};

constexpr std::array kCommands = {
    Command{"transcribe", "Turn speech into timed text", transcribe_command},
    Command{"align", "Give times to a text or subtitles that you have", align_command},
    Command{"format", "Write a saved transcript again, in another format", format_command},
    Command{"live", "Caption a microphone or a pipe as people speak", live_command},
    Command{"serve", "Serve OpenAI's audio API and a web page", serve_command},
    Command{"pull", "Download models and print where they are", pull_command},
    Command{"devices", "List the devices that can run a model", devices_command},
    Command{"bench", "Time a model's stages, or each operator, on a device", bench_command},
    Command{"check", "Test a device's operators against float64 references", check_command},
};

void print_help() {
  fmt::print(
      "Speech to text with Whisper and Parakeet models\n\nUsage: melisma COMMAND [--help]\n\n");
  for (const Command& command : kCommands) fmt::print("  {:12}{}\n", command.name, command.summary);
  fmt::print("  {:12}{}\n", "--version", "Print the version");
}

int run(const std::vector<std::string>& arguments) {
  if (arguments.empty()) fail(ErrorKind::invalid_argument, "no command: see melisma --help");
  const std::string& name = arguments[0];
  if (name == "--help" || name == "-h") {
    print_help();
    return kSuccess;
  }
  if (name == "--version") {
    fmt::print("melisma {}\n", MELISMA_VERSION);
    return kSuccess;
  }
  std::string known;
  for (const Command& command : kCommands) {
    if (name == command.name) {
      Flags flags(name, command.summary, {arguments.begin() + 1, arguments.end()});
      return command.run(flags);
    }
    known += fmt::format("{}{}", known.empty() ? "" : ", ", command.name);
  }
  fail(ErrorKind::invalid_argument, "unknown command '{}': expected one of {}", name, known);
}

// The next file opened would take a closed stream's number, and receive what is printed.
void reopen_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

}  // namespace
}  // namespace melisma::cli

int main(int argc, char** argv) {
  using namespace melisma;
  cli::reopen_closed_streams();
#ifdef __GLIBC__
  // Each file or request has threads, and an arena for each would keep 7 MB that no other can use.
  mallopt(M_ARENA_MAX, 2);
#endif
  try {
    const int status = cli::run({argv + 1, argv + argc});
    if (std::fflush(stdout) == 0) return status;
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  } catch (const Error& error) {
    cli::Console().error(error.what());
    return error.kind() == ErrorKind::invalid_argument ? cli::kWrongCall : cli::kFailure;
  } catch (const std::exception& error) {
    cli::Console().error(error.what());
    return cli::kFailure;
  }
}
