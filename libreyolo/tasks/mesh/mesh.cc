#include "libreyolo/mesh.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/text.h"
#include "libreyolo/checkpoint/task_names.h"

namespace libreyolo {

absl::StatusOr<BodyModel> BodyModelOf(const Checkpoint& checkpoint) {
  if (TaskIdOf(checkpoint.task) != TaskId::kMesh)
    return Invalid("its task is ", checkpoint.task, ", so it has no body model.");
  BodyModel model;
  for (const auto& [key, text] :
       {std::pair("body_model", &model.name), {"rotation_format", &model.rotation_format}}) {
    *text = checkpoint.extras.GetString(key);
    if (text->empty())
      return Invalid("its \"", key, "\" is ", checkpoint.extras[key].Repr(), ". Give its name.");
  }
  for (const auto& [key, count] : {std::pair("num_betas", &model.betas),
                                   {"num_body_pose", &model.body_pose},
                                   {"num_vertices", &model.vertices},
                                   {"num_joints", &model.joints}}) {
    const auto* stated = checkpoint.extras[key].As<int64_t>();
    if (!stated || *stated < 1 || *stated > INT_MAX)
      return Invalid("its \"", key, "\" is ", checkpoint.extras[key].Repr(),
                     ". Give the body model's count.");
    *count = static_cast<int>(*stated);
  }
  return model;
}

absl::Status CheckMesh(const Mesh& mesh, const BodyModel& body_model) {
  if (mesh.body_model != body_model.name)
    return Invalid("the mesh is of '", mesh.body_model, "', not '", body_model.name, "'.");
  for (const auto& [part, has, needs] :
       {std::tuple("betas", mesh.betas.size(), body_model.betas),
        {"pose numbers", mesh.body_pose.size(), body_model.body_pose},
        {"vertices", mesh.vertices.size(), body_model.vertices},
        {"joints", mesh.joints.size(), body_model.joints}}) {
    if (std::cmp_not_equal(has, needs))
      return Invalid("the mesh has ", has, " ", part, ", but ", body_model.name, " has ", needs,
                     ".");
  }
  return absl::OkStatus();
}

absl::Status WriteObj(const std::filesystem::path& path, const Mesh& mesh) {
  if (mesh.vertices.empty() || !mesh.faces)
    return Invalid(path.string(), ": the mesh has parameters alone, and no surface to write.");
  std::string text = absl::StrCat("# LibreYOLO body mesh (", Printable(mesh.body_model), ")\n");
  for (const auto& [x, y, z] : mesh.vertices) {
    if (!std::isfinite(x + y + z)) return Invalid(path.string(), ": a vertex is not finite.");
    absl::StrAppendFormat(&text, "v %.6f %.6f %.6f\n", x, y, z);
  }
  for (const std::array<int, 3>& face : *mesh.faces) {
    if (std::ranges::min(face) < 0 || std::ranges::max(face) >= std::ssize(mesh.vertices))
      return Invalid(path.string(), ": a face names a vertex that the mesh lacks.");
    absl::StrAppendFormat(&text, "f %d %d %d\n", face[0] + 1, face[1] + 1, face[2] + 1);
  }
  return WriteFile(path, text);
}

}  // namespace libreyolo
