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
#include "libreyolo/quantize/foreign.h"
#include "libreyolo/quantize/images.h"
#include "libreyolo/quantize/sensitivity.h"
#include "libreyolo/quantize/smoothing.h"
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
        max_drop_(options.max_drop) {}

  absl::StatusOr<Quantized> Run() {
    LY_RETURN_IF_ERROR(ReadOptions());
    const quant::Recipe& recipe = *manifest_.recipe;
    LY_RETURN_IF_ERROR(SelectModules());
    LY_RETURN_IF_ERROR(ChooseTensorwise());
    LY_RETURN_IF_ERROR(MeasureFloatModel());
    LY_RETURN_IF_ERROR(Calibrate());
    LY_ASSIGN_OR_RETURN(const bool searches, NeedsSearch());
    if (searches) LY_RETURN_IF_ERROR(KeepSensitiveModules());
    // Under all their names, whichever the file had.
    StateDict tensors = source_.checkpoint.tensors;
    for (const auto& [name, tensor] : source_.parameters) tensors.Set(name, tensor);
    LY_ASSIGN_OR_RETURN(Model prepared,
                        Reload(source_,
                               smoothings_ ? quantize::Prepared(Packed(), tensors)
                                           : Prepared(recipe, modules_, tensors, ranges_),
                               ManifestValue()));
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
    const bool smoothed = manifest_.recipe->smoothed();
    if (source_.definition.networks.size() > 1 && !smoothed)
      return Invalid(source_.info.family, " has several networks, which only w8a8 can quantize.");
    if (smoothed && options_.calib.empty())
      return Invalid("w8a8 needs images to calibrate on. Give calib or data.");
    if (smoothed && !options_.fp8_tensorwise_weights.empty())
      return Invalid("fp8_tensorwise_weights is only for the fp8 recipe.");
    manifest_.keep = options_.keep_high_precision.value_or(
        smoothed ? source_.definition.float_in_w8a8 : policy_.default_keep);
    manifest_.tensorwise = options_.fp8_tensorwise_weights;
    const std::string usual = smoothed ? "mse" : "minmax";
    const auto* name = std::ranges::find(quant::kAlgorithmNames,
                                         options_.algorithm == "auto" ? usual : options_.algorithm);
    if (name == std::end(quant::kAlgorithmNames))
      return Invalid("there is no algorithm '", options_.algorithm,
                     "'. Use auto, minmax, percentile, mse or entropy.");
    algorithm_ = static_cast<quant::Algorithm>(name - quant::kAlgorithmNames);
    if (options_.samples < 1) return Invalid("samples must be 1 or more.");
    if (options_.max_drop && (options_.data.empty() || !(*options_.max_drop >= 0)))
      return Invalid("max_drop must be 0 or more, and needs data to measure it on.");
    return absl::OkStatus();
  }

  absl::Status SelectModules() {
    if (!manifest_.recipe->smoothed()) {
      LY_ASSIGN_OR_RETURN(modules_, Select(source_.Build(source_.info.input_size).declarations(),
                                           manifest_, policy_));
      return absl::OkStatus();
    }
    modules_ = SelectForW8a8(source_, manifest_, policy_);
    std::erase_if(modules_, [&](const quantize::Module& module) {
      return smoothings_ && !smoothings_->contains(module.name);
    });
    if (modules_.empty())
      return Invalid(
          "no module is selected: w8a8 finds no layer to gain from outside "
          "keep_high_precision. Shorten that, or choose another recipe.");
    return absl::OkStatus();
  }

  graph::QuantizedModules Packed() const {
    return smoothings_ ? Pack(modules_, source_.parameters, *smoothings_)
                       : Pack(*manifest_.recipe, modules_, source_.parameters, ranges_);
  }

  absl::Status ChooseTensorwise() {
    if (manifest_.recipe->name != "fp8" || policy_.tensorwise_under.empty() ||
        !manifest_.tensorwise.empty())
      return absl::OkStatus();
    for (const quantize::Module& module : modules_) {
      if (module.linear() && module.name.starts_with(policy_.tensorwise_under))
        manifest_.tensorwise.push_back(module.name);
    }
    return SelectModules();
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
    if (recipe.smoothed()) return CalibrateSmoothing(images);
    if (!recipe.calibrated()) return PassOver(images, source_, nullptr);
    const quant::Observer observer(algorithm_, InputQuantizer(recipe, quant::Range())->code);
    quantize::Calibrator calibrator(source_, Packed(), observer);
    LY_RETURN_IF_ERROR(PassOver(images, source_, &calibrator));
    ranges_ = calibrator.Result();
    return absl::OkStatus();
  }

  absl::Status CalibrateSmoothing(const quantize::ImageSet& images) {
    LY_ASSIGN_OR_RETURN(const Model model,
                        source_.awaits_classes() ? source_.WithOwnClasses() : model_);
    quantize::SmoothingCalibrator calibrator(model.loaded(), modules_);
    LY_RETURN_IF_ERROR(PassOver(images, model.loaded(), &calibrator));
    if (algorithm_ != quant::Algorithm::kMinMax) {
      calibrator.ObserveRanges({algorithm_, quant::Code::kInt8});
      LY_RETURN_IF_ERROR(PassOver(images, model.loaded(), &calibrator));
    }
    smoothings_ = calibrator.Result();
    return SelectModules();
  }

  // Shows the images to `watcher`, unless that is null. The first pass also collects the probes.
  absl::Status PassOver(const quantize::ImageSet& images, const LoadedModel& model,
                        quantize::Watcher* watcher) {
    const int64_t probes = samples_ > 0 ? 0
                                        : std::clamp(kProbeParameters / source_.info.parameters,
                                                     kLeastProbes, kMostProbes);
    const int wanted = watcher ? options_.samples : static_cast<int>(probes);
    ProgressBar bar("Calibrating", std::min(wanted, images.size()));
    const absl::StatusOr<int> used = images.ForEach(wanted, [&](quantize::TrialImage trial) {
      bar.Advance();
      if (watcher)
        LY_RETURN_IF_ERROR(model.Predict(*watcher, trial.image, OptionsFor(model, trial)).status());
      return probes_.size() < probes ? probes_.Add(model_, std::move(trial)) : absl::OkStatus();
    });
    if (absl::IsDataLoss(used.status())) return Invalid(used.status().message());
    LY_ASSIGN_OR_RETURN(samples_, used);
    return absl::OkStatus();
  }

  // For w8a8, only labels can show that the family's list fails. Similarity is low for any model
  // whose results are full of near ties, and a search would then leave nothing quantized.
  absl::StatusOr<bool> NeedsSearch() {
    constexpr double kUsualDrop = 0.01, kUsualShare = 0.02;
    if (manifest_.recipe->cast) return false;
    if (max_drop_ || options_.keep_high_precision) return max_drop_.has_value();
    if (!manifest_.recipe->smoothed()) return !source_.definition.quantization;
    if (!meter_ || float_accuracy_.headline <= 0) return false;
    max_drop_ = std::max(kUsualDrop, kUsualShare * float_accuracy_.headline);
    return true;
  }

  absl::StatusOr<bool> WithinTolerance(const Model& trial) const {
    if (max_drop_) {
      const absl::StatusOr<quantize::Accuracy> reached = meter_->Measure(trial);
      if (absl::IsDataLoss(reached.status())) return false;  // Its output is not finite.
      LY_RETURN_IF_ERROR(reached.status());
      return float_accuracy_.DropTo(*reached) <= *max_drop_;
    }
    LY_ASSIGN_OR_RETURN(const double similarity, probes_.SimilarityOf(trial));
    return similarity >= source_.task->accepted_similarity;
  }

  absl::Status KeepSensitiveModules() {
    if (probes_.size() == 0) {
      Warn(
          "The float model finds nothing in the calibration images, so it is not known which "
          "layers are sensitive. Give calib images that show what the model is for.");
      if (!max_drop_) return absl::OkStatus();
    }
    LY_ASSIGN_OR_RETURN(
        const std::vector<std::string> sensitive,
        quantize::SensitiveModules(model_, Packed(), probes_,
                                   [&](const Model& trial) { return WithinTolerance(trial); }));
    for (const std::string& name : sensitive) {
      manifest_.keep.push_back(policy_.module_prefix + name);
      std::erase(manifest_.tensorwise, manifest_.keep.back());
    }
    return SelectModules();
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
    if (searched && !max_drop_ && modules_.size() == 1 && similarity < task.accepted_similarity) {
      return Invalid(recipe, " changes the results too much even in one layer: the ",
                     task.similarity, " is ", similarity, ", and ", task.accepted_similarity,
                     " is needed. Use a recipe with more bits, or choose the float layers with "
                     "keep_high_precision.");
    }
    return absl::OkStatus();
  }

  PyDict ManifestValue() const {
    const quant::Recipe& recipe = *manifest_.recipe;
    const bool observed = (recipe.calibrated() || recipe.smoothed()) && samples_ > 0;
    const auto list = [](const std::vector<std::string>& texts) {
      return PySequence{{texts.begin(), texts.end()}};
    };
    PyDict value = {{"schema", recipe.smoothed() ? "1.1" : "1.0"},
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
  std::optional<double> max_drop_;
  quantize::Manifest manifest_;
  quant::Algorithm algorithm_ = quant::Algorithm::kMinMax;
  std::vector<quantize::Module> modules_;
  quantize::Ranges ranges_;
  std::optional<quantize::Smoothings> smoothings_;  // For w8a8, once it is calibrated.
  quantize::ProbeSet probes_;
  std::optional<quantize::AccuracyMeter> meter_;  // Given `data`.
  quantize::Accuracy float_accuracy_;
  int samples_ = 0;
};

}  // namespace

absl::StatusOr<Quantized> Quantize(const Model& model, const QuantizeOptions& options) {
  return model.loaded().foreign ? quantize::QuantizeForeign(model, options)
                                : Job(model, options).Run();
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
