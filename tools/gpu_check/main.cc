// Checks the CUDA path on a GPU, and times it. Without a GPU, checks what the host can.
//
//   gpu_check parity         every part, with TF32 turned off
//   gpu_check PART...        some of them: kernels, detectors, families, uses, training
//   gpu_check tf32           whole models with TF32, as they run by default
//   gpu_check speed DIR      prints our times as JSON, and leaves the models in DIR for peer.py
//   gpu_check libreyolo ...  the libreyolo command, to try your own weights
#include <ATen/ops/empty.h>

#include <iostream>

#include "absl/strings/str_format.h"
#include "kernels/common/test_data.h"
#include "kernels/cuda/pipeline_slots.h"
#include "libreyolo/backends/exported.h"
#include "libreyolo/backends/torch/cuda/emulation.h"
#include "libreyolo/backends/torch/interpreter.h"
#include "libreyolo/base/gpu_memory.h"
#include "libreyolo/base/stopwatch.h"
#include "libreyolo/graph/ops.h"
#include "libreyolo/graph/passes/passes.h"
#include "libreyolo/image/encode.h"
#include "libreyolo/models/families.h"
#include "libreyolo/testing/seeded_model.h"
#include "libreyolo/torch.h"
#include "libreyolo/train/trainable_model.h"
#include "tools/cli/commands.h"
#include "tools/gpu_check/compare.h"

namespace libreyolo::gpu_check {
namespace {

Verdict CompareTrainingStep(const std::string& family, const std::string& size, Device device,
                            bool autocast) {
  const train::Recipe recipe = *train::FindRecipe(family, size);
  TrainSettings settings = recipe.defaults;
  settings.imgsz = {160, 160};
  const train::TrainableModel trainable = *train::TrainableModel::Make(
      SeededCheckpoint({family, {size, 3}}), {}, {"a", "b", "c"}, recipe, settings);
  std::mt19937 random(1);
  const train::Batch batch = {kernels::RandomTensor(random, {2, 160, 160, 3}),
                              {{{{20, 30, 90, 140}, 0}}, {{{5, 50, 70, 99}, 2}}}};
  const train::Denoising denoising(batch, 3, [] { return 0.7f; });
  // The second loss shows the first step's gradient.
  const auto loss = [&](Device where, bool mixed) {
    const auto trainer =
        train::TheTrainerFactory()({std::bind_front(&train::TrainableModel::Build, &trainable),
                                    trainable.first_weights(),
                                    {},
                                    trainable.groups().trained,
                                    recipe.loss,
                                    settings,
                                    where,
                                    mixed})
            .value();
    ABSL_CHECK_OK(trainer->Differentiate({batch, &denoising}).status());
    ABSL_CHECK_OK(trainer->Update(1e-5, 0, 0));
    double sum = 0;
    const train::Losses terms = trainer->Differentiate({batch, &denoising}).value();
    for (const auto& [name, term] : terms) sum += term;
    return sum;
  };
  const double want = loss({}, false), got = loss(device, autocast);
  return {absl::StrFormat("%s-%s trains%s: loss %.5g, and %.5g on the CPU", family, size,
                          autocast ? " in fp16" : "", got, want),
          std::abs(got / want - 1) < (autocast ? 0.15 : 0.01)};
}

// Another tenant takes all of the GPU's memory, and then gives it back.
Verdict RecoverFromFullMemory() {
  const Model model = Model::Load(WriteTemporary(SeededCheckpoint()), kFp32.options).value();
  const Image image = SeededImage({150, 220});
  const Results before = model.Predict(image, {.conf = 0.001}).value();
  const PredictOptions large = {.conf = 0.001, .imgsz = ImageSize{2048, 2048}};
  std::vector<at::Tensor> taken;
  for (int64_t bytes = int64_t{1} << 34; bytes >= int64_t{1} << 24;) {
    try {
      taken.push_back(at::empty({bytes}, at::device(at::kCUDA).dtype(at::kByte)));
    } catch (const c10::OutOfMemoryError&) {
      bytes /= 2;
    }
  }
  const absl::Status starved = model.Predict(image, large).status();
  taken.clear();
  const absl::Status fed = model.Predict(image, large).status();
  const absl::StatusOr<Results> after = model.Predict(image, {.conf = 0.001});
  return {
      absl::StrFormat("without memory: %.80s; with it again: %s", starved.message(),
                      fed.ToString()),
      IsGpuOutOfMemory(starved) && fed.ok() && after.ok() && Agreement(before, *after, 1e-3) == 1};
}

// Prints each verdict at once, so that a crash shows how far the check came.
class Report {
 public:
  void Add(const std::vector<Verdict>& verdicts) {
    for (const auto& [what, passed] : verdicts) {
      std::cout << (passed ? "ok      " : "FAILED  ") << what << std::endl;
      ++(passed ? passed_ : failed_);
    }
  }

  // Returns the exit code.
  int Finish(bool has_gpu) const {
    absl::PrintF("%d passed, %d failed, %s\n", passed_, failed_,
                 has_gpu ? "on the GPU" : "on the host: THERE IS NO GPU");
    return failed_ == 0 ? 0 : 1;
  }

