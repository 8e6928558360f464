#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "kernels/builtin.h"
#include "libreyolo/base/io/npy.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/stopwatch.h"
#include "libreyolo/behind.h"
#include "libreyolo/image/sample.h"
#include "libreyolo/loader/loader.h"
#include "libreyolo/options/prompt_keys.h"
#include "nlohmann/json.hpp"
#include "tools/cli/commands.h"
#include "tools/cli/model_keys.h"

namespace libreyolo::cli {
namespace {

constexpr int kLoads = 3, kLeastRuns = 3;

// Per image. The first call with each size of batch plans the network, and is left out.
struct Samples {
  std::vector<double> preprocess, forward, postprocess;
};

absl::StatusOr<Samples> Sample(const Model& model, const std::vector<ImageView>& batch,
                               const PredictOptions& options, double seconds) {
  if (batch.size() > 1) LY_RETURN_IF_ERROR(model.PredictBatch(batch, options).status());
  Samples samples;
  Stopwatch watch;
  for (double spent = 0; samples.forward.size() < kLeastRuns || spent < 1e3 * seconds;
       spent += watch.LapMs()) {
    LY_ASSIGN_OR_RETURN(const std::vector<Results> all, model.PredictBatch(batch, options));
    for (const Results& results : all) {
      samples.preprocess.push_back(results.speed.preprocess_ms);
      samples.forward.push_back(results.speed.forward_ms);
      samples.postprocess.push_back(results.speed.postprocess_ms);
    }
  }
  return samples;
}

Json ShowLayers(const std::vector<LayerProfile>& layers, Console& console) {
  console.Say(absl::StrFormat("%9s %8s %6s  %-12s %-5s %-18s %s", "ms", "GFLOP/s", "Tasks",
                              "Kernel", "Type", "Output", "Layer"));
  Json rows = Json::array();
  for (const LayerProfile& layer : layers) {
    const double rate = layer.ms > 0 ? layer.flops / layer.ms / 1e6 : 0;
    console.Say(absl::StrFormat("%9.4f %8.1f %6d  %-12s %-5s %-18s %s", layer.ms, rate, layer.tasks,
                                layer.kernel, layer.output_type,
                                absl::StrJoin(layer.output_shape, "x"), layer.name));
    rows.push_back({{"name", layer.name},
                    {"kernel", layer.kernel},
                    {"output_shape", layer.output_shape},
                    {"ms", Rounded(layer.ms, 4)},
                    {"gflops", Rounded(rate, 1)},
                    {"output_type", layer.output_type},
                    {"tasks", layer.tasks}});
  }
  return rows;
}

void ShowTimes(std::initializer_list<std::pair<std::string, double>> stages, Json& report,
               Console& console) {
  for (const auto& [stage, ms] : stages) {
    console.Say(absl::StrFormat("  %-14s%9.3f ms", stage, ms));
    report[stage + "_ms"] = Rounded(ms, 3);
  }
}

// Noise for floats. An input of integers is the image's size if it holds pairs, and otherwise
// zeros.
absl::StatusOr<std::vector<Tensor>> MadeUpInputs(const Network& network,
                                                 const Arguments& arguments) {
  ImageSize size = {640, 640};
  if (arguments.Has("imgsz")) {
    LY_ASSIGN_OR_RETURN(size, ReadSize(arguments.Text("imgsz")));
  }
  std::minstd_rand random(1);
  std::vector<Tensor> inputs;
  for (const TensorInfo& input : network.inputs()) {
    Shape shape = input.shape;
    const bool channels_last = shape.size() == 4 && shape[3] == 3;
    const Shape image =
        channels_last ? Shape{0, size.height, size.width, 3} : Shape{0, 3, size.height, size.width};
    double count = 1;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] < 0)
        shape[axis] = axis == 0 ? arguments.Integer("batch") : shape.size() == 4 ? image[axis] : -1;
      if (shape[axis] < 0 ||
          (count *= static_cast<double>(std::max<int64_t>(shape[axis], 1))) > 1 << 30) {
        return Fail(kConfigUnsupported,
                    absl::StrCat("The input '", input.name, "' is ", ShapeText(input.shape),
                                 ", for which imgsz gives no usable shape."),
                    "Give a .npy file for each input, as input=a.npy,b.npy.");
      }
    }
    Tensor tensor = Tensor::Zeros(
        IsFloat(input.dtype) && input.dtype != DType::kFloat64 ? DType::kFloat32 : input.dtype,
        shape);
    if (tensor.dtype() == DType::kFloat32) {
      std::ranges::generate(tensor.floats(),
                            [&] { return std::uniform_real_distribution<float>()(random); });
      if (input.dtype != DType::kFloat32) tensor = tensor.Narrowed(input.dtype);
    } else if (input.dtype == DType::kInt64 && shape.size() == 2 && shape[1] == 2) {
      std::fill_n(reinterpret_cast<int64_t*>(tensor.bytes().data()), tensor.size(), size.width);
    }
    inputs.push_back(std::move(tensor));
  }
  return inputs;
}

