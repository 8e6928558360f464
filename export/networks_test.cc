// Exports of the families that have several networks. tools/parity/tasks_test.cc compares their
// results with Python's.
#include <filesystem>
#include <string>

#include "libreyolo/export.h"
#include "libreyolo/runtime/runners.h"
#include "libreyolo/testing/planted_fault.h"
#include "libreyolo/testing/seeded_model.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;

fs::path Seeded(std::string_view family, TaskId task, float gain = 1) {
  SeededModel model = QuickModel(family, task, 96);
  model.gain *= gain;
  return WriteTemporary(SeededCheckpoint(model));
}

TEST(TextModelExport, KeepsItsClassesAndNeedsNoVocabulary) {
  for (const auto& [family, task] : {std::pair("ov_deim", TaskId::kDetect),
                                     {"grounding_dino", TaskId::kDetect},
                                     {"siglip2", TaskId::kClassify}}) {
    SCOPED_TRACE(family);
    ASSERT_OK_AND_ASSIGN(const Model open, Model::Load(Seeded(family, task)));
    ASSERT_OK_AND_ASSIGN(const Model model, open.WithClasses({"cat", "hard hat"}));
    ASSERT_OK_AND_ASSIGN(const Exported exported,
                         Export(model, {.out = NewTempDir(), .verify = true}));
    EXPECT_TRUE(exported.further_paths.empty());
    ASSERT_OK_AND_ASSIGN(const Model loaded,
                         Model::Load(exported.path, {.backend = "onnxruntime"}));
    EXPECT_THAT(loaded.info().names, ElementsAre("cat", "hard hat"));
    EXPECT_OK(loaded.Predict(SeededImage({50, 170})));
    EXPECT_THAT(loaded.WithClasses({"dog"}), FailsWith("classes are fixed"));
  }
}

TEST(PipelineExport, RunsEachNetworkAtOtherSizes) {
  const fs::path file = Seeded("ppocr", TaskId::kOcr);
  ASSERT_OK_AND_ASSIGN(const Model model, Model::Load(file));
  ASSERT_OK_AND_ASSIGN(const Exported exported,
                       Export(model, {.out = file.parent_path() / "a.onnx"}));
  EXPECT_THAT(exported.further_paths, ElementsAre(file.parent_path() / "a.reader.onnx"));
  ASSERT_OK_AND_ASSIGN(const Model loaded, Model::Load(exported.path, {.backend = "onnxruntime"}));
  ComparingRunner both(model.loaded(), loaded.loaded(), {96, 96});
  for (const auto& [network, size] :
       {std::pair(0, ImageSize{32, 160}), {0, {224, 64}}, {1, {48, 328}}, {1, {48, 1000}}}) {
    const auto fill = [count = 3 * size.height * size.width](float* input) {
      for (int i = 0; i < count; ++i) input[i] = static_cast<float>(i * 37 % 101) / 101;
    };
    ASSERT_OK(
        both.Run(network, size, fill, [](std::span<const View>) { return absl::OkStatus(); }));
  }
  EXPECT_LT(both.largest_error(), 1e-3);
}

TEST(PipelineExport, NamesAFileThatIsMissingOrAnotherModels) {
  const fs::path folder = NewTempDir();
  ASSERT_OK_AND_ASSIGN(const Model one, Model::Load(Seeded("ppocr", TaskId::kOcr)));
  ASSERT_OK_AND_ASSIGN(const Model other, Model::Load(Seeded("ppocr", TaskId::kOcr, 0.9f)));
  ASSERT_OK(Export(one, {.out = folder / "one.onnx"}));
  ASSERT_OK(Export(other, {.out = folder / "other.onnx"}));
  EXPECT_THAT(Model::Load(folder / "one.reader.onnx"), FailsWith("only the reader"));
  fs::rename(folder / "other.reader.onnx", folder / "one.reader.onnx");
  EXPECT_THAT(Model::Load(folder / "one.onnx"), FailsWith("belongs to another model"));
  EXPECT_THAT(Model::Load(folder / "other.onnx"), FailsWith("other.reader.onnx: it is missing"));
  EXPECT_THAT(Export(one, {.format = "openvino", .out = folder}), FailsWith("Use onnx"));
}

TEST(PipelineExport, IsRefusedIfOnlyItsSecondNetworkDiffers) {
  PlantedFault fault;
  fault.on_outputs = [](std::span<const View> outputs) {
    if (outputs[0].layout.shape.size() == 3)
      ChangeElements(outputs[0], 0, [](float value, int64_t) { return -value; });
  };
  ASSERT_OK_AND_ASSIGN(const Model model,
                       Model::Load(Seeded("ppocr", TaskId::kOcr), {.backend = "faulty"}));
  const fs::path folder = NewTempDir();
  EXPECT_THAT(Export(model, {.out = folder, .verify = true}), FailsWith("gives other results"));
  EXPECT_TRUE(fs::is_empty(folder));
}

}  // namespace
}  // namespace libreyolo
