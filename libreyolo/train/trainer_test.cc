// One step of each family against Python LibreYOLO.
#include "libreyolo/train/torch/trainer.h"

#include "absl/strings/match.h"
#include "libreyolo/checkpoint/reader.h"
#include "libreyolo/model.h"
#include "libreyolo/runtime/loaded_model.h"
#include "libreyolo/testing/seeded_model.h"
#include "libreyolo/testing/testing.h"
#include "libreyolo/train/trainable_model.h"

namespace libreyolo::train {
namespace {

using enum TaskId;

constexpr double kTolerance = 1e-4;
constexpr int kKeypoints = 3;

struct Case {
  std::string family, size;
  int epoch = 0;
  // What train_oracle.py gives: the terms by their names, and the length of the gradient.
  std::vector<double> recorded;
  TaskId task = TaskId::kDetect;
  int side = 320;
  bool slow = false;
  friend void PrintTo(const Case& one, std::ostream* out) {
    *out << one.family << "_" << one.size << "_" << NameOf(one.task) << "_" << one.epoch;
  }
};

const Case kCases[] = {
    {"yolox", "n", 0, {1.261561, 4.817413, 2.916754, 339.9744, 319455.9}},
    {"yolo9", "t", 0, {3.304113, 177.309, 5.339957, 18063.18}},
    {"dfine", "n", 0, {22.01681, 0.05081826, 1.661284, 17.82578, 98.77927, 242.7165}},
    {"deim", "n", 0, {24.31534, 0.02546208, 1.917444, 16.98261, 206.9733, 597.4381}},
    {"deimv2", "atto", 0, {21.76129, 17.95837, 62.98878, 131.8779}},
    {"deimv2", "atto", 450, {25.96817, 18.40533, 62.83714, 134.6619}},
    {"deimv2", "n", 0, {20.31937, 0.02144963, 2.904503, 14.87938, 145.5202, 342.5593}},
    {"rtdetr", "r18", 0, {14.72728, 12.83173, 71.66391, 224.0577}, kDetect, 160},
    {"rtdetrv2", "r18", 0, {14.72728, 12.83173, 71.66391, 224.0577}, kDetect, 160, true},
    {"rtdetrv4",
     "s",
     0,
     {18.06529, 0.02721643, 2.641964, 16.31392, 146.1367, 409.6321},
     kDetect,
     160,
     true},
    {"dfine",
     "n",
     0,
     {21.96205, 0.05080823, 1.660279, 17.82671, 3.773856, 2.382777, 98.78447, 243.4729},
     kSegment,
     320,
     true},
    {"yolo9_e2e", "t", 0, {5.362892, 1116.984, 8.318072, 539.8672}},
    {"yolo9_p2", "t", 0, {2.726702, 484.5899, 4.201142, 1563.295}},
    {"yolonas", "s", 0, {12.96119, 1.457365, 1.545822, 986.3339}, kDetect, 160},
    {"yolonas",
     "n",
     0,
     {25.18714, 0.02913302, 1.459008, 0.1560318, 9.139729, 1942.322},
     kPose,
     160},
    {"yolonas", "s", 0, {20.73365, 1.417351, 0.725039, 1281.377}, kObb, 160},
    {"resnet", "18", 0, {1.627233, 36.61091}, kClassify, 96},
    {"segformer", "b0", 0, {1.335165, 3.623743}, kSemantic, 96},
    {"rfdetr", "n", 0, {9.037681, 89.95738, 5.686058, 892.5398}, kDetect, 288, true},
    {"rfdetr", "n", 0, {2.195768, 18.64255, 64.27848, 6.979767, 799.0826}, kObb, 160},
    {"rfdetr",
     "n",
     0,
     {19.50061, 262.4939, 11.86217, 34.44808, 20.0291, 3476.743},
     kSegment,
     144,
     true},
    {"rfdetr",
     "x",
     0,
     {15.35763, 27.77168, 10.15802, 3.400845, 3.771375, 1.966768, 3.539323, 282.4252},
     kPose,
     144,
     true},
};

double Length(const StateDict& tensors) {
  double sum = 0;
  for (const auto& [name, tensor] : tensors) {
    for (const double value : tensor.floats()) sum += value * value;
  }
  return std::sqrt(sum);
}

// An object in a box of a 320x320 image, with what the task adds to it.
Target TargetIn(Box box, int class_id, const Case& one) {
  for (float* value : {&box.x1, &box.y1, &box.x2, &box.y2})
    *value *= static_cast<float>(one.side) / 320;
  // Whether a pixel on a box's edge is inside it would depend on rounding.
  if (one.task == kSegment) box = {box.x1 + 0.3f, box.y1 + 0.3f, box.x2 + 0.3f, box.y2 + 0.3f};
  Target target = {box, class_id};
  const float x = (box.x1 + box.x2) / 2, y = (box.y1 + box.y2) / 2;
  if (one.task == kObb)
    target.corners = CornersOf({x, y, box.width(), box.height() * 0.7f, box.x1 / 37});
  if (one.task == kPose)
    target.keypoints = {
        {box.x1 + 1, y, 1}, {x, box.y2 - 1, class_id == 1 ? 0 : 0.5f}, {x + 1, y - 1, 1}};
  if (one.task != kSegment) return target;
  target.mask.pixels.size = {one.side, one.side};
  for (int i = 0; i < one.side * one.side; ++i) {
    const auto [row, column] = std::div(i, one.side);
    target.mask.pixels.values.push_back(
        std::hypot((column + 0.5 - x) / box.width(), (row + 0.5 - y) / box.height()) < 0.5);
  }
  return target;
}

// Three images. If the task finds objects, the last has none.
Batch FixedBatch(const Case& one, const Preprocessing& preprocessing) {
  const ImageSize size = {one.side, one.side};
  const int pixels = one.side * one.side;
  const auto object = [&](Box box, int class_id) { return TargetIn(box, class_id, one); };
  Batch batch = {Tensor::Uninitialized(DType::kFloat32, {3, one.side, one.side, 3}),
                 {{object({20, 30, 120, 170}, 0), object({90, 61, 231, 150}, 2),
                   object({200, 201, 207, 210}, 1), object({100, 70, 222, 163}, 1)},
                  {object({5, 150, 300, 310}, 1), object({151, 12, 190, 99}, 0)},
                  {}}};
  if (one.task == kClassify) batch.objects = {{{{}, 2}}, {{{}, 0}}, {{{}, 2}}};
  ThreadPool pool(1);
  for (int i = 0; i < 3; ++i) {
    Preprocess(SeededImage(size, i), preprocessing, size, &batch.images.floats()[i * pixels * 3],
               pool);
    if (one.task != kSemantic) continue;
    PixelMap<int32_t>& map = batch.class_maps.emplace_back(size);
    for (int at = 0; at < pixels; ++at)
      map.values.push_back((at % one.side / 20 + at / one.side / 30 + i) % 4 + kUnlabelled);
  }
  return batch;
}

// As train_oracle.py draws. Each matrix gets the same numbers, so the order of the masks is free.
Tensor FixedDraws(Shape shape) {
  const int64_t period = shape.back() * shape[shape.size() - 2];
  const Tensor numbers = Tensor::Uninitialized(DType::kFloat32, std::move(shape));
  for (int64_t i = 0; float& number : numbers.floats()) {
    const int64_t at = i++ % period;
    number = (static_cast<float>((at * at * 37 + at * 1013 + 200) % 4093) + 0.37f) / 4096;
  }
  return numbers;
}

struct OneStep {
  OneStep(const Case& one, Checkpoint source, std::string_view precision)
      : recipe(*FindRecipe(one.family, one.size, one.task)), settings(recipe.defaults) {
    settings.imgsz = {one.side, one.side};
    trainable =
        *TrainableModel::Make(std::move(source), {}, {"a", "b", "c"}, recipe, settings, kKeypoints);
    batch = FixedBatch(one, trainable.preprocessing());
    settings.amp_dtype = precision;
    trainer =
        *MakeTorchTrainer({.build = std::bind_front(&TrainableModel::Build, &trainable),
                           .weights = trainable.first_weights(),
                           .groups = trainable.groups().trained,
                           .loss = recipe.loss,
                           .settings = settings,
                           .autocast = precision.ends_with("16"),
                           .float64 = precision == "float64",
                           .sigmas = trainable.Sigmas(),
                           .class_weights = one.family == "resnet" ? std::vector<float>{0.5, 1, 2}
                                                                   : std::vector<float>()});
    const Denoising denoising(batch, 3, [] { return 0.7f; });
    terms =
        trainer
            ->Differentiate({batch, recipe.loss.kind == Loss::Kind::kQueries ? &denoising : nullptr,
                             one.epoch, true, FixedDraws})
            .value();
    gradients = *trainer->Copy(Trainer::Part::kGradients);
  }