// Times an ONNX file from tensors to tensors.
absl::Status BenchNetwork(const Arguments& arguments, Console& console) {
  Stopwatch watch;
  LY_ASSIGN_OR_RETURN(const Network network, LoadNetwork(arguments));
  const double load_ms = watch.LapMs();
  std::vector<Tensor> inputs;
  for (const std::string& path : arguments.List("input")) {
    LY_ASSIGN_OR_RETURN(inputs.emplace_back(), WithCode(kDataInvalid, ReadNpy(path)));
  }
  if (inputs.empty()) {
    LY_ASSIGN_OR_RETURN(inputs, MadeUpInputs(network, arguments));
  }
  watch.LapMs();
  LY_RETURN_IF_ERROR(WithCode(kConfigRangeError, network.Run(inputs).status()));
  const double first_ms = watch.LapMs();
  std::vector<double> times;
  for (double spent = 0; times.size() < kLeastRuns || spent < 1e3 * arguments.Number("seconds");
       spent += times.back()) {
    LY_RETURN_IF_ERROR(network.Run(inputs).status());
    times.push_back(watch.LapMs());
  }
  Json shapes = Json::array();
  for (const Tensor& input : inputs) shapes.push_back(input.shape());
  Json report = {
      {"model", arguments.Text("model")}, {"backend", network.backend()}, {"device", "cpu"},
      {"threads", network.threads()},     {"input_shapes", shapes},       {"runs", times.size()}};
  if (arguments.Flag("profile")) {
    LY_ASSIGN_OR_RETURN(
        const auto layers,
        WithCode(kConfigUnsupported, network.Profile(inputs, static_cast<int>(times.size()))));
    report["layers"] = ShowLayers(layers, console);
  }
  console.Say(absl::StrFormat("Inputs of %s on %s, %d thread(s), median of %d runs:", shapes.dump(),
                              network.backend(), network.threads(), times.size()));
  ShowTimes({{"load", load_ms}, {"first_predict", first_ms}, {"forward", Median(times)}}, report,
            console);
  console.Print(report);
  return absl::OkStatus();
}

