#ifndef LIBREYOLO_MODELS_FAMILIES_H_
#define LIBREYOLO_MODELS_FAMILIES_H_

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/models/family.h"

namespace libreyolo::models {

// The families that this program links. It is generated from families.bzl.
const std::vector<Family>& Families();

// Fails, listing those that exist, if there is no such family or it has no such size.
absl::StatusOr<const Family*> FindFamily(std::string_view name, std::string_view size);

// Fails, listing those that it has, unless the size with this name has the task.
absl::Status CheckTask(const Family& family, std::string_view name, std::string_view task);

// For Import. The first that claims a checkpoint has it.
std::vector<Recognizer> Recognizers();

// The model that a checkpoint's weights belong to.
// `columns` is the width of the class scores, for an exported file, which has no tensors to show
// it.
absl::StatusOr<Definition> Define(const Checkpoint& checkpoint, int columns = 0);

// Refuses a size that a family with a fixed canvas cannot take. Its longer side stands for it too.
absl::Status CheckCanvas(const Definition& definition, std::string_view family, ImageSize asked);

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_FAMILIES_H_
