#include "libreyolo/quantize.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/progress/progress_bar.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/image/sample.h"
#include "libreyolo/quantize/calibrate.h"
#include "libreyolo/quantize/sensitivity.h"
#include "libreyolo/runtime/loaded_model.h"
#include "libreyolo/validate.h"

namespace libreyolo {
namespace {

// Every module is tried on each of these images, so a large model gets fewer.
constexpr int64_t kMostProbes = 16, kLeastProbes = 2, kProbeParameters = 64'000'000;
// What is accepted without a labelled dataset. It costs real detectors about 0.01 of mAP50-95.
constexpr double kAcceptedDisagreement = 0.06;

absl::StatusOr<Model> Reload(const ModelParts& source, StateDict tensors, const PyValue& manifest) {
  Checkpoint checkpoint = source.checkpoint;
  checkpoint.tensors = std::move(tensors);
  checkpoint.extras = {};
  for (const auto& [key, value] : source.checkpoint.extras) {  // A trainer's tensors no longer fit.
    const std::string name = key.Str();
    if (name != "quant" && name != "train_model" && name != "ema" && name != "optimizer")
      checkpoint.extras.Append(key, value);
  }
  if (!manifest.is_none()) checkpoint.extras.Set("quant", manifest);
  return ModelInternals::FromCheckpoint(std::move(checkpoint), source.info.path, source.options);
}

int64_t BytesOf(const StateDict& tensors) {
  int64_t bytes = 0;
  for (const auto& [name, tensor] : tensors) bytes += std::ssize(tensor.bytes());
  return bytes;
}

class Job {
 public:
  Job(const Model& model, const QuantizeOptions& options)
      : model_(model),
        source_(ModelInternals::PartsOf(model)),
        options_(options),
        policy_(source_.definition.quantization.value_or(quant::Policy())),
        graph_(source_.Build(source_.info.input_size)) {}

  absl::StatusOr<Quantized> Run() {
    LY_RETURN_IF_ERROR(ReadOptions());
    const quant::Recipe& recipe = *manifest_.recipe;
    LY_ASSIGN_OR_RETURN(modules_, Select(graph_.declarations(), manifest_, policy_));
    LY_RETURN_IF_ERROR(ChooseTensorwise());
    LY_ASSIGN_OR_RETURN(const std::optional<double> before, Accuracy(model_));
    if (options_.max_drop && *before < 0)
      return Invalid(options_.data.string(), " has no labelled object to measure max_drop on.");
    if (!recipe.cast) LY_RETURN_IF_ERROR(Calibrate());
    if (!recipe.cast &&
        (options_.max_drop || !(source_.definition.quantization || options_.keep_high_precision))) {
      LY_RETURN_IF_ERROR(KeepSensitiveModules(before));
    }
    // Under all their names, whichever the file had.
    StateDict tensors = source_.checkpoint.tensors;
    for (const auto& [name, tensor] : source_.parameters) tensors.Set(name, tensor);
    LY_ASSIGN_OR_RETURN(
        Model prepared,
        Reload(source_, Prepared(recipe, modules_, tensors, ranges_), ManifestValue()));
    LY_ASSIGN_OR_RETURN(const std::optional<double> after, Accuracy(prepared));
    if (options_.max_drop && *before - *after > *options_.max_drop) {
      return Invalid(recipe.name, " loses ", *before - *after,
                     " of mAP50-95 even with the least that it can quantize. Raise max_drop.");
    }
    const ModelParts& parts = ModelInternals::PartsOf(prepared);
    const auto finalized = [&](DType remainder) {
      return Finalized(modules_, parts.quantized, parts.checkpoint.tensors, remainder);
    };
    const absl::StatusOr<StateDict> narrow = finalized(DType::kFloat16);
    const int64_t bytes = narrow.ok() ? BytesOf(*narrow) : BytesOf(*finalized(DType::kFloat32));
    const int linear = static_cast<int>(std::ranges::count_if(modules_, &quantize::Module::linear));
    return Quantized{std::move(prepared),
                     calibrated(),
                     static_cast<int>(modules_.size()) - linear,
                     linear,
                     manifest_.keep,
                     BytesOf(source_.checkpoint.tensors),
                     bytes,
                     before,
                     after};
  }

 private:
  bool calibrated() const { return !manifest_.recipe->calibrated() || samples_ > 0; }

