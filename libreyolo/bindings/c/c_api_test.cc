#include "libreyolo/c_api.h"

#include <cmath>
#include <thread>
#include "libreyolo/base/files.h"
#include "libreyolo/export.h"
#include "libreyolo/image/encode.h"
#include "libreyolo/image/yuv.h"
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

TEST(CApi, RunsAnOnnxFileAsOnnxRuntimeDoes) {
  const Model model = Model::Load(WriteTemporary(SeededCheckpoint())).value();
  ASSERT_OK_AND_ASSIGN(const Exported file, Export(model, {.out = NewTempDir()}));
  std::vector<float> pixels(ElementCount(file.input_shape));
  for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = static_cast<float>(i % 251);
  std::vector<std::vector<float>> outputs;
  for (const char* backend : {"cpu", "onnxruntime"}) {
    ly_load_options options = LY_LOAD_OPTIONS_INIT;
    options.backend = backend;
    ly_network* network = nullptr;
    ASSERT_EQ(ly_network_load(file.path.c_str(), &options, &network), LY_OK);
    EXPECT_EQ(ly_network_inputs(network, nullptr)->shape[0], -1);
    ly_tensor input = {nullptr, "int32", file.input_shape.data(), 4, pixels.data()};
    ly_tensors* tensors = nullptr;
    EXPECT_EQ(ly_network_run(network, &input, 1, &tensors), LY_INVALID_ARGUMENT);
    input.type = "float32";
    ASSERT_EQ(ly_network_run(network, &input, 1, &tensors), LY_OK);
    EXPECT_STREQ(ly_network_backend(network), backend);
    ly_network_free(network);
    const ly_tensor& output = *ly_tensors_list(tensors, nullptr);
    EXPECT_STREQ(output.name, "output");
    const auto* values = static_cast<const float*>(output.data);
    outputs.emplace_back(values, values + ElementCount({output.shape, output.rank}));
    ly_tensors_free(tensors);
  }
  EXPECT_THAT(outputs[0], ::testing::Pointwise(::testing::FloatNear(0.01f), outputs[1]));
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

TEST(CApi, ABatchTakesEveryKindOfImage) {
  const std::filesystem::path file = WriteTemporary(SeededCheckpoint());
  const Image rgb = SeededImage({50, 70});
  const std::string png = *EncodeImage(rgb, ImageFormat::kPng);
  const uint8_t *yuv = rgb.row(0), *apart = rgb.row(30);  // Any bytes are a frame.
  YuvView in_two = YuvView::Nv12(yuv, 70, 50);
  in_two.u = apart;
  in_two.v = apart + 1;
  const ly_image images[] = {
      {rgb.row(0), 70, 50, LY_RGB},
      {reinterpret_cast<const uint8_t*>(png.data()), 0, 0, LY_FILE_BYTES, std::ssize(png)},
      {yuv, 70, 50, LY_I420},
      {yuv, 70, 50, LY_NV12, 0, {apart}}};
  const Image meant[] = {Image::CopyOf(rgb), Image::CopyOf(rgb), *ToRgb(YuvView::I420(yuv, 70, 50)),
                         *ToRgb(in_two)};
  ly_model* model = nullptr;
  ly_load_options load = LY_LOAD_OPTIONS_INIT;
  load.device = "cuda:99";
  EXPECT_NE(ly_model_load(file.c_str(), &load, &model), LY_OK);
  load.device = "cpu";
  ASSERT_EQ(ly_model_load(file.c_str(), &load, &model), LY_OK);
  EXPECT_STREQ(ly_model_device(model), "cpu");
  ly_predict_options options = LY_PREDICT_OPTIONS_INIT;
  options.conf = 0;
  ly_results* results[4];
  ASSERT_EQ(ly_predict_batch(model, images, 4, &options, results), LY_OK);
  for (int i = 0; i < 4; ++i) {
    EXPECT_EQ(ly_results_detection(results[i], 0)->confidence,
              Model::Load(file)->Predict(meant[i], {.conf = 0})->detections.at(0).confidence);
    EXPECT_GT(ly_results_speed(results[i])->forward_ms, 0);
    ly_results_free(results[i]);
  }
  EXPECT_EQ(ly_predict_bytes(model, png.data(), 40, nullptr, results), LY_INVALID_ARGUMENT);
  const ly_image one_bad[] = {images[0], {yuv, 70, 50, LY_NV12, 5}};
  EXPECT_EQ(ly_predict_batch(model, one_bad, 2, nullptr, results), LY_INVALID_ARGUMENT);
  EXPECT_THAT(ly_last_error(), HasSubstr("image 1"));
  EXPECT_EQ(results[0], nullptr);
  ly_model_free(model);
}

TEST(CApi, AnotherThreadCancelsAndTheModelGoesOn) {
  ly_model* model = nullptr;
  ASSERT_EQ(ly_model_load(WriteTemporary(SeededCheckpoint()).c_str(), nullptr, &model), LY_OK);
  ly_canceller* canceller = nullptr;
  ASSERT_EQ(ly_canceller_create(&canceller), LY_OK);
  ly_predict_options options = LY_PREDICT_OPTIONS_INIT;
  options.canceller = canceller;
  const uint8_t pixel[3] = {};
  const std::vector<ly_image> images(100'000, {pixel, 1, 1, LY_RGB});
  std::vector<ly_results*> results(images.size());
  {
    const std::jthread other([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      ly_cancel(canceller);
    });
    EXPECT_EQ(ly_predict_batch(model, images.data(), images.size(), &options, results.data()),
              LY_CANCELLED);
  }
  EXPECT_EQ(ly_predict_batch(model, images.data(), 1, nullptr, results.data()), LY_OK);
  ly_results_free(results[0]);
  ly_canceller_free(canceller);
  ly_model_free(model);
}

TEST(CApi, TracksAndCounts) {
  ly_tracker* tracker = nullptr;
  for (const ly_setting bad : {ly_setting{"buffer", 1},
                               {"min_hits", 1.5},
                               {"use_byte", 2},
                               {"inertia", NAN},
                               {"tracker", 1}})
    EXPECT_EQ(ly_tracker_create(nullptr, &bad, 1, &tracker), LY_INVALID_ARGUMENT) << bad.name;
  const ly_setting settings[] = {{"step_seconds", 0.5}, {"min_hits", 0}};
  ASSERT_EQ(ly_tracker_create("ocsort", settings, 2, &tracker), LY_OK);
  const double line[] = {0, 0.5, 1, 0.5}, zone[] = {0, 0, 200, 0, 200, 200, 0, 200};
  const ly_region regions[] = {{line, 2}, {zone, 4}};
  ly_counter* counter = nullptr;
  ASSERT_EQ(ly_counter_create(regions, 2, &counter), LY_OK);
  ly_tracks* tracks = nullptr;
  size_t count = 0;
  for (int frame = 0; frame <= 10; ++frame) {
    const ly_detection seen[] = {{}, {50, 40 + 9.0f * frame, 90, 80 + 9.0f * frame, 0.9f, 3}};
    ASSERT_EQ(ly_tracker_update(tracker, seen, 2, NAN, nullptr, &tracks), LY_OK);
    const ly_track track = *ly_tracks_visible(tracks, &count);
    EXPECT_THAT((std::vector<double>{1.0 * track.id, 1.0 * track.index, 1.0 * track.track_class,
                                     1.0 * track.age, track.last_seconds, track.detection.y1}),
                ::testing::ElementsAre(1, 1, 3, frame, frame * 0.5, seen[1].y1));
    ASSERT_EQ(ly_counter_update(counter, tracks, 200, 200), LY_OK);
    ly_tracks_free(tracks);
  }
  ASSERT_EQ(ly_tracker_end_all(tracker, &tracks), LY_OK);
  EXPECT_EQ(ly_tracks_ended(tracks, &count)->sightings, 11);
  ASSERT_EQ(ly_counter_update(counter, tracks, 200, 200), LY_OK);
  const ly_event left = *ly_counter_events(counter, &count);
  EXPECT_THAT((std::vector<double>{1.0 * left.kind, 1.0 * left.region, 1.0 * left.class_id,
                                   left.dwell_seconds}),
              ::testing::ElementsAre(int{LY_LEAVE}, 1, 3, 5));
  EXPECT_EQ(ly_counter_tally(counter, 0, -1).forward, 1);
  EXPECT_EQ(ly_counter_tally(counter, 0, 3).forward, 1);
  EXPECT_EQ(ly_counter_tally(counter, 0, 2).forward, 0);
  ly_tracks_free(tracks);
  ly_counter_free(counter);
  ly_tracker_free(tracker);
}

}  // namespace
}  // namespace libreyolo
