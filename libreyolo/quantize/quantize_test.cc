#include "libreyolo/quantize.h"

#include <bit>
#include <random>

#include "kernels/quant/simulate/simulate.h"
#include "libreyolo/base/files.h"
#include "libreyolo/checkpoint/reader.h"
#include "libreyolo/export.h"
#include "libreyolo/image/encode.h"
#include "libreyolo/tasks/tasks.h"
#include "libreyolo/testing/seeded_model.h"
#include "libreyolo/testing/testing.h"
#include "quant/observer.h"
#include "quant/packing.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;
using quant::FindRecipe;
using ::testing::ElementsAre;

std::vector<int> Bytes(const Tensor& tensor, size_t count = SIZE_MAX) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(tensor.bytes().data());
  return {bytes, bytes + std::min(count, tensor.bytes().size())};
}

quant::PackedWeight Packed(const char* recipe, const std::vector<float>& row) {
  return quant::PackedWeight::Of(Tensor::FromFloats({1, std::ssize(row)}, row),
                                 FindRecipe(recipe)->weights);
}

TEST(Packing, FollowsTheLayoutOfFinalizedCheckpoints) {
  EXPECT_THAT(Bytes(Packed("int8", {127, 0.5f, 1.5f, -2.5f}).codes), ElementsAre(127, 0, 2, 254));
  EXPECT_THAT(Bytes(Packed("fp8", {448, -1, 0x1p-9f, 17}).codes),
              ElementsAre(0x7E, 0xB8, 0x01, 0x58));
  EXPECT_THAT(Bytes(Packed("w4a16", {7, -7, 2.5f}).codes, 3), ElementsAre(0x1F, 0x8A, 0x88));
  EXPECT_THAT(Bytes(Packed("int2", {1, -1, 0.5f}).codes, 2),
              ElementsAre(0b10'10'01'11, 0b10'10'10'10));
  EXPECT_THAT(Bytes(Packed("mxfp4", {6, -0.25f, 2.5f, 5}).codes, 3), ElementsAre(0x87, 0x64, 0));
  EXPECT_THAT(Bytes(Packed("mxfp4", {0}).scales), ElementsAre(256 - 102));
  EXPECT_THAT(Bytes(Packed("mxfp4", {std::nextafter(1024.0f, 0.0f)}).scales), ElementsAre(8));
  EXPECT_THAT(Packed("nvfp4", {2688, -700}).Unpacked().floats()[1], -1.5f * 448);
}

class Quantizing : public ::testing::Test {
 protected:
  ~Quantizing() override { fs::remove_all(folder_); }

  Model Float(const std::string& family, const std::string& size, int side = 96) {
    EXPECT_OK(
        WriteCheckpoint(folder_ / "float.pt", SeededCheckpoint({family, {size, 3}, {side, side}})));
    EXPECT_OK(WriteImage(folder_ / "images/a.png", image_));
    EXPECT_OK(WriteFile(folder_ / "data.yaml",
                        "train: images\nval: images\nnames: [class_0, class_1, class_2]\n"));
    return Model::Load(folder_ / "float.pt").value();
  }

  QuantizeOptions Options(std::string_view recipe) const {
    return {.recipe = std::string(recipe), .calib = folder_ / "data.yaml"};
  }

  Model Reloaded(const Model& model, const std::string& name = "saved.pt") const {
    EXPECT_OK(model.Save(folder_ / name));
    return Model::Load(folder_ / name).value();
  }

  std::vector<Detection> Detect(const Model& model, int count = 10) const {
    return model.Predict(image_, {.conf = 0, .iou = 1, .max_det = count}).value().detections;
  }

  double Disagreement(const Model& want, const Model& got) const {
    const Results wanted = {.original_size = image_.size(), .detections = Detect(want)};
    return 1 - TaskOf(wanted).distance(wanted, {.detections = Detect(got, 300)})->similarity;
  }

  void ExpectInterchange(const Model& model, const std::vector<std::string>& recipes);

  const fs::path folder_ = NewTempDir();
  const Image image_ = SeededImage({120, 160});
  const CapturedWarnings warnings_;
};