  absl::Status ReadOptions() {
    if (source_.exported() || source_.manifest.recipe)
      return Invalid("this model is exported or quantized already. Give its float checkpoint.");
    LY_ASSIGN_OR_RETURN(manifest_.recipe, quantize::RecipeNamed(options_.recipe));
    if (source_.definition.networks.size() > 1)
      return Invalid(source_.info.family, " has several networks, and cannot be quantized.");
    if (!options_.data.empty() && !FindsBoxes(source_.info.task))
      return Invalid("data and max_drop measure the mAP of boxes, which the task ",
                     source_.info.task, " lacks. Leave them out.");
    manifest_.keep = options_.keep_high_precision.value_or(policy_.default_keep);
    manifest_.tensorwise = options_.fp8_tensorwise_weights;
    const auto* name = std::ranges::find(
        quant::kAlgorithmNames, options_.algorithm == "auto" ? "minmax" : options_.algorithm);
    if (name == std::end(quant::kAlgorithmNames))
      return Invalid("there is no algorithm '", options_.algorithm,
                     "'. Use auto, minmax, percentile, mse or entropy.");
    algorithm_ = static_cast<quant::Algorithm>(name - quant::kAlgorithmNames);
    if (options_.samples < 1) return Invalid("samples must be 1 or more.");
    if (options_.max_drop && (options_.data.empty() || !(*options_.max_drop >= 0)))
      return Invalid("max_drop must be 0 or more, and needs data to measure it on.");
    return absl::OkStatus();
  }

  absl::Status ChooseTensorwise() {
    if (manifest_.recipe->name != "fp8" || policy_.tensorwise_under.empty() ||
        !manifest_.tensorwise.empty())
      return absl::OkStatus();
    for (const quantize::Module& module : modules_) {
      if (module.linear() && module.name.starts_with(policy_.tensorwise_under))
        manifest_.tensorwise.push_back(module.name);
    }
    LY_ASSIGN_OR_RETURN(modules_, Select(graph_.declarations(), manifest_, policy_));
    return absl::OkStatus();
  }

  absl::StatusOr<std::optional<double>> Accuracy(const Model& model) const {
    if (options_.data.empty()) return std::nullopt;
    LY_ASSIGN_OR_RETURN(const Validation validation, Validate(model, options_.data));
    return validation.metrics.map50_95;
  }

  // Also keeps the first images as probes.
  absl::Status Calibrate() {
    const quant::Recipe& recipe = *manifest_.recipe;
    if (options_.calib.empty()) {
      LY_ASSIGN_OR_RETURN(probes_.emplace_back(), DecodeImage(SampleImageFile()));
      return absl::OkStatus();
    }
    LY_ASSIGN_OR_RETURN(const auto files,
                        quantize::CalibrationFiles(options_.calib, source_.info.names));
    std::optional<quantize::Calibrator> calibrator;
    if (recipe.calibrated()) {
      const quant::Observer observer(algorithm_, InputQuantizer(recipe, quant::Range())->code);
      calibrator.emplace(graph_, source_.parameters, Pack(recipe, modules_, source_.parameters, {}),
                         observer, ModelInternals::PoolOf(model_));
    }
    const int64_t probes = std::clamp(kProbeParameters / source_.info.parameters, kLeastProbes,
                                      kMostProbes),
                  wanted = calibrator ? options_.samples : probes;
    ProgressBar bar("Calibrating", std::min(wanted, std::ssize(files)));
    for (const std::string& file : files) {
      absl::StatusOr<Image> image = ReadImage(file);
      if (!image.ok()) {
        Warn(absl::StrCat("Skipped ", image.status().message()));
        continue;
      }
      if (calibrator)
        LY_RETURN_IF_ERROR(calibrator->Observe(*image, source_.definition.preprocessing));
      if (std::ssize(probes_) < probes) probes_.push_back(*std::move(image));
      bar.Advance();
      if (++samples_ == wanted) break;
    }
    if (samples_ == 0)
      return absl::FailedPreconditionError(
          absl::StrCat(options_.calib.string(), ": it has no readable image to calibrate on."));
    if (calibrator) ranges_ = calibrator->Result();
    return absl::OkStatus();
  }

  // The float model with only these modules quantized.
  Model With(std::span<const std::pair<double, std::string>> ranked) const {
    ModelParts parts = source_;
    for (const auto& [harm, name] : ranked) parts.quantized[name] = packed_.at(name);
    return ModelInternals::Make(std::move(parts));
  }

  // Without suppression, whose ties would drown small differences.
  absl::StatusOr<std::vector<Results>> Probe(const Model& model, int max_det) const {
    return model.PredictBatch(std::vector<ImageView>(probes_.begin(), probes_.end()),
                              {.conf = 0.005, .iou = 1, .max_det = max_det});
  }

  absl::StatusOr<double> Harm(const Model& model, const std::vector<Results>& want) const {
    LY_ASSIGN_OR_RETURN(const std::vector<Results> got, Probe(model, 300));
    double harm = 0;
    for (size_t i = 0; i < want.size(); ++i)
      harm += quantize::Disagreement(want[i].detections, got[i].detections);
    return harm / static_cast<double>(want.size());
  }

