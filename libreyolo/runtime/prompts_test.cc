// What users may ask of the models that take a prompt. tools/parity compares them with Python.
#include <nlohmann/json.hpp>

#include "libreyolo/base/files.h"
#include "libreyolo/c_api.h"
#include "libreyolo/checkpoint/fuzz/samples.h"
#include "libreyolo/model.h"
#include "libreyolo/models/families.h"
#include "libreyolo/testing/seeded_model.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

Checkpoint Small(std::string_view name) {
  const auto& family = *std::ranges::find(models::Families(), name, &models::Family::name);
  return SeededCheckpoint(Shortened(SmallModel(family, family.sizes[0], 3, 256)));
}

std::vector<float> ScoresOf(const Results& results) {
  std::vector<float> scores = results.probabilities;
  for (const Detection& found : results.detections) scores.push_back(found.confidence);
  return scores;
}

const Image kImage = SeededImage({60, 90});
const PredictOptions kBestThree = {.conf = 0, .max_det = 3, .text_threshold = 0.6};

class ReadsText : public ::testing::TestWithParam<const char*> {
 protected:
  ~ReadsText() override { fs::remove_all(path_.parent_path()); }

  const fs::path path_ = WriteTemporary(Small(GetParam()));
};

TEST_P(ReadsText, InAnyScriptAndOnce) {
  const CapturedWarnings quiet;
  ASSERT_OK_AND_ASSIGN(const Model model, Model::Load(path_));
  ASSERT_OK_AND_ASSIGN(const Model prompted_model, model.WithClasses({"猫", "ох", "hat"}));
  EXPECT_THAT(prompted_model.info().names, ElementsAre("猫", "ох", "hat"));
  EXPECT_EQ(model.info().names[0], "class_0");
  ASSERT_OK_AND_ASSIGN(const Results first, prompted_model.Predict(kImage, kBestThree));
  EXPECT_FALSE(ScoresOf(first).empty());

  // The weights of the text network stay in the file, so only a new prompt misses them.
  fs::resize_file(path_, 10);
  EXPECT_EQ(ScoresOf(prompted_model.Predict(kImage, kBestThree).value()), ScoresOf(first));
  EXPECT_THAT(model.WithClasses({"cat"}), FailsWith("overwritten while in use"));
}

TEST_P(ReadsText, AndSaysWhatIsWrongWithAPrompt) {
  ASSERT_OK_AND_ASSIGN(const Model model, Model::Load(path_));
  std::string many_words;
  for (int i = 0; i < 300; ++i) many_words += "q ";
  EXPECT_THAT(model.WithClasses({}), FailsWith("the prompt is empty"));
  EXPECT_THAT(model.WithClasses({"cat", "\u3000"}), FailsWith("class 2 of the prompt is empty"));
  EXPECT_THAT(model.WithClasses({many_words}), FailsWith("tokens, and this model reads"));
  EXPECT_THAT(model.WithClasses({std::string(1 << 20, 'a')}), FailsWith("too long"));
  EXPECT_THAT(model.WithClasses({"caf\xE9"}), FailsWith("not UTF-8"));
  EXPECT_THAT(model.WithClasses({"cat"}, {"a photo"}), FailsWith("has no {}"));
  EXPECT_THAT(model.Encode(kImage).status(), FailsWith("Use mobilesam"));
}

INSTANTIATE_TEST_SUITE_P(, ReadsText,
                         ::testing::Values("owlv2", "grounding_dino", "ov_deim", "siglip2"));

TEST(Classes, OfOtherModelsAreFixed) {
  ASSERT_OK_AND_ASSIGN(const Model model, Model::Load(WriteTemporary(SeededCheckpoint())));
  EXPECT_THAT(model.WithClasses({"cat"}), FailsWith("are fixed"));
  EXPECT_THAT(model.EmbedText({"cat"}).status(), FailsWith("Use siglip2"));
  EXPECT_THAT(model.Predict(kImage, {.prompts = {{{{1, 1}}}}}), FailsWith("takes no points"));
}

