#include "libreyolo/export.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "export/formats.h"
#include "libreyolo/base/status.h"
#include "libreyolo/quantize.h"
#include "tools/cli/commands.h"
#include "tools/cli/derived.h"
#include "tools/cli/model_keys.h"
#include "tools/cli/sibling.h"

namespace libreyolo::cli {
namespace {

ErrorCode CodeOf(const absl::Status& status) {
  if (absl::IsNotFound(status)) return kExportFormatUnknown;
  if (absl::IsFailedPrecondition(status)) return kExportDepMissing;
  if (!absl::IsInvalidArgument(status)) return kSaveFailed;
  const std::string key = BlamedOption(status);
  return key == "half" || key == "int8" ? kFormatPrecisionUnsupported
         : key == "nms"                 ? kNmsUnsupportedFormat
         : key == "imgsz"               ? kInvalidImgsz
                                        : kConfigUnsupported;
}

absl::StatusOr<Exported> WriteFinalized(const Model& model, const Arguments& arguments) {
  LY_ASSIGN_OR_RETURN(const std::filesystem::path path, DerivedPath(arguments, model, "final"));
  LY_ASSIGN_OR_RETURN(const Model finalized,
                      WithCode(kQuantizeFailed, Finalize(model, arguments.Text("remainder"))));
  LY_RETURN_IF_ERROR(WithCode(kSaveFailed, finalized.Save(path)));
  return Exported{path,
                  "pt",
                  model.info().recipe,
                  {1, 3, model.info().input_size.height, model.info().input_size.width}};
}

absl::StatusOr<Model> InInt8(const Model& model, const Arguments& arguments) {
  if (model.info().recipe == "int8" || model.info().recipe == "w8a8") return model;
  if (!arguments.Has("data"))
    return Fail(kConfigRequiredKey, "int8 needs images to calibrate on.",
                "Give data, or a model that `libreyolo quantize` wrote.");
  LY_ASSIGN_OR_RETURN(
      Quantized quantized,
      WithCode(kQuantizeFailed, Quantize(model, {.calib = arguments.Text("data")})));
  return std::move(quantized.model);
}

absl::Status RunExport(const Arguments& arguments, Console& console) {
  const exporting::Format* format = exporting::FindFormat(arguments.Text("format"));
  if (format && (format->name == "torchscript" || format->made_from == "torchscript"))
    LY_RETURN_IF_ERROR(RequireTorch());
  const int bits = arguments.Integer("quantize");
  if (bits != 32 && bits != 16 && bits != 8)
    return Fail(kConfigRangeError, "quantize must be 32, 16 or 8.");
  ExportOptions options = {.format = arguments.Text("format"),
                           .out = arguments.Text("out"),
                           .batch = arguments.Integer("batch"),
                           .dynamic = arguments.Flag("dynamic"),
                           .half = arguments.Flag("half") || bits == 16,
                           .opset = arguments.Integer("opset"),
                           .nms = arguments.Flag("nms"),
                           .verify = arguments.Flag("verify"),
                           .preprocess = arguments.Flag("preprocess"),
                           .frigate = arguments.Flag("frigate")};
  LY_ASSIGN_OR_RETURN(Model model, LoadPromptedModel(arguments, /*obey_half=*/false));
  if (arguments.Flag("int8") || bits == 8) {
    if (format && !format->int8)
      return Fail(kFormatPrecisionUnsupported,
                  absl::StrFormat("int8: %s exports cannot be int8.", format->name));
    LY_ASSIGN_OR_RETURN(model, InInt8(model, arguments));
  }
  LY_ASSIGN_OR_RETURN(options.predict, ReadPredictOptions(arguments, model));
  if ((arguments.Has("classes") && !model.info().takes_classes) || options.predict.agnostic_nms)
    return Fail(kConfigUnsupported, "An export keeps all classes apart.",
                "Give classes and agnostic_nms to predict.");
  const absl::StatusOr<Exported> exported =
      options.format == "pt" ? WriteFinalized(model, arguments) : Export(model, options);
  if (!exported.ok()) return WithCode(CodeOf(exported.status()), exported.status());

  const double megabytes = Megabytes(exported->path);
  Json report = {{"source_model", arguments.Text("model")},
                 {"model_family", model.info().family},
                 {"format", exported->format},
                 {"output_path", exported->path.string()},
                 {"file_size_mb", Rounded(megabytes, 1)},
                 {"input_shape", exported->input_shape},
                 {"dynamic", *options.dynamic},
                 {"half", exported->precision == "fp16"},
                 {"int8", exported->precision == "int8"}};
  console.Say(absl::StrFormat("Exported %s (%s, %.1f MB, input %s)", exported->path.string(),
                              exported->precision, megabytes, ShapeText(exported->input_shape)));
  for (const std::filesystem::path& path : exported->further_paths) {
    report["further_paths"].push_back(path.string());
    console.Say(absl::StrFormat("Keep %s beside it.", path.string()));
  }
  if (const auto& difference = exported->difference) {
    report["verify"] = {{"max_box_difference", difference->pixels},
                        {"max_confidence_difference", difference->confidence},
                        {"max_content_difference", difference->content}};
    console.Say(
        absl::StrFormat("On the sample photo it differs by at most %.2g px, %.2g in confidence and "
                        "%.2g in content.",
                        difference->pixels, difference->confidence, difference->content));
  }
  console.Print(report);
  return absl::OkStatus();
}

}  // namespace

Command ExportCommand() {
  return {
      .name = "export",
      .summary = "Write a model for another runtime.",
      .example = "model=LibreYOLOXn.pt format=onnx verify=true",
      .options = Joined(
          {ListingOnly({"model", "threads", "task", "half"}, ModelKeys()),
           {{"format", Type::kText, "onnx",
             "Export format from `libreyolo formats`, or pt to finalize a quantized model."},
            {"out", Type::kText, "", "Output file or folder; weights/ by default."},
            {"batch", Type::kInteger, "1", "Batch size of the exported input.", 1},
            {"dynamic", Type::kFlag, "", "Make the batch size dynamic."},
            {"int8", Type::kFlag, "", "Quantize first, calibrating on data."},
            {"data", Type::kText, "", "Dataset or image folder for int8 calibration."},
            Ignored({"fraction", Type::kNumber, "1",
                     "Has no effect: int8 uses the first 128 images.", 0, 1}),
            {"remainder", Type::kText, "fp16",
             "Type of the unquantized tensors with format=pt: fp16 or fp32."},
            {"quantize", Type::kInteger, "32",
             "Precision in bits: 32, 16 (like half) or 8 (like int8)."},
            {"opset", Type::kInteger, "0", "ONNX opset; 0 uses the oldest that the model allows."},
            Ignored({"simplify", Type::kFlag, "", "Has no effect: the graph is always folded."}),
            {"nms", Type::kFlag, "", "Put NMS, with conf, iou and max_det, into an ONNX graph."},
            {"preprocess", Type::kFlag, "",
             "Make an ONNX graph take RGB from 0 to 255, and normalize it itself."},
            {"frigate", Type::kFlag, "",
             "Write an ONNX detector for Frigate's model type yolo-generic."},
            {"verify", Type::kFlag, "", "Run the sample photo through the export and compare."}},
           ListingOnly({"imgsz", "classes", "conf", "iou", "max_det"}, PredictionKeys())}),
      .run = RunExport};
}

}  // namespace libreyolo::cli