  // Ranks the modules by the harm that each does alone, and bisects for the most that will do.
  absl::Status KeepSensitiveModules(std::optional<double> accuracy) {
    packed_ = Pack(*manifest_.recipe, modules_, source_.parameters, ranges_);
    LY_ASSIGN_OR_RETURN(const std::vector<Results> want, Probe(model_, 30));
    std::vector<std::pair<double, std::string>> ranked;
    for (const quantize::Module& module : modules_) ranked.emplace_back(0, module.name);
    const auto will_do = [&](size_t count) -> absl::StatusOr<bool> {
      const Model trial = With(std::span(ranked).first(count));
      if (!options_.max_drop) {
        LY_ASSIGN_OR_RETURN(const double harm, Harm(trial, want));
        return harm <= kAcceptedDisagreement;
      }
      LY_ASSIGN_OR_RETURN(const std::optional<double> reached, Accuracy(trial));
      return *accuracy - *reached <= *options_.max_drop;
    };
    LY_ASSIGN_OR_RETURN(const bool all, will_do(ranked.size()));
    if (all) return absl::OkStatus();
    {
      ProgressBar bar("Measuring sensitivity", std::ssize(ranked));
      for (auto& one : ranked) {
        LY_ASSIGN_OR_RETURN(one.first, Harm(With({&one, 1}), want));
        bar.Advance();
      }
    }
    std::ranges::sort(ranked);
    size_t good = 1;
    for (size_t bad = ranked.size(); bad - good > 1;) {
      const size_t middle = (good + bad) / 2;
      LY_ASSIGN_OR_RETURN(const bool fits, will_do(middle));
      (fits ? good : bad) = middle;
    }
    for (size_t i = ranked.size(); i-- > good;) {
      manifest_.keep.push_back(policy_.module_prefix + ranked[i].second);
      std::erase(manifest_.tensorwise, manifest_.keep.back());
    }
    LY_ASSIGN_OR_RETURN(modules_, Select(graph_.declarations(), manifest_, policy_));
    return absl::OkStatus();
  }

  PyDict ManifestValue() const {
    const quant::Recipe& recipe = *manifest_.recipe;
    const bool observed = recipe.calibrated() && samples_ > 0;
    const auto list = [](const std::vector<std::string>& texts) {
      return PySequence{{texts.begin(), texts.end()}};
    };
    PyDict value = {{"schema", "1.0"},
                    {"recipe", recipe.name},
                    {"keep_high_precision", list(manifest_.keep)},
                    {"execution", recipe.cast ? "native" : "simulated"},
                    {"calibrated", calibrated()},
                    {"calib_data", observed ? options_.calib.string() : PyValue()},
                    {"calib_samples", observed ? samples_ : 0},
                    {"calib_algorithm",
                     observed ? quant::kAlgorithmNames[static_cast<int>(algorithm_)] : PyValue()},
                    {"module_count", modules_.size()},
                    {"state", "prepared"}};
    if (!manifest_.tensorwise.empty())
      value.Set("fp8_tensorwise_weights", list(manifest_.tensorwise));
    return value;
  }

  const Model& model_;
  const ModelParts& source_;
  const QuantizeOptions& options_;
  const quant::Policy policy_;
  const graph::Graph graph_;
  quantize::Manifest manifest_;
  quant::Algorithm algorithm_ = quant::Algorithm::kMinMax;
  std::vector<quantize::Module> modules_;
  graph::QuantizedModules packed_;
  quantize::Ranges ranges_;
  std::vector<Image> probes_;
  int samples_ = 0;
};

}  // namespace

absl::StatusOr<Quantized> Quantize(const Model& model, const QuantizeOptions& options) {
  return Job(model, options).Run();
}

absl::StatusOr<Model> Finalize(const Model& model, std::string_view remainder) {
  const ModelParts& parts = ModelInternals::PartsOf(model);
  if (!parts.manifest.recipe)
    return Invalid("this model is not quantized. Run `libreyolo quantize` first.");
  if (remainder != "fp16" && remainder != "fp32")
    return Invalid("remainder is '", remainder, "'. Use fp16 or fp32.");
  LY_ASSIGN_OR_RETURN(StateDict tensors,
                      Finalized(parts.modules, parts.quantized, parts.checkpoint.tensors,
                                remainder == "fp16" ? DType::kFloat16 : DType::kFloat32));
  PyDict manifest = *parts.checkpoint.extras["quant"].As<PyDict>();
  manifest.Set("state", "finalized");
  if (manifest.GetString("remainder") != "fp16")
    manifest.Set("remainder",
                 parts.manifest.recipe->cast ? parts.manifest.recipe->name : remainder);
  return Reload(parts, std::move(tensors), manifest);
}

absl::StatusOr<Model> Dequantize(const Model& model) {
  const ModelParts& parts = ModelInternals::PartsOf(model);
  if (!parts.manifest.recipe) return Invalid("this model is not quantized.");
  return Reload(parts, Dequantized(parts.modules, parts.quantized, parts.checkpoint.tensors), {});
}

}  // namespace libreyolo
