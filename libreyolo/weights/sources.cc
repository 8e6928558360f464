#include "libreyolo/weights/sources.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/weights/hub.h"
#include "re2/re2.h"

namespace libreyolo {
namespace {

struct Remark {
  const char* stems;  // A regular expression, for what follows "Libre".
  std::string_view text;
};

constexpr Remark kUnpublished[] = {
    {"L2CS.*",
     "The Gaze360 terms forbid passing them on. Give the path of your own L2CSNet_gaze360.pkl"},
    {"TEED.*|DexiNed.*",
     "They were trained on BIPED, whose terms forbid passing them on. Give the path of a "
     "checkpoint that you may use"},
    {"DINOv2.*", "It has no trained heads. Train one, and give the path of that checkpoint"},
    {"FOMO.*|YOLO1t|DepthAnythingV2g-.*|CLIPl14-.*|LingBotVisiong-.*",
     "Give the path of a checkpoint of your own"},
    {"EoMT[sb]-(seg|sem).*", "Use the size l, or the panoptic weights"},
    {"VJEPA2.*-cls",
     "Add a dataset, as in LibreVJEPA2l256-cls-ssv2.pt or LibreVJEPA2l256-cls-diving48.pt"},
    {"DOMEDETR.", "Add a dataset, as in LibreDOMEDETRs-aitod.pt or LibreDOMEDETRs-visdrone.pt"},
    {"RFDETR([^m].*|m-.*)-ui", "That variant exists only as LibreRFDETRm-ui.pt"},
    {"MarigoldV2b-(normal|albedo)-.*", "Only the depth weights have variants"},
};

constexpr Remark kNotices[] = {
    {"Segformer.*", "is for non-commercial use only, under the NVIDIA Source Code License"},
    {"ConvNeXtV2.*|LeVJEPA.*|DepthAnythingV2[bl]-.*",
     "is for non-commercial use only, under CC BY-NC 4.0"},
    {"PPLiteSeg.*", "is for non-commercial use only, under the terms of Cityscapes"},
    {"ViTMatte.*", "is for non-commercial use only, under the terms of Adobe's Composition-1k"},
    {"DOMEDETR.*", "is for academic research only, and so non-commercial"},
    {"EC.*-obj2coco", "is for non-commercial use only, under the EdgeCrafter License"},
    {"YOLO9P2.-visdrone", "is for non-commercial use only, under VisDrone's CC BY-NC-SA 3.0"},
    {"YOLONAS.*",
     "comes from Deci, whose licence allows only non-commercial use and no redistribution"},
    {"PPYOLOE.*|DEKR.*", "comes from Deci's model zoo, not from LibreYOLO"},
    {"DDColor.*", "is Apache-2.0, but was trained on ImageNet, whose terms are non-commercial"},
    {"LaMa.*", "is Apache-2.0, but was trained on Places365, whose terms are non-commercial"},
    {"HVICIDNet.*", "is MIT, but was trained on LOLv2, which states no licence"},
    {"MiDaS.*", "is MIT, but was trained on twelve datasets, not all of them permissive"},
};

constexpr std::string_view kDeciHost = "https://d2gjn4b69gu75n.cloudfront.net/models/";
constexpr struct DeciFile {
  std::string_view stem, file, sha256;
} kDeciFiles[] = {
    {"LibreYOLONASs", "yolo_nas_s_coco.pth",
     "c1b1d9148ab8ae5d5984699547e850955ff9efccaf568c67b3d605acb4bfe1cb"},
    {"LibreYOLONASm", "yolo_nas_m_coco.pth",
     "b194fc7fa196f76161c6356558bedf04fb99a62325a74a36a4bec3ca8ba48250"},
    {"LibreYOLONASl", "yolo_nas_l_coco.pth",
     "91a06beaa1ce1a651d6691e3198061da996eafc8890503238dedacbd4c392a32"},
    {"LibreYOLONASn-pose", "yolo_nas_pose_n_coco_pose.pth",
     "3544cd4bef7a4930e79c2d9a9ec50167be6fa366be834d52d462393edfc3a64f"},
    {"LibreYOLONASs-pose", "yolo_nas_pose_s_coco_pose.pth",
     "54f0933cb3760c5f9ba47e901c58d6d114cd206718667a586031bea0ab9ea849"},
    {"LibreYOLONASm-pose", "yolo_nas_pose_m_coco_pose.pth",
     "6d0f92a589fd2f39a9fb92c42894cca76e81eaf2fcb3a00f1cac2e7089fb91ec"},
    {"LibreYOLONASl-pose", "yolo_nas_pose_l_coco_pose.pth",
     "d05c55157b3eb917e43d3669cc1e99fbe35a8a93c7883b95b93036a81216c5ab"},
    {"LibreYOLONASs-obb", "yolo_nas_r_s_dota2.pth",
     "2dbca049da3a77b62882ba1c75fea236c2edac089a1166a91db1940af9aa7e24"},
    {"LibreYOLONASm-obb", "yolo_nas_r_m_dota2.pth",
     "0f444de9dbf2221eecae0445f45773c210e59e9cbb13fd08c15e81f064e571d4"},
    {"LibreYOLONASl-obb", "yolo_nas_r_l_dota2.pth",
     "ec8e24e8ba6acad97a15d7ccdbfc5658830f88e0ec73c1f5749b7ebf244f18d5"},
    {"LibrePPYOLOEs", "ppyoloe_s_coco.pth",
     "f58a1a44bdaf66f80180346cf4548be3066fd30e742f329ee1b3a37fb4cdab28"},
    {"LibrePPYOLOEm", "ppyoloe_m_coco.pth",
     "742978ab9eea199252ca160ff4e55546f7a78d10203511d91d0980c300d31873"},
    {"LibrePPYOLOEl", "ppyoloe_l_coco.pth",
     "fcd6e7e36c90ef965198e1523e2978ab87e4e10ed75cc2d8a00a690e78b71a31"},
    {"LibrePPYOLOEx", "ppyoloe_x_coco.pth",
     "ac65ea5f383eb28d69b5cf50ed124cc827f630d73d435f41eea76c3a9c0acf8e"},
    {"LibreDEKRw32-pose", "dekr_w32_no_dc_coco_pose.pth",
     "e5c4797205ddabd5efcebee470ee669c657e6b62f03948d57996e7d9f4022a6b"},
};

constexpr struct HubPin {
  std::string_view stem, revision, sha256;
  std::string_view repository, file;  // If they are not LibreYOLO's.
} kHubPins[] = {
    {"LibreMiDaSs-depth", "main",
     "c87fe0e7702e6b0e4b84475dcb1e61f5daa5d06b7fc2b78c3d7a1f2d5ad0b960"},
    {"LibreMiDaSl-depth", "main",
     "ccda8065b7184ff4e00357aa9d40f62f131c26c3402ac807f55321c55b18533b"},
    {"LibreMoGe2s-normal", "main",
     "0b3c1301ddcae5569234010905f093fa8bec5866c7c06197761ea501651f9d9c"},
    {"LibreMoGe2l-normal", "main",
     "342c13b7028a2e87d164ee9647ad4f34d822dcb73221004c9f25d0458e17580a"},
    {"LibreMoGe2b-normal", "54ad3a693e61907ea4633d13dec6ee682fa09419",
     "16b8110e86d5dc5a849db120ca96ef3a223fd30b0c9146d1d81db504073da5f6",
     "Ruicheng/moge-2-vitb-normal", "model.pt"},
    {"LibreMarigoldV2b-depth", "4bf4fec5b9bc64cef6ea13f424319e78f07369a5",
     "c1320b426de97cb62a2f6b972c36f8374911152694b0e1bfc58f0801445cfd81"},
    {"LibreMarigoldV2b-depth-log-stage1", "15d3b00db5f17b29e1db602aa1e286fc91482fe2",
     "0d5e29a8e2badc6d1b40952b701b01a6b61116dc580bc7188140b16ab3cc599a"},
    {"LibreMarigoldV2b-depth-log-layered", "5a7b7546935d945591b75a093623ed1c1cf22410",
     "787cd0239aca84e9e65270c8dd66a2ca3de1a66b2367fd923b1b812275f7139b"},
    {"LibreMarigoldV2b-depth-uniform-base", "4c2a8e0b742c515fd1ac5069f875a782aa5657eb",
     "a8cced520471685e9b22bbb01ce9055236dcc4f352bf99b7071245ae6932afec"},
    {"LibreMarigoldV2b-depth-uniform-layered", "c06fa777a491f24d30ec9683aade54cd35bf126f",
     "c91221d6a76089e275e599d188057828432cab9dd7043dc507f0853bf38289db"},
    {"LibreMarigoldV2b-depth-disparity-base", "aea778a825a32108a4083ad25050905dc6395f34",
     "7de613be0c0fdd313891f108a8aebc7bea8b27ef0e78dac8da1931c56447b91a"},
    {"LibreMarigoldV2b-depth-disparity-layered", "060b170064f494a0c41ae895581a0f9225b4875c",
     "304b6f7700fcc3eeeb968d8a6627e9cdbda59493d1296b2c88a1e878cf3cf520"},
    {"LibreMarigoldV2b-normal", "241d46b12ba01501238183bfe427cf7581a37ca6",
     "e0f6544c4f931a106efe52d8f93d736d2857e64106d8e497ab9bb792ffea96a4"},
    {"LibreMarigoldV2b-albedo", "6047b172455c3ecca3c437b1718b06b665d6d76c",
     "1359cc12dacab2ddbcdd81afeb637f0359fde668485915669216065155eaab71"},
};

constexpr std::string_view kRoboflowHost = "https://storage.googleapis.com/rfdetr/";
constexpr std::pair<std::string_view, std::string_view> kRoboflowFiles[] = {
    {"rf-detr-nano.pth", "nano_coco/checkpoint_best_regular.pth"},
    {"rf-detr-small.pth", "small_coco/checkpoint_best_regular.pth"},
    {"rf-detr-medium.pth", "medium_coco/checkpoint_best_regular.pth"},
    {"rf-detr-large-2026.pth", "rf-detr-large-2026.pth"},
    {"rf-detr-seg-nano.pt", "rf-detr-seg-n-ft.pth"},
    {"rf-detr-seg-small.pt", "rf-detr-seg-s-ft.pth"},
    {"rf-detr-seg-medium.pt", "rf-detr-seg-m-ft.pth"},
    {"rf-detr-seg-large.pt", "rf-detr-seg-l-ft.pth"},
    {"rf-detr-seg-xlarge.pt", "rf-detr-seg-xl-ft.pth"},
    {"rf-detr-seg-xxlarge.pt", "rf-detr-seg-2xl-ft.pth"},
};

const Remark* FindRemark(std::span<const Remark> remarks, const std::string& stem) {
  const auto found = std::ranges::find_if(remarks, [&](const Remark& remark) {
    return RE2::FullMatch(stem, absl::StrCat("Libre(?:", remark.stems, ")"));
  });
  return found == remarks.end() ? nullptr : &*found;
}

RemoteFile Address(const std::string& stem) {
  const DeciFile* deci = std::ranges::find(kDeciFiles, stem, &DeciFile::stem);
  if (deci != std::end(kDeciFiles))
    return {absl::StrCat(kDeciHost, deci->file), std::string(deci->sha256)};
  HubFile file = {.repository = "LibreYOLO/" + stem, .file = stem + ".pt"};
  const HubPin* pin = std::ranges::find(kHubPins, stem, &HubPin::stem);
  if (pin == std::end(kHubPins)) return {file.Url()};
  file.revision = pin->revision;
  if (!pin->repository.empty()) {
    file.repository = pin->repository;
    file.file = pin->file;
  }
  return {file.Url(), std::string(pin->sha256)};
}

}  // namespace

absl::StatusOr<RemoteFile> SourceOf(const WeightName& name) {
  const std::string stem = name.Stem();
  if (const Remark* reason = FindRemark(kUnpublished, stem)) {
    return absl::NotFoundError(
        absl::StrCat("LibreYOLO does not publish the weights ", stem, ".pt. ", reason->text, "."));
  }
  RemoteFile remote = Address(stem);
  if (const Remark* terms = FindRemark(kNotices, stem)) {
    remote.notice = absl::StrCat(
        stem, ".pt ", terms->text,
        ". Read its terms before you use it; LibreYOLO's MIT licence covers the code alone.");
  }
  return remote;
}

std::optional<RemoteFile> SourceOfUpstreamName(std::string_view file_name) {
  for (const auto& [name, file] : kRoboflowFiles) {
    if (absl::EqualsIgnoreCase(file_name, name))
      return RemoteFile{absl::StrCat(kRoboflowHost, file)};
  }
  return std::nullopt;
}

}  // namespace libreyolo
