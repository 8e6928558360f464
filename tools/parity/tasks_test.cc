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
#include "libreyolo/runtime/runners.h"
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

// Every one of a few values, or a scattered choice of many.
template <class Value>
std::vector<double> Samples(const std::vector<Value>& values) {
  std::vector<double> samples;
  for (size_t i = 0; i < kSamples && !values.empty(); ++i)
    samples.push_back(
        values[(values.size() <= kSamples ? i : i * 1'000'003 + i * i * 7) % values.size()]);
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

double LargestDifference(const std::vector<double>& got, const std::vector<double>& want) {
  double worst = got.size() == want.size() ? 0 : HUGE_VAL;
  for (size_t i = 0; i < got.size() && i < want.size(); ++i)
    worst = std::isnan(got[i]) ? HUGE_VAL : std::max(worst, std::abs(got[i] - want[i]));
  return worst;
}

// Pixels for places, and a count of pixels for masks.
double ToleranceOf(const std::string& key, const std::vector<double>& values) {
  if (key == "boxes" || key == "keypoints" || key == "rotated") return 0.15;
  if (key == "masks") return 8;
  if (key == "restored") return 1;
  return key == "map" || key == "embedding" ? 1e-3 * RangeOf(values) : 1e-3;
}

// Says why a record of a whole-image result could be matched without the right model, if it could.
std::string WeaknessOf(const Facts& facts) {
  for (const std::string key :
       {"probabilities", "map", "class_map", "restored", "segment_map", "embedding"}) {
    if (!facts.contains(key)) continue;
    const std::vector<double>& values = facts.at(key);
    const double tolerance = ToleranceOf(key, values);
    for (const double constant : values) {
      const auto near = [&](double value) { return std::abs(value - constant) <= 2 * tolerance; };
      if (std::ranges::count_if(values, near) > kSamples - 5) return key + " is nearly constant";
    }
    const auto clipped = [](double level) { return level == 0 || level == 255; };
    if (key == "restored" && std::ranges::count_if(values, clipped) > kSamples / 4)
      return key + " is saturated";
  }
  return "";
}

void ExpectFacts(const Facts& got, const Facts& want) {
  ASSERT_FALSE(want.empty());
  EXPECT_EQ(got.size(), want.size());
  for (const auto& [key, values] : want) {
    ASSERT_TRUE(got.contains(key)) << key;
    EXPECT_LE(LargestDifference(got.at(key), values), ToleranceOf(key, values))
        << key << "\n got " << Json(got.at(key)).dump().substr(0, 200) << "\nwant "
        << Json(values).dump().substr(0, 200);
  }
}

// As record_tasks.py asks.
std::vector<PredictOptions> Questions(const TaskCase& one, const ModelInfo& info) {
  if (!info.takes_prompts)
    return {{.conf = one.model.config.task == TaskId::kOcr ? 0 : 0.01,
             .max_det = info.takes_classes ? 12 : 4,
             .text_threshold = TextThresholdFor(one)}};
  const Box box = {30, 20, 180, 120};
  return {{.conf = 0, .prompts = {{{{50, 60}}, {{200, 10}}}, {{{0, 0}, {220, 150}}}}},
          {.conf = 0, .prompts = {{.box = box}}, .multimask = true},
          {.conf = 0, .prompts = {{.inside = {{100, 70}}, .box = box}}},
          {.conf = 0, .points_per_side = 2}};
}

Json RecordOf(const TaskCase& one) {
  return Json::parse(
      ReadFile("tools/parity/recorded/tasks/" + one.name + ".json", 1 << 22).value_or("{}"));
}

class Records : public ::testing::TestWithParam<TaskCase> {
 protected:
  ~Records() override { fs::remove_all(folder_); }

  // Python gives more outputs than we do, and in its own order.
  void ExpectRawOutputs(const Model& model) const {
    const models::Definition& definition = model.loaded().definition;
    const int64_t take_images =
        definition.text || definition.encode ? 1 : std::ssize(definition.networks);
    for (int network = 0; network < take_images; ++network) {
      const ImageSize size = network == 0 ? model_.imgsz : definition.networks[network].usual_size;
      const auto pattern = [&](float* input) {
        for (int y = 0; y < size.height; ++y) {
          for (int x = 0; x < size.width; ++x) {
            for (int c = 0; c < 3; ++c)
              *input++ =
                  static_cast<float>((7 * y + 13 * x + 29 * c + 5 * (x / 8) * (y / 8)) % 61) / 60;
          }
        }
      };
      std::vector<std::vector<float>> outputs;
      ASSERT_OK(SessionRunner(model.loaded(), size)
                    .Run(network, size, pattern, [&](std::span<const View> views) {
                      for (const View& view : views) {
                        const Tensor copy = CopyOf(view);
                        outputs.emplace_back(copy.floats().begin(), copy.floats().end());
                      }
                      return absl::OkStatus();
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
            nearest =
                std::min(nearest, LargestDifference(got, want) / theirs["range"].get<double>());
        }
        EXPECT_LE(nearest, 1e-3) << "output " << i << ", of " << outputs[i].size() << " values";
      }
    }
  }

  const SeededModel& model_ = GetParam().model;
  const Json recorded_ = RecordOf(GetParam());
  const graph::Declarations declarations_ = DeclarationsOf(model_);
  const fs::path folder_ = NewTempDir();
};

TEST_P(Records, HavePythonsParameters) {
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
  const models::Definition definition = DefinitionOf(model_);
  for (const Json& name : recorded_["others"])
    EXPECT_TRUE(definition.IsUnused(name.get<std::string>())) << name;
}

TEST_P(Records, HaveTellingResultsUnlessTheModelIsTooLargeToRun) {
  ASSERT_EQ(recorded_.contains("facts"), IsRun(GetParam(), declarations_));
  EXPECT_EQ(WeaknessOf(recorded_.value("facts", Facts())), "");
}

TEST(Weakness, IsFoundInFlatAndSaturatedRecords) {
  std::vector<double> ramp(kSamples), halves(kSamples);
  for (int i = 0; i < kSamples; ++i) {
    ramp[i] = 5 * i + 1;
    halves[i] = 255 * (i % 2);
  }
  EXPECT_EQ(WeaknessOf({{"restored", ramp}}), "");
  EXPECT_EQ(WeaknessOf({{"restored", halves}}), "restored is saturated");
  for (double& value : ramp) value = 0.2 + value * 4e-6;
  EXPECT_EQ(WeaknessOf({{"probabilities", ramp}}), "probabilities is nearly constant");
  EXPECT_EQ(WeaknessOf({{"class_map", std::vector(kSamples, 1.0)}}),
            "class_map is nearly constant");
}

// The cases that have recorded results, which are all but the largest models.
class RecordedResults : public Records {};

TEST_P(RecordedResults, AreGivenOnEveryBackEnd) {
  if (!GetParam().smallest) {
    SKIP_UNLESS_SLOW();
  }
  ASSERT_EQ(recorded_["facts"].contains("segments"), model_.config.task == TaskId::kPanoptic);
  const Checkpoint checkpoint = SeededCheckpoint(model_);
  ASSERT_OK(WriteCheckpoint(folder_ / "model.pt", checkpoint));
  const Image image = ImageFor(GetParam());
  WriteVocabularies(folder_);
  EnableTorch();
  std::filesystem::path file;
  for (const std::string_view way : {"cpu", "torch", "onnx", "imported"}) {
    SCOPED_TRACE(way);
    ASSERT_OK_AND_ASSIGN(Model model, Model::Load(folder_ / "model.pt",
                                                  {.backend = way == "torch" ? "torch" : "cpu"}));
    if (model.info().takes_classes) {
      ASSERT_OK_AND_ASSIGN(model, model.WithClasses(ClassesFor(GetParam())));
    }
    const std::vector<PredictOptions> questions = Questions(GetParam(), model.info());
    if (way == "onnx") {
      ASSERT_OK_AND_ASSIGN(const Exported exported,
                           Export(model, {.out = folder_, .verify = true}));
      file = exported.path;
      ASSERT_OK_AND_ASSIGN(model, Model::Load(file, {.backend = "onnxruntime"}));
    } else if (way == "imported") {
      ASSERT_OK_AND_ASSIGN(model, Model::Load(file));
      EXPECT_EQ(model.info().backend, "cpu");
    }
    ExpectRawOutputs(model);
    Facts facts;
    for (const PredictOptions& options : questions) {
      ASSERT_OK_AND_ASSIGN(const Results results, model.Predict(image, options));
      for (const auto& [key, values] : FactsOf(results))
        std::ranges::copy(values, std::back_inserter(facts[key]));
    }
    // These exports take one size where their checkpoints follow the image, or round a crop
    // otherwise.
    using enum TaskId;
    const TaskId task = model_.config.task;
    const bool fits_images_otherwise = task == kDepth || task == kNormal || task == kRestore ||
                                       task == kClassify || task == kEmbed ||
                                       model_.family == "grounding_dino";
    if (file.empty() || !fits_images_otherwise) ExpectFacts(facts, recorded_["facts"]);
    if (HasFailure()) return;
  }
}

class ForeignFiles : public Records {};

TEST_P(ForeignFiles, AreRecognisedWithoutMetadata) {
  WriteVocabularies(folder_);
  PyDict weights;
  for (const auto& [name, tensor] : InitializeParameters(declarations_, 1))
    weights.Append(name, tensor);
  PyDict file = model_.config.extras;
  file.Set("model", weights);
  const fs::path foreign =
      folder_ /
      (model_.family + "_" + model_.config.size +
       (model_.family == "eomt" ? "_" + std::string(NameOf(model_.config.task)) : "") + ".pth");
  ASSERT_OK(WriteTorchFile(foreign, file));
  const CapturedWarnings quiet;
  ASSERT_OK_AND_ASSIGN(const Model model, Model::Load(foreign));
  EXPECT_EQ(model.info().family, model_.family);
  EXPECT_EQ(model.info().size, model_.config.size);
  EXPECT_EQ(model.info().task, NameOf(model_.config.task));
}

std::vector<TaskCase> CasesWithResults() {
  std::vector<TaskCase> cases = TaskCases();
  std::erase_if(cases, [](const TaskCase& one) { return !RecordOf(one).contains("facts"); });
  return cases;
}

// SigLIP 2's embedder has the tensors of its classifier, so no file can be told to be one.
std::vector<TaskCase> CasesToRecognise() {
  std::vector<TaskCase> cases = CasesWithResults();
  std::erase_if(cases, [](const TaskCase& one) {
    return !one.smallest || one.name.starts_with("siglip2_embed");
  });
  return cases;
}

constexpr auto kNameOfCase = [](const auto& test) { return test.param.name; };
INSTANTIATE_TEST_SUITE_P(, Records, ::testing::ValuesIn(TaskCases()), kNameOfCase);
INSTANTIATE_TEST_SUITE_P(, RecordedResults, ::testing::ValuesIn(CasesWithResults()), kNameOfCase);
INSTANTIATE_TEST_SUITE_P(, ForeignFiles, ::testing::ValuesIn(CasesToRecognise()), kNameOfCase);

}  // namespace

}  // namespace libreyolo::parity
