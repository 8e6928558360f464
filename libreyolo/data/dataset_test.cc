#include "libreyolo/data/dataset.h"

#include <zip.h>

#include <cstdlib>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/net/test_server.h"
#include "libreyolo/data/task_labels.h"
#include "libreyolo/image/encode.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Files = std::map<std::string, std::string>;

absl::StatusOr<Dataset> Load(Files files, const std::string& data = "data.yaml") {
  files.insert({{"data.yaml", "val: images/val\nnames: [cat, dog]\n"},
                {"images/val/a.jpg", ""},
                {"labels/val/a.txt", "1 0.5 0.5 0.5 0.25\n"}});
  const fs::path folder = NewTempDir();
  for (const auto& [name, text] : files) EXPECT_OK(WriteFile(folder / name, text));
  return LoadDataset(folder / data, "val", {"cat", "dog"});
}

void ExpectTheDog(const Files& files, const std::string& data = "data.yaml") {
  SCOPED_TRACE(::testing::PrintToString(files));
  ASSERT_OK_AND_ASSIGN(const Dataset dataset, Load(files, data));
  ASSERT_EQ(dataset.samples.size(), 1u);
  EXPECT_TRUE(fs::exists(dataset.samples[0].path));
  const std::vector<Label> labels = dataset.LabelsOf(dataset.samples[0], {80, 100});
  ASSERT_EQ(labels.size(), 1u);
  const Label& dog = labels[0];
  EXPECT_THAT(
      (std::vector<double>{1.0 * dog.class_id, dog.x, dog.y, dog.width, dog.height, dog.area}),
      ElementsAre(1, 25, 30, 50, 20, 1000));
}

std::string Coco(const std::string& categories, const std::string& annotation) {
  return R"({"images": [{"id": 7, "file_name": "val\\a.jpg"}], "categories": [)" + categories +
         R"(], "annotations": [{)" + annotation + "}]}";
}
const std::string kCategories = R"({"id": 9, "name": "cat"}, {"id": 3, "name": "Dog"})";
const std::string kDog = R"("image_id": 7, "category_id": 3, "bbox": [25, 30, 50, 20])";

TEST(Dataset, ReadsLabelsAsPeopleSaveThem) {
  for (const char* text : {"\xEF\xBB\xBF"
                           "1 0.5 0.5 0.5 0.25\r\n\r\n",
                           " 1.0\t.5\t5e-1  0.5 0.25 # dog", "1 0.25 0.375 0.75 0.375 0.5 0.625",
                           "1 .5 .5 .5 .25\n1 .5 .5 .5 .25\n0 .5 .5 0 0"}) {
    ExpectTheDog({{"labels/val/a.txt", text}});
  }
}

TEST(Dataset, ReadsYamlAsPeopleSaveIt) {
  for (const char* text :
       {"val: images\\val\r\nnames:\r\n  '1': dog\r\n  0: cat\r\n",
        "---\npath: .\nval: [images/val, ./images/val/]\nnc: 2",
        "val: ../images/val\nnames: [no, 1]", "path: images\nval: val", "val: lists/val.txt"}) {
    ExpectTheDog(
        {{"data.yaml", text}, {"lists/val.txt", "# one\r\n\"..\\images\\val\\a.jpg\"\r\n"}});
  }
  ExpectTheDog({}, "data");
  ExpectTheDog({}, "");
}

TEST(Dataset, FindsMattesInTheFolderThatTheYamlNames) {
  const fs::path folder = NewTempDir();
  ASSERT_OK(WriteFile(folder / "data.yaml", "val_images: photos\nval_mattes: cut/outs\n"));
  ASSERT_OK(WriteFile(folder / "photos/a.1.jpg", ""));
  Image white({1, 1});
  std::fill_n(white.row(0), 3, 255);
  ASSERT_OK(WriteImage(folder / "cut/outs/a.1.png", white));
  ASSERT_OK_AND_ASSIGN(const SplitImages split,
                       ListSplit(folder / "data.yaml", "val", TaskId::kMatte));
  ASSERT_EQ(split.images.size(), 1u);
  ASSERT_OK_AND_ASSIGN(const auto matte, ReadLabelMap(split, split.images[0], TaskId::kMatte, 1));
  EXPECT_THAT(matte.values, ElementsAre(1));
}

