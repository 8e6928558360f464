#include "libreyolo/weights/lookup.h"

#include <atomic>
#include <cstdlib>
#include <sstream>

#include "libreyolo/base/files.h"
#include "libreyolo/base/net/test_server.h"
#include "libreyolo/testing/testing.h"
#include "libreyolo/weights/catalog.h"
#include "libreyolo/weights/hub.h"
#include "libreyolo/weights/sources.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

// Works in a new folder, with a Hub of its own that serves each file's address as its content.
class LookupTest : public ::testing::Test {
 protected:
  LookupTest() {
    fs::current_path(NewTempDir());
    Set("HF_ENDPOINT", hub_.Url("/"));
    Set("HF_HOME", fs::current_path());
  }

  ~LookupTest() override {
    fs::current_path(start_);
    for (const char* name : variables_) unsetenv(name);
  }

  void Set(const char* name, const std::string& value) {
    setenv(name, value.c_str(), 1);
    variables_.push_back(name);
  }

  static absl::StatusOr<fs::path> Resolve(std::string_view reference) {
    LY_ASSIGN_OR_RETURN(const WeightsLocation location, LocateWeights(reference));
    LY_RETURN_IF_ERROR(FetchWeights(location));
    return location.path;
  }

  const fs::path start_ = fs::current_path();
  std::vector<const char*> variables_;
  const TestServer hub_{[](const TestServer::Request& request) -> TestServer::Reply {
    if (request.target == "/api/models/me/one/revision/v2") {
      return {
          .body =
              R"({"siblings": [{"rfilename": "a.safetensors"}, {"rfilename": "b/c.pt"}, {"rfilename": "../d.pt"}]})"};
    }
    if (request.target.starts_with("/api/"))
      return {.body = R"({"siblings": [{"rfilename": "a.pt"}, {"rfilename": "b.pt"}]})"};
    return {.body = request.target};
  }};
};

TEST(Names, FollowTheGrammar) {
  const std::pair<const char*, const char*> kCases[] = {
      {"libreyolo9T.PT", "LibreYOLO9t"},
      {"old_LibreYOLO9t.pt", "LibreYOLO9t"},
      {"LibreYOLO9P2s-visdrone.pt", "LibreYOLO9P2s-visdrone"},
      {"LibreRFDETRxx-seg.pt", "LibreRFDETRxx-seg"},
      {"LibreRTDETRr50m.pt", "LibreRTDETRr50m"},
      {"LibreECs-pose-obj2coco.pt", "LibreECs-pose-obj2coco"},
      {"LibreFCNr50.pt", "LibreFCNr50"},
      {"LibreResNet50.pt", ""},
      {"LibreYOLOXs-seg.pt", ""},
      {"LibreYOLO9t.pt.bak", ""},
      {"LibreYOLO9x.pt", ""},
  };
  for (const auto& [file_name, stem] : kCases) {
    const std::optional<WeightName> name = ParseWeightName(file_name);
    EXPECT_EQ(name ? name->Stem() : "", stem) << file_name;
  }
  EXPECT_EQ(ParseAlias("ResNet-50")->Stem(), "LibreResNet50-cls");
  EXPECT_EQ(ParseAlias("hrnet-w32-pose")->input_size, (ImageSize{256, 192}));
}

TEST(Sources, CarryPinsNoticesAndReasons) {
  const auto source = [](const char* file_name) { return SourceOf(*ParseWeightName(file_name)); };
  EXPECT_THAT(source("LibreYOLONASn-pose.pt")->url, HasSubstr("/yolo_nas_pose_n_coco_pose.pth"));
  EXPECT_THAT(source("LibreYOLO9P2s-visdrone.pt")->notice, HasSubstr("non-commercial"));
  EXPECT_EQ(source("LibreYOLO9P2s.pt")->notice, "");
  EXPECT_THAT(source("LibreL2CSr50.pt"), FailsWith("Gaze360"));
  EXPECT_THAT(source("LibreRFDETRn-ui.pt"), FailsWith("LibreRFDETRm-ui.pt"));
  for (const PublishedFamily& family : Catalog()) {
    const bool is_pinned = std::ranges::count(std::array{"yolonas", "ppyoloe", "dekr", "midas",
                                                         "moge2", "marigold_v2"},
                                              family.name) > 0;
    for (const WeightName& name : is_pinned ? family.Names() : std::vector<WeightName>()) {
      EXPECT_EQ(SourceOf(name)->sha256.size(), 64) << name.Stem();
    }
  }
}