  Recipe recipe;
  TrainSettings settings;
  TrainableModel trainable;
  Batch batch;
  std::unique_ptr<Trainer> trainer;
  Losses terms;
  StateDict gradients;
};

Checkpoint Seeded(const Case& one) {
  SeededModel model = {
      one.family, {one.size, 3, {{"keypoints", kKeypoints}}, one.task}, {one.side, one.side}};
  if (one.family == "yolonas") model.gain = 1.1f;
  model.smooth_queries = true;
  if (const Recipe recipe = *FindRecipe(one.family, one.size, one.task); recipe.for_new_classes)
    recipe.for_new_classes(model.config);
  Checkpoint checkpoint = SeededCheckpoint(model);
  // These are so deep that seeded layers would magnify the rounding of floats a thousandfold.
  // Smaller scales keep the activations closer to linear.
  for (const auto& [name, scales] : checkpoint.tensors) {
    if (!one.family.starts_with("yolo9_") || !name.ends_with("bn.weight")) continue;
    for (float& scale : scales.floats()) scale *= 0.25f;
  }
  return checkpoint;
}

// Each object is a row of its class, its centre and size, and then its angle or its keypoints.
PyDict ForOracle(const Batch& batch, int epoch) {
  const auto [height, width] = batch.size();
  PySequence objects, masks, maps;
  for (const Targets& list : batch.objects) {
    std::vector<float> rows, pixels;
    for (const Target& one : list) {
      const Box& box = one.box;
      const RotatedBox turned =
          one.corners
              ? SmallestBox({one.corners->begin(), one.corners->end()})
              : RotatedBox{(box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2, box.width(), box.height()};
      rows.insert(rows.end(), {static_cast<float>(one.class_id), turned.x, turned.y, turned.width,
                               turned.height});
      if (one.corners) rows.push_back(turned.angle);
      for (const auto [x, y, confidence] : one.keypoints)
        rows.insert(rows.end(), {x, y, 2 * confidence});
      pixels.insert(pixels.end(), one.mask.pixels.values.begin(), one.mask.pixels.values.end());
    }
    objects.items.emplace_back(Tensor::FromFloats(
        {std::ssize(list), std::ssize(rows) / std::max<int64_t>(std::ssize(list), 1)}, rows));
    masks.items.emplace_back(
        Tensor::FromFloats({std::ssize(pixels) / height / width, height, width}, pixels));
  }
  for (const PixelMap<int32_t>& map : batch.class_maps)
    maps.items.emplace_back(Tensor::FromFloats(
        {height, width}, std::vector<float>(map.values.begin(), map.values.end())));
  return {{"images", batch.images},
          {"objects", objects},
          {"masks", masks},
          {"maps", maps},
          {"epoch", epoch}};
}

// Runs train_oracle.py in the folder of `model`.
PyValue AskOracle(const std::string& command, const std::filesystem::path& model,
                  const Batch& batch, int epoch) {
  const std::filesystem::path folder = model.parent_path();
  ABSL_CHECK_OK(WriteTorchFile(folder / "batch.pt", ForOracle(batch, epoch)));
  const ProcessResult python =
      RunProcess({OraclePython(), std::filesystem::absolute("libreyolo/train/train_oracle.py"),
                  command, model, "batch.pt", "answer.pt"},
                 folder);
  EXPECT_EQ(python.exit_code, 0) << python.err;
  return python.exit_code == 0 ? ReadTorchFile(folder / "answer.pt")->value : PyValue();
}

void ExpectSameStep(const OneStep& step, const PyValue& terms, const StateDict& wanted) {
  std::cout << "The oracle's:";
  double total = 0;
  for (const auto& [name, value] : step.terms) {
    ASSERT_TRUE(terms[name].As<double>()) << name;
    const double want = *terms[name].As<double>();
    EXPECT_NEAR(value, want, kTolerance * std::abs(want)) << name;
    total += want;
    std::cout << absl::StrFormat(" %.7g,", want);
  }
  EXPECT_NEAR(total / *terms["total"].As<double>(), 1, kTolerance) << "A term is missing";

  StateDict differences;
  for (const auto& [name, got] : step.gradients) {
    const Tensor difference = Tensor::FromFloats(got.shape(), got.floats());
    if (const Tensor* want = wanted.Find(name))
      std::ranges::transform(got.floats(), want->floats(), difference.floats().begin(),
                             std::minus());
    differences.Set(name, difference);
  }
  std::cout << absl::StrFormat(" %.7g; gradients differ by %.2g\n", Length(wanted),
                               Length(differences) / Length(wanted));
  EXPECT_LT(Length(differences) / Length(wanted), kTolerance);
}

void ExpectOraclesAnswer(const Case& one, const OneStep& step) {
  const TrainableModel& trainable = step.trainable;
  const PyValue answer = AskOracle("step",
                                   WriteTemporary(trainable.CheckpointOf(
                                       trainable.Complete(trainable.first_weights(), 0), true)),
                                   step.batch, one.epoch);
  ASSERT_FALSE(answer.is_none());
  ExpectSameStep(step, answer["terms"], TensorsOf(*answer["gradients"].As<PyDict>()));

  // A checkpoint's optimiser state goes by the numbers of the parameters.
  std::vector<std::string> ours, theirs;
  for (int index = 0; const Group& group : trainable.groups().trained) {
    for (const std::string& name : group.names)
      ours.push_back(
          absl::StrFormat("%d %s %.3g %.3g", index, name, group.weight_decay, group.lr_factor));
    ++index;
  }
  for (const PyValue& line : answer["groups"].As<PySequence>()->items) theirs.push_back(line.Str());
  if (one.family == "yolonas") {  // Python's optimiser also has folded filters, which never learn.
    std::erase_if(theirs,
                  [](const std::string& line) { return absl::StrContains(line, "rbr_reparam"); });
    std::ranges::sort(ours);
    std::ranges::sort(theirs);
  }
  const auto [our_line, their_line] = std::ranges::mismatch(ours, theirs);
  EXPECT_EQ(our_line == ours.end() ? "" : *our_line, their_line == theirs.end() ? "" : *their_line);
}

class Step : public ::testing::TestWithParam<Case> {};

TEST_P(Step, EqualsWhatPythonGave) {
  if (GetParam().slow) SKIP_UNLESS_SLOW();
  const std::vector<double>& want = GetParam().recorded;
  const OneStep exact(GetParam(), Seeded(GetParam()), "float64"),
      usual(GetParam(), Seeded(GetParam()), "float32");
  ASSERT_EQ(usual.terms.size() + 1, want.size());
  for (size_t i = 0; const auto& [name, value] : usual.terms)
    EXPECT_NEAR(value / want[i++], 1, kTolerance) << name;
  EXPECT_NEAR(Length(exact.gradients) / want.back(), 1, kTolerance);
}

TEST_P(Step, EqualsPythons) {
  SKIP_WITHOUT_ORACLE();
  ExpectOraclesAnswer(GetParam(), OneStep(GetParam(), Seeded(GetParam()), "float64"));
}

INSTANTIATE_TEST_SUITE_P(Families, Step, ::testing::ValuesIn(kCases),
                         ::testing::PrintToStringParamName());

TEST(RealWeights, GivePythonsStep) {
  SKIP_WITHOUT_ORACLE();
  SKIP_WITHOUT_SHARED();
  for (const char* file : {"LibreYOLOXn.pt", "LibreDEIMv2atto.pt"}) {
    const Checkpoint real = *ReadCheckpoint(SharedDir() / "data/weights" / file);
    const Case one = {real.family, real.size};
    ExpectOraclesAnswer(one, OneStep(one, real, "float64"));
  }
}

// Those that differ in structure from the sizes above. DEIMv2-l and -x jitter their rotary
// embedding at random in Python.
TEST(OtherSizes, GivePythonsStep) {
  SKIP_WITHOUT_ORACLE();
  for (const Case& one : {Case{"dfine", "x"}, {"deimv2", "s"}, {"yolo9", "c"}})
    ExpectOraclesAnswer(one, OneStep(one, Seeded(one), "float64"));
}

// Python LibreYOLO does not train these two. The oracle saves a model of its own, and its gradient
// in the form of a second one, so that loading gives both our names.
TEST(Transformers, GivesTheSameStep) {
  SKIP_WITHOUT_ORACLE();
  for (const Case& one :
       {Case{"detr", "r50", 0, {}, kDetect, 160}, {"vit", "ti", 0, {}, kClassify, 224}}) {
    const std::filesystem::path model = NewTempDir() / one.family;
    const Preprocessing preprocessing =
        DefinitionOf({one.family, {one.size, 3, {}, one.task}}).preprocessing;
    const PyValue answer = AskOracle("transformers", model, FixedBatch(one, preprocessing), 0);
    ASSERT_FALSE(answer.is_none());
    const auto read = [&](const char* name) {
      return Model::Load(model / name / "model.safetensors").value().loaded().checkpoint;
    };
    const OneStep step(one, read("weights"), "float64");
    StateDict wanted;
    for (const auto& [name, tensor] : read("gradients").tensors) {
      if (step.gradients.Find(name)) wanted.Set(name, tensor);
    }
    ExpectSameStep(step, answer["terms"], wanted);
  }
}

// The CPU has autocast too, so this runs the code that a GPU would.
TEST(MixedPrecision, StaysNearFullPrecision) {
  const Case& one = kCases[4];
  const OneStep full(one, Seeded(one), "float32"), mixed(one, Seeded(one), "bfloat16");
  for (size_t i = 0; i < full.terms.size(); ++i) {
    EXPECT_NE(mixed.terms[i].second, full.terms[i].second);
    EXPECT_NEAR(mixed.terms[i].second / full.terms[i].second, 1, 0.15);
  }
}

}  // namespace
}  // namespace libreyolo::train
