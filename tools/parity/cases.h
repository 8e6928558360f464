// Every size of the core detectors, as the parity tests name them.
#ifndef TOOLS_PARITY_CASES_H_
#define TOOLS_PARITY_CASES_H_

#include <filesystem>
#include <ostream>
#include <string>
#include <vector>

#include "libreyolo/image/encode.h"
#include "libreyolo/models/families.h"
#include "libreyolo/testing/seeded_model.h"

namespace libreyolo::parity {

struct Case {
  std::string family, size;
  bool smallest = false;  // Whether it is its family's smallest size.

  std::string name() const { return family + "_" + size; }
  friend void PrintTo(const Case& one, std::ostream* out) { *out << one.name(); }
};

inline bool IsCoreDetector(const models::Family& family, const models::Family::Size& size) {
  return size.task == TaskId::kDetect && std::ranges::count(kCoreDetectors, family.name) > 0;
}

inline std::vector<Case> AllCases() {
  std::vector<Case> cases;
  for (const models::Family& family : models::Families()) {
    for (const auto& size : family.sizes) {
      if (IsCoreDetector(family, size))
        cases.push_back(
            {std::string(family.name), std::string(size.name), &size == &family.sizes[0]});
    }
  }
  return cases;
}

// Writes model.pt and image.png, from which the files in recorded/ were made.
inline absl::Status WriteRecordedInputs(const Case& one, const std::filesystem::path& folder) {
  const absl::Status image = WriteImage(folder / "image.png", SeededImage({150, 220}));
  if (!image.ok()) return image;
  return WriteCheckpoint(folder / "model.pt",
                         SeededCheckpoint({one.family, {one.size, 5}, {320, 320}}));
}

}  // namespace libreyolo::parity

#endif  // TOOLS_PARITY_CASES_H_
