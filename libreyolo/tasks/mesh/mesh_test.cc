#include "libreyolo/mesh.h"

#include "libreyolo/base/files.h"
#include "libreyolo/model.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

Checkpoint OfAMesh() {
  Checkpoint checkpoint = {
      .family = "sam3dbody", .size = "h", .task = "mesh", .names = {"person"}, .imgsz = {512, 512}};
  checkpoint.tensors.Set("weight", Tensor::Zeros(DType::kFloat32, {1}));
  checkpoint.extras = {{"body_model", "mhr"}, {"rotation_format", "euler_zyx"},
                       {"num_betas", 2},      {"num_body_pose", 1},
                       {"num_vertices", 3},   {"num_joints", 1}};
  return checkpoint;
}

Mesh Triangle(std::array<int, 3> face = {0, 2, 1}) {
  return {.body_model = "mhr",
          .body_pose = {0},
          .betas = {0, 0},
          .vertices = {{0, 0, 1}, {0.5f, 0, 1}, {0, -0.25f, 2}},
          .joints = {{0, 0, 1}},
          .faces = std::make_shared<std::vector<std::array<int, 3>>>(1, face)};
}

TEST(Mesh, HasItsCheckpointsDimensions) {
  Checkpoint checkpoint = OfAMesh();
  ASSERT_OK_AND_ASSIGN(BodyModel model, BodyModelOf(checkpoint));
  EXPECT_OK(CheckMesh(Triangle(), model));
  model.vertices = 4;
  EXPECT_THAT(CheckMesh(Triangle(), model), FailsWith("3 vertices, but mhr has 4"));
  checkpoint.extras.Set("num_joints", "many");
  EXPECT_THAT(BodyModelOf(checkpoint).status(), FailsWith("num_joints"));
}

TEST(Mesh, CountsFromOneInAnObjFile) {
  const std::filesystem::path path = NewTempDir() / "body.obj";
  ASSERT_OK(WriteObj(path, Triangle()));
  EXPECT_THAT(WriteObj(path, Triangle({0, 1, 3})), FailsWith("a vertex that the mesh lacks"));
  EXPECT_THAT(WriteObj(path, {}), FailsWith("no surface"));
  EXPECT_THAT(*ReadFile(path, 999),
              ::testing::EndsWith("\nv 0.000000 0.000000 1.000000\nv 0.500000 0.000000 1.000000\n"
                                  "v 0.000000 -0.250000 2.000000\nf 1 3 2\n"));
}

TEST(Mesh, LoadingItsModelSaysWhyItCannotRun) {
  const std::filesystem::path path = NewTempDir() / "model.pt";
  ASSERT_OK(WriteCheckpoint(path, OfAMesh()));
  EXPECT_THAT(Model::Load(path), FailsWith("SAM License"));
  EXPECT_THAT(Model::Load("LibreSAM3DBodyh-mesh.pt"), FailsWith("SAM License"));
}

}  // namespace
}  // namespace libreyolo
