// The parts of training that need no LibTorch.
#include "libreyolo/base/files.h"
#include "libreyolo/testing/seeded_model.h"
#include "libreyolo/testing/shapes_dataset.h"
#include "libreyolo/testing/testing.h"
#include "libreyolo/train/keys.h"
#include "libreyolo/train/loader.h"
#include "libreyolo/train/match/queries.h"
#include "libreyolo/train/schedule.h"
#include "libreyolo/train/trainable_model.h"

namespace libreyolo::train {
namespace {

using ::testing::ElementsAre;

struct Fixture {
  explicit Fixture(std::string_view family, std::string_view size, int images = 8, int objects = 3,
                   TaskId task = TaskId::kDetect)
      : dataset(TrainingSet::Load(WriteShapesDataset(images, objects, task), "train", {}, task)
                    .value()),
        recipe(*FindRecipe(family, size, task)),
        settings(recipe.defaults) {
    settings.imgsz = {128, 128};
    settings.batch = 4;
  }
  Batch Take(int64_t step, Fit fit = Fit::kTopLeft, World world = {}) {
    return *Loader(dataset, recipe, settings, {.fit = fit}, world).Take(step);
  }

  TrainingSet dataset;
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
    const Schedule schedule = Schedule::Of(recipe, recipe.defaults, 10);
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
        for (const auto& [box, id, mask, keypoints, corners] : batch.objects[i]) {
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
      for (const auto& [box, id, mask, keypoints, corners] : batch.objects[i]) {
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

// The channel that is bright at a place, or 3 for the background and the padding. Near an edge,
// where colours blend, it is -1.
int ColourAt(const Batch& batch, int image, double x, double y) {
  const int side = batch.size().width;
  std::set<int> colours;
  for (const auto& [dx, dy] : {std::pair(-3, -3), {3, -3}, {-3, 3}, {3, 3}, {0, 0}}) {
    const int column = std::clamp(static_cast<int>(x) + dx, 0, side - 1),
              row = std::clamp(static_cast<int>(y) + dy, 0, side - 1);
    const std::span<const float> pixel =
        batch.images.floats().subspan(((image * side + row) * side + column) * 3, 3);
    const auto [least, most] = std::ranges::minmax_element(pixel);
    colours.insert(*most - *least > 100 ? static_cast<int>(most - pixel.begin()) : 3);
  }
  return colours.size() == 1 ? *colours.begin() : -1;
}

// Calls `check` on each image of some batches, with mosaics, turns, zooms and flips.
void ForAugmentedImages(std::string_view family, std::string_view size, TaskId task,
                        const std::function<void(const Batch&, int)>& check) {
  Fixture fixture(family, size, 8, 3, task);
  fixture.recipe.base_size_repeat = 0;
  fixture.settings.mosaic_prob = fixture.settings.flipud = 0.5;
  fixture.settings.degrees = 30;
  fixture.settings.hsv_prob = 0;
  fixture.settings.mosaic_scale = {0.8, 1.5};
  for (int step = 0; step < 8; ++step) {
    const Batch batch = fixture.Take(step, step % 2 ? Fit::kStretch : Fit::kCentre);
    for (int image = 0; image < 4; ++image) check(batch, image);
  }
}

TEST(Loader, MasksAndMapsStayOnTheirPixels) {
  for (const TaskId task : {TaskId::kSegment, TaskId::kSemantic}) {
    int coloured = 0, wrong = 0;
    const bool masks = task == TaskId::kSegment;
    ForAugmentedImages(masks ? "rfdetr" : "segformer", masks ? "n" : "b0", task,
                       [&](const Batch& batch, int image) {
                         for (int at = 0; at < 128 * 128; at += 5) {
                           const auto [y, x] = std::div(at, 128);
                           int label = masks ? 3 : batch.class_maps[image].values[at];
                           for (const Target& one : batch.objects[image])
                             label = one.mask.At(x, y) ? one.class_id : label;
                           const int colour = ColourAt(batch, image, x, y);
                           coloured += colour >= 0 && colour < 3;
                           wrong += colour >= 0 && colour != (label == kUnlabelled ? 3 : label);
                         }
                       });
    EXPECT_GT(coloured, 5000);
    EXPECT_EQ(wrong, 0);
  }
}

TEST(Loader, RotatedBoxesStayOnTheirObjects) {
  int checked = 0;
  ForAugmentedImages("yolonas", "s", TaskId::kObb, [&](const Batch& batch, int image) {
    for (const Target& one : batch.objects[image]) {
      const Corners& c = *one.corners;
      // Near each end of the longer axis, unless it has left the picture or a mosaic's canvas.
      const RotatedBox box = SmallestBox({c.begin(), c.end()});
      for (const float along : {-0.3f * box.width, 0.3f * box.width}) {
        const float x = box.x + along * std::cos(box.angle),
                    y = box.y + along * std::sin(box.angle);
        const int colour = ColourAt(batch, image, x, y);
        if (colour < 0 || std::min(x, y) < 0 || std::max(x, y) > 128) continue;
        checked += colour == one.class_id ? 1 : -10;
      }
    }
  });
  EXPECT_GT(checked, 100);
}

TEST(Loader, KeypointsKeepTheirSidesInAMirror) {
  Fixture fixture("yolonas", "n", 8, 3, TaskId::kPose);
  fixture.recipe.crop = Cropping::kNone;
  fixture.settings.flip_prob = 0;
  const Batch plain = fixture.Take(0);
  fixture.settings.flip_prob = 1;
  const Batch mirrored = fixture.Take(0);
  for (int image = 0; image < 4; ++image) {
    for (int i = 0; i < 3; ++i) {
      const Target& one = mirrored.objects[image][i];
      EXPECT_NEAR(one.box.x1, 128 - plain.objects[image][i].box.x2, 1e-3);
      EXPECT_NEAR(one.keypoints[0].x, one.box.x1, 1e-2);
      EXPECT_NEAR(one.keypoints[1].x, one.box.x2, 1e-2);
      EXPECT_NEAR(one.keypoints[1].y, one.box.y1, 1e-2);
      EXPECT_EQ(one.keypoints[2].confidence, 0.5);
    }
  }
}

TEST(TrainingSet, SelectsAndWeighsClasses) {
  Fixture boxes("yolox", "n");
  ASSERT_OK(boxes.dataset.Select({.classes = {2}, .single_cls = true}));
  EXPECT_THAT(boxes.dataset.dataset().names, ElementsAre("object"));
  boxes.settings.epochs = 1;
  boxes.settings.hsv_prob = 0;
  const Batch batch = boxes.Take(0);
  int kept = 0;
  for (int image = 0; image < 4; ++image) {
    for (const Target& one : batch.objects[image]) {
      EXPECT_EQ(one.class_id, 0);
      EXPECT_EQ(
          ColourAt(batch, image, (one.box.x1 + one.box.x2) / 2, (one.box.y1 + one.box.y2) / 2), 2);
      ++kept;
    }
  }
  EXPECT_GT(kept, 0);
  EXPECT_THAT(boxes.dataset.Select({.classes = {7}}), FailsWith("classes has 7"));

  // In the order of their names, there is one blue image, and one green, and two red.
  using ::testing::FloatEq;
  EXPECT_THAT(Fixture("resnet", "18", 4, 1, TaskId::kClassify).dataset.ClassWeights(),
              ElementsAre(FloatEq(4 / 3.0f), FloatEq(4 / 3.0f), FloatEq(2 / 3.0f)));
}

// COCO's category id 3 is a car, and 18 a dog.
TEST(ClassLayers, KeepTheColumnsOfCocosCategoriesAndThatOfNoObject) {
  Checkpoint source = SeededCheckpoint({"detr", {"r50", 80}});
  source.names = DefaultClassNames(80);
  const Recipe recipe = *FindRecipe("detr", "r50");
  TrainSettings settings = recipe.defaults;
  settings.imgsz = {64, 64};
  const TrainableModel trainable =
      *TrainableModel::Make(source, {}, {"dog", "car"}, recipe, settings);
  const std::span<const float> old = source.tensors.Find("class_embed.bias")->floats(),
                               kept = trainable.first_weights().Find("class_embed.bias")->floats();
  EXPECT_THAT(std::vector(kept.begin(), kept.end()), ElementsAre(old[18], old[3], old[91]));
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
  for (const Sample& sample : fixture.dataset.dataset().samples) labels += sample.labels.size();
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
