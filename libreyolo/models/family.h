// What a family of models supplies. Each is listed once, in families.bzl.
#ifndef LIBREYOLO_MODELS_FAMILY_H_
#define LIBREYOLO_MODELS_FAMILY_H_

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/base/predict_options.h"
#include "libreyolo/base/results.h"
#include "libreyolo/base/view.h"
#include "libreyolo/checkpoint/checkpoint.h"
#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/graph/layers.h"
#include "libreyolo/image/preprocess.h"
#include "libreyolo/tasks/detect/decode.h"
#include "libreyolo/tasks/detect/queries.h"
#include "libreyolo/tasks/runner.h"
#include "libreyolo/text/tokenizer.h"
#include "libreyolo/weights/recognizer.h"
#include "quant/recipes.h"

namespace libreyolo::models {

inline constexpr int kMaxKeypoints = 1000, kCocoKeypoints = 17;

// Fixes the shape of every parameter.
struct Config {
  std::string size;  // One of the family's.
  int classes = 80;
  // Where a checkpoint may differ from a new model, such as a width that fine-tuning kept.
  std::map<std::string, int, std::less<>> settings;
  TaskId task = TaskId::kDetect;
  PyDict extras;          // The checkpoint's further keys.
  bool exported = false;  // There are then no tensors to read settings off.

  int Setting(std::string_view name, int fallback) const {
    const auto found = settings.find(name);
    return found == settings.end() ? fallback : found->second;
  }
};

// Takes a setting from the tensors, unless it is absurd; the tensors then fail to load.
inline void SetIfSane(Config& config, const std::string& name, int64_t value, int most) {
  if (value > 0 && value <= most) config.settings[name] = static_cast<int>(value);
}

// Touches no weights, and declares the same parameters for every input size. Training may add some.
struct Network {
  std::string name;
  std::function<graph::Graph(ImageSize, graph::Mode)> build;
  // The input size of a network after the first. For tokens, it is their rows and columns.
  ImageSize usual_size;
  // The sides that an export leaves free, because a prediction runs the network at many sizes. The
  // graph must have the same nodes and constants at each of them.
  bool free_height = false, free_width = false;
};

// A network's outputs for one image, and where that image lay in its input.
struct RawOutputs {
  std::span<const View> outputs;
  Placement placement;
  ImageSize input_size, original_size;
  ThreadPool& pool;
};

// A whole prediction: it prepares each input, runs networks through the runner, and fills
// `results`.
using PredictFunction =
    std::function<absl::Status(Runner&, const ImageView&, const PredictOptions&, Results&)>;
using DecodeFunction =
    std::function<absl::Status(const RawOutputs&, const PredictOptions&, Results&)>;

// The usual prediction: the definition's preprocessing, one run of its first network, and `decode`.
PredictFunction SinglePass(DecodeFunction decode);
bool IsSinglePass(const PredictFunction& predict);

// The layout of a network whose one output has a row or a column for each anchor.
struct AnchorOutput {
  int anchor_axis;
  RowLayout layout;
  bool suppresses = true;
};

// What a user asks of a model that reads text.
struct Texts {
  Runner& runner;
  const text::Tokenizer& tokenizer;
  std::span<const std::string> names;
  std::span<const std::string> templates;  // Each has "{}" for a name. The family's own if empty.
};

struct Definition;

// The tokenizer and text network of an open-vocabulary family.
struct TextEncoder {
  text::Made (*tokenizer)(std::string_view file);
  std::vector<std::string_view> files;  // Beside the weights. The first that is there is read.
  std::string_view elsewhere;           // The same on the Hub, if the weights come without it.
  // Gives the definition whose classes are these names. Its graph holds their encoding.
  std::function<absl::Status(const Texts&, Definition&)> set_classes;
  std::function<absl::StatusOr<Tensor>(const Texts&)> embed;
};

// A model without its weights: its networks, and the work on the host around them.
struct Definition {
  std::vector<Network> networks;  // The first takes the image.
  Preprocessing preprocessing;
  PredictFunction predict;
  // The two halves of `predict`, if one image can answer many prompts.
  std::function<absl::StatusOr<Tensor>(Runner&, const ImageView&)> encode;
  std::function<absl::Status(Runner&, const Tensor&, const PredictOptions&, Results&)>
      decode_prompts;
  std::optional<TextEncoder> text;
  double conf = 0.25;           // The threshold that suits its scores.
  bool cuts_up_images = false;  // So a label cannot be put on its canvas.
  // It does not resize images, so its cost grows with their pixels.
  bool keeps_resolution = false;
  // For a top-down model, which looks at one object at a time: the class of those objects.
  std::string_view region_class;
  int stride = 32;  // Each side of the input is a multiple of this.
  // Tensors that checkpoints may hold and no network declares: the starts of their names, or
  // parts that begin with a dot.
  std::vector<std::string_view> unused_tensors;
  std::optional<AnchorOutput> anchors;        // Lets an export hold its NMS.
  std::optional<QueryDecoding> queries;       // Either of the two lets a GPU decode.
  std::optional<quant::Policy> quantization;  // If Python quantizes this family.
  std::vector<std::string> float_in_w8a8;     // Parts of the names of modules that it would harm.
  bool spare_class = false;               // Its head has one more class than the checkpoint names.
  bool exports_rectangles = false;        // Whether Python LibreYOLO runs such an export.
  std::optional<ImageSize> canvas;        // The only input size, if the family takes no other.
  std::optional<ImageSize> default_size;  // If the family ignores the checkpoint's imgsz.
  PyDict additions;                       // The task's keys, as the tensors call for them.
  // What `predict` needs beside the networks, and an export therefore carries: keys that come back
  // in Config::extras, and the names of parameters that it reads from its runner.
  PyDict host_keys;
  std::vector<std::string> host_tensors;

