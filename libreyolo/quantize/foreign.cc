#include "libreyolo/quantize/foreign.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "importers/onnx/quantized_copy.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/io/json_text.h"
#include "libreyolo/base/status.h"
#include "libreyolo/loader/onnx_file.h"
#include "libreyolo/quantize/accuracy.h"
#include "libreyolo/quantize/images.h"
#include "libreyolo/quantize/sensitivity.h"

namespace libreyolo::quantize {
namespace {

using importer::QuantizableConv;

// Runs the file only as far as the inputs of the convolutions, and widens their ranges.
class RangeRunner final : public Runner {
 public:
  RangeRunner(const LoadedModel& model, std::vector<QuantizableConv>& convs)
      : Runner(model.ContextAt(model.info.input_size)), convs_(convs) {
    std::vector<importer::Port> inputs;
    for (const QuantizableConv& conv : convs) inputs.push_back({conv.input});
    network_ = OnEngine(model.foreign->file, inputs, /*half=*/false);
  }

  absl::Status Run(int, ImageSize input, Fill fill, Read) override {
    if (!session_) {
      const int64_t shape[] = {1, 3, input.height, input.width};
      const std::span<const int64_t> shapes[] = {shape};
      LY_ASSIGN_OR_RETURN(session_, network_->NewSession(shapes, pool));
    }
    fill(session_->inputs()[0].floats());
    LY_RETURN_IF_ERROR(session_->Run(pool, {}));
    const std::span<const View> maps = session_->FloatOutputs();
    pool.ParallelFor(std::ssize(maps), [&](int64_t i) { Widen(maps[i], convs_[i]); });
    return absl::OkStatus();
  }

 private:
  static void Widen(const View& map, QuantizableConv& conv) {
    conv.lows.resize(map.side(1));
    conv.highs.resize(map.side(1));
    for (int y = 0; y < map.side(2); ++y) {
      for (int x = 0; x < map.side(3); ++x) {
        for (int c = 0; c < map.side(1); ++c) {
          conv.lows[c] = std::min(conv.lows[c], map(c, y, x));
          conv.highs[c] = std::max(conv.highs[c], map(c, y, x));
        }
      }
    }
  }

  std::vector<QuantizableConv>& convs_;
  std::unique_ptr<Executable> network_;
  std::unique_ptr<Session> session_;
};

// All that the file was opened with, so that the copy opens without any key.
std::map<std::string, std::string> MetadataOf(const ModelParts& model) {
  const models::foreign::Stated& stated = model.foreign->stated;
  const auto quoted = [](std::string* text, const std::string& name) { *text += JsonText(name); };
  return {{"layout", stated.layout},
          {"task", stated.task},
          {"fit", stated.fit},
          {"channel_order", stated.channels},
          {"normalize", stated.normalize},
          {"pad", absl::StrCat(stated.pad.value_or(0))},
          {"names", "[" + absl::StrJoin(model.info.names, ", ", quoted) + "]"}};
}

absl::Status CheckForForeign(const ModelParts& model, const QuantizeOptions& options) {
  if (options.recipe != "int8" && options.recipe != "w8a8")
    return Invalid(
        "an ONNX file can be quantized only with int8 or w8a8, which are the same for it.");
  if (model.info.backend != "cpu")
    return Invalid("only a file that runs on the cpu back end can be quantized.");
  if (options.calib.empty())
    return Invalid("an ONNX file needs images to calibrate on. Give calib or data.");
  if (options.samples < 1) return Invalid("samples must be 1 or more.");
  if (options.max_drop || (options.algorithm != "auto" && options.algorithm != "minmax") ||
      !options.fp8_tensorwise_weights.empty())
    return Invalid(
        "max_drop, algorithm and fp8_tensorwise_weights are for checkpoints. Choose the float "
        "layers of an ONNX file with keep_high_precision.");
  return absl::OkStatus();
}

absl::StatusOr<Quantized> CalibrateAndCopy(const Model& model, const QuantizeOptions& options) {
  constexpr int kProbes = 16;
  const LoadedModel& source = model.loaded();
  const importer::File& file = *source.foreign->file;
  std::vector<QuantizableConv> convs = QuantizableConvs(file);
  std::vector<std::string> kept;
  std::erase_if(convs, [&](const QuantizableConv& conv) {
    const auto is_named = [&](const std::string& part) {
      return absl::StrContains(conv.name, part);
    };
    const bool keeps =
        conv.outermost || (options.keep_high_precision &&
                           std::ranges::any_of(*options.keep_high_precision, is_named));
    if (keeps) kept.push_back(conv.name);
    return keeps;
  });
  if (convs.empty())
    return Invalid(
        "it has no fp32 convolution to quantize, apart from its first and last ones and those of "
        "keep_high_precision.");
  LY_ASSIGN_OR_RETURN(const ImageSet images, ImageSet::Open(options.calib, "train", source));
  RangeRunner ranges(source, convs);
  ProbeSet probes;
  LY_RETURN_IF_ERROR(
      images
          .ForEach(options.samples,
                   [&](TrialImage trial) {
                     LY_RETURN_IF_ERROR(source.Predict(ranges, trial.image, {}).status());
                     return probes.size() < kProbes ? probes.Add(model, std::move(trial))
                                                    : absl::OkStatus();
                   })
          .status());
  std::string bytes = QuantizedCopy(file, convs, MetadataOf(source));
  const int64_t size = std::ssize(bytes);
  LY_ASSIGN_OR_RETURN(const std::shared_ptr<const importer::File> copy,
                      importer::File::Parse(bytes, file.folder));
  LY_ASSIGN_OR_RETURN(
      Model made, ModelFromForeignFile(copy, source.info.path, source.options, std::move(bytes)));
  std::error_code gone;
  Quantized result = {
      .model = std::move(made),
      .calibrated = true,
      .convolutions = static_cast<int>(convs.size()),
      .keep_high_precision = std::move(kept),
      .bytes_before = static_cast<int64_t>(std::filesystem::file_size(source.info.path, gone)),
      .bytes_finalized = size};
  if (probes.size() > 0) {
    LY_ASSIGN_OR_RETURN(const double similarity, probes.SimilarityOf(result.model));
    result.similarity = {std::string(source.task->similarity), similarity,
                         source.task->accepted_similarity};
  }
  return result;
}

}  // namespace

absl::StatusOr<Quantized> QuantizeForeign(const Model& model, const QuantizeOptions& options) {
  LY_RETURN_IF_ERROR(CheckForForeign(model.loaded(), options));
  LY_ASSIGN_OR_RETURN(Quantized result,
                      importer::Catching([&] { return CalibrateAndCopy(model, options); }));
  if (options.data.empty()) return result;
  LY_ASSIGN_OR_RETURN(const AccuracyMeter meter, AccuracyMeter::Make(model, options.data));
  LY_ASSIGN_OR_RETURN(const Accuracy before, meter.Measure(model));
  LY_ASSIGN_OR_RETURN(const Accuracy after, meter.Measure(result.model));
  result.map_before = before.box_map;
  result.map_after = after.box_map;
  result.accuracy = {std::string(meter.metric()), before.headline, after.headline};
  return result;
}

}  // namespace libreyolo::quantize
