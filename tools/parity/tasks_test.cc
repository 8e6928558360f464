// Every family and task against what Python LibreYOLO gave for the same seeded checkpoints.
#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "libreyolo/base/files.h"
#include "libreyolo/checkpoint/writer.h"
#include "libreyolo/export.h"
#include "libreyolo/runtime/loaded_model.h"
#include "libreyolo/tasks/segment/masks.h"
#include "libreyolo/testing/testing.h"
#include "libreyolo/torch.h"
#include "nlohmann/json.hpp"
#include "tools/parity/task_cases.h"

namespace libreyolo::parity {

namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using Facts = std::map<std::string, std::vector<double>>;

constexpr int kSamples = 48;

template <class Value>
std::vector<double> Samples(const std::vector<Value>& values) {
  std::vector<double> samples;
  for (size_t i = 0; i < kSamples && !values.empty(); ++i)
    samples.push_back(values[(i * 1'000'003 + i * i * 7) % values.size()]);
  return samples;
}

// As record_tasks.py lists them.
Facts FactsOf(const Results& results) {
  Facts facts = {{"probabilities", Samples(results.probabilities)},
                 {"map", Samples(results.map.values)},
                 {"class_map", Samples(results.class_map.values)},
                 {"restored", Samples(results.restored.values)},
                 {"segment_map", Samples(results.segment_map.values)},
                 {"embedding", Samples(results.embedding)}};
  const auto add = [&](const char* key, auto... values) { (facts[key].push_back(values), ...); };
  for (const auto& [box, confidence, id] : results.detections) {
    add("boxes", box.x1, box.y1, box.x2, box.y2);
    add("scores", confidence, id);
  }
  for (const Mask& mask : results.masks) {
    double xs = 0;
    ForEachPixel(mask, [&](int x, int) { xs += x; });
    add("masks", static_cast<double>(AreaOf(mask)), xs / mask.size.width);
  }
  for (const std::vector<Keypoint>& body : results.keypoints) {
    for (const Keypoint& point : body) {
      add("keypoints", point.x, point.y);
      add("keypoint_scores", point.confidence);
    }
  }
  for (const RotatedBox& box : results.rotated_boxes) {
    add("rotated", box.x, box.y, box.width, box.height);
    add("angles", box.angle);
  }
  for (const Segment& one : results.segments)
    add("segments", one.id, one.class_id, one.is_thing, one.confidence);
  for (const Gaze& gaze : results.gazes) add("angles", gaze.pitch, gaze.yaw);
  for (const Spot& spot : results.points) {
    add("boxes", spot.x, spot.y);
    add("scores", spot.confidence, spot.class_id);
  }
  for (const TextLine& line : results.text_lines) {
    for (const Point& corner : line.corners) add("boxes", corner.x, corner.y);
    add("scores", line.confidence, line.region_confidence);
    for (const unsigned char byte : line.text) add("text", byte);
  }
  std::erase_if(facts, [](const auto& fact) { return fact.second.empty(); });
  return facts;
}

double RangeOf(const std::vector<double>& values) {
  return std::ranges::max(values) - std::ranges::min(values);
}

double Distance(const std::vector<double>& got, const std::vector<double>& want) {
  double worst = got.size() == want.size() ? 0 : HUGE_VAL;
  for (size_t i = 0; i < got.size() && i < want.size(); ++i)
    worst = std::isnan(got[i]) ? HUGE_VAL : std::max(worst, std::abs(got[i] - want[i]));
  return worst;
}

void ExpectFacts(const Facts& got, const Facts& want) {
  ASSERT_FALSE(want.empty());
  EXPECT_EQ(got.size(), want.size());
  for (const auto& [key, values] : want) {
    // Pixels for places, and a count of pixels for masks.
    const double slack = key == "boxes" || key == "keypoints" || key == "rotated" ? 0.15
                         : key == "masks"                                         ? 8
                         : key == "restored"                                      ? 1
                         : key == "map" || key == "embedding" ? 1e-3 * RangeOf(values)
                                                              : 1e-3;
    ASSERT_TRUE(got.contains(key)) << key;
    EXPECT_LE(Distance(got.at(key), values), slack)
        << key << "\n got " << Json(got.at(key)).dump().substr(0, 200) << "\nwant "
        << Json(values).dump().substr(0, 200);
  }
}

// As record_tasks.py asks.
std::vector<PredictOptions> Questions(const TaskCase& one, const ModelInfo& info) {
  if (!info.takes_prompts)
    return {{.conf = info.task == TaskId::kOcr ? 0 : 0.01,
             .max_det = info.takes_classes ? 12 : 4,
             .text_threshold = TextThresholdFor(one)}};
  const Box box = {30, 20, 180, 120};
  return {{.conf = 0, .prompts = {{{{50, 60}}, {{200, 10}}}, {{{0, 0}, {220, 150}}}}},
          {.conf = 0, .prompts = {{.box = box}}, .multimask = true},
          {.conf = 0, .prompts = {{.inside = {{100, 70}}, .box = box}}},
          {.conf = 0, .points_per_side = 2}};
}

class Tasks : public ::testing::TestWithParam<TaskCase> {
 protected:
  ~Tasks() override { fs::remove_all(folder_); }

