#include "libreyolo/models/families.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/models/birefnet/birefnet.h"
#include "libreyolo/models/deformable_detr/deformable_detr.h"
#include "libreyolo/models/deimv2/deimv2.h"
#include "libreyolo/models/depth_anything/depth_anything.h"
#include "libreyolo/models/detr/detr.h"
#include "libreyolo/models/dfine/dfine.h"
#include "libreyolo/models/dinodetr/dinodetr.h"
#include "libreyolo/models/dinov2/dinov2.h"
#include "libreyolo/models/ec/ec.h"
#include "libreyolo/models/eomt/eomt.h"
#include "libreyolo/models/fomo/fomo.h"
#include "libreyolo/models/grounding_dino/grounding_dino.h"
#include "libreyolo/models/hrnet/hrnet.h"
#include "libreyolo/models/l2cs/l2cs.h"
#include "libreyolo/models/lwdetr/lwdetr.h"
#include "libreyolo/models/mobilesam/mobilesam.h"
#include "libreyolo/models/moge2/moge2.h"
#include "libreyolo/models/nafnet/nafnet.h"
#include "libreyolo/models/ov_deim/ov_deim.h"
#include "libreyolo/models/owlv2/owlv2.h"
#include "libreyolo/models/ppocr/ppocr.h"
#include "libreyolo/models/realesrgan/realesrgan.h"
#include "libreyolo/models/resnet/resnet.h"
#include "libreyolo/models/rfdetr/rfdetr.h"
#include "libreyolo/models/rtdetr/rtdetr.h"
#include "libreyolo/models/segformer/segformer.h"
#include "libreyolo/models/siglip2/siglip2.h"
#include "libreyolo/models/swin/swin.h"
#include "libreyolo/models/swinir/swinir.h"
#include "libreyolo/models/teed/teed.h"
#include "libreyolo/models/vit/vit.h"
#include "libreyolo/models/yolo9/yolo9.h"
#include "libreyolo/models/yolonas/yolonas.h"
#include "libreyolo/models/yolox/yolox.h"
#include "libreyolo/models/zipdepth/zipdepth.h"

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

const std::vector<Family>& Families() {
  static const auto* const families = new std::vector<Family>{
      yolo9::Yolo9(),
      yolox::Yolox(),
      deimv2::DeimV2(),
      dfine::Dfine(),
      dfine::Deim(),
      dfine::RtDetrV4(),
      rtdetr::RtDetr(),
      rtdetr::RtDetrV2(),
      detr::Detr(),
      rfdetr::RfDetr(),
      yolo9::Yolo9EndToEnd(),
      yolo9::Yolo9P2(),
      yolonas::YoloNas(),
      ec::EdgeCrafter(),
      lwdetr::LwDetr(),
      deformable_detr::DeformableDetr(),
      dinodetr::DinoDetr(),
      hrnet::HrNet(),
      resnet::ResNetClassifier(),
      vit::Vit(),
      vit::Deit(),
      swin::Swin(),
      segformer::SegFormer(),
      depth_anything::DepthAnything(),
      zipdepth::ZipDepth(),
      moge2::MoGe2(),
      nafnet::NafNet(),
      realesrgan::RealEsrgan(),
      swinir::SwinIr(),
      birefnet::BiRefNet(),
      birefnet::FeyNobg(),
      teed::Teed(),
      fomo::Fomo(),
      l2cs::L2cs(),
      ppocr::PpOcr(),
      owlv2::OwlV2(),
      siglip2::SigLip2(),
      dinov2::DinoV2Embedder(),
      ov_deim::OvDeim(),
      grounding_dino::GroundingDino(),
      mobilesam::MobileSam(),
      eomt::Eomt(),
  };
  return *families;
}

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
