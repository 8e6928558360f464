#include "libreyolo/models/families.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "libreyolo/base/status.h"
#include "libreyolo/models/deimv2/deimv2.h"
#include "libreyolo/models/detr/detr.h"
#include "libreyolo/models/dfine/dfine.h"
#include "libreyolo/models/rfdetr/rfdetr.h"
#include "libreyolo/models/rtdetr/rtdetr.h"
#include "libreyolo/models/yolo9/yolo9.h"
#include "libreyolo/models/yolox/yolox.h"

namespace libreyolo::models {
namespace {

template <class Row>
std::string Names(const std::vector<Row>& rows) {
  return absl::StrJoin(rows, ", ", [](std::string* text, const Row& row) { *text += row.name; });
}

}  // namespace

const std::vector<Family>& Families() {
  static const auto* const families = new std::vector<Family>{
      Yolo9(),    Yolox(),  DeimV2(),   Dfine(), Deim(),
      RtDetrV4(), RtDetr(), RtDetrV2(), Detr(),  RfDetr(),
  };
  return *families;
}

absl::StatusOr<const Family*> FindFamily(std::string_view name, std::string_view size) {
  const auto family = std::ranges::find(Families(), name, &Family::name);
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

std::vector<Recognizer> Recognizers() {
  std::vector<Recognizer> recognizers;
  for (const Family& family : Families()) {
    if (family.recognize) recognizers.push_back({family.name, family.recognize});
  }
  return recognizers;
}

absl::StatusOr<Definition> Define(const Checkpoint& checkpoint, int columns) {
  LY_ASSIGN_OR_RETURN(const Family* family, FindFamily(checkpoint.family, checkpoint.size));
  if (checkpoint.task != "detect") {
    return absl::UnimplementedError(absl::StrCat(
        "this version cannot run the task \"", checkpoint.task, "\". Use a detection checkpoint."));
  }
  Config config = {checkpoint.size, static_cast<int>(checkpoint.names.size())};
  if (family->infer_config) family->infer_config(checkpoint, config);
  if (columns > 0) config.settings["columns"] = columns;
  return family->define(config);
}

}  // namespace libreyolo::models
