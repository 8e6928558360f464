#include "libreyolo/quantize.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "libreyolo/base/status.h"
#include "libreyolo/image/sample.h"
#include "tools/cli/commands.h"
#include "tools/cli/derived.h"
#include "tools/cli/model_keys.h"

namespace libreyolo::cli {
namespace {

struct Cost {
  double forward_ms = 0;
  std::map<std::string, int> kernels;  // Steps, by kernel.
};

absl::StatusOr<Cost> Measure(const Model& model) {
  LY_ASSIGN_OR_RETURN(const Image image, DecodeImage(SampleImageFile()));
  LY_ASSIGN_OR_RETURN(const std::vector<LayerProfile> layers, model.Profile(image, 5));
  Cost cost;
  for (const LayerProfile& layer : layers) {
    cost.forward_ms += layer.ms;
    ++cost.kernels[layer.kernel];
  }
  return cost;
}

absl::StatusOr<QuantizeOptions> ReadOptions(const Arguments& arguments) {
  QuantizeOptions options = {.recipe = arguments.Text("recipe"),
                             .calib = arguments.Text(arguments.Has("calib") ? "calib" : "data"),
                             .samples = arguments.Integer("samples"),
                             .algorithm = arguments.Text("algorithm"),
                             .fp8_tensorwise_weights = arguments.List("fp8_tensorwise_weights"),
                             .data = arguments.Text("data")};
  if (options.calib == "none") options.calib.clear();
  if (arguments.Has("keep_high_precision"))
    options.keep_high_precision = arguments.List("keep_high_precision");
  if (arguments.Has("max_drop")) options.max_drop = arguments.Number("max_drop");
  if (arguments.Text("backend") != "cpu")
    return Fail(kConfigUnsupported, "Quantizing runs on the cpu back end.", "Leave backend out.");
  return options;
}

absl::Status RunQuantize(const Arguments& arguments, Console& console) {
  LY_ASSIGN_OR_RETURN(const QuantizeOptions options, ReadOptions(arguments));
  LY_ASSIGN_OR_RETURN(const Model model, LoadModel(arguments));
  LY_ASSIGN_OR_RETURN(const std::filesystem::path path,
                      DerivedPath(arguments, model, options.recipe));
  LY_ASSIGN_OR_RETURN(const Quantized result, WithCode(kQuantizeFailed, Quantize(model, options)));
  LY_RETURN_IF_ERROR(WithCode(kSaveFailed, result.model.Save(path)));
  if (!result.calibrated)
    console.Log("Warning: without calib, only the weights are rounded, and nothing runs faster.");
  LY_ASSIGN_OR_RETURN(const Cost before, Measure(model));
  LY_ASSIGN_OR_RETURN(const Cost after, Measure(result.model));

  const double megabytes[] = {static_cast<double>(result.bytes_before) / (1 << 20),
                              static_cast<double>(result.bytes_finalized) / (1 << 20)};
  console.Say(absl::StrCat("Wrote ", path.string(), ".",
                           model.info().family == "onnx"
                               ? ""
                               : " `libreyolo export format=pt` packs it for deployment."));
  console.Say(absl::StrFormat("Converted:     %d convolutions and %d linear layers to %s",
                              result.convolutions, result.linear_layers, options.recipe));
  console.Say("Kept in float: " + absl::StrJoin(result.keep_high_precision, ", "));
  console.Say("Kernels:       " + absl::StrJoin(after.kernels, ", ", absl::PairFormatter(" x")));
  console.Say(absl::StrFormat("Weights:       %.1f MB, and %.1f MB once packed", megabytes[0],
                              megabytes[1]));
  console.Say(
      absl::StrFormat("Forward pass:  %.1f ms, now %.1f ms", before.forward_ms, after.forward_ms));
  Json counts = Json::object();
  if (result.convolutions > 0) counts["conv_" + options.recipe] = result.convolutions;
  if (result.linear_layers > 0) counts["linear_" + options.recipe] = result.linear_layers;
  const auto change = [](double from, double to) {
    return Json{{"before", Rounded(from, 4)}, {"after", Rounded(to, 4)}};
  };
  Json report = {{"path", path.string()},
                 {"recipe", options.recipe},
                 {"execution", counts.empty() ? "native" : "simulated"},
                 {"calibrated", result.calibrated},
                 {"module_counts", counts},
                 {"keep_high_precision", result.keep_high_precision},
                 {"kernels", after.kernels},
                 {"size_mb", change(megabytes[0], megabytes[1])},
                 {"forward_ms", change(before.forward_ms, after.forward_ms)}};
  if (const auto& similarity = result.similarity) {
    console.Say(absl::StrFormat("Similarity:    %.4f to the float model (%s)", similarity->value,
                                similarity->measure));
    report["similarity"] = {{"measure", similarity->measure},
                            {"value", Rounded(similarity->value, 4)},
                            {"accepted", similarity->accepted}};
    if (similarity->value < similarity->accepted && !options.max_drop)
      console.Log(absl::StrCat("Warning: the results differ much from the float model's. ",
                               model.info().family == "onnx"
                                   ? "Give data to measure the loss, and keep_high_precision."
                                   : "Give data and max_drop, or a recipe with more bits."));
  }
  if (result.map_before) report["mAP50_95"] = change(*result.map_before, *result.map_after);
  if (const auto& accuracy = result.accuracy) {
    console.Say(absl::StrFormat("Accuracy:      %s %.4f, now %.4f", accuracy->metric,
                                accuracy->before, accuracy->after));
    report["accuracy"] = change(accuracy->before, accuracy->after);
    report["accuracy"]["metric"] = accuracy->metric;
    report["accuracy"]["tuned_on_these_images"] = options.max_drop.has_value();
    if (options.max_drop)
      console.Say(
          "max_drop was tuned on these same images, so others may lose more. Check with `libreyolo "
          "val split=test`.");
  }
  console.Print(report);
  return absl::OkStatus();
}

absl::Status RunDequantize(const Arguments& arguments, Console& console) {
  LY_ASSIGN_OR_RETURN(const Model model, LoadModel(arguments));
  LY_ASSIGN_OR_RETURN(const std::filesystem::path path, DerivedPath(arguments, model, "float"));
  LY_ASSIGN_OR_RETURN(const Model plain, WithCode(kQuantizeFailed, Dequantize(model)));
  LY_RETURN_IF_ERROR(WithCode(kSaveFailed, plain.Save(path)));
  console.Say("Wrote " + path.string());
  console.Print({{"path", path.string()}});
  return absl::OkStatus();
}

const Option kOut = {"out", Type::kText, "", "The file to write; beside the source by default."};

}  // namespace

Command QuantizeCommand() {
  return {
      .name = "quantize",
      .summary = "Round a model to fewer bits.",
      .example = "model=LibreYOLO9t.pt recipe=int8 data=data.yaml max_drop=0.01",
      .options = Joined(
          {ListingOnly({"model", "threads", "task", "layout", "class_names", "fit", "channels",
                        "normalize", "pad"},
                       ModelKeys()),
           {{"recipe", Type::kText, "int8",
             "Recipe: fp16, bf16, int8, w8a8, fp8, w4a16, w4a8, int2, nvfp4 or mxfp4."},
            {"calib", Type::kText, "",
             "Calibration dataset, image folder or none; data by default."},
            {"samples", Type::kInteger, "128", "The most images to calibrate on.", 1},
            Ignored({"batch", Type::kInteger, "8", "Has no effect: images are observed one by one.",
                     1}),
            {"algorithm", Type::kText, "auto",
             "Calibration method: auto, minmax, percentile, mse or entropy."},
            {"keep_high_precision", Type::kText, "",
             "Keep modules in float if their names contain one of these."},
            {"fp8_tensorwise_weights", Type::kText, "",
             "Linear modules that get a single fp8 weight scale."},
            {"data", Type::kText, "", "A labelled dataset, to measure the accuracy on."},
            {"max_drop", Type::kNumber, "",
             "Keep layers in float until the task's metric on data drops by at most this.", 0, 100},
            kOut}}),
      .run = RunQuantize};
}

Command DequantizeCommand() {
  return {.name = "dequantize",
          .summary = "Turn a quantized checkpoint back into a float one.",
          .example = "model=LibreYOLO9t-int8.pt",
          .options = Joined({ListingOnly({"model"}, ModelKeys()), {kOut}}),
          .run = RunDequantize};
}

}  // namespace libreyolo::cli
