#include "libreyolo/testing/seeded_model.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "libreyolo/base/files.h"
#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/graph/parameters.h"
#include "libreyolo/models/families.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

constexpr int kSeededCharacters = 18385;  // Python takes no other number.

// Each filter ignores what its inputs have in common, and passes on about as much as it gets.
void Sharpen(const Tensor& filters, float gain) {
  const int64_t taps = filters.size() / filters.shape()[0];
  for (int64_t start = 0; start < filters.size(); start += taps) {
    const std::span<float> filter = filters.floats().subspan(start, taps);
    const float mean =
        std::accumulate(filter.begin(), filter.end(), 0.0f) / static_cast<float>(taps);
    for (float& weight : filter) weight = (weight - mean) * gain;
  }
}

// PyTorch starts many tensors at a constant, which would hide a mix-up between them.
graph::Declarations Varied(graph::Declarations declarations) {
  for (graph::Parameter& parameter : declarations.parameters) {
    graph::Initializer& range = parameter.initializer;
    if (range.low == range.high && range.values.empty() &&
        parameter.role != graph::Parameter::Role::kFrozen) {
      const float centre = range.low < -1 ? -1 : range.low;  // Class biases start far below zero.
      range = {centre - 0.2f, centre + 0.2f};
    }
  }
  return declarations;
}

// Brings results into a range where errors show. Otherwise Grounding DINO's scores would all be 0
// or 1, SigLIP's all alike, and restored images all black and white. EoMT's masks would be too
// unsure and too much on top of each other to give segments or more than one class.
void Temper(const Checkpoint& checkpoint) {
  const auto values = [&](const std::string& name) {
    return checkpoint.tensors.Find(name)->floats();
  };
  const auto scale = [&](const std::string& layer, float factor) {
    for (const char* part : {".weight", ".bias"}) {
      for (float& value : values(layer + part)) value *= factor;
    }
  };
  if (checkpoint.family == "grounding_dino") scale("decoder.layer_norm", 0.04f);
  if (checkpoint.family == "eomt") scale("class_predictor", 6);
  if (TaskIdOf(checkpoint.task) == TaskId::kSemantic && checkpoint.family == "eomt") {
    for (float& value : values("query.weight")) value *= 10;
    scale("mask_head.fc3", 30);
  }
  if (checkpoint.family == "siglip2" && TaskIdOf(checkpoint.task) == TaskId::kClassify) {
    // A text's vector is that of its last token, which is padding. It must attend to the words.
    const Tensor& table = *checkpoint.tensors.Find("text_model.embeddings.token_embedding.weight");
    std::ranges::fill(table.floats().first(table.shape()[1]), 0.0f);
    scale("text_model.encoder.layers.0.self_attn.out_proj", 10);
    for (float& value : values("text_model.encoder.layers.0.self_attn.v_proj.weight")) value *= 10;
    values("logit_scale")[0] = 4.6f;
  }
  if (checkpoint.family == "nafnet") scale("ending", 0.004f);
  if (checkpoint.family == "realesrgan" && checkpoint.size != "x4t") {
    scale("conv_last", 0.002f);
    std::ranges::fill(values("conv_last.bias"), 0.5f);
  }
  if (checkpoint.family == "swinir")
    scale(checkpoint.size == "s" ? "upsample.0" : "conv_last", 0.08f);
  if (TaskIdOf(checkpoint.task) == TaskId::kPanoptic) {
    values("upscale_block.block.1.layernorm2d.weight")[0] = 0;
    values("upscale_block.block.1.layernorm2d.bias")[0] = 1;
    values("mask_head.fc3.bias")[0] = -0.5f;
  }
}

