// The checkpoint reader stands alone: it needs no model code, and reads any family.
#include <iostream>

#include "libreyolo/checkpoint/checkpoint.h"

int main(int argc, char** argv) {
  const absl::StatusOr<libreyolo::Checkpoint> checkpoint =
      libreyolo::ReadCheckpoint(argv[argc - 1]);
  if (!checkpoint.ok()) {
    std::cerr << checkpoint.status().message() << "\n";
    return 1;
  }
  for (const std::string& name : checkpoint->names) std::cout << name << "\n";
}