TEST_F(Quantizing, EveryRecipeSurvivesBothStatesAndDequantizing) {
  const Model model = Float("deimv2", "atto", 160);
  for (const quant::Recipe& recipe : quant::Recipes()) {
    SCOPED_TRACE(recipe.name);
    QuantizeOptions options = Options(recipe.name);
    options.keep_high_precision = {"head"};
    ASSERT_OK_AND_ASSIGN(const Quantized result, Quantize(model, options));
    const Model prepared = Reloaded(result.model),
                finalized = Reloaded(Finalize(prepared, "fp32").value());
    EXPECT_EQ(Detect(finalized), Detect(prepared));
    EXPECT_NE(Detect(prepared), Detect(model));
    EXPECT_LT(result.bytes_finalized, result.bytes_before * 0.6);
    if (!recipe.cast) {
      EXPECT_EQ(Detect(Dequantize(prepared).value()), Detect(model));
    }
    EXPECT_EQ(Reloaded(Dequantize(finalized).value()).info().recipe, "");
    EXPECT_THAT(Quantize(prepared), FailsWith("quantized already"));
  }
  EXPECT_THAT(warnings_.messages(), ::testing::IsEmpty());
}

TEST_F(Quantizing, Int8RunsInIntegersAndAsItsOnnxExportDoes) {
  const Model model = Float("yolo9", "t");
  ASSERT_OK_AND_ASSIGN(const Quantized result, Quantize(model, Options("int8")));
  EXPECT_EQ(result.convolutions, 208);
  EXPECT_GT(
      std::ranges::count(result.model.Profile(image_, 1).value(), "int8", &LayerProfile::kernel),
      150);
  ASSERT_OK_AND_ASSIGN(const Exported exported, Export(result.model, {.out = folder_}));
  EXPECT_EQ(exported.path.filename(), "float_int8.onnx");
  EXPECT_LT(
      Disagreement(result.model, Model::Load(exported.path, {.backend = "onnxruntime"}).value()),
      0.1);
  EXPECT_LT(Disagreement(model, result.model), 0.1);
}

TEST_F(Quantizing, KeepsSensitiveModulesOfAFamilyWithNoList) {
  const Model model = Float("deimv2", "atto", 160);
  ASSERT_OK_AND_ASSIGN(const Quantized result, Quantize(model, Options("int2")));
  EXPECT_FALSE(result.keep_high_precision.empty());
  EXPECT_EQ(Detect(Reloaded(result.model)), Detect(result.model));
}

TEST_F(Quantizing, SaysWhatIsWrong) {
  const Model model = Float("yolo9", "t");
  EXPECT_THAT(Quantize(model, Options("w4a16")), FailsWith("no module is selected"));
  EXPECT_THAT(Quantize(model, {.fp8_tensorwise_weights = {"x"}}),
              FailsWith("fp8_tensorwise_weights"));
  ASSERT_OK(WriteFile(folder_ / "bad/a.jpg", "no"));
  EXPECT_THAT(Quantize(model, {.calib = folder_ / "bad"}), FailsWith("no readable image"));

  ASSERT_OK(
      Finalize(Quantize(model, Options("int8")).value().model).value().Save(folder_ / "good.pt"));
  const auto edited = [&](auto edit) {
    Checkpoint checkpoint = ReadCheckpoint(folder_ / "good.pt").value();
    PyDict manifest = *checkpoint.extras["quant"].As<PyDict>();
    edit(checkpoint.tensors, manifest);
    checkpoint.extras.Set("quant", manifest);
    return Model::Load(WriteTemporary(checkpoint));
  };
  EXPECT_THAT(edited([](StateDict&, PyDict& manifest) { manifest.Set("recipe", "fp8"); }),
              FailsWith("manifest calls for float8"));
  EXPECT_THAT(edited([](StateDict&, PyDict& manifest) {
                manifest.Set("keep_high_precision", PySequence());
              }),
              FailsWith("is missing"));
  EXPECT_THAT(edited([](StateDict&, PyDict& manifest) {
                manifest.Set("keep_high_precision", PySequence{{"backbone", "head"}});
              }),
              FailsWith("keeps in float"));
  EXPECT_THAT(edited([](StateDict& tensors, PyDict&) {
                tensors.Find("backbone.conv1.conv._q_w_scale")->floats()[0] = NAN;
              }),
              FailsWith("not finite"));
}

