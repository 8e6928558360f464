#include "tools/gpu_check/compare.h"

#include <algorithm>
#include <filesystem>
#include <thread>
#include <utility>

#include "absl/strings/str_format.h"
#include "libreyolo/base/status.h"
#include "libreyolo/graph/ops.h"
#include "libreyolo/image/encode.h"
#include "libreyolo/quantize.h"
#include "libreyolo/runtime/runners.h"
#include "libreyolo/tasks/tasks.h"
#include "tools/parity/task_cases.h"

namespace libreyolo::gpu_check {

const Precision kFp32 = {"fp32", {.device = "cuda"}, 1e-3};
const Precision kTf32 = {"tf32", {.device = "cuda"}, 0.03};  // As many bits as fp16.
const Precision kFp16 = {"fp16", {.half = true, .device = "cuda"}, 0.03};
const Precision kBf16 = {"bf16", {.half = true, .device = "cuda", .bf16 = true}, 0.16};

namespace {

namespace fs = std::filesystem;

// A checkpoint in a folder of its own, which goes with it.
struct TemporaryCheckpoint {
  explicit TemporaryCheckpoint(const SeededModel& model)
      : file(WriteTemporary(SeededCheckpoint(model))) {}
  ~TemporaryCheckpoint() { fs::remove_all(file.parent_path()); }

