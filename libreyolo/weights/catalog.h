// The families that LibreYOLO publishes, and the grammar of their file names:
// <Prefix><size>[-<task suffix>][-<variant>].pt. Some we can fetch but not run.
#ifndef LIBREYOLO_WEIGHTS_CATALOG_H_
#define LIBREYOLO_WEIGHTS_CATALOG_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libreyolo/base/results.h"

namespace libreyolo {

struct WeightName;

// Lists in the fields are separated by spaces.
struct PublishedFamily {
  struct Sizes {
    std::string_view tasks;
    std::string_view sizes;  // With their inputs, as in "n t: 416, w32: 256x192".
  };

  std::string_view name;
  std::string_view prefix;
  std::vector<Sizes> sizes;  // The first task is the default.
  std::string_view variants;
  bool default_task_has_suffix = true;

  std::string_view DefaultTask() const;
  // Each size of each task, without variants.
  std::vector<WeightName> Names() const;
};

struct WeightName {
  const PublishedFamily* family = nullptr;
  std::string_view size, task, variant;
  ImageSize input_size;

  // The canonical spelling, without ".pt".
  std::string Stem() const;
  // "<family>-<size>[-<task suffix>]", with the suffix of any task but detection.
  std::string Alias() const;
};

const std::vector<PublishedFamily>& Catalog();

// Ignores case, and anything before the prefix.
std::optional<WeightName> ParseWeightName(std::string_view file_name);
// Ignores case. The suffix of the default task may be left out.
std::optional<WeightName> ParseAlias(std::string_view alias);
std::optional<WeightName> FindWeightName(std::string_view family, std::string_view size,
                                         std::string_view task);

}  // namespace libreyolo

#endif  // LIBREYOLO_WEIGHTS_CATALOG_H_
