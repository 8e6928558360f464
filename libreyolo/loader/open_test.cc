#include <cstdlib>
#include <filesystem>
#include <map>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/files.h"
#include "libreyolo/checkpoint/reader.h"
#include "libreyolo/model.h"
#include "libreyolo/testing/seeded_model.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

const Checkpoint& Seeded() {
  static const Checkpoint checkpoint = SeededCheckpoint();
  return checkpoint;
}

PyDict Weights(std::string_view prefix = "", bool zeroed = false) {
  PyDict weights;
  for (const auto& [name, tensor] : Seeded().tensors) {
    weights.Append(absl::StrCat(prefix, name),
                   zeroed ? Tensor::Zeros(tensor.dtype(), tensor.shape()) : tensor);
  }
  return weights;
}

// The seeded checkpoint's keys after `changes`, in which None removes a key.
PyDict Edited(const PyDict& changes) {
  PyDict all = *Wrap(Seeded())->As<PyDict>(), kept;
  for (const auto& [key, value] : changes) all.Set(key.Str(), value);
  for (const auto& [key, value] : all) {
    if (!value.is_none()) kept.Append(key, value);
  }
  return kept;
}

fs::path Written(const PyValue& value, const std::string& name = "model.pt") {
  const fs::path path = NewTempDir() / name;
  EXPECT_OK(WriteTorchFile(path, value));
  return path;
}

std::vector<Detection> Detect(const absl::StatusOr<Model>& model) {
  EXPECT_OK(model);
  if (!model.ok()) return {};
  return model->Predict(SeededImage({80, 96}), {.conf = 0.01, .imgsz = {{96, 96}}})->detections;
}

const std::vector<Detection>& Clean() {
  static const std::vector<Detection> detections = Detect(Model::Load(Written(Edited({}))));
  EXPECT_FALSE(detections.empty());
  return detections;
}

TEST(ModelFiles, FindsWeightsUnderEveryWrapper) {
  const PyDict raw = Weights("", /*zeroed=*/true);
  PyDict lightning = Weights("model.model.", /*zeroed=*/true);
  for (const auto& [name, tensor] : Weights("ema.model.")) lightning.Append(name, tensor);
  const struct {
    PyDict file;
    const char* reported;
  } kCases[] = {
      {Weights(), "upstream checkpoint of yolox-n with 3 classes"},
      {{{"model", raw}, {"ema", PyDict{{"module", Weights()}, {"updates", 5}}}}, "'ema.module'"},
      {{{"model", raw}, {"ema_state_dict", Weights("module.")}}, "'ema_state_dict'"},
      {{{"ema", PyDict{{"decay", Tensor()}}}, {"net", Weights("_orig_mod.module.")}}, "'net'"},
      {{{"state_dict", lightning}}, "'state_dict.ema.model'"},
      {Edited({{"schema_version", {}}, {"imgsz", {}}, {"ema", raw}}),
       "legacy checkpoint (missing required key: schema_version"},
  };
  for (const auto& [file, reported] : kCases) {
    const CapturedWarnings warnings;
    EXPECT_EQ(Detect(Model::Load(Written(file))), Clean()) << reported;
    EXPECT_THAT(warnings.messages(), ElementsAre(HasSubstr(reported)));
  }
  for (const char* prefix : {"module.", "_orig_mod.", "model.model.", "ema.", "ema.module."}) {
    const CapturedWarnings warnings;
    EXPECT_EQ(Detect(Model::Load(Written(Edited({{"model", Weights(prefix)}})))), Clean())
        << prefix;
    EXPECT_THAT(warnings.messages(), IsEmpty());
  }
}

TEST(ModelFiles, KeepsAConvertedCopyWithTheSourcesPermissions) {
  const PyDict file = {{"model", Weights()},
                       {"args", PyDict{{"class_names", PySequence{{"a", "b", "c", "spare"}}}}}};
  for (const auto& [source, copy] : {std::pair("nano.pth", "nano-LibreYOLOXn.pt"),
                                     {"LibreYOLOXn.pt", "LibreYOLOXn-converted.pt"}}) {
    const fs::path path = Written(file, source);
    fs::permissions(path, fs::perms::owner_read);
    ASSERT_OK(Model::Load(path));
    EXPECT_EQ(fs::status(path.parent_path() / copy).permissions(), fs::perms::owner_read);
    ASSERT_OK_AND_ASSIGN(const Checkpoint converted, ReadCheckpoint(path.parent_path() / copy));
    EXPECT_THAT(converted.names, ElementsAre("a", "b", "c"));
    EXPECT_EQ(converted.imgsz, (ImageSize{416, 416}));
  }
}

TEST(ModelFiles, ConvertsIntoAPrivateFolderIfItMust) {
  const fs::path path = Written(Weights()), temporary = NewTempDir();
  fs::create_directories(path.parent_path() / "model-LibreYOLOXn.pt/in the way");  // Even for root.
  setenv("TMPDIR", temporary.c_str(), 1);
  ASSERT_OK(Model::Load(path));
  unsetenv("TMPDIR");
  const fs::path folder = *fs::directory_iterator(temporary);
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
  EXPECT_OK(ReadCheckpoint(folder / "model-LibreYOLOXn.pt"));
}