 private:
  int passed_ = 0, failed_ = 0;
};

void CompareFamilies(const std::vector<SeededModel>& models,
                     const std::vector<Precision>& precisions, Report& report) {
  for (const SeededModel& model : models) report.Add(CompareOutputs(model, precisions));
}

// Runs the named part of the check. Returns false if there is none of that name.
bool RunPart(std::string_view part, bool has_gpu, Report& report) {
  const std::vector precisions = has_gpu ? std::vector{kFp32, kFp16, kBf16} : std::vector{kFp32};
  if (part == "kernels") {
    for (const auto& [slot, fault] : kernels::TryCudaKernels(96))
      report.Add({{slot + " " + fault, fault.empty()}});
  } else if (part == "detectors") {
    CompareFamilies(CoreDetectors(), precisions, report);
    for (const SeededModel& model : CoreDetectors()) report.Add({CompareDetections(model)});
    report.Add(CompareQuantized());
  } else if (part == "families") {
    CompareFamilies(OtherFamilies(), precisions, report);
  } else if (part == "uses") {
    report.Add({CompareBatches(), CompareCallers()});
    if (has_gpu) report.Add({RecoverFromFullMemory()});
  } else if (part == "training") {
    for (const bool autocast : {false, true}) {
      if (!has_gpu) break;
      report.Add({CompareTrainingStep("yolox", "n", {0}, autocast)});
      report.Add({CompareTrainingStep("deimv2", "atto", {0}, autocast)});
    }
  } else if (part == "tf32") {
    CompareFamilies(CoreDetectors(), {kTf32}, report);
    CompareFamilies(OtherFamilies(), {kTf32}, report);
  } else {
    return false;
  }
  return true;
}

double MedianMs(int runs, absl::FunctionRef<void()> work) {
  work();
  std::vector<double> samples(runs);
  for (double& ms : samples) {
    Stopwatch watch;
    work();
    ms = watch.LapMs();
  }
  return Median(samples);
}

// At the sizes of D-FINE-s.
void TimeDeform(Device device, int runs) {
  graph::Graph fused;
  const std::vector<Shape> shapes = {{1, 8400, 8, 32}, {1, 300, 8, 12, 2}, {1, 300, 8, 12}};
  std::vector<graph::Value> values;
  std::vector<at::Tensor> inputs;
  std::mt19937 random(1);
  for (const Shape& shape : shapes) {
    values.push_back(Input(fused, "", {shape.begin(), shape.end()}));
    inputs.push_back(
        aten::ToAten(kernels::RandomTensor(random, shape)).abs().to(aten::ToAten(device)));
  }
  fused.AddOutput("",
                  Deform(values[0], values[1], values[2], {{80, 80, 3}, {40, 40, 6}, {20, 20, 3}}));
  const auto time = [&](const graph::Graph& graph) {
    const aten::Interpreter interpreter(graph, nullptr, aten::ToAten(device));
    return MedianMs(runs,
                    [&] {
                      for (int i = 1; i < 20; ++i) interpreter.Run(inputs);
                      interpreter.Run(inputs)[0].sum().item<float>();
                    }) /
           20;
  };
  absl::PrintF("{\"deform_ms\": %.4f, \"portable_ms\": %.4f}\n", time(fused),
               time(DecomposeDeform(fused)));
}

int Speed(bool has_gpu, const std::filesystem::path& folder) {
  const int runs = has_gpu ? 200 : 1;
  const Image image = SeededImage({480, 640});
  ABSL_CHECK_OK(WriteImage(folder / "image.png", image));
  for (const auto& [family, size, side] :
       {std::tuple("yolo9", "t", 640), {"dfine", "n", 640}, {"rfdetr", "n", 384}}) {
    const Checkpoint checkpoint = SeededCheckpoint({family, {size, 80}, {side, side}});
    const std::filesystem::path file = folder / absl::StrFormat("%s-%s.pt", family, size);
    ABSL_CHECK_OK(WriteCheckpoint(file, checkpoint));
    const graph::Graph plain = DecomposeDeform(
        models::Define(checkpoint)->networks[0].build({side, side}, graph::Mode::kInfer));
    ABSL_CHECK_OK((*FindTorchScript())
                      ->write(plain, checkpoint.tensors, 1, "{}", file.string() + ".torchscript"));
    const auto time = [&](bool half) {
      const Model model =
          Model::Load(file, {.half = half, .device = has_gpu ? "cuda" : "cpu"}).value();
      return MedianMs(runs, [&] { ABSL_CHECK_OK(model.Predict(image).status()); });
    };
    absl::PrintF("{\"model\": \"%s-%s\", \"side\": %d, \"fp32_ms\": %.3f, \"half_ms\": %.3f}\n",
                 family, size, side, time(false), time(true));
  }
  TimeDeform(has_gpu ? Device{0} : Device(), runs);
  return 0;
}

}  // namespace
}  // namespace libreyolo::gpu_check

int main(int argc, char** argv) {
  using namespace libreyolo;
  std::vector<std::string_view> parts(argv + 1, argv + argc);
  if (parts.empty() || parts[0] == "parity")
    parts = {"kernels", "detectors", "families", "uses", "training"};
  const bool as_users_run = parts[0] == "tf32" || parts[0] == "speed" || parts[0] == "libreyolo";
  if (!as_users_run) setenv("NVIDIA_TF32_OVERRIDE", "0", 1);  // TF32 has only ten bits.
  EnableTorch();
  if (parts[0] == "libreyolo") return cli::Main(argc - 1, argv + 1);
  const Accelerators found = SurveyAccelerators();
  const bool has_gpu = !found.gpus.empty();
  std::cerr << "LibTorch " << found.torch << "; "
            << (has_gpu ? found.gpus[0].name : "no GPU: " + found.why_none) << "\n";
  if (parts[0] == "speed" && parts.size() == 2) return gpu_check::Speed(has_gpu, parts[1]);
  if (!has_gpu) gpu::EmulateGpu();
  gpu_check::Report report;
  for (const std::string_view part : parts) {
    if (!gpu_check::RunPart(part, has_gpu, report))
      report.Add({{absl::StrFormat("there is no part named '%s'", part), false}});
  }
  return report.Finish(has_gpu);
}