TEST(Snapshot, LoadsFromShardsAndNamesWhatItLacks) {
  const Checkpoint checkpoint = Small("owlv2");
  const fs::path whole = WriteTemporary(checkpoint), folder = NewTempDir();
  nlohmann::json headers[2], index;
  std::string data[2];
  for (int i = 0; const auto& [name, tensor] : checkpoint.tensors) {
    i = 1 - i;
    const size_t start = data[i].size();
    data[i].append(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
    headers[i][name] = {
        {"dtype", "F32"}, {"shape", tensor.shape()}, {"data_offsets", {start, data[i].size()}}};
    index["weight_map"][name] = std::to_string(i) + ".safetensors";
  }
  const auto write_shard = [&](int i) {
    return WriteFile(folder / (std::to_string(i) + ".safetensors"),
                     samples::SafetensorsFile(headers[i].dump(), data[i]));
  };
  ASSERT_OK(WriteFile(folder / "config.json", R"({"model_type": "owlv2"})"));
  EXPECT_THAT(Model::Load(folder), FailsWith("incomplete: it lacks model.safetensors"));
  ASSERT_OK(WriteFile(folder / "model.safetensors.index.json", index.dump()));
  ASSERT_OK(write_shard(0));
  EXPECT_THAT(Model::Load(folder), FailsWith("incomplete: it lacks 1.safetensors"));
  ASSERT_OK(write_shard(1));
  EXPECT_THAT(Model::Load(folder), FailsWith("incomplete: it lacks merges.txt"));
  fs::copy(whole.parent_path() / "merges.txt", folder);
  const auto scores = [](const fs::path& path) {
    return ScoresOf(
        Model::Load(path).value().WithClasses({"cat"}).value().Predict(kImage, kBestThree).value());
  };
  EXPECT_EQ(scores(folder), scores(whole));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 5);  // No converted copy.
  fs::remove_all(folder);
  fs::remove_all(whole.parent_path());
}

TEST(MobileSam, AnswersManyPromptsOnOneEncoding) {
  const fs::path path = WriteTemporary(Small("mobilesam"));
  ASSERT_OK_AND_ASSIGN(const Model model, Model::Load(path));
  ASSERT_OK_AND_ASSIGN(const EncodedImage encoded, model.Encode(kImage));
  const auto ask = [&](const Prompt& prompt) {
    return encoded.Predict({.conf = 0, .prompts = {prompt}});
  };
  EXPECT_THAT(ask({}), FailsWith("a prompt is empty"));
  EXPECT_THAT(ask({{{10, 70}}}), FailsWith("(10, 70) is outside the image"));
  EXPECT_THAT(ask({.outside = {{NAN, 1}}}), FailsWith("is outside the image"));
  EXPECT_THAT(ask({.box = Box{9, 9, 2, 20}}), FailsWith("is empty"));
  EXPECT_THAT(ask({.box = Box{100, 0, 120, 20}}), FailsWith("is outside the image"));
  EXPECT_THAT(ask({std::vector<Point>(300)}), FailsWith("too long"));
  ASSERT_OK(ask({.box = Box{5, 5, 50, 50}}));
  ASSERT_OK_AND_ASSIGN(const Results again, ask({{{70, 10}}}));
  ASSERT_EQ(again.masks.size(), 1u);

  // From the start, and through the C API.
  ly_model* handle = nullptr;
  ASSERT_EQ(ly_model_load(path.c_str(), nullptr, &handle), LY_OK);
  const float point[] = {70, 10};
  const ly_prompt prompt = {.inside = point, .inside_count = 1};
  ly_predict_options options = LY_PREDICT_OPTIONS_INIT;
  options.conf = 0;
  options.prompts = &prompt;
  options.prompt_count = 1;
  ly_encoded_image* image = nullptr;
  ly_results* results[2] = {};
  ASSERT_EQ(ly_predict_pixels(handle, kImage.row(0), 90, 60, LY_RGB, 0, &options, results), LY_OK);
  ASSERT_EQ(ly_encode_pixels(handle, kImage.row(0), 90, 60, LY_RGB, 0, &image), LY_OK);
  ly_model_free(handle);
  ASSERT_EQ(ly_predict_encoded(image, &options, results + 1), LY_OK);
  ly_encoded_image_free(image);
  for (ly_results* one : results) {
    ASSERT_EQ(ly_results_count(one), 1u);
    EXPECT_EQ(ly_results_detection(one, 0)->confidence, again.detections[0].confidence);
    ly_results_free(one);
  }
}

TEST(CApi, TakesText) {
  const fs::path path = WriteTemporary(Small("siglip2"));
  ly_model *model = nullptr, *prompted_model = nullptr;
  ASSERT_EQ(ly_model_load(path.c_str(), nullptr, &model), LY_OK);
  const char* names[] = {"cat", "hat", nullptr};
  EXPECT_EQ(ly_model_with_classes(model, names, 3, &prompted_model), LY_INVALID_ARGUMENT);
  ASSERT_EQ(ly_model_with_classes(model, names, 2, &prompted_model), LY_OK);
  EXPECT_STREQ(ly_model_class_name(prompted_model, 1), "hat");
  ly_results* results = nullptr;
  EXPECT_EQ(ly_embed_text(model, "", &results), LY_INVALID_ARGUMENT);
  EXPECT_THAT(ly_last_error(), HasSubstr("is empty"));
  ASSERT_EQ(ly_embed_text(model, "cat", &results), LY_OK);
  size_t count = 0;
  const float* values = ly_results_embedding(results, &count);
  EXPECT_EQ(std::vector(values, values + count), Model::Load(path)->EmbedText({"cat"})->at(0));
  ly_results_free(results);
  ly_model_free(prompted_model);
  ly_model_free(model);
  fs::remove_all(path.parent_path());
}

}  // namespace
}  // namespace libreyolo