  // Python gives more outputs than we do, and in its own order.
  void ExpectRawOutputs(const Model& model) const {
    const models::Definition& definition = model.loaded().definition;
    const int64_t take_images =
        definition.text || definition.encode ? 1 : std::ssize(definition.networks);
    for (int network = 0; network < take_images; ++network) {
      const ImageSize size = network == 0 ? model_.imgsz : definition.networks[network].usual_size;
      ASSERT_OK_AND_ASSIGN(
          const auto outputs, RawOutputsOf(model, network, size, [&](float* input) {
            for (int y = 0; y < size.height; ++y) {
              for (int x = 0; x < size.width; ++x) {
                for (int c = 0; c < 3; ++c)
                  *input++ =
                      static_cast<float>((7 * y + 13 * x + 29 * c + 5 * (x / 8) * (y / 8)) % 61) /
                      60;
              }
            }
          }));
      for (size_t i = 0; i < outputs.size(); ++i) {
        double nearest = HUGE_VAL;
        for (const Json& theirs : recorded_["raw"]) {
          if (theirs["count"] != outputs[i].size()) continue;
          std::vector<double> got, want;
          for (size_t k = 0; const double sample : Samples(outputs[i])) {
            const Json& theirs_there = theirs["samples"][k++];
            if (theirs_there.is_null()) continue;  // Its query's rank is a near tie.
            got.push_back(sample);
            want.push_back(theirs_there);
          }
          if (want.size() > kSamples / 2)
            nearest = std::min(nearest, Distance(got, want) / theirs["range"].get<double>());
        }
        EXPECT_LE(nearest, 1e-3) << "output " << i << ", of " << outputs[i].size() << " values";
      }
    }
  }

  const SeededModel& model_ = GetParam().model;
  const Json recorded_ = Json::parse(
      ReadFile("tools/parity/recorded/tasks/" + GetParam().name + ".json", 1 << 22).value_or("{}"));
  const graph::Declarations declarations_ = DeclarationsOf(model_);
  const fs::path folder_ = NewTempDir();
};

TEST_P(Tasks, HasPythonsParameters) {
  ASSERT_TRUE(recorded_.contains("digest")) << "Run tools/parity/record_tasks.py.";
  uint64_t digest = 0;
  for (const graph::Parameter& parameter : declarations_.parameters) {
    if (parameter.name.ends_with("num_batches_tracked")) continue;  // A file need not have these.
    std::vector<std::string> names = parameter.aliases;
    names.push_back(parameter.name);
    for (std::string& text : names) {
      absl::StrAppend(&text, ":", absl::StrJoin(parameter.shape, ","));
      digest += crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size());
    }
  }
  EXPECT_EQ(digest, recorded_["digest"]);
  const models::Definition definition =
      models::FindFamily(model_.family, model_.config.size).value()->define(model_.config);
  for (const Json& name : recorded_["others"])
    EXPECT_TRUE(definition.IsUnused(name.get<std::string>())) << name;
}

