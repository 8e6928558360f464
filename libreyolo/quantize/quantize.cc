#include "libreyolo/quantize.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/progress/progress_bar.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/image/sample.h"
#include "libreyolo/loader/loader.h"
#include "libreyolo/quantize/accuracy.h"
#include "libreyolo/quantize/calibrate.h"
#include "libreyolo/quantize/images.h"
#include "libreyolo/quantize/sensitivity.h"
#include "libreyolo/runtime/loaded_model.h"
#include "libreyolo/runtime/runners.h"

namespace libreyolo {
namespace {

// Every module is tried on each of these images, so a large model gets fewer.
constexpr int64_t kMostProbes = 16, kLeastProbes = 2, kProbeParameters = 64'000'000;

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
  return ModelFromCheckpoint(std::move(checkpoint), source.info.path, source.options);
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
        source_(model.loaded()),
        options_(options),
        policy_(source_.definition.quantization.value_or(quant::Policy())),
        graph_(source_.Build(source_.info.input_size)) {}

  absl::StatusOr<Quantized> Run() {
    LY_RETURN_IF_ERROR(ReadOptions());
    const quant::Recipe& recipe = *manifest_.recipe;
    LY_ASSIGN_OR_RETURN(modules_, Select(graph_.declarations(), manifest_, policy_));
    LY_RETURN_IF_ERROR(ChooseTensorwise());
    LY_RETURN_IF_ERROR(MeasureFloatModel());
    LY_RETURN_IF_ERROR(Calibrate());
    const bool has_list = source_.definition.quantization || options_.keep_high_precision;
    const bool searches = !recipe.cast && (options_.max_drop || !has_list);
    if (searches) LY_RETURN_IF_ERROR(KeepSensitiveModules());
    // Under all their names, whichever the file had.
    StateDict tensors = source_.checkpoint.tensors;
    for (const auto& [name, tensor] : source_.parameters) tensors.Set(name, tensor);
    LY_ASSIGN_OR_RETURN(
        Model prepared,
        Reload(source_, Prepared(recipe, modules_, tensors, ranges_), ManifestValue()));
    const ModelParts& parts = prepared.loaded();
    const int64_t bytes =
        BytesOf(Finalized(modules_, parts.quantized, parts.checkpoint.tensors, DType::kFloat16));
    const int linear = static_cast<int>(std::ranges::count_if(modules_, &quantize::Module::linear));
    Quantized result = {std::move(prepared),
                        calibrated(),
                        static_cast<int>(modules_.size()) - linear,
                        linear,
                        manifest_.keep,
                        BytesOf(source_.checkpoint.tensors),
                        bytes};
    LY_RETURN_IF_ERROR(Assess(searches, result));
    return result;
  }

 private:
  bool calibrated() const { return !manifest_.recipe->calibrated() || samples_ > 0; }