TEST(Dataset, NeedsNoSplitInAYamlForText) {
  for (const auto& [yaml, image] :
       Files{{"path: .", "images/val/a.jpg"}, {"images: scans", "scans/val/a.jpg"}}) {
    const fs::path folder = NewTempDir();
    ASSERT_OK(WriteFile(folder / "data.yaml", yaml));
    ASSERT_OK(WriteFile(folder / image, ""));
    ASSERT_OK_AND_ASSIGN(const SplitImages split,
                         ListSplit(folder / "data.yaml", "val", TaskId::kOcr));
    EXPECT_THAT(split.images, ElementsAre(::testing::EndsWith(image)));
  }
}

TEST(Dataset, NamesTheFileAndLineOfABadLabel) {
  for (const auto& [row, cause] : Files{{"2 .5 .5 .1 .1", "class 2 is out of range"},
                                        {"0.5 .5 .5 .1 .1", "class 0.5"},
                                        {"0 50 40 10 10", "50 is not between 0 and 1"},
                                        {"0 0,5 0,5 0,1 0,1", "'0,5' is not a number"},
                                        {"0 .5 .5 .1 .1 .9", "it has 6 numbers"},
                                        {"0 nan .5 .1 .1", "'nan'"}}) {
    EXPECT_THAT(Load({{"labels/val/a.txt", "\n" + row}}), FailsWith("a.txt: line 2: " + cause));
  }
}

TEST(Dataset, RefusesAmbiguousYaml) {
  for (const auto& [text, cause] : Files{{"val: images\nval: other", "twice"},
                                         {"val: images\nnc: 2\nnames: {1: a, 2: b}", "nc is 2"},
                                         {"val: images\nnames: cat dog", "must be a list"},
                                         {"train: images", "no 'val:'"},
                                         {"val: [", "not valid YAML"},
                                         {"", "empty"},
                                         {"val: gone\ndownload: rm -r x", "never run"},
                                         {std::string(9999, '['), "not valid YAML"}}) {
    EXPECT_THAT(Load({{"data.yaml", text}}), FailsWith(cause));
  }
}

TEST(Dataset, MatchesCocoCategoriesByNameAndElseByOrder) {
  const std::string yaml = "val: images\nannotations: {val: x.json}\nnames: [cat, dog]";
  ExpectTheDog({{"data.yaml", yaml}, {"x.json", Coco(kCategories, kDog)}});
  ExpectTheDog({{"x.json", Coco(R"({"id": 0, "name": "pets"}, )" + kCategories, kDog)}}, "x.json");
  ExpectTheDog({{"x.json", Coco(R"({"id": 3, "name": "b"}, {"id": 1, "name": "a"})", kDog)}},
               "x.json");
  ExpectTheDog(
      {{"x.json",
        Coco(kCategories,
             R"("image_id": "7", "category_id": 3.0, "bbox": ["25", 30, 50, 20], "area": null)")}},
      "x.json");
}

TEST(Dataset, RefusesBrokenCoco) {
  for (const auto& [annotation, cause] :
       Files{{R"("image_id": 8)", "image_id"},
             {R"("image_id": 7, "category_id": 4)", "category_id"},
             {R"("image_id": 7, "category_id": 3, "bbox": [1, 2])", "bbox"},
             {R"("image_id": 7, "category_id": 3, "bbox": [0.1, 0.1, 0.5, 0.5])", "in pixels"},
             {"[", "not valid JSON"}}) {
    EXPECT_THAT(Load({{"x.json", Coco(kCategories, annotation)}}, "x.json"), FailsWith(cause));
  }
}

std::string Zipped(const Files& files) {
  const fs::path path = NewTempDir() / "x.zip";
  zip_t* zip = zip_open(path.c_str(), ZIP_CREATE, nullptr);
  for (const auto& [name, text] : files)
    zip_file_add(zip, name.c_str(), zip_source_buffer(zip, text.data(), text.size(), 0), 0);
  zip_close(zip);
  return ReadFile(path, 1 << 20).value();
}

