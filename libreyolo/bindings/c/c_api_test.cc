#include "libreyolo/c_api.h"

#include "libreyolo/base/files.h"
#include "libreyolo/model.h"
#include "libreyolo/testing/seeded_model.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

using ::testing::HasSubstr;

TEST(CApi, GivesTheResultsOfTheLibrary) {
  const std::filesystem::path file = WriteTemporary(SeededCheckpoint());
  const Image image = SeededImage({50, 70});
  const int32_t wanted =
      Model::Load(file)->Predict(image, {.conf = 0.01})->detections.at(0).class_id;
  const Results want = *Model::Load(file)->Predict(image, {.conf = 0.01, .classes = {wanted}});
  const std::string bytes = *ReadFile(file, 1 << 26);
  ly_model* model = nullptr;
  ASSERT_EQ(ly_model_load_from_memory(bytes.data(), bytes.size(), nullptr, &model), LY_OK);
  EXPECT_STREQ(ly_model_family(model), "yolox");
  EXPECT_STREQ(ly_model_class_name(model, 2), "class_2");
  EXPECT_EQ(ly_model_class_name(model, 3), nullptr);
  ly_predict_options options = LY_PREDICT_OPTIONS_INIT;
  options.conf = 0.01;
  options.classes = &wanted;
  options.class_count = 1;
  ly_results* results = nullptr;
  ASSERT_EQ(ly_predict_pixels(model, image.row(0), 70, 50, LY_RGB, 0, &options, &results), LY_OK);
  ly_model_free(model);
  ASSERT_EQ(ly_results_count(results), want.detections.size());
  EXPECT_EQ(ly_results_detection(results, 0)->y2, want.detections.at(0).box.y2);
  EXPECT_EQ(ly_results_name(results, 0), "class_" + std::to_string(wanted));
  EXPECT_EQ(ly_results_detection(results, want.detections.size()), nullptr);
  EXPECT_EQ(ly_results_image_width(results), 70);
  ly_results_free(results);
}

TEST(CApi, AnswersBadInputWithACauseAndAMessage) {
  ly_model* model = nullptr;
  EXPECT_EQ(ly_model_load("./absent.pt", nullptr, &model), LY_NOT_FOUND);
  EXPECT_THAT(ly_last_error(), HasSubstr("absent.pt"));
  EXPECT_EQ(ly_model_load(nullptr, nullptr, &model), LY_INVALID_ARGUMENT);
  ASSERT_EQ(ly_model_load(WriteTemporary(SeededCheckpoint()).c_str(), nullptr, &model), LY_OK);
  const uint8_t pixel[3] = {};
  ly_results* results = nullptr;
  EXPECT_EQ(ly_predict_pixels(model, pixel, 1, 1, 99, 0, nullptr, &results), LY_INVALID_ARGUMENT);
  EXPECT_EQ(ly_predict_file(nullptr, "a.jpg", nullptr, &results), LY_INVALID_ARGUMENT);
  ly_predict_options options = {};
  EXPECT_EQ(ly_predict_pixels(model, pixel, 1, 1, LY_RGB, 0, &options, &results),
            LY_INVALID_ARGUMENT);
  EXPECT_THAT(ly_last_error(), HasSubstr("_INIT"));
  EXPECT_EQ(results, nullptr);
  options.size =
      offsetof(ly_predict_options, max_det);  // An older program's, whose max_det of 0 is not read.
  EXPECT_EQ(ly_predict_pixels(model, pixel, 1, 1, LY_RGB, 0, &options, &results), LY_OK);
  ly_results_free(results);
  ly_model_free(model);
}

}  // namespace
}  // namespace libreyolo
