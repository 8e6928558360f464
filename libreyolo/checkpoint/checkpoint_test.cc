#include "libreyolo/checkpoint/checkpoint.h"

#include <string>
#include <vector>

#include "libreyolo/checkpoint/extras.h"
#include "libreyolo/checkpoint/schema.h"
#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

Checkpoint Small() {
  Checkpoint checkpoint = {
      .family = "yolo9", .size = "t", .names = {"cat", "사람 \"é\""}, .imgsz = {640, 640}};
  checkpoint.tensors.Set("conv.weight", Tensor::FromFloats({2, 1}, std::vector{1.5f, -2.f}));
  return checkpoint;
}

PyValue Edited(const PyDict& changes) {
  PyDict keys = *Wrap(Small())->As<PyDict>();
  for (const auto& [key, value] : changes) keys.Set(key.Str(), value);
  return keys;
}

TEST(Checkpoint, SurvivesWritingAndReading) {
  Checkpoint written = Small();
  written.task = " Seg ";
  written.imgsz = {384, 640};
  written.extras = {{"letterbox_pad", "center"},
                    {"unset", {}},
                    {"quant", PyDict{{"recipe", "int8"}, {"module_count", 3}}}};
  const std::filesystem::path path = NewTempDir() / "new" / "model.pt";
  ASSERT_OK(WriteCheckpoint(path, written));

  ASSERT_OK_AND_ASSIGN(const Checkpoint read, ReadCheckpoint(path));
  EXPECT_EQ(read.family, "yolo9");
  EXPECT_EQ(read.size, "t");
  EXPECT_EQ(read.task, "segment");
  EXPECT_EQ(read.names, written.names);
  EXPECT_EQ(read.imgsz, written.imgsz);
  EXPECT_THAT(read.tensors.Find("conv.weight")->floats(), ElementsAre(1.5f, -2.f));
  EXPECT_EQ(
      PyValue(read.extras).Repr(),
      "{'letterbox_pad': 'center', 'unset': None, 'quant': {'recipe': 'int8', 'module_count': 3}, "
      "'imgsz_h': 384, 'imgsz_w': 640}");
  EXPECT_EQ((*Wrap(read))["imgsz"].Repr(), "640");
}

TEST(Checkpoint, WritingIsStrictAndLeavesNoFile) {
  const std::filesystem::path folder = NewTempDir();
  Checkpoint checkpoint = Small();
  checkpoint.size = "";
  checkpoint.imgsz = {};
  EXPECT_THAT(WriteCheckpoint(folder / "a.pt", checkpoint),
              FailsWith("a.pt: size must be a non-empty string.; imgsz must be a positive int."));
  checkpoint = Small();
  checkpoint.extras = {{"nc", 5}};
  EXPECT_THAT(WriteCheckpoint(folder / "a.pt", checkpoint), FailsWith("'nc' is among the extras"));
  checkpoint.extras = {{"config", PyDict{{"hook", PyObject{.name = "trainer.Hook"}}}}};
  EXPECT_THAT(WriteCheckpoint(folder / "a.pt", checkpoint),
              FailsWith("'config': 'hook': <trainer.Hook> is not plain data"));
  EXPECT_TRUE(std::filesystem::is_empty(folder));
}

TEST(Schema, ListsMissingKeysAndThenBadValues) {
  EXPECT_THAT(SchemaErrors(PySequence{}), ElementsAre("checkpoint must be a dict."));
  EXPECT_THAT(
      SchemaErrors(PyDict{{"model", 1}, {"size", ""}, {"names", 7}}),
      ElementsAre("missing required key: schema_version", "missing required key: libreyolo_version",
                  "missing required key: model_family", "missing required key: task",
                  "missing required key: nc", "missing required key: imgsz",
                  "model must be a state_dict dictionary.",
                  "schema_version must be '1.0', got None.", "size must be a non-empty string.",
                  "task is required.", "nc must be a positive int.",
                  "imgsz must be a positive int."));
}