  // An export holds the first so many networks. Text is encoded before, so its network stays out.
  int ExportedNetworks() const { return text ? 1 : static_cast<int>(networks.size()); }

  bool IsUnused(std::string_view tensor) const {
    return std::ranges::any_of(unused_tensors, [&](std::string_view part) {
      return part[0] == '.' ? tensor.find(part) != tensor.npos : tensor.starts_with(part);
    });
  }

  // The smallest input size that the networks take and that covers `size`.
  ImageSize Allowed(ImageSize size) const {
    const auto up = [&](int side) { return (side + stride - 1) / stride * stride; };
    return canvas.value_or(ImageSize{up(size.height), up(size.width)});
  }
};

struct Recipe;

struct Family {
  struct Size {
    std::string_view name;
    int imgsz;
    TaskId task = TaskId::kDetect;
  };

  std::string_view name;
  std::vector<Size> sizes;
  // Reads `config.settings` off a checkpoint. Null if the family has none.
  void (*infer_config)(const Checkpoint& checkpoint, Config& config);
  // Fails if a key of the checkpoint has a value that the family cannot use.
  std::function<absl::StatusOr<Definition>(const Config& config)> define;
  // Lets checkpoints without metadata convert. May be null.
  RecognizeFunction recognize = nullptr;
  RespellFunction respell = nullptr;
  // Null if the family cannot be trained. Its size has the task.
  Recipe (*recipe)(std::string_view size, TaskId task) = nullptr;
  std::vector<TaskId> untrained_tasks;  // Those for which there is no recipe all the same.
};

inline graph::Value Images(graph::Graph& graph, ImageSize size, std::string name = "images") {
  return Input(graph, std::move(name), {graph::Dim::Batch(), 3, size.height, size.width});
}

// The row of a family's table of sizes that a config names.
template <class Row, size_t kCount>
const Row& RowOf(const Row (&rows)[kCount], const Config& config) {
  const Row* row = std::ranges::find(rows, config.size, &Row::name);
  ABSL_CHECK(row != std::end(rows)) << config.size;
  return *row;
}

template <class Row, size_t kCount>
std::vector<Family::Size> SizesOf(const Row (&rows)[kCount],
                                  std::initializer_list<TaskId> tasks = {TaskId::kDetect}) {
  std::vector<Family::Size> sizes;
  for (const TaskId task : tasks) {
    for (const Row& row : rows) sizes.push_back({row.name, row.imgsz, task});
  }
  return sizes;
}

// The name of the row whose `column` has this value, or an empty string.
template <class Row, size_t kCount>
std::string SizeWith(const Row (&rows)[kCount], int Row::* column, int64_t value) {
  const Row* row = std::ranges::find(rows, value, column);
  return row == std::end(rows) ? "" : std::string(row->name);
}

// For a family with one network, whose builder adds the outputs.
inline std::vector<Network> OneNetwork(const Config& config,
                                       void (*build)(const graph::Scope&, graph::Value images,
                                                     const Config&)) {
  return {{"model", [=](ImageSize size, graph::Mode mode) {
             graph::Graph graph(mode);
             build(graph::Scope(graph), Images(graph, size), config);
             return graph;
           }}};
}

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_FAMILY_H_
