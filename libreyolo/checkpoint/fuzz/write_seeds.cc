// usage: write_seeds FOLDER. Writes each fuzzer's seeds into a subfolder.
#include <filesystem>
#include <iostream>
#include <string>
#include <utility>

#include "libreyolo/base/files.h"
#include "libreyolo/checkpoint/fuzz/samples.h"

int main(int argc, char** argv) {
  namespace samples = libreyolo::samples;
  if (argc != 2) {
    std::cerr << "usage: write_seeds FOLDER\n";
    return 2;
  }
  for (const auto& [name, seeds] :
       {std::pair("zip", samples::ZipSeeds()), std::pair("pickle", samples::PickleSeeds()),
        std::pair("safetensors", samples::SafetensorsSeeds())}) {
    for (size_t i = 0; i < seeds.size(); ++i) {
      const absl::Status status =
          libreyolo::WriteFile(std::filesystem::path(argv[1]) / name / std::to_string(i), seeds[i]);
      if (!status.ok()) {
        std::cerr << status.message() << '\n';
        return 1;
      }
    }
  }
}