  absl::Status ReadOptions() {
    if (source_.exported() || source_.manifest.recipe)
      return Invalid("this model is exported or quantized already. Give its float checkpoint.");
    LY_ASSIGN_OR_RETURN(manifest_.recipe, quantize::RecipeNamed(options_.recipe));
    if (source_.definition.networks.size() > 1)
      return Invalid(source_.info.family, " has several networks, and cannot be quantized.");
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

  absl::Status MeasureFloatModel() {
    if (options_.data.empty()) return absl::OkStatus();
    LY_ASSIGN_OR_RETURN(meter_, quantize::AccuracyMeter::Make(model_, options_.data));
    LY_ASSIGN_OR_RETURN(float_accuracy_, meter_->Measure(model_));
    if (options_.max_drop && float_accuracy_.headline < 0)
      return Invalid(options_.data.string(), " has no labelled object to measure max_drop on.");
    return absl::OkStatus();
  }

  // Also keeps the first images as probes.
  absl::Status Calibrate() {
    const quant::Recipe& recipe = *manifest_.recipe;
    if (options_.calib.empty() || recipe.cast) {
      LY_ASSIGN_OR_RETURN(const Image sample, DecodeImage(SampleImageFile()));
      return probes_.Add(model_,
                         {Image::CopyOf(TrialView(source_, sample, source_.info.input_size))});
    }
    LY_ASSIGN_OR_RETURN(const quantize::ImageSet images,
                        quantize::ImageSet::Open(options_.calib, "train", source_));
    std::optional<quantize::Calibrator> calibrator;
    if (recipe.calibrated()) {
      const quant::Observer observer(algorithm_, InputQuantizer(recipe, quant::Range())->code);
      calibrator.emplace(source_, Pack(recipe, modules_, source_.parameters, {}), observer);
    }
    const int64_t probes =
        std::clamp(kProbeParameters / source_.info.parameters, kLeastProbes, kMostProbes);
    const int wanted = calibrator ? options_.samples : static_cast<int>(probes);
    ProgressBar bar("Calibrating", std::min(wanted, images.size()));
    const absl::StatusOr<int> used = images.ForEach(wanted, [&](quantize::TrialImage trial) {
      bar.Advance();
      if (calibrator)
        LY_RETURN_IF_ERROR(
            source_.Predict(*calibrator, trial.image, {.regions = trial.regions}).status());
      return probes_.size() < probes ? probes_.Add(model_, std::move(trial)) : absl::OkStatus();
    });
    if (absl::IsDataLoss(used.status())) return Invalid(used.status().message());
    LY_ASSIGN_OR_RETURN(samples_, used);
    if (calibrator) ranges_ = calibrator->Result();
    return absl::OkStatus();
  }

  absl::StatusOr<bool> WithinTolerance(const Model& trial) const {
    if (options_.max_drop) {
      const absl::StatusOr<quantize::Accuracy> reached = meter_->Measure(trial);
      if (absl::IsDataLoss(reached.status())) return false;  // Its output is not finite.
      LY_RETURN_IF_ERROR(reached.status());
      return float_accuracy_.DropTo(*reached) <= *options_.max_drop;
    }
    LY_ASSIGN_OR_RETURN(const double similarity, probes_.SimilarityOf(trial));
    return similarity >= source_.task->accepted_similarity;
  }

  absl::Status KeepSensitiveModules() {
    if (probes_.size() == 0) {
      Warn(
          "The float model finds nothing in the calibration images, so it is not known which "
          "layers are sensitive. Give calib images that show what the model is for.");
      if (!options_.max_drop) return absl::OkStatus();
    }
    LY_ASSIGN_OR_RETURN(const std::vector<std::string> sensitive,
                        quantize::SensitiveModules(
                            model_, Pack(*manifest_.recipe, modules_, source_.parameters, ranges_),
                            probes_, [&](const Model& trial) { return WithinTolerance(trial); }));
    for (const std::string& name : sensitive) {
      manifest_.keep.push_back(policy_.module_prefix + name);
      std::erase(manifest_.tensorwise, manifest_.keep.back());
    }
    LY_ASSIGN_OR_RETURN(modules_, Select(graph_.declarations(), manifest_, policy_));
    return absl::OkStatus();
  }

  // Measures the finished model, and refuses one that misses what the search aimed at.
  absl::Status Assess(bool searched, Quantized& result) const {
    const std::string_view recipe = manifest_.recipe->name;
    if (meter_) {
      LY_ASSIGN_OR_RETURN(const quantize::Accuracy after, meter_->Measure(result.model));
      result.map_before = float_accuracy_.box_map;
      result.map_after = after.box_map;
      result.accuracy = {std::string(meter_->metric()), float_accuracy_.headline, after.headline};
      if (const double drop = float_accuracy_.DropTo(after);
          options_.max_drop && drop > *options_.max_drop) {
        return Invalid(recipe, " loses ", drop, " of ", meter_->metric(),
                       " even with the least that it can quantize. Raise max_drop.");
      }
    }
    if (probes_.size() == 0) return absl::OkStatus();
    const Task& task = *source_.task;
    LY_ASSIGN_OR_RETURN(const double similarity, probes_.SimilarityOf(result.model));
    result.similarity = {std::string(task.similarity), similarity, task.accepted_similarity};
    if (searched && !options_.max_drop && modules_.size() == 1 &&
        similarity < task.accepted_similarity) {
      return Invalid(recipe, " changes the results too much even in one layer: the ",
                     task.similarity, " is ", similarity, ", and ", task.accepted_similarity,
                     " is needed. Use a recipe with more bits, or choose the float layers with "
                     "keep_high_precision.");
    }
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
  const LoadedModel& source_;
  const QuantizeOptions& options_;
  const quant::Policy policy_;
  const graph::Graph graph_;
  quantize::Manifest manifest_;
  quant::Algorithm algorithm_ = quant::Algorithm::kMinMax;
  std::vector<quantize::Module> modules_;
  quantize::Ranges ranges_;
  quantize::ProbeSet probes_;
  std::optional<quantize::AccuracyMeter> meter_;  // Given `data`.
  quantize::Accuracy float_accuracy_;
  int samples_ = 0;
};

}  // namespace

absl::StatusOr<Quantized> Quantize(const Model& model, const QuantizeOptions& options) {
  return Job(model, options).Run();
}

absl::StatusOr<Model> Finalize(const Model& model, std::string_view remainder) {
  const ModelParts& parts = model.loaded();
  if (!parts.manifest.recipe)
    return Invalid("this model is not quantized. Run `libreyolo quantize` first.");
  if (remainder != "fp16" && remainder != "fp32")
    return Invalid("remainder is '", remainder, "'. Use fp16 or fp32.");
  StateDict tensors = Finalized(parts.modules, parts.quantized, parts.checkpoint.tensors,
                                remainder == "fp16" ? DType::kFloat16 : DType::kFloat32);
  PyDict manifest = *parts.checkpoint.extras["quant"].As<PyDict>();
  manifest.Set("state", "finalized");
  if (manifest.GetString("remainder") != "fp16")
    manifest.Set("remainder",
                 parts.manifest.recipe->cast ? parts.manifest.recipe->name : remainder);
  return Reload(parts, std::move(tensors), manifest);
}

absl::StatusOr<Model> Dequantize(const Model& model) {
  const ModelParts& parts = model.loaded();
  if (!parts.manifest.recipe) return Invalid("this model is not quantized.");
  return Reload(parts, Dequantized(parts.modules, parts.quantized, parts.checkpoint.tensors), {});
}

}  // namespace libreyolo
