// usage: write_task_inputs [CASE FOLDER]. Lists the cases, or writes what record_tasks.py needs of
// one.
#include <iostream>

#include "libreyolo/base/files.h"
#include "nlohmann/json.hpp"
#include "tools/parity/task_cases.h"

int main(int argc, char** argv) {
  using namespace libreyolo;
  for (const parity::TaskCase& one : parity::TaskCases()) {
    if (argc == 1) std::cout << one.name << "\n";
    if (argc != 3 || one.name != argv[1]) continue;
    const std::filesystem::path folder = argv[2];
    const auto& [family, config, imgsz, gain, smooth_queries] = one.model;
    nlohmann::json about = {{"family", family},
                            {"size", config.size},
                            {"task", NameOf(config.task)},
                            {"classes", config.classes},
                            {"settings", config.settings},
                            {"prompt", ClassesFor(one)},
                            {"text_threshold", TextThresholdFor(one)},
                            {"imgsz", {imgsz.height, imgsz.width}}};
    const graph::Declarations declarations = DeclarationsOf(one.model);
    for (const graph::Parameter& parameter : declarations.parameters) {
      about["names"].push_back(parameter.name);
      for (const std::string& alias : parameter.aliases) about["names"].push_back(alias);
    }
    ABSL_CHECK_OK(WriteFile(folder / "about.json", about.dump()));
    WriteVocabularies(folder);
    ABSL_CHECK_OK(WriteImage(folder / "image.png", ImageFor(one)));
    if (IsRun(one, declarations))
      ABSL_CHECK_OK(WriteCheckpoint(folder / "model.pt", SeededCheckpoint(one.model)));
  }
}