// Each row of a table of queries becomes a mix of its first two, which turns slowly with the rank.
void SmoothQueries(const StateDict& tensors) {
  for (const char* name :
       {"query_feat.weight", "refpoint_embed.weight", "transformer.tgt_embed.weight"}) {
    const Tensor* table = tensors.Find(name);
    if (!table) continue;
    const std::span<float> values = table->floats();
    const int64_t width = table->shape()[1];
    const std::vector<float> first_two(values.begin(), values.begin() + 2 * width);
    for (int64_t row = 0; row < table->shape()[0]; ++row) {
      const double angle = static_cast<double>(row) / 300;
      for (int64_t i = 0; i < width; ++i) {
        values[row * width + i] = static_cast<float>(std::cos(angle) * first_two[i] +
                                                     std::sin(angle) * first_two[width + i]);
      }
    }
  }
}

}  // namespace

SeededModel SmallModel(const models::Family& family, const models::Family::Size& size, int classes,
                       int side) {
  const bool has_classes = size.task == TaskId::kClassify || size.task == TaskId::kSemantic ||
                           size.task == TaskId::kPanoptic || size.task == TaskId::kPoint ||
                           (FindsBoxes(size.task) && size.task != TaskId::kPose);
  SeededModel model = {std::string(family.name),
                       {.size = std::string(size.name),
                        .classes = has_classes && family.name != "mobilesam" ? classes : 1,
                        .task = size.task}};
  if (size.task == TaskId::kOcr) {
    PySequence charset = {{"blank"}};
    for (int code = 0x4E00; std::ssize(charset.items) < kSeededCharacters; ++code)  // In UTF-8.
      charset.items.emplace_back(absl::StrFormat("%c%c%c", 0xE0 | code >> 12,
                                                 0x80 | (code >> 6 & 63), 0x80 | (code & 63)));
    // The threshold drops specks at 45 degrees, whose corners Python orders by rounding errors.
    model.config.extras = {{"charset", charset},
                           {"pipeline", PyDict{{"det_db_box_thresh", size.name == "t" ? 0.66 : 0.6},
                                               {"det_limit_side_len", side}}}};
  }
  if (size.task == TaskId::kPanoptic)
    model.config.extras = {{"thing_class_ids", PySequence{{0, 1}}}};
  // These add up so many branches that the usual gain would saturate every score.
  if (family.name == "yolonas" || family.name == "hrnet") model.gain = 1.1f;
  if (family.name == "l2cs" || (family.name == "ppocr" && size.name == "t")) model.gain = 1.8f;
  model.imgsz = DefinitionOf(model).Allowed({side, side});
  return model;
}

SeededModel Shortened(SeededModel model) {
  auto& settings = model.config.settings;
  if (DefinitionOf(model).text)
    settings = {{"layers", 2}, {"text_layers", 2}, {"vocabulary", 1200}, {"grid", 12}};
  if (model.family == "eomt" && model.config.size != "l")
    settings = {{"grid", 8},
                {"queries", 12},
                {"hiding_layers", model.config.task == TaskId::kSegment ? 7 : 0}};
  model.imgsz = DefinitionOf(model).Allowed(model.imgsz);
  return model;
}

SeededModel QuickModel(std::string_view name, TaskId task, int side) {
  const auto& family = *std::ranges::find(models::Families(), name, &models::Family::name);
  const auto& size = *std::ranges::find(family.sizes, task, &models::Family::Size::task);
  return Shortened(SmallModel(family, size, 5, side));
}