TEST(ModelFiles, RefusesWhatItCouldOnlyGuess) {
  const PyDict shifted = {{1, "a"}, {2, "b"}, {3, "c"}};
  const PyDict other = {{"layer.weight", Tensor::Zeros(DType::kFloat32, {1})}};
  const std::pair<PyValue, const char*> kCases[] = {
      {Edited({{"names", shifted}}), "out of range"},
      {PyDict{{"model", Weights()}, {"names", shifted}}, "out of range"},
      {Edited({{"task", "levitate"}}), "task must be one of"},
      {Edited({{"nc", 4}, {"imgsz", {}}}), "head.cls_preds.0.weight"},
      {Edited({{"nc", int64_t{1} << 40}, {"names", {}}}), "too large"},
      {Edited({{"model", PySequence()}}), "no state dict"},
      {Edited({{"model", other}, {"model_family", "rtmdet"}, {"task", {}}}),
       "cannot run the family \"rtmdet\""},
      {other, "not those of a family that converts"},
      {PySequence(), "no state dict"},
  };
  for (const auto& [file, want] : kCases) {
    const fs::path path = Written(file);
    EXPECT_THAT(Model::Load(path), AllOf(FailsWith(want), FailsWith(path.string())));
    EXPECT_EQ(std::distance(fs::directory_iterator(path.parent_path()), {}), 1);
  }
  EXPECT_THAT(Model::Load("mobilenetv4-s"), FailsWith("cannot run the family \"mobilenetv4\""));
  EXPECT_THAT(Model::Load("14b-a7b"), FailsWith("LibreMODUS14b-a7b: this version cannot run"));
}

TEST(ModelFiles, SkipsForeignClassesOnlyWhenConverting) {
  const PyObject hook = {PyObject::Kind::kCall, "trainer.Hook"};
  EXPECT_EQ(Detect(Model::Load(Written(PyDict{{"model", Weights()}, {"hook", hook}}))), Clean());
  EXPECT_THAT(Model::Load(Written(Edited({{"hook", hook}}))), FailsWith("trainer.Hook"));
  EXPECT_THAT(Model::Load(Written(PyDict{{"model", hook}})), FailsWith("whole Python module"));
}

TEST(ModelFiles, LoadsFromMemoryThatIsThenWipedAndSaves) {
  std::string bytes = *ReadFile(Written(Edited({{"epoch", 7}})), 1 << 30);
  const absl::StatusOr<Model> model = Model::LoadFromMemory(std::as_bytes(std::span(bytes)));
  std::ranges::fill(bytes, 0);
  EXPECT_EQ(Detect(model), Clean());
  const fs::path path = NewTempDir() / "new/saved.pt";
  ASSERT_OK(model->Save(path));
  EXPECT_EQ(Detect(Model::Load(path)), Clean());
  EXPECT_EQ(ReadCheckpoint(path)->extras["epoch"].Repr(), "7");
}

void RunOracle(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {OraclePython(), "-I", "libreyolo/loader/open_oracle.py"});
  const ProcessResult python = RunProcess(arguments);
  ASSERT_EQ(python.exit_code, 0) << python.err;
}

TEST(ModelFiles, SavesAndConvertsAsPythonDoes) {
  SKIP_WITHOUT_ORACLE();
  const fs::path folder = NewTempDir();
  ASSERT_OK(WriteCheckpoint(folder / "yolox.pt", Seeded()));
  ASSERT_OK(WriteCheckpoint(folder / "yolo9.pt", SeededCheckpoint({"yolo9", {"t", 3}})));
  RunOracle({"write", folder});
  for (const char* name : {"trainer.pt", "megvii.pt", "v9-t.pt"}) {
    ASSERT_OK_AND_ASSIGN(const Model model, Model::Load(folder / "in" / name));
    ASSERT_OK(model.Save(folder / "out" / name));
  }
  RunOracle({"check", folder});
}

// A stand-in cannot be saved, so the copy has a mark there, which the oracle holds to a NumPy
// object.
PyValue WithStandInsMarked(const PyValue& value) {
  if (const auto* object = value.As<PyObject>(); object && object->kind == PyObject::Kind::kStandIn)
    return "<stand-in>";
  if (const auto* sequence = value.As<PySequence>()) {
    PySequence marked = *sequence;
    for (PyValue& item : marked.items) item = WithStandInsMarked(item);
    return marked;
  }
  if (const auto* dictionary = value.As<PyDict>()) {
    PyDict marked;
    for (const auto& [key, item] : *dictionary) marked.Append(key, WithStandInsMarked(item));
    return marked;
  }
  return value;
}

TEST(TorchFiles, EqualPyTorchsOrSayWhatTheyAre) {
  SKIP_WITHOUT_SHARED();
  SKIP_WITHOUT_ORACLE();
  const std::map<std::string, const char*> kRefused = {
      {"torchscript_tch_foo.pt", "TorchScript"},
      {"zip_whole_module_schnetpack.model", "whole module"}};
  const fs::path originals = SharedDir() / "data/torch_files", copies = NewTempDir();
  for (const fs::path& path : fs::directory_iterator(originals)) {
    if (kRefused.contains(path.filename())) {
      EXPECT_THAT(ReadTorchFile(path), FailsWith(kRefused.at(path.filename())));
    } else if (!fs::is_directory(path)) {
      ASSERT_OK_AND_ASSIGN(const TorchFile file, ReadTorchFile(path, {.allow_stand_ins = true}));
      EXPECT_OK(WriteTorchFile(copies / path.filename(), WithStandInsMarked(file.value)));
    }
  }
  EXPECT_EQ(std::distance(fs::directory_iterator(copies), {}), 9);
  RunOracle({"check", copies, originals});
}

}  // namespace
}  // namespace libreyolo