TEST_P(Tasks, GivesPythonsResults) {
  if (!IsRun(GetParam(), declarations_)) GTEST_SKIP() << "checked by its parameters alone";
  if (!GetParam().smallest && !std::getenv("LIBREYOLO_TEST_SLOW"))
    GTEST_SKIP() << "LIBREYOLO_TEST_SLOW is not set";
  ASSERT_TRUE(recorded_.contains("facts"));
  ASSERT_EQ(recorded_["facts"].contains("segments"), model_.config.task == TaskId::kPanoptic);
  const Checkpoint checkpoint = SeededCheckpoint(model_);
  ASSERT_OK(WriteCheckpoint(folder_ / "model.pt", checkpoint));
  const Image image = ImageFor(GetParam());
  WriteVocabularies(folder_);
  EnableTorch();
  for (const std::string_view way : {"cpu", "torch", "onnx"}) {
    SCOPED_TRACE(way);
    ASSERT_OK_AND_ASSIGN(Model model, Model::Load(folder_ / "model.pt",
                                                  {.backend = way == "torch" ? "torch" : "cpu"}));
    if (way == "onnx") {
      const absl::StatusOr<Exported> exported = Export(model, {.out = folder_});
      if (model.loaded().definition.networks.size() > 1) {
        EXPECT_THAT(exported, FailsWith("several networks"));
        break;
      }
      ASSERT_OK(exported);
      ASSERT_OK_AND_ASSIGN(model, Model::Load(exported->path));
    }
    if (model.info().takes_classes) {
      ASSERT_OK_AND_ASSIGN(model, model.WithClasses(ClassesFor(GetParam())));
    }
    ExpectRawOutputs(model);
    Facts facts;
    for (const PredictOptions& options : Questions(GetParam(), model.info())) {
      ASSERT_OK_AND_ASSIGN(const Results results, model.Predict(image, options));
      for (const auto& [key, values] : FactsOf(results))
        std::ranges::copy(values, std::back_inserter(facts[key]));
    }
    // These exports take one size, where their checkpoints follow the image.
    if (way != "onnx" || !model.loaded().definition.predict) ExpectFacts(facts, recorded_["facts"]);
    if (HasFailure()) return;
  }
}

TEST_P(Tasks, IsRecognisedWithoutMetadata) {
  if (!GetParam().smallest || !IsRun(GetParam(), declarations_))
    GTEST_SKIP() << "only the smallest size is tried";
  if (model_.family == "siglip2" && model_.config.task == TaskId::kEmbed)
    GTEST_SKIP() << "its tensors are the classifier's";
  WriteVocabularies(folder_);
  PyDict weights;
  for (const auto& [name, tensor] : InitializeParameters(declarations_, 1))
    weights.Append(name, tensor);
  PyDict file = model_.config.extras;
  file.Set("model", weights);
  const fs::path foreign =
      folder_ / (model_.family + "_" + model_.config.size +
                 (model_.family == "eomt" ? "_" + model_.config.task : "") + ".pth");
  ASSERT_OK(WriteTorchFile(foreign, file));
  const CapturedWarnings quiet;
  ASSERT_OK_AND_ASSIGN(const Model model, Model::Load(foreign));
  EXPECT_EQ(model.info().family, model_.family);
  EXPECT_EQ(model.info().size, model_.config.size);
  EXPECT_EQ(model.info().task, model_.config.task);
}

INSTANTIATE_TEST_SUITE_P(, Tasks, ::testing::ValuesIn(TaskCases()),
                         [](const auto& test) { return test.param.name; });

}  // namespace

}  // namespace libreyolo::parity