TEST(Dataset, DownloadsIntoTheRootAndUnpacksSafely) {
  const fs::path root = NewTempDir();
  setenv("LIBREYOLO_DATASETS_DIR", root.c_str(), 1);
  const TestServer server([](const TestServer::Request& request) {
    return TestServer::Reply{
        .body = request.target == "/bad.zip"
                    ? Zipped({{"../out.jpg", "x"}})
                    : Zipped({{"pets/v/a.jpg", "x"}, {"pets/v/a.txt", "1 .5 .5 .5 .25"}})};
  });
  const std::string yaml = "path: pets\nval: v\ndownload: ";
  EXPECT_THAT(Load({{"data.yaml", yaml + server.Url("/bad.zip")}}), FailsWith("leads out"));
  EXPECT_FALSE(fs::exists(root / "out.jpg") || fs::exists(root / "pets"));
  for (int run = 0; run < 2; ++run) ExpectTheDog({{"data.yaml", yaml + server.Url("/good.zip")}});
  EXPECT_EQ(server.requests().size(), 2u);
}

TEST(Dataset, TakesTheBoxOfARowWithKeypointsOrATrackId) {
  for (const char* more : {" 7", " .5 .4 2", " .5 .4 2 .5 .6 1", " .5 .4 2 .5 .6 1 12"})
    ExpectTheDog({{"labels/val/a.txt", std::string("1 .5 .5 .5 .25") + more}});
  ExpectTheDog({{"data.yaml", "val: images/val\nnc: 2\nkpt_shape: [2, 2]"},
                {"labels/val/a.txt", "1 .5 .5 .5 .25 .5 .4 .5 .6"}});
  EXPECT_THAT(Load({{"labels/val/a.txt", "1 .5 .5 .5 .25 .9 7"}}), FailsWith("track id"));
}

TEST(Dataset, FindsLabelsThatAreSpelledOtherwiseAndNamesThoseOfNoImage) {
  const CapturedWarnings warnings;
  ASSERT_OK_AND_ASSIGN(const Dataset dataset, Load({{"images/val/b (1).jpg", ""},
                                                    {"labels/val/b%20%281%29.txt", "0 .5 .5 .1 .1"},
                                                    {"images/val/c.gif", ""},
                                                    {"labels/val/C.jpg.txt", "0 .5 .5 .1 .1"},
                                                    {"images/val/d.jpg", ""},
                                                    {"labels/val/lost.txt", "0 .5 .5 .1 .1"},
                                                    {"images/val/e.dng", ""}}));
  std::vector<size_t> counts;
  for (const Sample& sample : dataset.samples) counts.push_back(sample.labels.size());
  EXPECT_THAT(counts, ElementsAre(1, 1, 1, 0));
  EXPECT_THAT(warnings.messages(), ElementsAre(HasSubstr("e.dng"), HasSubstr("lost.txt")));
}

TEST(Dataset, FindsImagesUnderAStalePrefix) {
  ExpectTheDog({{"data.yaml", "val: list.txt"}, {"list.txt", "C:\\data\\images\\val\\a.jpg"}});
  const std::string coco = Coco(kCategories, kDog);
  ExpectTheDog({{"x.json", absl::StrReplaceAll(coco, {{"val", "/upload/3/val"}})}}, "x.json");
  ASSERT_OK_AND_ASSIGN(const Dataset twins,
                       Load({{"data.yaml", "val: list.txt"},
                             {"list.txt", "one/images/val/a.jpg\ntwo/images/val/a.jpg"}}));
  for (const Sample& sample : twins.samples) EXPECT_FALSE(fs::exists(sample.path));
}

TEST(Dataset, ReadsTheFoldersThatLabellingToolsExport) {
  const std::string coco = Coco(kCategories, kDog), row = "1 .5 .5 .5 .25";
  for (const Files& files : std::vector<Files>{
           {{"x/valid/_annotations.coco.json", coco}, {"x/valid/a.jpg", ""}},
           {{"x/result.json", coco}, {"x/images/a.jpg", ""}},
           {{"x/annotations/instances_default.json", coco}, {"x/images/default/a.jpg", ""}},
           {{"x/classes.txt", "cat\ndog\n"}, {"x/images/a.jpg", ""}, {"x/labels/a.txt", row}},
           {{"x/obj.names", "cat\r\ndog"},
            {"x/train.txt", "data/obj_train_data/a.jpg"},
            {"x/obj_train_data/a.jpg", ""},
            {"x/obj_train_data/a.txt", row}}}) {
    ExpectTheDog(files, "x");
  }
  EXPECT_THAT(Load({{"x/a.jpg", ""}}, "x"), FailsWith("has no data.yaml"));
}