absl::Status RunBench(const Arguments& arguments, Console& console) {
  // Without a layout, a file from another trainer has no pre- and postprocessing to time.
  if (arguments.Flag("raw") || arguments.Has("input") ||
      (!arguments.Has("layout") && IsForeignOnnx(arguments.Text("model"))))
    return BenchNetwork(arguments, console);
  LY_ASSIGN_OR_RETURN(Model model, LoadPromptedModel(arguments));  // This one may download.
  std::vector<double> loads;
  while (loads.size() < kLoads) {
    Stopwatch watch;
    LY_ASSIGN_OR_RETURN(model, LoadPromptedModel(arguments));
    loads.push_back(watch.LapMs());
  }
  LY_ASSIGN_OR_RETURN(PredictOptions options, ReadPredictOptions(arguments, model));
  if (model.info().takes_prompts || LooksAtRegions(model) || arguments.Has("points"))
    LY_RETURN_IF_ERROR(ReadPrompts(arguments, model, options));
  LY_ASSIGN_OR_RETURN(
      const Image image,
      WithCode(kSourceNotFound, arguments.Has("source") ? ReadImage(arguments.Text("source"))
                                                        : DecodeImage(SampleImageFile())));
  Stopwatch watch;
  const absl::Status first = model.Predict(image, options).status();
  LY_RETURN_IF_ERROR(WithCode(CodeOfPredictError(first), first));
  const double first_ms = watch.LapMs();
  LY_ASSIGN_OR_RETURN(const Samples samples,
                      Sample(model, std::vector<ImageView>(arguments.Integer("batch"), image),
                             options, arguments.Number("seconds")));

  const ModelInfo& info = model.info();
  Json report = {{"model", arguments.Text("model")},
                 {"model_family", info.family},
                 {"backend", info.backend},
                 {"device", info.device},
                 {"threads", info.threads},
                 {"image_size", {options.imgsz->height, options.imgsz->width}},
                 {"batch", arguments.Integer("batch")},
                 {"runs", samples.forward.size()}};
  if (info.takes_prompts) {
    LY_ASSIGN_OR_RETURN(const EncodedImage encoded, model.Encode(image));
    std::vector<double> times;
    for (Stopwatch again; times.size() < kLeastRuns; times.push_back(again.LapMs()))
      LY_RETURN_IF_ERROR(encoded.Predict(options).status());
    console.Say(absl::StrFormat("A further prompt on one image: %.3f ms", Median(times)));
    report["further_prompt_ms"] = Rounded(Median(times), 3);
  }
  if (arguments.Flag("profile")) {
    LY_ASSIGN_OR_RETURN(
        const auto layers,
        WithCode(kConfigUnsupported,
                 model.Profile(image, static_cast<int>(samples.forward.size()), options)));
    report["layers"] = ShowLayers(layers, console);
  }
  console.Say(absl::StrFormat("%s-%s at %dx%d, %d thread(s), medians of %d images:", info.family,
                              info.size, options.imgsz->height, options.imgsz->width, info.threads,
                              samples.forward.size()));
  ShowTimes({{"load", Median(loads)},
             {"first_predict", first_ms},
             {"preprocess", Median(samples.preprocess)},
             {"forward", Median(samples.forward)},
             {"postprocess", Median(samples.postprocess)}},
            report, console);
  const bool half_would_help =
      kernels::MultipliesBf16() && !arguments.Flag("half") && info.backend == "cpu";
  if (half_would_help) console.Say("This CPU multiplies bfloat16, so half=true would be faster.");
  report["half_would_help"] = half_would_help;
  console.Print(report);
  return absl::OkStatus();
}

}  // namespace

Command BenchCommand() {
  return {.name = "bench",
          .summary = "Time loading a model and each stage of a prediction.",
          .example = "model=LibreYOLOXn.pt threads=2 profile=true",
          .options = Joined(
              {ModelKeys(),
               {{"source", Type::kText, "", "An image; the sample photo by default."},
                {"input", Type::kText, "",
                 "For an ONNX file: a .npy file for each input, instead of an image."},
                {"raw", Type::kFlag, "", "Time any ONNX file from tensors to tensors."},
                {"batch", Type::kInteger, "1", "Images in each call.", 1, 1024},
                {"seconds", Type::kNumber, "2", "How long to keep predicting.", 0, 3600},
                {"profile", Type::kFlag, "", "Also show each layer's time, GFLOP/s and tasks."}},
               PredictionKeys(),
               PromptKeys()}),
          .run = RunBench};
}

}  // namespace libreyolo::cli