TEST(Schema, RefusesEachBadValue) {
  const struct {
    PyDict changes;
    const char* want;
  } kCases[] = {
      {{{"schema_version", 1.0}}, "got 1.0"},
      {{{"task", "juggle"}}, "got 'juggle'"},
      {{{"nc", true}}, "nc must be"},
      {{{"nc", 2.0}}, "nc must be"},
      {{{"imgsz", -640}}, "imgsz must be"},
      {{{"names", "cat"}}, "names must be"},
      {{{"names", PyDict{{"1", "a"}, {"2", "b"}}}}, "key 2, which is out of range"},
      {{{"names", PyDict{{-1, "a"}}}}, "key -1"},
      {{{"names", PyDict{{"cat", 0}}}}, "'cat', which is not an integer"},
      {{{"names", PyDict{{0.5, "a"}}}}, "not an integer"},
      {{{"names", PySequence{{"a", "b", "c"}}}}, "allows only 0..1"},
      {{{"fitness_source", "mine"}, {"best_metric_key", "fitness/custom"}}, "'callback'"},
      {{{"fitness_source", "callback"}}, "fitness/custom"},
  };
  for (const auto& [changes, want] : kCases) {
    EXPECT_THAT(SchemaErrors(Edited(changes)), ElementsAre(HasSubstr(want)));
  }
}

TEST(Schema, KnowsEveryTask) {
  for (const char* task :
       {"detect", "segment", "semantic", "panoptic", "pose",     "classify", "gaze",
        "obb",    "point",   "depth",    "edge",     "normal",   "restore",  "matte",
        "ocr",    "embed",   "mesh",     "albedo",   "detect3d", "act"}) {
    ASSERT_OK_AND_ASSIGN(const Checkpoint checkpoint, Unwrap(Edited({{"task", task}})));
    EXPECT_EQ(checkpoint.task, task);
  }
  EXPECT_EQ(FindTask("SR")->name, "restore");
  EXPECT_EQ(FindTask(""), nullptr);
}

TEST(Unwrap, TakesNamesInEveryForm) {
  const struct {
    PyValue names;
    std::vector<std::string> want;
    int warnings;
  } kCases[] = {
      {PySequence{{"a", 7}}, {"a", "7"}, 0},
      {PyDict{{"1", "b"}, {"0", "a"}}, {"a", "b"}, 0},
      {PyDict{{1, "b"}}, {"class_0", "b"}, 1},
  };
  for (const auto& [names, want, warning_count] : kCases) {
    const CapturedWarnings warnings;
    ASSERT_OK_AND_ASSIGN(const Checkpoint checkpoint, Unwrap(Edited({{"names", names}})));
    EXPECT_EQ(checkpoint.names, want);
    EXPECT_EQ(warnings.messages().size(), warning_count);
  }
}

TEST(Unwrap, RefusesWhatValidationLetsThrough) {
  const struct {
    PyDict changes;
    const char* want;
  } kCases[] = {
      {{{"imgsz_h", 320}}, "imgsz_w is None"},
      {{{"imgsz", int64_t{1} << 40}}, "too large"},
      {{{"nc", int64_t{1} << 40}}, "too large"},
  };
  for (const auto& [changes, want] : kCases) {
    EXPECT_THAT(SchemaErrors(Edited(changes)), IsEmpty());
    EXPECT_THAT(Unwrap(Edited(changes)), FailsWith(want));
  }
}

TEST(UnwrapUnchecked, TakesABareStateDictToo) {
  const PyDict bare = ToPyDict(Small().tensors);
  EXPECT_EQ(UnwrapUnchecked(bare).tensors.size(), 1);
  const UncheckedParts parts = UnwrapUnchecked({{"model", bare}, {"epoch", 3}});
  EXPECT_EQ(parts.tensors.size(), 1);
  EXPECT_EQ(PyValue(parts.metadata).Repr(), "{'epoch': 3}");
}