TEST(Sources, ArePythons) {
  SKIP_WITHOUT_ORACLE();
  const ProcessResult python =
      RunProcess({OraclePython(), "-I", "libreyolo/weights/oracle_names.py"});
  ASSERT_EQ(python.exit_code, 0) << python.err;
  std::istringstream lines(python.out);
  int count = 0;
  for (std::string alias, file_name, url; lines >> alias >> file_name >> url; ++count) {
    const std::optional<WeightName> name = ParseAlias(alias);
    if (!name) {
      EXPECT_EQ(url, "-") << alias;
    } else if (file_name == "LibreDINOv2n.pt") {
      // Python keeps this address for a backbone with no head. The specification has none.
      EXPECT_THAT(SourceOf(*name), FailsWith("no trained heads"));
    } else if (name->family->name !=
               "gtr") {  // Python pins its commits; the specification does not.
      EXPECT_EQ(name->Stem() + ".pt", file_name);
      EXPECT_EQ(SourceOf(*name).value_or(RemoteFile{"-"}).url, url) << alias;
    }
  }
  EXPECT_GT(count, 300);
}

TEST_F(LookupTest, PrefersWeightsThenTheWorkingDirectoryThenTheHub) {
  ASSERT_OK(WriteFile("LibreYOLO9t.pt", "here"));
  EXPECT_EQ(*Resolve("yolo9-t"), "LibreYOLO9t.pt");
  ASSERT_OK(WriteFile("weights/LibreYOLO9t.pt", "there"));
  EXPECT_EQ(*Resolve("LibreYOLO9t.pt"), "weights/LibreYOLO9t.pt");
  EXPECT_EQ(*Resolve("./LibreYOLO9t.pt"), "./LibreYOLO9t.pt");
  EXPECT_THAT(Resolve("./LibreYOLOXs.pt"), FailsWith("never downloaded"));
  EXPECT_THAT(Resolve("weights/LibreYOLOXs.pt"), FailsWith("never downloaded"));
  EXPECT_THAT(Resolve("yolx-s"), FailsWith("Did you mean 'yolox-s'?"));
  EXPECT_THAT(Resolve("LibreResNet50.pt"), FailsWith("'LibreResNet50-cls.pt'"));
  EXPECT_TRUE(hub_.requests().empty());

  Set("HF_TOKEN", "secret");
  EXPECT_EQ(*Resolve("libreyoloxS.pt"), "weights/LibreYOLOXs.pt");
  EXPECT_EQ(*ReadFile("weights/LibreYOLOXs.pt", 99),
            "/LibreYOLO/LibreYOLOXs/resolve/main/LibreYOLOXs.pt");
  EXPECT_FALSE(hub_.requests().at(0).headers.contains("Authorization"));
}

TEST_F(LookupTest, FollowsReferencesToTheHub) {
  ASSERT_OK_AND_ASSIGN(const fs::path path, Resolve("hf://me/one@v2"));
  EXPECT_EQ(path, "weights/hf/me/one@v2/b/c.pt");
  EXPECT_EQ(*ReadFile(path, 99), "/me/one/resolve/v2/b/c.pt");
  EXPECT_EQ(*ReadFile(*Resolve("hf://me/two/é #1.pt"), 99),
            "/me/two/resolve/main/%C3%A9%20%231.pt");
  EXPECT_THAT(Resolve("hf://me/three"), FailsWith("[a.pt, b.pt]"));
  for (const char* bad : {"hf://me", "hf://me/one@", "hf://../one/a.pt", "hf://me/one/../a.pt",
                          "hf://me/one//a.pt"}) {
    EXPECT_THAT(Resolve(bad), FailsWith("Write hf://")) << bad;
  }

  Set("HF_HUB_OFFLINE", "True");
  const size_t requests = hub_.requests().size();
  EXPECT_EQ(*Resolve("hf://me/one@v2"), path);
  EXPECT_THAT(Resolve("hf://me/three"), FailsWith("offline"));
  EXPECT_THAT(Resolve("yolox-s"), FailsWith("offline"));
  EXPECT_EQ(hub_.requests().size(), requests);
}

TEST_F(LookupTest, KeepsASnapshotAsItIs) {
  const CapturedWarnings warnings;
  ASSERT_OK_AND_ASSIGN(const fs::path folder, Resolve("14b-a7b"));
  EXPECT_EQ(folder, "weights/LibreMODUS14b-a7b");
  EXPECT_EQ(*ReadFile(folder / "model.safetensors", 99),
            "/EPFL-VILAB/MODUS/resolve/8428a81602c19141e422b1e1795dddcb5d2bc14b/model.safetensors");
  EXPECT_EQ(*Resolve("LibreMODUS-14b-a7b"), folder);
  EXPECT_EQ(hub_.requests().size(), 7);
  EXPECT_THAT(warnings.messages(), ::testing::ElementsAre(HasSubstr("research use only")));
}

