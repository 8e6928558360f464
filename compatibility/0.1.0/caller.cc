// A program written against the C++ API of version 0.1.0. It runs among that version's stored
// files. It includes every promised header, and fills option structs by position, which fixes their
// order.
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

#include "kernels/attention/attention.h"
#include "kernels/builtin.h"
#include "kernels/common/activation.h"
#include "kernels/common/feature_map.h"
#include "kernels/common/heads.h"
#include "kernels/conv/conv.h"
#include "kernels/conv/parity.h"
#include "kernels/deform/deform.h"
#include "kernels/deform/parity.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/expectation/expectation.h"
#include "kernels/external/table.h"
#include "kernels/gate/checker.h"
#include "kernels/gate/trial.h"
#include "kernels/matmul/matmul.h"
#include "kernels/norm/norm.h"
#include "kernels/pool/pool.h"
#include "kernels/quant/execute/execute.h"
#include "kernels/quant/simulate/simulate.h"
#include "kernels/registry.h"
#include "kernels/resample/resample.h"
#include "kernels/resize/fixed_point.h"
#include "kernels/resize/resize.h"
#include "kernels/resize/taps.h"
#include "kernels/rows/rows.h"
#include "libreyolo/base/predict_options.h"
#include "libreyolo/base/results.h"
#include "libreyolo/base/tensor.h"
#include "libreyolo/base/thread_pool.h"
#include "libreyolo/base/version.h"
#include "libreyolo/base/view.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/behind.h"
#include "libreyolo/checkpoint/checkpoint.h"
#include "libreyolo/checkpoint/extras.h"
#include "libreyolo/checkpoint/py_value.h"
#include "libreyolo/checkpoint/writer.h"
#include "libreyolo/eval/metrics.h"
#include "libreyolo/export.h"
#include "libreyolo/image/image.h"
#include "libreyolo/mesh.h"
#include "libreyolo/model.h"
#include "libreyolo/quantize.h"
#include "libreyolo/tracker.h"
#include "libreyolo/train.h"
#include "libreyolo/train/epoch_report.h"
#include "libreyolo/train/settings.h"
#include "libreyolo/validate.h"
#include "quant/arithmetic.h"
#include "quant/host_device.h"
#include "quant/packing.h"
#include "quant/quantizer.h"

namespace {

using namespace libreyolo;

void Require(bool holds, const char* what) {
  if (holds) return;
  std::cerr << "No longer true: " << what << "\n";
  std::exit(1);
}
#define REQUIRE(...) Require((__VA_ARGS__), #__VA_ARGS__)

const PredictOptions kOptions = {
    0, 0.45, ImageSize{64, 64}, {}, 5, false, std::nullopt, 0, "", 0, {}, false, 32, 0.25, false};

void Predict(const Model& model, const Image& image) {
  const ModelInfo& info = model.info();
  REQUIRE(info.family == "yolox" && info.size == "n" && info.task == "detect" && info.threads == 1);
  const Results results = model.Predict(image, kOptions).value();
  REQUIRE(results.task == "detect" && results.original_size == image.size());
  REQUIRE(results.detections.size() == 5 &&
          results.name(results.detections[0]).starts_with("class_"));
  const std::vector<ImageView> twice = {image, image};
  REQUIRE(model.PredictBatch(twice, kOptions).value()[1].detections == results.detections);
  REQUIRE(model.InputSize(kOptions).value() == ImageSize{64, 64});
  REQUIRE(!model.Profile(image, 1).value().empty());
  REQUIRE(!model.WithClasses({"cat"}).ok() && !model.EmbedText({"cat"}).ok() &&
          !model.Encode(image).ok());
  REQUIRE(!LooksAtRegions(model) && !PredictBehind(model, model, image).ok());
  Model copy = model;
  REQUIRE(SetFusedAttention(copy, false) == 0);

  Tracker tracker = Tracker::Create({0.25, 0.1, 0.25, 0.8, 0.5, 0.7, 30, true, 1}).value();
  const std::vector<Detection> seen = {{{1, 2, 30, 40}, 0.9f, 0}};
  REQUIRE(tracker.Update(seen).at(0).id == 1);
}

void RunJobs(const Model& model) {
  const Validation validation =
      Validate(model, "data.yaml", {"val", kOptions, 100, false, "", "", nullptr}).value();
  REQUIRE(validation.images == 2 && validation.metrics.classes.at(0).objects == 2);

  const Quantized int8 =
      Quantize(model, {"int8", "images", 1, "minmax", {{"head"}}, {}, "data.yaml", std::nullopt})
          .value();
  REQUIRE(int8.calibrated && int8.convolutions > 0 && int8.bytes_finalized < int8.bytes_before);
  REQUIRE(int8.map_before.has_value() && int8.map_after.has_value());
  REQUIRE(Dequantize(Finalize(int8.model, "fp32").value()).value().info().recipe.empty());

  const Exported exported =
      Export(model, {"onnx", "caller.onnx", 1, false, false, 0, false, {}, true}).value();
  REQUIRE(exported.precision == "fp32" && exported.difference.value().confidence < 0.02);
  REQUIRE(Export(model, {.batch = 0}).status().message().starts_with("batch"));

  const Training training = Training::Resume(Model::Load("run/weights/last.pt").value()).value();
  REQUIRE(training.family() == "yolox" && training.settings.batch == 2 &&
          training.settings.epochs == 1);
}

void ReadAndWriteCheckpoints(const Model& model) {
  REQUIRE(model.Save("saved.pt").ok());
  const Checkpoint checkpoint = Unwrap(Wrap(ReadCheckpoint("saved.pt").value()).value()).value();
  REQUIRE(checkpoint.task == "detect" && WriteCheckpoint("written.pt", checkpoint).ok());
  REQUIRE(!BodyModelOf(checkpoint).ok());
  const Checkpoint last = ReadCheckpoint("run/weights/last.pt").value();
  REQUIRE(ReadTrainerExtras(last.extras).value().epoch.has_value());
  REQUIRE(!last.extras["optimizer"].is_none());
}

void ReplaceAKernel(const Model& model, const Image& image) {
  int calls = 0;
  kernels::PoolSlot().Register({"mine", [&](const kernels::PoolArgs& args, ThreadPool& pool) {
                                  ++calls;
                                  kernels::PoolSlot().Reference()->run(args, pool);
                                }});
  REQUIRE(kernels::Active().at("pool") == "mine");
  calls = 0;
  REQUIRE(model.Predict(image).ok() && calls > 0);
  REQUIRE(kernels::PoolSlot().Unregister("mine") && kernels::PoolSlot().Active() == "highway");
  REQUIRE((kernels::RunnableInstructionSets() & kernels::CurrentInstructionSet()) != 0);

  std::vector<int> squares(4);
  ThreadPool(2).ParallelFor(4, [&](int64_t i) { squares[i] = static_cast<int>(i * i); });
  REQUIRE(squares[3] == 9);
}

}  // namespace

int main() {
  SetWarningHandler([](std::string_view) {});
  const Model model = Model::Load("float.pt", {1, "cpu", false, "auto", false, ""}).value();
  const Image image = ReadImage("images/a.png").value();
  Predict(model, image);
  RunJobs(model);
  ReadAndWriteCheckpoints(model);
  ReplaceAKernel(model, image);
}
