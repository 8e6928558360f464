// A program written against the C API of version 0.1.0. It runs among that version's stored files.
// It declares the option structs as they were then, so it stands for a binary that was built then.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libreyolo/c_api.h"

#define REQUIRE(condition)                                                       \
  do {                                                                           \
    if (!(condition)) {                                                          \
      fprintf(stderr, "No longer true: %s (%s)\n", #condition, ly_last_error()); \
      exit(1);                                                                   \
    }                                                                            \
  } while (0)

struct old_load_options {
  size_t size;
  int32_t threads, half;
  const char* task;
};

struct old_predict_options {
  size_t size;
  double conf, iou;
  int32_t max_det, agnostic_nms, height, width;
  const int32_t* classes;
  size_t class_count;
  double crop_pct;
  int32_t tile;
  const ly_detection* regions;
  size_t region_count;
  const ly_prompt* prompts;
  size_t prompt_count;
  double text_threshold;
  int32_t multimask, multi_label;
};

static const struct old_load_options kLoad = {sizeof kLoad, 1, 0, NULL};
static const struct old_predict_options kPredict = {
    .size = sizeof kPredict, .iou = 0.45, .max_det = 3, .text_threshold = 0.25};
static const uint8_t kPixels[8 * 8 * 3] = {255};

static void check_detections(const ly_results* results) {
  size_t count = 1;
  REQUIRE(ly_results_count(results) == 3 && strncmp(ly_results_name(results, 0), "class_", 6) == 0);
  const ly_detection* first = ly_results_detection(results, 0);
  REQUIRE(first->x2 > first->x1 &&
          first->confidence >= ly_results_detection(results, 1)->confidence);
  REQUIRE(ly_results_image_width(results) == 220 && ly_results_image_height(results) == 150);
  REQUIRE(!ly_results_mask(results, 0, &count) && !ly_results_keypoints(results, 0, &count));
  REQUIRE(!ly_results_rotated_box(results, 0) && !ly_results_gaze(results, 0) &&
          !ly_results_map(results));
  REQUIRE(!ly_results_probabilities(results, &count) && !ly_results_text_lines(results, &count));
  REQUIRE(!ly_results_segments(results, &count) && !ly_results_embedding(results, &count) &&
          count == 0);
}

static void check_refusals(const ly_model* model) {
  const char* const names[] = {"cat"};
  ly_model* other = NULL;
  ly_results* results = NULL;
  ly_encoded_image* encoded = NULL;
  REQUIRE(ly_model_load("absent/model.pt", NULL, &other) == 2);
  REQUIRE(ly_model_load_from_memory("junk", 4, NULL, &other) == 1);
  REQUIRE(ly_model_with_classes(model, names, 1, &other) == 1 && !other);
  REQUIRE(ly_embed_text(model, "cat", &results) == 1);
  REQUIRE(ly_encode_pixels(model, kPixels, 8, 8, LY_RGB, 0, &encoded) == 1);
  REQUIRE(ly_predict_encoded(encoded, NULL, &results) == 1 && !results);
  ly_encoded_image_free(encoded);
}

int main(void) {
  const ly_predict_options* options = (const ly_predict_options*)&kPredict;
  ly_model* model = NULL;
  ly_results* results = NULL;
  size_t count = 0;
  ly_set_warning_handler(NULL, NULL);
  REQUIRE(strlen(ly_version()) > 0);
  REQUIRE(ly_model_load("./float.pt", (const ly_load_options*)&kLoad, &model) == 0);
  REQUIRE(strcmp(ly_model_family(model), "yolox") == 0 && strcmp(ly_model_size(model), "n") == 0);
  REQUIRE(strcmp(ly_model_task(model), "detect") == 0 && ly_model_class_count(model) == 5);
  REQUIRE(strcmp(ly_model_class_name(model, 0), "class_0") == 0);
  REQUIRE(ly_predict_file(model, "images/a.png", options, &results) == 0);
  check_detections(results);
  ly_results_free(results);
  check_refusals(model);
  ly_model_free(model);

  REQUIRE(ly_model_load("./points.onnx", NULL, &model) == 0);
  REQUIRE(ly_predict_pixels(model, kPixels, 8, 8, LY_BGR, 0, options, &results) == 0);
  const ly_point* points = ly_results_points(results, &count);
  REQUIRE(count > 0 && points[0].x >= 0 && points[0].x <= 8 && points[0].confidence > 0);
  ly_results_free(results);
  ly_model_free(model);
  return 0;
}