TEST(Dataset, TakesTheCocoThatPycocotoolsTakes) {
  const std::string dog = R"("image_id": 7, "category_id": 3, )";
  for (const std::string& annotation :
       {kDog + R"(, "depth": [NaN, -Infinity, "NaN\""])", dog + R"("bbox": [75, 50, -50, -20])",
        dog + R"("bbox": [], "segmentation": [[25, 30, 75, 30, 50, 50]])"}) {
    ExpectTheDog({{"x.json", Coco(kCategories, annotation)}}, "x.json");
  }
  ExpectTheDog({{"x.json", Coco(R"({"id": 3, "name": "dog "})", kDog)}}, "x.json");
  EXPECT_THAT(Load({{"x.json", Coco(kCategories + R"(, {"id": 4, "name": "ox"})",
                                    R"("image_id": 7, "category_id": 4)")}},
                   "x.json"),
              FailsWith("'ox'"));
  const CapturedWarnings warnings;
  const std::string five =
      absl::StrCat(kDog, "}, {", kDog, "}, {", kDog, "}, {", kDog, R"(}, {"image_id": 8)");
  EXPECT_EQ(Load({{"x.json", Coco(kCategories, five)}}, "x.json").value().samples[0].labels.size(),
            4u);
  EXPECT_THAT(warnings.messages(), ElementsAre(HasSubstr("annotation 5: its image_id")));
}

TEST(Dataset, ACategoryThatOnlyGroupsOthersIsNoClass) {
  const fs::path folder = NewTempDir();
  ASSERT_OK(WriteFile(folder / "a.jpg", ""));
  ASSERT_OK(WriteFile(folder / "x.json", Coco(R"({"id": 0, "name": "pets", "supercategory": "none"},
      {"id": 2, "name": "cat", "supercategory": "cat"}, {"id": 3, "name": "dog", "supercategory": "pets"})",
                                              kDog)));
  EXPECT_THAT(LoadDataset(folder / "x.json", "train", {}).value().names, ElementsAre("cat", "dog"));
}

TEST(Dataset, TakesTheModelsIdsForClassesOfTheSameName) {
  ASSERT_OK_AND_ASSIGN(Dataset dataset, Load({}));
  const CapturedWarnings warnings;
  UseModelsClassIds({"ox", "ant", "cat"}, dataset);
  EXPECT_EQ(dataset.samples[0].labels[0].class_id, 1);
  EXPECT_THAT(warnings.messages(), ElementsAre(HasSubstr("lacks 'dog'")));
  UseModelsClassIds({"ox", "ant", "cat", "Dog"}, dataset);
  EXPECT_EQ(dataset.samples[0].labels[0].class_id, 3);
}

TEST(Dataset, HoldsToItsLimits) {
  std::string names = "val: images/val\nnames: [a",
              bomb = "val: images/val\nx: &a " + std::string(100'000, 'x') + "\nnames: [*a";
  for (int i = 1; i < kMaxDatasetClasses; ++i) names += ",a";
  for (int i = 0; i < 20'000; ++i) bomb += ",*a";
  EXPECT_OK(Load({{"data.yaml", names + "]"}}));
  EXPECT_THAT(Load({{"data.yaml", names + ",a]"}}), FailsWith("the limit is 100000"));
  EXPECT_THAT(Load({{"data.yaml", bomb + "]"}}), FailsWith("aliases repeat too much"));
  EXPECT_THAT(Load({{"data.yaml", "val: &a [*a]"}}), FailsWith("aliases repeat too much"));
  EXPECT_TRUE(absl::IsInvalidArgument(
      Load({{"labels/val/a.txt", std::string(kMaxLabelFileBytes + 1, ' ')}}).status()));
}

}  // namespace
}  // namespace libreyolo
