#include "cli/call.h"
#include "host/path.h"

int main(int argc, char** argv) {
  return argc < 1 ? 1 : brine::cli::run_call(brine::path::basename(argv[0]), {argv + 1, argv + argc});
}
