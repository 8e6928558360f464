#include "tools/cli/commands.h"

int main(int argc, char** argv) { return libreyolo::cli::Main(argc, argv); }
