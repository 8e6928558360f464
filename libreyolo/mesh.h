// Body meshes: what a checkpoint records of its body model, and OBJ files. No family that gives
// them can be run; docs/prompts.md says why.
#ifndef LIBREYOLO_MESH_H_
#define LIBREYOLO_MESH_H_

#include <filesystem>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "libreyolo/base/results.h"
#include "libreyolo/checkpoint/checkpoint.h"

namespace libreyolo {

// The layouts differ between body models, so none of this has a default.
struct BodyModel {
  std::string name;  // Such as "mhr".
  int betas = 0, body_pose = 0, vertices = 0, joints = 0;
  std::string rotation_format;  // Such as "euler_zyx".
};

// Reads the body model's description from a checkpoint. Like the other functions here, it is
// thread-safe. Fails with InvalidArgument, naming the key that is missing or wrong.
absl::StatusOr<BodyModel> BodyModelOf(const Checkpoint& checkpoint);
// Fails with InvalidArgument if the mesh does not fit the body model.
absl::Status CheckMesh(const Mesh& mesh, const BodyModel& body_model);

// Writes the vertices and triangles as a Wavefront OBJ file. Fails if it cannot be written.
absl::Status WriteObj(const std::filesystem::path& path, const Mesh& mesh);

}  // namespace libreyolo

#endif  // LIBREYOLO_MESH_H_
