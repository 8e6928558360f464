#include "libreyolo/checkpoint/task_names.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace libreyolo {
namespace {

constexpr TaskName kTasks[] = {
    {TaskId::kDetect, "detect", "", "", "detection det"},
    {TaskId::kSegment, "segment", "seg", "", "segmentation seg"},
    {TaskId::kSemantic, "semantic", "sem", "",
     "semantic-segmentation semantic_segmentation semseg sem"},
    {TaskId::kPanoptic, "panoptic", "panoptic", "",
     "panoptic-segmentation panoptic_segmentation panseg pano"},
    {TaskId::kPose, "pose", "pose", "person", "keypoint keypoints"},
    {TaskId::kClassify, "classify", "cls", "", "classification class cls"},
    {TaskId::kGaze, "gaze", "gaze", "", "gaze-estimation gaze_estimation"},
    {TaskId::kObb, "obb", "obb", "", ""},
    {TaskId::kPoint, "point", "point", "", ""},
    {TaskId::kDepth, "depth", "depth", "depth",
     "depth-estimation depth_estimation monodepth monocular-depth"},
    {TaskId::kEdge, "edge", "edge", "edge",
     "edges boundary boundaries edge-detection edge_detection"},
    {TaskId::kNormal, "normal", "normal", "normal",
     "normals surface-normal surface_normal surface-normals surface_normals"},
    {TaskId::kUnsupported, "albedo", "albedo", "", "albedo-estimation albedo_estimation"},
    {TaskId::kRestore, "restore", "restore", "image",
     "restoration deblur denoise sr super-resolution super_resolution superresolution upscale"},
    {TaskId::kMatte, "matte", "matte", "matte",
     "matting background-removal background_removal rembg dis"},
    {TaskId::kOcr, "ocr", "ocr", "text", "text text-recognition text_recognition"},
    {TaskId::kEmbed, "embed", "embed", "",
     "embedding embeddings facial-recognition facial_recognition face-recognition face_recognition "
     "recognition face faceid reid"},
    {TaskId::kMesh, "mesh", "mesh", "person",
     "body-mesh body_mesh hmr human-mesh-recovery human_mesh_recovery"},
    {TaskId::kUnsupported, "detect3d", "detect3d", "", "detection3d 3d-detection"},
    {TaskId::kUnsupported, "act", "act", "", "action actions vla policy robot-policy robot_policy"},
};

// clang-format off
constexpr std::string_view kCocoNames[] = {
    "person", "bicycle", "car", "motorcycle", "airplane", "bus", "train", "truck", "boat",
    "traffic light", "fire hydrant", "stop sign", "parking meter", "bench", "bird", "cat", "dog",
    "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe", "backpack", "umbrella",
    "handbag", "tie", "suitcase", "frisbee", "skis", "snowboard", "sports ball", "kite",
    "baseball bat", "baseball glove", "skateboard", "surfboard", "tennis racket", "bottle",
    "wine glass", "cup", "fork", "knife", "spoon", "bowl", "banana", "apple", "sandwich", "orange",
    "broccoli", "carrot", "hot dog", "pizza", "donut", "cake", "chair", "couch", "potted plant",
    "bed", "dining table", "toilet", "tv", "laptop", "mouse", "remote", "keyboard", "cell phone",
    "microwave", "oven", "toaster", "sink", "refrigerator", "book", "clock", "vase", "scissors",
    "teddy bear", "hair drier", "toothbrush"};
// clang-format on

}  // namespace

std::span<const TaskName> TaskNames() { return kTasks; }

const TaskName* FindTask(std::string_view text) {
  const std::string wanted = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  for (const TaskName& task : kTasks) {
    if (task.name == wanted) return &task;
    for (const std::string_view other : absl::StrSplit(task.other_names, ' ', absl::SkipEmpty())) {
      if (other == wanted) return &task;
    }
  }
  return nullptr;
}

TaskId TaskIdOf(std::string_view name) {
  const TaskName* task = std::ranges::find(kTasks, name, &TaskName::name);
  return task == std::end(kTasks) ? TaskId::kUnsupported : task->id;
}

std::string_view NameOf(TaskId task) {
  return std::ranges::find(kTasks, task, &TaskName::id)->name;
}

std::string GenericClassName(int64_t index) { return absl::StrCat("class_", index); }

std::vector<std::string> DefaultClassNames(int64_t count, std::string_view task) {
  if (count == std::ssize(kCocoNames)) return {std::begin(kCocoNames), std::end(kCocoNames)};
  if (const TaskName* known = FindTask(task); count == 1 && known && !known->lone_class.empty()) {
    return {std::string(known->lone_class)};
  }
  std::vector<std::string> names;
  for (int64_t index = 0; index < count; ++index) names.push_back(GenericClassName(index));
  return names;
}

}  // namespace libreyolo