TEST(Oracle, TheReferencesAndObserversEqualPythons) {
  SKIP_WITHOUT_ORACLE();
  const Tensor x = Tensor::Zeros(DType::kFloat32, {64, 300});
  std::mt19937 random(1);
  for (int i = 300; i < x.size(); ++i) {
    const float value = std::normal_distribution<float>()(random);
    x.floats()[i] = i / 300 % 4 == 0   ? std::rint(value * 8) / 8
                    : i / 300 % 4 == 1 ? std::ldexp(value, -i / 128)
                                       : value;
  }
  const fs::path folder = NewTempDir();
  ASSERT_OK(WriteTorchFile(folder / "in.pt", PyDict{{"x", x}}));
  const ProcessResult run = RunProcess({OraclePython(), "libreyolo/quantize/oracle.py", "functions",
                                        folder / "in.pt", folder / "out.pt"});
  ASSERT_EQ(run.exit_code, 0) << run.err;
  const StateDict want = TensorsOf(*ReadTorchFile(folder / "out.pt").value().value.As<PyDict>());
  ThreadPool pool(1);
  for (const std::string name : {"int8", "affine", "fp8", "w4a16", "int2", "nvfp4", "mxfp4"}) {
    const Tensor got = Tensor::Zeros(DType::kFloat32, x.shape());
    quant::Simulation job = {name == "affine"
                                 ? *InputQuantizer(*FindRecipe("int8"), quant::Range{-0.7f, 2.1f})
                                 : FindRecipe(name)->weights,
                             64, 300, x.floats().data(), got.floats().data()};
    kernels::ReferenceSimulate(job, pool);
    EXPECT_TRUE(Bytes(got) == Bytes(*want.Find(name))) << name;
    job.output_gradient = job.input;
    kernels::ReferenceSimulate(job, pool);
    EXPECT_TRUE(std::ranges::equal(got.floats(), want.Find(name + ".gradient")->floats())) << name;
  }
  std::vector<float> tripled;
  for (const float value : x.floats()) tripled.push_back(3 * value);
  for (int algorithm = 0; algorithm < 4; ++algorithm) {
    for (const char* recipe : {"int8", "fp8"}) {
      quant::Observer observer(static_cast<quant::Algorithm>(algorithm),
                               FindRecipe(recipe)->weights.code);
      ASSERT_TRUE(observer.Observe(x.floats()) && observer.Observe(tripled));
      const std::string name = std::string(quant::kAlgorithmNames[algorithm]) + "." + recipe;
      EXPECT_NEAR(observer.Result()->low, want.Find(name)->floats()[0], 1e-4) << name;
      EXPECT_NEAR(observer.Result()->high, want.Find(name)->floats()[1], 1e-4) << name;
    }
  }
}

void Quantizing::ExpectInterchange(const Model& model, const std::vector<std::string>& recipes) {
  std::vector<std::string> command = {OraclePython(), "libreyolo/quantize/oracle.py", "checkpoints",
                                      folder_};
  for (const std::string& recipe : recipes) {
    ASSERT_OK_AND_ASSIGN(const Quantized result, Quantize(model, Options(recipe)));
    Reloaded(Finalize(Reloaded(result.model, "our-" + recipe + ".pt"), "fp32").value(),
             "our-" + recipe + "-final.pt");
    command.push_back(recipe);
  }
  const ProcessResult run = RunProcess(command);
  ASSERT_EQ(run.exit_code, 0) << run.err;
  for (const std::string& recipe : recipes) {
    SCOPED_TRACE(recipe);
    ASSERT_OK_AND_ASSIGN(const Model prepared, Model::Load(folder_ / ("python-" + recipe + ".pt")));
    ASSERT_OK_AND_ASSIGN(const Model finalized,
                         Model::Load(folder_ / ("python-" + recipe + "-final.pt")));
    EXPECT_EQ(Detect(prepared), Detect(finalized));
    const StateDict ours =
                        ReadCheckpoint(folder_ / ("our-" + recipe + "-final.pt")).value().tensors,
                    theirs = ReadCheckpoint(finalized.info().path).value().tensors;
    for (const auto& [name, tensor] : ours) {
      ASSERT_TRUE(theirs.Find(name)) << name;
      // Ranges rest on float sums, which each runtime orders in its own way.
      ASSERT_TRUE(name.find("_q_act_") != name.npos || Bytes(tensor) == Bytes(*theirs.Find(name)))
          << name;
    }
  }
  EXPECT_THAT(warnings_.messages(), ::testing::IsEmpty());
}

TEST_F(Quantizing, Yolo9PassesToAndFromPython) {
  SKIP_WITHOUT_ORACLE();
  ExpectInterchange(Float("yolo9", "t"), {"fp16", "bf16", "int8", "fp8"});
}

TEST_F(Quantizing, RfDetrPassesToAndFromPython) {
  SKIP_WITHOUT_ORACLE();
  ExpectInterchange(Float("rfdetr", "n", 384),
                    {"fp16", "bf16", "int8", "fp8", "w4a16", "w4a8", "int2", "nvfp4", "mxfp4"});
}

}  // namespace
}  // namespace libreyolo