TEST_F(LookupTest, ASnapshotAppearsWholeOrNotAtAll) {
  std::atomic<bool> serves_weights = false;
  const TestServer hub([&](const TestServer::Request& request) -> TestServer::Reply {
    if (request.target.starts_with("/api/")) {
      return {.body = R"({"siblings": [{"rfilename": "model.safetensors"}, {"rfilename": "a.md"},
                          {"rfilename": "config.json"}, {"rfilename": "merges.txt"}]})"};
    }
    return {request.target.ends_with("safetensors") && !serves_weights ? 404 : 200, "content"};
  });
  Set("HF_ENDPOINT", hub.Url("/"));
  for (const auto& [name, folder] :
       {std::pair<const char*, fs::path>("owlv2", "weights/LibreOWLv2b16"),
        {"hf://me/owl", "weights/hf/me/owl@main"}}) {
    serves_weights = false;
    EXPECT_THAT(Resolve(name), FailsWith("model.safetensors"));
    EXPECT_FALSE(fs::exists(folder));
    serves_weights = true;
    ASSERT_OK(Resolve(name));
    for (const char* file : {"config.json", "merges.txt", "model.safetensors"})
      EXPECT_EQ(ReadFile(folder / file, 99).value_or(""), "content") << folder / file;
    EXPECT_FALSE(fs::exists(folder / "a.md"));
    EXPECT_FALSE(fs::exists(folder.string() + ".partial"));
  }
  const size_t requests = hub.requests().size();
  EXPECT_OK(Resolve("owl-v2-base"));
  EXPECT_EQ(hub.requests().size(), requests);
  EXPECT_OK(Resolve("hf://me/owl"));
  EXPECT_EQ(hub.requests().size(), requests + 3);  // It asks whether each file has changed.
}

TEST_F(LookupTest, FetchesAChangedFileAgainAndWorksWithoutTheHub) {
  std::atomic<int> version = 1;
  const TestServer hub([&](const TestServer::Request&) -> TestServer::Reply {
    const std::string text = std::to_string(version);
    return {version == 3 ? 404 : 200, text, {{"ETag", "\"" + text + "\""}}};
  });
  Set("HF_ENDPOINT", hub.Url("/"));
  const std::string pinned = "hf://me/one@" + std::string(40, 'a') + "/a.pt";
  for (const char* want : {"1", "2", "2"}) {
    EXPECT_EQ(*ReadFile(*Resolve("hf://me/one/a.pt"), 9), want);
    EXPECT_EQ(*ReadFile(*Resolve(pinned), 9), "1");
    ++version;
  }
}

TEST_F(LookupTest, AConvertedCopyIsNoSecondCheckpoint) {
  ASSERT_OK_AND_ASSIGN(const fs::path path, Resolve("hf://me/one@v2"));
  ASSERT_OK(WriteFile(path.parent_path() / "c-LibreYOLOXs.pt", "copy"));
  EXPECT_EQ(Resolve("hf://me/one@v2").value(), path);
}

TEST(Sources, NameTheLicenceOfDepthAnythingsLargerSizes) {
  EXPECT_THAT(SourceOf(*ParseAlias("depth_anything-l"))->notice, HasSubstr("non-commercial"));
  EXPECT_EQ(SourceOf(*ParseAlias("depth_anything-s"))->notice, "");
}

TEST_F(LookupTest, ReadsTheTokenAsTheHubsClientDoes) {
  const auto token = [] { return DownloadOptionsFromEnvironment().bearer.token; };
  ASSERT_OK(WriteFile("token", "\xEF\xBB\xBFstored\r\n"));
  EXPECT_EQ(token(), "stored");
  Set("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1");
  EXPECT_EQ(token(), "");
  Set("HF_TOKEN", "given");
  EXPECT_EQ(token(), "given");
  EXPECT_EQ(DownloadOptionsFromEnvironment().bearer.origin, "https://huggingface.co");
}

TEST_F(LookupTest, DownloadsFromTheRealHub) {
  if (std::getenv("LIBREYOLO_TEST_HUB") == nullptr) GTEST_SKIP() << "LIBREYOLO_TEST_HUB is not set";
  unsetenv("HF_ENDPOINT");
  ASSERT_OK_AND_ASSIGN(const fs::path path, Resolve("hf://facebook/detr-resnet-50/config.json"));
  EXPECT_THAT(*ReadFile(path, 1 << 20), HasSubstr("DetrForObjectDetection"));
}

}  // namespace
}  // namespace libreyolo
