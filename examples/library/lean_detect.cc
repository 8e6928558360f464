// It is an ordinary program. Only its dependency in BUILD.bazel makes it lean.
#include <iostream>

#include "libreyolo/model.h"

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: detect MODEL IMAGE\n";
    return 2;
  }
  const absl::StatusOr<libreyolo::Model> model = libreyolo::Model::Load(argv[1]);
  const absl::StatusOr<libreyolo::Results> results =
      model.ok() ? model->Predict(argv[2], {.conf = 0.3}) : model.status();
  if (!results.ok()) {
    std::cerr << results.status().message() << "\n";
    return 1;
  }
  for (const libreyolo::Detection& found : results->detections)
    std::cout << results->name(found) << " " << found.confidence << "\n";
}