  const fs::path file;
};

std::string TitleOf(const SeededModel& model) {
  return absl::StrFormat("%s-%s (%s)", model.family, model.config.size, NameOf(model.config.task));
}

// The convolutions and linear layers that no other reads. An output with anchors joins their
// results with coordinates, beside which an error in a score would look small.
std::vector<graph::NodeId> LastLayers(const graph::Graph& graph) {
  std::vector<bool> is_used(graph.size()), feeds_a_layer(graph.size());
  for (const graph::Port& output : graph.outputs()) is_used[output.node] = true;
  std::vector<graph::NodeId> layers;
  for (graph::NodeId id = graph.size(); id-- > 0;) {
    const graph::Node& node = graph[id];
    if (!is_used[id] || node.constant) continue;
    const bool is_layer = node.op == graph::Op::kConv || node.op == graph::Op::kLinear;
    if (is_layer && !feeds_a_layer[id]) layers.push_back(id);
    for (const graph::NodeId input : node.inputs) {
      is_used[input] = true;
      if (is_layer || feeds_a_layer[id]) feeds_a_layer[input] = true;
    }
  }
  return layers;
}

graph::Graph WithFixedSelection(const graph::Graph& source, bool has_anchors) {
  graph::Graph fixed = source.EmptyCopy();
  std::vector<graph::NodeId> scores;
  for (graph::NodeId id = 0; id < source.size(); ++id) {
    if (source[id].op != graph::Op::kTopIndices) {
      fixed.Add(source[id]);
      continue;
    }
    scores.push_back(source[id].inputs[0]);
    const int count = static_cast<int>(source[id].dims.back().fixed());
    const int candidates = static_cast<int>(source[scores.back()].dims.back().fixed());
    Indices(fixed, count, [&](int i) { return i * candidates / count; });  // It takes the same id.
  }
  for (const graph::Port& output : source.outputs())
    fixed.AddOutput(output.name, graph::Value(fixed, output.node));
  for (const graph::NodeId id : scores)
    fixed.AddOutput(absl::StrFormat("scores_%d", id), graph::Value(fixed, id));
  if (!has_anchors) return fixed;
  for (const graph::NodeId id : LastLayers(source))
    fixed.AddOutput(absl::StrFormat("layer_%d", id), graph::Value(fixed, id));
  return fixed;
}

absl::StatusOr<Model> LoadWithFixedSelection(const fs::path& file, const LoadOptions& options) {
  LY_ASSIGN_OR_RETURN(Model model, Model::Load(file, options));
  if (model.info().takes_classes) {
    // Errors count against the spread of the scores, which two classes could leave near zero.
    const std::vector<std::string> classes = {"cat", "hat", "the ox", "hard hat", "big zebra"};
    LY_ASSIGN_OR_RETURN(model, model.WithClasses(classes));
  }
  ModelParts parts = model.loaded();
  const bool has_anchors = parts.definition.anchors.has_value();
  for (models::Network& network : parts.definition.networks) {
    network.build = [build = network.build, has_anchors](ImageSize size, graph::Mode mode) {
      return WithFixedSelection(build(size, mode), has_anchors);
    };
  }
  return MakeModel(std::move(parts));
}

absl::StatusOr<double> LargestError(const Model& on_cpu, const fs::path& file,
                                    const LoadOptions& options) {
  LY_ASSIGN_OR_RETURN(const Model on_gpu, LoadWithFixedSelection(file, options));
  const ImageSize size = on_cpu.info().input_size;
  PredictOptions predict = {.conf = 0, .max_det = 1};
  if (on_cpu.info().takes_prompts) predict.prompts = {{.inside = {{50, 60}}}};
  ComparingRunner both(on_cpu.loaded(), on_gpu.loaded(), size);
  const Image image = SeededImage({150, 220});
  LY_RETURN_IF_ERROR(
      on_cpu.loaded().Predict(both, TrialView(on_cpu.loaded(), image, size), predict).status());
  return both.largest_error();
}

std::vector<Verdict> CompareFile(const std::string& title, const fs::path& file,
                                 std::span<const Precision> precisions) {
  const Model on_cpu = LoadWithFixedSelection(file, {}).value();
  std::vector<Verdict> verdicts;
  for (const auto& [name, options, tolerance] : precisions) {
    const absl::StatusOr<double> error = LargestError(on_cpu, file, options);
    const std::string outcome = error.ok() ? absl::StrFormat("error %.2g of %g", *error, tolerance)
                                           : std::string(error.status().message());
    verdicts.push_back(
        {absl::StrFormat("%s in %s: %s", title, name, outcome), error.ok() && *error <= tolerance});
  }
  return verdicts;
}

}  // namespace

std::vector<SeededModel> CoreDetectors() {
  std::vector<SeededModel> models;
  for (const std::string_view family : kCoreDetectors)
    models.push_back(QuickModel(family, TaskId::kDetect, 160));
  return models;
}

std::vector<SeededModel> OtherFamilies() {
  std::vector<SeededModel> models;
  for (const parity::TaskCase& one : parity::TaskCases()) {
    if (!one.smallest || !IsRun(one, DeclarationsOf(one.model))) continue;
    models.push_back(one.model);
    // These add up many branches. With their usual seeded weights, every layer multiplies the
    // activations and their rounding errors, in ppocr to far beyond the range of fp16.
    if (one.model.family == "ppocr" || one.model.family == "zipdepth") models.back().gain = 1.1f;
  }
  return models;
}

std::vector<Verdict> CompareOutputs(const SeededModel& model,
                                    std::span<const Precision> precisions) {
  return CompareFile(TitleOf(model), TemporaryCheckpoint(model).file, precisions);
}

std::vector<Verdict> CompareQuantized() {
  std::vector<Verdict> verdicts;
  // Where inputs are rounded, the last bit of a sum can move one to the next code.
  for (const auto& [family, recipe, tolerance] : {std::tuple("yolo9", "int8", kBf16.tolerance),
                                                  {"deimv2", "int8", kBf16.tolerance},
                                                  {"deimv2", "w8a8", kBf16.tolerance},
                                                  {"deimv2", "fp8", 0.3},
                                                  {"deimv2", "w4a16", kFp32.tolerance}}) {
    const SeededModel seeded = QuickModel(family, TaskId::kDetect, 160);
    const TemporaryCheckpoint source(seeded);
    const fs::path folder = source.file.parent_path();
    ABSL_CHECK_OK(WriteImage(folder / "photos/a.png", SeededImage({150, 220})));
    const Quantized prepared =
        Quantize(*Model::Load(source.file),
                 {.recipe = recipe, .calib = folder / "photos", .keep_high_precision = {{"head"}}})
            .value();
    ABSL_CHECK_OK(Finalize(prepared.model, "fp32")->Save(folder / "final.pt"));
    const Precision precision = {recipe, kFp32.options, tolerance};
    verdicts.push_back(CompareFile(TitleOf(seeded), folder / "final.pt", {&precision, 1})[0]);
  }
  return verdicts;
}

double Agreement(const Results& want, const Results& got, double tolerance) {
  const absl::StatusOr<Distance> distance = TaskOf(want).distance(want, got);
  return distance.ok() ? distance->ShareWithin({100 * tolerance, tolerance}) : 0;
}

Verdict CompareDetections(const SeededModel& model) {
  const TemporaryCheckpoint checkpoint(model);
  const Image image = SeededImage({150, 220});
  const Results want =
      *Model::Load(checkpoint.file)->Predict(image, {.conf = 0.001, .iou = 1, .max_det = 40});
  const absl::StatusOr<Model> on_gpu = Model::Load(checkpoint.file, kFp32.options);
  const absl::StatusOr<Results> got =
      on_gpu.ok() ? on_gpu->Predict(image, {.conf = 0.001, .iou = 1}) : on_gpu.status();
  const double share = got.ok() ? Agreement(want, *got, 1e-3) : 0;
  return {absl::StrFormat("%s finds %.0f%% of the CPU's detections. %s", TitleOf(model),
                          100 * share, got.status().message()),
          share >= 0.95};
}

Verdict CompareBatches() {
  std::vector<Image> images;
  images.reserve(13);
  for (int i = 0; i < 13; ++i) images.push_back(SeededImage({90 + 20 * i, 160}, i));
  double worst = 1;
  for (const SeededModel& model : {SeededModel(), {"yolo9", {"t", 3}}, {"deimv2", {"atto", 3}}}) {
    const TemporaryCheckpoint checkpoint(model);
    const Model on_cpu = *Model::Load(checkpoint.file);
    const absl::StatusOr<std::vector<Results>> batch =
        Model::Load(checkpoint.file, kFp32.options)
            ->PredictBatch(std::vector<ImageView>(images.begin(), images.end()), {.conf = 0.001});
    if (!batch.ok()) return {batch.status().ToString(), false};
    for (size_t i = 0; i < images.size(); ++i) {
      const Results want = *on_cpu.Predict(images[i], {.conf = 0.001, .max_det = 20});
      worst = std::min(worst, Agreement(want, (*batch)[i], 1e-3));
    }
  }
  return {absl::StrFormat("every image of a batch has %.0f%% of the CPU's detections", 100 * worst),
          worst == 1};
}

Verdict CompareCallers() {
  constexpr int kCallers = 6, kCalls = 24, kSizes = 6;
  const Image image = SeededImage({150, 220});
  struct Case {
    Model model;
    ImageSize size;
    Results want;
  };
  std::vector<Case> cases;
  for (const SeededModel& model : {SeededModel(), {"yolo9", {"t", 3}}}) {
    const TemporaryCheckpoint checkpoint(model);
    const Model on_cpu = *Model::Load(checkpoint.file),
                on_gpu = *Model::Load(checkpoint.file, kFp32.options);
    for (int i = 0; i < kSizes; ++i) {
      const ImageSize size = {96 + 32 * i, 96 + 32 * i};
      cases.push_back(
          {on_gpu, size, *on_cpu.Predict(image, {.conf = 0.001, .imgsz = size, .max_det = 20})});
    }
  }
  std::vector<std::string> faults(kCallers);
  std::vector<std::jthread> callers;
  callers.reserve(kCallers);
  for (int caller = 0; caller < kCallers; ++caller) {
    callers.emplace_back([&, caller] {
      for (int call = 0; call < kCalls; ++call) {
        const Case& one = cases[(call / 2 + 5 * caller) % cases.size()];
        const absl::StatusOr<Results> got =
            one.model.Predict(image, {.conf = 0.001, .imgsz = one.size});
        if (!got.ok() || Agreement(one.want, *got, 1e-3) < 1)
          faults[caller] = got.ok() ? "other detections" : got.status().ToString();
      }
    });
  }
  callers.clear();
  const std::string& fault = *std::ranges::max_element(faults);
  return {absl::StrFormat("%d threads predict at once. %s", kCallers, fault), fault.empty()};
}

}  // namespace libreyolo::gpu_check