void WriteVocabularies(const std::filesystem::path& folder) {
  ABSL_CHECK_OK(WriteFile(
      folder / "merges.txt",
      "#version: 0.2\nh a\na t</w>\nha r\nc at</w>\no f</w>\np h\no t\nph ot\nphot o</w>\n"));
  std::map<int, std::string> pieces = {
      {0, "[PAD]"}, {100, "[UNK]"}, {101, "[CLS]"}, {102, "[SEP]"}, {103, "[MASK]"}, {1005, "'"},
      {1012, "."},  {1029, "?"},    {1030, "cat"},  {1031, "hat"},  {1032, "猫"}};
  // Protocol buffers: each piece is its text, and its type unless that is normal.
  const auto field = [](char tag, const std::string& bytes) {
    return absl::StrFormat("%c%c%s", tag, bytes.size(), bytes);
  };
  std::string model = field(10, field(10, "<pad>") + "\x18\3") +
                      field(10, field(10, "</s>") + "\x18\3") +
                      field(10, field(10, "<unk>") + "\x18\2") + field(10, field(10, "▁"));
  for (char letter = 'a'; letter <= 'z'; ++letter) {
    pieces[1000 + letter] = letter;
    pieces[1050 + letter] = std::string("##") + letter;
    model += field(10, field(10, {letter}));
  }
  std::string lines;
  for (int id = 0; id <= pieces.rbegin()->first; ++id)
    absl::StrAppend(&lines, pieces.contains(id) ? pieces[id] : absl::StrCat("[unused", id, "]"),
                    "\n");
  ABSL_CHECK_OK(WriteFile(folder / "vocab.txt", lines));
  ABSL_CHECK_OK(WriteFile(folder / "tokenizer.model", model));
}

models::Definition DefinitionOf(const SeededModel& model) {
  return models::FindFamily(model.family, model.config.size).value()->define(model.config).value();
}

graph::Declarations DeclarationsOf(const SeededModel& model) {
  graph::Declarations all;
  for (const models::Network& network : DefinitionOf(model).networks) {
    const graph::Graph graph = network.build(
        all.parameters.empty() ? model.imgsz : network.usual_size, graph::Mode::kInfer);
    std::ranges::copy(graph.declarations().parameters, std::back_inserter(all.parameters));
  }
  return all;
}

Checkpoint SeededCheckpoint(const SeededModel& model) {
  const models::Definition definition = DefinitionOf(model);
  const graph::Declarations declarations = Varied(DeclarationsOf(model));
  Checkpoint checkpoint = {.tensors = InitializeParameters(declarations, 1),
                           .family = model.family,
                           .size = model.config.size,
                           .task = std::string(NameOf(model.config.task)),
                           .imgsz = model.imgsz};
  checkpoint.extras = model.config.extras;
  for (const auto& [key, value] : definition.additions) checkpoint.extras.Set(key.Str(), value);
  for (int i = 0; i < model.config.classes; ++i)
    checkpoint.names.push_back("class_" + std::to_string(i));

  float input_scale = definition.preprocessing.divisor / 64;
  for (const graph::Parameter& parameter : declarations.parameters) {
    if (parameter.shape.size() != 4) continue;
    Sharpen(*checkpoint.tensors.Find(parameter.name), model.gain * std::exchange(input_scale, 1));
  }
  Temper(checkpoint);
  if (model.smooth_queries) SmoothQueries(checkpoint.tensors);
  return checkpoint;
}

std::filesystem::path WriteTemporary(const Checkpoint& checkpoint) {
  const std::filesystem::path path = NewTempDir() / "model.pt";
  ABSL_CHECK_OK(WriteCheckpoint(path, checkpoint));
  WriteVocabularies(path.parent_path());
  return path;
}

Image SeededImage(ImageSize size, unsigned seed) {
  std::mt19937 random(seed);
  const auto below = [&](int bound) { return static_cast<int>(random() % bound); };
  Image image(size);
  std::fill_n(image.row(0), int64_t{3} * size.width * size.height, 128);
  for (int i = 0; i < 60; ++i) {
    const int left = below(size.width), top = below(size.height);
    const int right = std::min(size.width, left + 1 + below(size.width / 3 + 1));
    const int bottom = std::min(size.height, top + 1 + below(size.height / 3 + 1));
    const auto colour = static_cast<uint32_t>(random());
    for (int y = top; y < bottom; ++y) {
      for (int x = 3 * left; x < 3 * right; ++x) image.row(y)[x] = colour >> x % 3 * 8;
    }
  }
  return image;
}

}  // namespace libreyolo
