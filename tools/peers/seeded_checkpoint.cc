// usage: seeded_checkpoint FAMILY SIZE FILE [TASK]. Writes untrained weights, to be timed, and a
// vocabulary beside them if they need one.
#include <iostream>

#include "libreyolo/models/families.h"
#include "libreyolo/testing/seeded_model.h"

int main(int argc, char** argv) {
  using namespace libreyolo;
  if (argc != 4 && argc != 5) return 2;
  const absl::StatusOr<const models::Family*> family = models::FindFamily(argv[1], argv[2]);
  absl::Status status = family.status();
  if (status.ok() && argc == 5) status = CheckTask(**family, argv[2], argv[4]);
  if (status.ok()) {
    const auto size = std::ranges::find_if((*family)->sizes, [&](const models::Family::Size& one) {
      return one.name == argv[2] && (argc == 4 || NameOf(one.task) == argv[4]);
    });
    const SeededModel model = SmallModel(**family, *size, 80, size->imgsz);
    status = WriteCheckpoint(argv[3], SeededCheckpoint(model));
    if (status.ok() && DefinitionOf(model).text)
      WriteVocabularies(std::filesystem::absolute(argv[3]).parent_path());
  }
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
