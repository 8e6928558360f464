// Verification keeps a true export, and refuses one that differs from its model in any field. The
// fault is planted in the model's back end, which the export does not share.
#include <filesystem>
#include <functional>
#include <string>

#include "libreyolo/base/files.h"
#include "libreyolo/export.h"
#include "libreyolo/image/sample.h"
#include "libreyolo/quantize.h"
#include "libreyolo/testing/planted_fault.h"
#include "libreyolo/testing/seeded_model.h"
#include "libreyolo/testing/testing.h"
#include "libreyolo/torch.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;
using Outputs = std::span<const View>;

struct Case {
  std::string name, family;
  TaskId task;
  int side;
  PlantedFault::Hook plant;

  friend void PrintTo(const Case& one, std::ostream* out) { *out << one.name; }
};

void FillWithOnes(Outputs outputs) {
  ChangeElements(outputs[0], 0, [](float, int64_t) { return 1.0f; });
}

// The sample photo is 600 pixels wide.
const Case kCases[] = {
    {"BoxesMovedBy20Pixels", "deimv2", TaskId::kDetect, 160,
     [](Outputs outputs) {
       ChangeElements(outputs[1], 2,
                      [](float v, int64_t i) { return i == 0 ? v + 20.0f / 600 : v; });
     }},
    {"NegatedMasks", "dfine", TaskId::kSegment, 160,
     [](Outputs outputs) { ChangeElements(outputs[2], 0, [](float v, int64_t) { return -v; }); }},
    {"ZeroedKeypoints", "yolonas", TaskId::kPose, 128,
     [](Outputs outputs) { ChangeElements(outputs[2], 0, [](float, int64_t) { return 0.0f; }); }},
    {"ReversedClassScores", "resnet", TaskId::kClassify, 64,
     [](Outputs outputs) { ChangeElements(outputs[0], 0, [](float v, int64_t) { return -v; }); }},
    {"AConstantDepthMap", "zipdepth", TaskId::kDepth, 64, FillWithOnes},
    {"AWhiteRestoration", "realesrgan", TaskId::kRestore, 32, FillWithOnes}};

Checkpoint Seeded(const Case& one) {
  SeededModel model = QuickModel(one.family, one.task, one.side);
  // With the usual gain, its many branches multiply a single int8 step into most of the range.
  if (one.family == "zipdepth") model.gain = 1.1f;
  return SeededCheckpoint(model);
}

class Verification : public ::testing::TestWithParam<Case> {
 protected:
  ~Verification() override { fs::remove_all(folder_); }

  void ExpectOnlyTheTrueExportIsKept(const Model& model, ExportOptions options) {
    options.verify = true;
    options.out = folder_ / "out";
    fault_.on_outputs = GetParam().plant;
    EXPECT_THAT(Export(model, options), FailsWith("gives other results than the model"));
    EXPECT_TRUE(!fs::exists(options.out) || fs::is_empty(options.out));
    fault_.on_outputs = nullptr;
    EXPECT_OK(Export(model, options));
  }

  PlantedFault fault_;
  const fs::path file_ = WriteTemporary(Seeded(GetParam()));
  const fs::path folder_ = file_.parent_path();
  const Model model_ = Model::Load(file_, {.backend = "faulty"}).value();
};

TEST_P(Verification, Onnx) { ExpectOnlyTheTrueExportIsKept(model_, {}); }

TEST_P(Verification, OnnxInFp16) { ExpectOnlyTheTrueExportIsKept(model_, {.half = true}); }

TEST_P(Verification, OnnxInInt8) {
  ASSERT_OK(WriteFile(folder_ / "photos/a.jpg", SampleImageFile()));
  ASSERT_OK_AND_ASSIGN(const Quantized int8, Quantize(model_, {.calib = folder_ / "photos",
                                                               .keep_high_precision = {{"head"}}}));
  ExpectOnlyTheTrueExportIsKept(int8.model, {});
}

TEST_P(Verification, TorchScript) {
  EnableTorch();
  ExpectOnlyTheTrueExportIsKept(model_, {.format = "torchscript"});
}

INSTANTIATE_TEST_SUITE_P(, Verification, ::testing::ValuesIn(kCases),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace libreyolo
