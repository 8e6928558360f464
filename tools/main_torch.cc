#include "libreyolo/torch.h"
#include "tools/cli/commands.h"

int main(int argc, char** argv) {
  libreyolo::EnableTorch();
  return libreyolo::cli::Main(argc, argv);
}
