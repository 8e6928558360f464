// One step of each family against Python LibreYOLO.
#include "libreyolo/train/torch/trainer.h"

#include "libreyolo/checkpoint/reader.h"
#include "libreyolo/testing/seeded_model.h"
#include "libreyolo/testing/testing.h"
#include "libreyolo/train/trainable_model.h"

namespace libreyolo::train {
namespace {

constexpr double kTolerance = 1e-4;

struct Case {
  std::string family, size;
  int epoch = 0;
  // What train_oracle.py gives: the terms by their names, and the length of the gradient.
  std::vector<double> recorded;
  friend void PrintTo(const Case& one, std::ostream* out) {
    *out << one.family << "_" << one.size << "_" << one.epoch;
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
};

double Length(const StateDict& tensors) {
  double sum = 0;
  for (const auto& [name, tensor] : tensors) {
    for (const double value : tensor.floats()) sum += value * value;
  }
  return std::sqrt(sum);
}

// Three images, of which the last is empty.
Batch FixedBatch(const Preprocessing& preprocessing) {
  Batch batch = {Tensor::Uninitialized(DType::kFloat32, {3, 320, 320, 3}),
                 {{{{20, 30, 120, 170}, 0},
                   {{90, 61, 231, 150}, 2},
                   {{200, 201, 207, 210}, 1},
                   {{100, 70, 222, 163}, 1}},
                  {{{5, 150, 300, 310}, 1}, {{151, 12, 190, 99}, 0}},
                  {}}};
  ThreadPool pool(1);
  for (int i = 0; i < 3; ++i)
    Preprocess(SeededImage({320, 320}, i), preprocessing, {320, 320},
               &batch.images.floats()[i * 320 * 320 * 3], pool);
  return batch;
}

struct OneStep {
  OneStep(const Case& one, Checkpoint source, std::string_view precision)
      : recipe(*FindRecipe(one.family, one.size)), settings(recipe.defaults) {
    settings.imgsz = {320, 320};
    trainable = *TrainableModel::Make(std::move(source), {}, {"a", "b", "c"}, recipe, settings);
    batch = FixedBatch(trainable.preprocessing());
    settings.amp_dtype = precision;
    trainer = *MakeTorchTrainer({std::bind_front(&TrainableModel::Build, &trainable),
                                 trainable.first_weights(),
                                 {},
                                 trainable.groups().trained,
                                 recipe.loss,
                                 settings,
                                 {},
                                 precision.ends_with("16"),
                                 {},
                                 precision == "float64"});
    const Denoising denoising(batch, 3, [] { return 0.7f; });
    terms = trainer->Differentiate({batch, &denoising, one.epoch, true}).value();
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

Checkpoint Seeded(const Case& one) { return SeededCheckpoint({one.family, {one.size, 3}}); }

void ExpectOraclesAnswer(const Case& one, const OneStep& step) {
  const std::filesystem::path model = WriteTemporary(step.trainable.CheckpointOf(
                                  step.trainable.Complete(step.trainable.first_weights(), 0),
                                  true)),
                              folder = model.parent_path();
  PySequence objects;
  for (const Targets& list : step.batch.objects) {
    std::vector<float> rows;
    for (const auto& [box, id] : list)
      rows.insert(rows.end(), {static_cast<float>(id), box.x1, box.y1, box.x2, box.y2});
    objects.items.emplace_back(Tensor::FromFloats({std::ssize(list), 5}, rows));
  }
  ASSERT_OK(WriteTorchFile(folder / "batch.pt",
                           PyDict{{"images", step.batch.images},
                                  {"objects", objects},
                                  {"epoch", one.epoch},
                                  {"float64", step.settings.amp_dtype == "float64"}}));
  const ProcessResult python =
      RunProcess({OraclePython(), std::filesystem::absolute("libreyolo/train/train_oracle.py"),
                  "step", model, "batch.pt", "answer.pt"},
                 folder);
  ASSERT_EQ(python.exit_code, 0) << python.err;
  const PyValue answer = ReadTorchFile(folder / "answer.pt")->value;

  std::cout << "Python's:";
  for (const auto& [name, value] : step.terms) {
    const double want = *answer["terms"][name].As<double>();
    EXPECT_NEAR(value, want, kTolerance * want) << name;
    std::cout << absl::StrFormat(" %.7g,", want);
  }
  const StateDict wanted = TensorsOf(*answer["gradients"].As<PyDict>());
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

  PySequence groups;
  for (const Group& group : step.trainable.groups().trained)
    groups.items.emplace_back(PySequence{{group.names.begin(), group.names.end()}});
  EXPECT_TRUE(PyValue(groups).Repr() == answer["groups"].Repr())
      << "Python numbers the parameters in another order";
}

class Step : public ::testing::TestWithParam<Case> {};

TEST_P(Step, EqualsWhatPythonGave) {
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
