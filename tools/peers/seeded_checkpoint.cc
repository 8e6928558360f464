// usage: seeded_checkpoint FAMILY SIZE FILE. Writes untrained weights for 80 classes, to be timed.
#include <iostream>

#include "libreyolo/models/families.h"
#include "libreyolo/testing/seeded_model.h"

int main(int argc, char** argv) {
  using namespace libreyolo;
  if (argc != 4) return 2;
  const absl::StatusOr<const models::Family*> family = models::FindFamily(argv[1], argv[2]);
  absl::Status status = family.status();
  if (status.ok()) {
    const int side =
        std::ranges::find((*family)->sizes, argv[2], &models::Family::Size::name)->imgsz;
    status = WriteCheckpoint(argv[3], SeededCheckpoint({argv[1], {argv[2]}, {side, side}}));
  }
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
