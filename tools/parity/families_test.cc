#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "libreyolo/base/files.h"
#include "libreyolo/image/sample.h"
#include "libreyolo/model.h"
#include "libreyolo/models/families.h"
#include "libreyolo/tasks/classify/classify.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {

namespace {

using ::testing::HasSubstr;

// The sizes that have been compared on published weights.
const std::map<std::string, std::string> kPublished = {
    {"yolox detect", "n"},    {"deimv2 detect", "atto, femto"},
    {"detr detect", "r50"},   {"resnet classify", "18, 50"},
    {"vit classify", "b"},    {"siglip2 classify", "b16"},
    {"siglip2 embed", "b16"}, {"dinov2 embed", "s"}};

TEST(Manual, ListsTheFamilies) {
  const std::string page = ReadFile("docs/models.md", 1 << 20).value();
  const std::string preprocessing = ReadFile("docs/preprocessing.md", 1 << 20).value();
  for (const models::Family& family : models::Families()) {
    std::map<std::string_view, std::vector<std::string_view>> sizes;
    for (const models::Family::Size& size : family.sizes)
      sizes[NameOf(size.task)].push_back(size.name);
    for (const auto& [task, names] : sizes) {
      const auto real = kPublished.find(absl::StrCat(family.name, " ", task));
      const std::string row =
          absl::StrCat("| `", family.name, "` | ", task, " | ", absl::StrJoin(names, ", "), " | ",
                       real == kPublished.end() ? "" : real->second, " | ");
      EXPECT_TRUE(page.find(row) != page.npos) << "docs/models.md needs a row that starts " << row;
    }
    EXPECT_THAT(preprocessing, HasSubstr(absl::StrCat("`", family.name, "`")));
  }
}

// What timm and transformers give for the sample photo.
TEST(Hub, ClassifiersGiveTheirOwnLibrarysTopFive) {
  if (!std::getenv("LIBREYOLO_TEST_HUB")) GTEST_SKIP() << "LIBREYOLO_TEST_HUB is not set";
  std::filesystem::current_path(NewTempDir());
  const struct {
    const char* name;
    std::vector<int> ids;
    double first;
  } kModels[] = {{"hf://timm/resnet18.a1_in1k", {967, 925, 968, 868, 960}, 0.9984},
                 {"hf://microsoft/resnet-50", {967, 968, 925, 868, 960}, 0.9996},
                 {"hf://google/vit-base-patch16-224", {967, 968, 504, 550, 423}, 0.9939}};
  for (const auto& [name, ids, first] : kModels) {
    SCOPED_TRACE(name);
    ASSERT_OK_AND_ASSIGN(const Model model, Model::Load(name));
    ASSERT_OK_AND_ASSIGN(const Results results,
                         model.Predict(DecodeImage(SampleImageFile()).value()));
    EXPECT_EQ(Likeliest(results.probabilities, 5), ids);
    EXPECT_NEAR(results.probabilities[ids[0]], first, 1e-4);
    EXPECT_THAT(model.info().names[ids[0]], HasSubstr("espresso"));
  }
}

}  // namespace

}  // namespace libreyolo