TEST(DefaultClassNames, FollowTheCountAndTheTask) {
  EXPECT_EQ(DefaultClassNames(80)[23], "giraffe");
  EXPECT_THAT(DefaultClassNames(2, "pose"), ElementsAre("class_0", "class_1"));
  EXPECT_THAT(DefaultClassNames(1), ElementsAre("class_0"));
  EXPECT_THAT(DefaultClassNames(1, "restore"), ElementsAre("image"));
  EXPECT_THAT(DefaultClassNames(1, "ocr"), ElementsAre("text"));
}

TEST(Extras, OfPose) {
  PyDict keys = {{"num_keypoints", 2},
                 {"keypoint_dim", 3},
                 {"oks_sigmas", PySequence{{0.5, 1}}},
                 {"num_keypoints_per_class", PySequence{{0, 2}}}};
  ASSERT_OK_AND_ASSIGN(const PoseExtras pose, ReadPoseExtras(keys));
  EXPECT_THAT(pose.oks_sigmas, ElementsAre(0.5, 1));
  EXPECT_THAT(pose.num_keypoints_per_class, ElementsAre(0, 2));
  keys.Set("num_keypoints", 17);
  EXPECT_THAT(ReadPoseExtras(keys), FailsWith("oks_sigmas must have one number per keypoint"));
  keys.Set("keypoint_dim", 4);
  EXPECT_THAT(ReadPoseExtras(keys), FailsWith("keypoint_dim must be 2 or 3"));
}

TEST(Extras, OfMeshRestoreAndOcr) {
  PyDict mesh = {{"body_model", "mhr"},
                 {"num_betas", 45},
                 {"num_body_pose", 130},
                 {"num_vertices", 18439},
                 {"rotation_format", "euler_zyx"}};
  EXPECT_THAT(ReadMeshExtras(mesh), FailsWith("num_joints is missing"));
  mesh.Set("num_joints", 127);
  EXPECT_EQ(ReadMeshExtras(mesh)->num_vertices, 18439);

  EXPECT_EQ(ReadRestoreExtras({})->scale, 1);
  EXPECT_THAT(ReadRestoreExtras({{"scale", 4.0}}), FailsWith("scale has the wrong type"));

  const PyDict ocr = {{"charset", PySequence{{"blank", "字", " "}}}, {"pipeline", PyDict()}};
  EXPECT_THAT(ReadOcrExtras(ocr)->charset, ElementsAre("blank", "字", " "));
}

TEST(Extras, OfTheTrainerUnderOldAndNewNames) {
  PyDict keys = {{"epoch", 0}, {"best_mAP50_95", 0.25}, {"best_metric_name", "top1"}};
  ASSERT_OK_AND_ASSIGN(const TrainerExtras old, ReadTrainerExtras(keys));
  EXPECT_EQ(old.epoch, 0);
  EXPECT_EQ(old.best_metric_value, 0.25);
  EXPECT_EQ(old.best_metric_key, "top1");
  keys.Set("best_metric_value", 0.5);
  EXPECT_EQ(ReadTrainerExtras(keys)->best_metric_value, 0.5);
  EXPECT_EQ(ReadTrainerExtras({})->best_metric_key, "metrics/mAP50-95");
}

TEST(Checkpoint, ReadsThePublishedFile) {
  SKIP_WITHOUT_SHARED();
  ASSERT_OK_AND_ASSIGN(const Checkpoint checkpoint,
                       ReadCheckpoint(SharedDir() / "data/weights/LibreYOLOXn.pt"));
  EXPECT_EQ(checkpoint.family, "yolox");
  EXPECT_EQ(checkpoint.tensors.size(), 642);
  EXPECT_EQ(checkpoint.names, DefaultClassNames(80));
}

}  // namespace
}  // namespace libreyolo
