// The parts of training that need no LibTorch.
#include "libreyolo/base/files.h"
#include "libreyolo/testing/shapes_dataset.h"
#include "libreyolo/testing/testing.h"
#include "libreyolo/train/keys.h"
#include "libreyolo/train/loader.h"
#include "libreyolo/train/match/queries.h"
#include "libreyolo/train/trainable_model.h"

namespace libreyolo::train {
namespace {

using ::testing::ElementsAre;

struct Fixture {
  explicit Fixture(std::string_view family, std::string_view size, int images = 8, int objects = 3)
      : dataset(*LoadDataset(WriteShapesDataset(images, objects), "train", {})),
        recipe(*FindRecipe(family, size)),
        settings(recipe.defaults) {
    settings.imgsz = {128, 128};
    settings.batch = 4;
  }
  Batch Take(int64_t step, Fit fit = Fit::kTopLeft, World world = {}) {
    return *Loader(dataset, recipe, settings, {.fit = fit}, world).Take(step);
  }

  Dataset dataset;
  Recipe recipe;
  TrainSettings settings;
};

// The values are those of Python's schedulers, for 40 epochs of 10 steps.
TEST(Schedule, EqualsPythons) {
  const struct {
    const char *family, *size;
    std::array<double, 5> want;
  } kCases[] = {
      {"yolox", "n", {0.000196, 0.0099415196, 0.00073248155, 0.0005, 0.0005}},
      {"yolo9", "t", {0.00241, 0.0091972973, 0.0046486486, 0.0027756757, 0.00050135135}},
      {"dfine", "n", {7.065e-05, 0.0002, 0.0002, 0.0002, 6.8645074e-05}},
      {"deimv2", "atto", {0.000245, 0.002, 0.0018535534, 0.0010669873, 0.001}},
  };
  for (const auto& [family, size, want] : kCases) {
    Recipe recipe = *FindRecipe(family, size);
    recipe.defaults.epochs = 40;
    const Schedule schedule = recipe.schedule(recipe, recipe.defaults, 10);
    for (int i = 0; const int step : {7, 60, 230, 300, 385}) {
      EXPECT_NEAR(schedule.At(step) / want[i++], 1, 1e-6) << family << " at " << step;
    }
  }
}

TEST(Loader, BoxesStayOnTheirObjects) {
  for (const auto& [family, size, fit] :
       {std::tuple("yolox", "n", Fit::kTopLeft), {"yolo9", "t", Fit::kCentre}}) {
    Fixture fixture(family, size);
    fixture.settings.mixup_prob = fixture.settings.degrees = fixture.settings.shear = 0;
    fixture.settings.flipud = 0.5;
    int checked = 0;
    for (const int step : {0, 1, 2, 3, 4, 5, 598, 599}) {
      const Batch batch = fixture.Take(step, fit);
      for (int i = 0; i < 4; ++i) {
        for (const auto& [box, id] : batch.objects[i]) {
          if (std::min(box.width(), box.height()) < 8) continue;
          for (const auto& [x, y] : {std::pair(box.x1 + 3, box.y1 + 3), {box.x2 - 3, box.y2 - 3}}) {
            const float* pixel =
                &batch.images
                     .floats()[((i * 128 + static_cast<int>(y)) * 128 + static_cast<int>(x)) * 3];
            EXPECT_GT(pixel[id], pixel[(id + 1) % 3] + 80) << family << " at step " << step;
          }
          ++checked;
        }
      }
    }
    EXPECT_GT(checked, 40);
  }
}

TEST(Loader, CropsKeepBoxesOnColourAndVaryTheSize) {
  Fixture fixture("deim", "n");
  std::set<int> sides;
  for (int step = 0; step < 12; ++step) {
    const Batch batch = fixture.Take(step, Fit::kStretch);
    const int side = *sides.insert(batch.size().width).first;
    for (int i = 0; i < 4; ++i) {
      EXPECT_FALSE(batch.objects[i].empty());
      for (const auto& [box, id] : batch.objects[i]) {
        const int x = static_cast<int>(box.x1 + box.x2) / 2,
                  y = static_cast<int>(box.y1 + box.y2) / 2;
        const auto [least, most] =
            std::ranges::minmax(batch.images.floats().subspan(((i * side + y) * side + x) * 3, 3));
        EXPECT_GT(most - least, 30) << step;
      }
    }
  }
  EXPECT_THAT(sides, ElementsAre(96, 128, 160));
}

TEST(TrainSample, AThirdOfATurnOfHueMovesTheChannelsOn) {
  TrainSample picture = Blank({1, 1}, 0);
  std::ranges::copy(std::array{200, 90, 10}, picture.image.row(0));
  ShiftHsv(1 / 3.0f, 0, 0, picture.image);
  EXPECT_THAT(std::vector(picture.image.row(0), picture.image.row(1)), ElementsAre(10, 200, 90));
}

TEST(Loader, KeepsEveryLabel) {
  Fixture fixture("yolox", "n", 4, 400);
  fixture.settings.epochs = 1;
  size_t labels = 0, kept = 0;
  for (const Sample& sample : fixture.dataset.samples) labels += sample.labels.size();
  for (const Targets& objects : fixture.Take(0).objects) kept += objects.size();
  EXPECT_GT(labels, 1500u);
  EXPECT_EQ(kept, labels);
}

TEST(Loader, ABatchDependsOnlyOnTheSeedAndItsPlace) {
  Fixture fixture("yolox", "n");
  const auto pixels = [](const Batch& batch) {
    return std::vector(batch.images.floats().begin(), batch.images.floats().end());
  };
  const std::vector<float> whole = pixels(fixture.Take(3));
  std::vector<float> halves = pixels(fixture.Take(3, Fit::kTopLeft, {0, 2}));
  for (const float value : pixels(fixture.Take(3, Fit::kTopLeft, {1, 2}))) halves.push_back(value);
  EXPECT_TRUE(halves == whole);

  fixture.settings.cache = true;
  Loader loader(fixture.dataset, fixture.recipe, fixture.settings, {}, {});
  ASSERT_OK(loader.Inspect(false));
  for (int step = 0; step < 3; ++step) EXPECT_FALSE(pixels(*loader.Take(step)) == whole);
  EXPECT_TRUE(pixels(*loader.Take(3)) == whole);
  fixture.settings.seed = 1;
  EXPECT_FALSE(pixels(fixture.Take(3)) == whole);
}

TEST(Freeze, TakesCountsIndicesAndNames) {
  Fixture fixture("yolo9", "t", 1);
  const auto frozen = [&](std::vector<std::string> items) -> absl::StatusOr<std::set<std::string>> {
    fixture.settings.freeze = std::move(items);
    const auto trainable = TrainableModel::Make({.family = "yolo9", .size = "t"}, {}, {"a"},
                                                fixture.recipe, fixture.settings);
    if (!trainable.ok()) return trainable.status();
    return trainable->groups().frozen;
  };
  EXPECT_EQ(*frozen({"10"}), *frozen({"backbone"}));
  EXPECT_EQ(*frozen({"0", "16"}), *frozen({"head", "backbone.conv0"}));
  EXPECT_THAT(*frozen({"*.conv0.bn"}),
              ElementsAre("backbone.conv0.bn.bias", "backbone.conv0.bn.weight"));
  EXPECT_THAT(frozen({"backbon"}), FailsWith("names no module"));
  EXPECT_THAT(frozen({"20"}), FailsWith("too many"));
  EXPECT_THAT(frozen({"*"}), FailsWith("nothing to train"));
}

TEST(Config, ComesBackWhole) {
  const TrainSettings saved = {.data = "a b.yaml",
                               .epochs = 7,
                               .imgsz = {64, 96},
                               .freeze = {"3"},
                               .lr0 = 0.5,
                               .ema = false};
  TrainSettings read;
  ReadConfig(ToConfig(saved), read);
  EXPECT_EQ(PyValue(ToConfig(read)).Repr(), PyValue(ToConfig(saved)).Repr());
  read.lr0 = NAN;
  EXPECT_THAT(Check(read), FailsWith("lr0"));
}

TEST(Consensus, TakesTheCommonestObjectOfEachQuery) {
  EXPECT_EQ(Consensus({{4, 2}, {1, 5}, {4, 7}, {1, 3}, {4, 7}}), (QueryMatches{{1, 3}, {4, 7}}));
}

}  // namespace
}  // namespace libreyolo::train
