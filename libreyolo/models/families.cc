#include "libreyolo/models/families.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"

namespace libreyolo::models {
namespace {

template <class Row>
std::string Names(const std::vector<Row>& rows) {
  std::vector<std::string_view> names;
  for (const Row& row : rows) {
    if (std::ranges::count(names, row.name) == 0) names.push_back(row.name);
  }
  return absl::StrJoin(names, ", ");
}

absl::Status CheckAdditions(const Definition& definition, const Checkpoint& checkpoint) {
  for (const char* key : {"num_keypoints", "num_keypoints_per_class"}) {
    const PyValue &stated = checkpoint.extras[key], &needed = definition.additions[key];
    if (stated.is_none() || needed.is_none() || stated.Str() == needed.Str()) continue;
    return Invalid("its \"", key, "\" is ", stated.Repr(), ", but its tensors are for ",
                   needed.Repr(), ". Correct the key.");
  }
  const auto* sigmas = checkpoint.extras["oks_sigmas"].As<PySequence>();
  const auto* keypoints = definition.additions["num_keypoints"].As<int64_t>();
  if (sigmas && keypoints && std::ssize(sigmas->items) != *keypoints)
    return Invalid("its \"oks_sigmas\" has ", sigmas->items.size(),
                   " numbers, but its tensors are for ", *keypoints,
                   " keypoints. Correct the key.");
  return CheckCanvas(definition, checkpoint.family,
                     checkpoint.imgsz == ImageSize() ? definition.Allowed({}) : checkpoint.imgsz);
}

}  // namespace

absl::StatusOr<const Family*> FindFamily(std::string_view name, std::string_view size) {
  const auto family = std::ranges::find(Families(), name, &Family::name);
  if (name == "sam3dbody") {
    return absl::UnimplementedError(
        "SAM 3D Body cannot be run here. Only its authors' code defines the network, and that is "
        "under the SAM License, which is not open. Use Python LibreYOLO with their package.");
  }
  if (family == Families().end()) {
    return absl::UnimplementedError(absl::StrCat("this version cannot run the family \"", name,
                                                 "\". It runs ", Names(Families()), "."));
  }
  if (std::ranges::find(family->sizes, size, &Family::Size::name) == family->sizes.end()) {
    return absl::InvalidArgumentError(absl::StrCat("the family ", name, " has no size \"", size,
                                                   "\". Its sizes are ", Names(family->sizes),
                                                   "."));
  }
  return &*family;
}

absl::Status CheckTask(const Family& family, std::string_view name, std::string_view task) {
  std::vector<std::string_view> tasks;
  for (const Family::Size& size : family.sizes) {
    if (size.name == name) tasks.push_back(NameOf(size.task));
  }
  if (std::ranges::count(tasks, task) > 0) return absl::OkStatus();
  return absl::UnimplementedError(
      absl::StrCat("this version cannot run the task \"", task, "\" with ", family.name, "-", name,
                   ", only ", absl::StrJoin(tasks, ", "), ".",
                   std::ranges::count(tasks, NameOf(TaskId::kEmbed)) ? " Give task=embed." : ""));
}

std::vector<Recognizer> Recognizers() {
  std::vector<Recognizer> recognizers;
  for (const Family& family : Families()) {
    if (family.recognize) recognizers.push_back({family.name, family.recognize, family.respell});
  }
  return recognizers;
}

absl::Status CheckCanvas(const Definition& definition, std::string_view family, ImageSize asked) {
  const ImageSize canvas = definition.canvas.value_or(asked);
  const int longer = std::max(canvas.height, canvas.width);
  if (asked == canvas || asked == ImageSize{longer, longer}) return absl::OkStatus();
  return Invalid("imgsz is ", asked.height, "x", asked.width, ", but this ", family, " takes only ",
                 canvas.height, "x", canvas.width, ".");
}

absl::StatusOr<Definition> Define(const Checkpoint& checkpoint, int columns) {
  LY_ASSIGN_OR_RETURN(const Family* family, FindFamily(checkpoint.family, checkpoint.size));
  LY_RETURN_IF_ERROR(CheckTask(*family, checkpoint.size, checkpoint.task));
  Config config = {checkpoint.size,
                   static_cast<int>(checkpoint.names.size()),
                   {},
                   TaskIdOf(checkpoint.task),
                   checkpoint.extras,
                   checkpoint.tensors.empty()};
  if (const auto* count = checkpoint.extras["num_keypoints"].As<int64_t>();
      count && config.exported && *count > 0 && *count <= kMaxKeypoints)
    config.settings["keypoints"] = static_cast<int>(*count);
  if (family->infer_config) family->infer_config(checkpoint, config);
  if (columns > 0) config.settings["columns"] = columns;
  LY_ASSIGN_OR_RETURN(Definition definition, family->define(config));
  LY_RETURN_IF_ERROR(CheckAdditions(definition, checkpoint));
  if (config.exported) {
    definition.networks.resize(definition.ExportedNetworks());
    definition.text.reset();
  }
  return definition;
}

}  // namespace libreyolo::models
