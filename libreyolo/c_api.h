// LibreYOLO for C, and for any language that can call C. Link libreyolo.so.
//
// No function throws or aborts on bad input. One that fails returns its cause, sets its handle to
// NULL, and leaves a message for ly_last_error. Text is UTF-8. Any number of threads may share a
// model.
//
// The caller owns each handle that a function creates, and frees it with its _free function, which
// accepts NULL. A pointer that an accessor returns belongs to the handle, and lives as long as it.
//
// Start options from their _INIT macro, which records the size of the struct. Later versions only
// add fields at the end, so a program keeps working with them. NULL stands for the defaults.
#ifndef LIBREYOLO_C_API_H_
#define LIBREYOLO_C_API_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum ly_status {
  LY_OK = 0,
  LY_INVALID_ARGUMENT = 1,  // Also a file that is damaged, or not what it should be.
  LY_NOT_FOUND = 2,
  LY_UNSUPPORTED = 3,
  LY_UNAVAILABLE = 4,  // A download, a device or an optional library.
  LY_OUT_OF_RESOURCES = 5,
  LY_FAILED = 6,
  LY_CANCELLED = 7
} ly_status;

typedef struct ly_model ly_model;
typedef struct ly_results ly_results;
typedef struct ly_encoded_image ly_encoded_image;
typedef struct ly_canceller ly_canceller;
typedef struct ly_tracker ly_tracker;
typedef struct ly_tracks ly_tracks;
typedef struct ly_counter ly_counter;
typedef struct ly_network ly_network;
typedef struct ly_tensors ly_tensors;

// Shows mobilesam one object, in pixels. Points are pairs of x and y.
typedef struct ly_prompt {
  const float *inside, *outside;
  size_t inside_count, outside_count;
  const float* box;  // x1, y1, x2, y2, or NULL.
} ly_prompt;

typedef struct ly_load_options {
  size_t size;
  int32_t threads;   // 0 for every core.
  int32_t half;      // Whether to multiply in bfloat16, where that is faster.
  const char* task;  // Overrides the file's task, as "embed" does. May be NULL.
  // "auto" if NULL, "cpu", "cuda" or "cuda:N". A GPU needs a program that is built with Bazel and
  // calls EnableTorch; libreyolo.so has none.
  const char* device;
  // The rest is for ONNX files, and each may be NULL. docs/onnx.md describes the values.
  const char* backend;  // "cpu" or "onnxruntime".
  const char *layout, *fit, *channels, *normalize;
  const char* const* class_names;
  size_t class_count;
} ly_load_options;
#define LY_LOAD_OPTIONS_INIT \
  {sizeof(ly_load_options), 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0}

typedef struct ly_predict_options {
  size_t size;
  double conf, iou;
  int32_t max_det, agnostic_nms;
  int32_t height, width;   // The network's input size; 0 uses the checkpoint's.
  const int32_t* classes;  // The ids to keep; all if there are none.
  size_t class_count;
  double crop_pct;  // A classifier's centre crop; 0 uses the model's own.
  int32_t tile;     // A restorer's tile size; 0 tiles only large images.
  // Where a model of one person or face looks; the whole image if NULL.
  const struct ly_detection* regions;
  size_t region_count;
  const ly_prompt* prompts;  // Without any, mobilesam outlines what it finds at a grid of points.
  size_t prompt_count;
  double text_threshold;  // grounding_dino names a box after the words that score above this.
  int32_t multimask, multi_label;
  const ly_canceller* canceller;  // May be NULL. It must outlive the call.
} ly_predict_options;
#define LY_PREDICT_OPTIONS_INIT \
  {sizeof(ly_predict_options),  \
   0.25,                        \
   0.45,                        \
   300,                         \
   0,                           \
   0,                           \
   0,                           \
   NULL,                        \
   0,                           \
   0,                           \
   0,                           \
   NULL,                        \
   0,                           \
   NULL,                        \
   0,                           \
   0.25,                        \
   0,                           \
   0,                           \
   NULL}

// One byte for each channel.
enum { LY_RGB, LY_BGR, LY_GREY, LY_GREY_ALPHA, LY_RGBA, LY_BGRA };
// A plane of brightness with colour at half its size, in BT.601's limited range; or an image file.
enum { LY_NV12 = 16, LY_I420, LY_FILE_BYTES };

typedef struct ly_image {
  const uint8_t* data;
  int32_t width, height, format;  // LY_FILE_BYTES needs no size.
  ptrdiff_t row_bytes;            // 0 if rows have no padding. For LY_FILE_BYTES, all its bytes.
  // The planes of colour, if they do not follow the first: UV of LY_NV12, or U and V of LY_I420.
  const uint8_t* chroma[2];
  ptrdiff_t chroma_row_bytes;
} ly_image;

// Milliseconds. The images of a batch share its time equally.
typedef struct ly_speed {
  double preprocess_ms, forward_ms, postprocess_ms;
} ly_speed;

// Corners are in pixels of the upright image.
typedef struct ly_detection {
  float x1, y1, x2, y2, confidence;
  int32_t class_id;
} ly_detection;

typedef struct ly_keypoint {
  float x, y, confidence;
} ly_keypoint;
// Around its centre, turned from the x axis towards the y axis by `angle` radians.
typedef struct ly_rotated_box {
  float x, y, width, height, angle;
} ly_rotated_box;
typedef struct ly_gaze {
  float pitch, yaw;
} ly_gaze;
typedef struct ly_point {
  float x, y, confidence;
  int32_t class_id;
} ly_point;
typedef struct ly_text_line {
  double corners[4][2];  // x and y, clockwise from the top left.
  const char* text;
  float confidence, region_confidence;
} ly_text_line;
typedef struct ly_segment {
  int32_t id, class_id;
  float confidence;
  int32_t is_thing;
} ly_segment;

// [height][width][channels]. The task decides which one of the pointers is not NULL.
typedef struct ly_map {
  int32_t height, width, channels;
  const float* values;     // depth, normal, matte, edge
  const int32_t* classes;  // semantic; for panoptic, the segments' ids and 0 for none
  const uint8_t* rgb;      // restore
} ly_map;

// The library's version, such as "0.1.0", in static storage.
const char* ly_version(void);

// The message of this thread's last failure. It is valid until the thread's next failure.
const char* ly_last_error(void);

// Sends the warnings of the process to `handler`. NULL restores standard error.
void ly_set_warning_handler(void (*handler)(const char* message, void* context), void* context);

// Takes a path, or a name such as "LibreYOLO9t.pt", which is downloaded to weights/ if need be.
ly_status ly_model_load(const char* path_or_name, const ly_load_options* options, ly_model** model);
// Loads a checkpoint from a file's content. It keeps no reference to the bytes.
ly_status ly_model_load_from_memory(const void* bytes, size_t count, const ly_load_options* options,
                                    ly_model** model);
// Creates an open-vocabulary model that looks for these classes. Free both models.
ly_status ly_model_with_classes(const ly_model* model, const char* const* names, size_t count,
                                ly_model** prompted_model);
void ly_model_free(ly_model* model);

// The text lives as long as the model. Given NULL, these return NULL or 0.
const char* ly_model_family(const ly_model* model);
const char* ly_model_size(const ly_model* model);
const char* ly_model_task(const ly_model* model);
const char* ly_model_device(const ly_model* model);
int32_t ly_model_class_count(const ly_model* model);
const char* ly_model_class_name(const ly_model* model, int32_t class_id);

// Predicts on a JPEG, PNG, WebP, BMP or TIFF file.
ly_status ly_predict_file(const ly_model* model, const char* path,
                          const ly_predict_options* options, ly_results** results);
// Predicts on pixels in memory, whose rows go from the top down. `row_bytes` is 0 if they have no
// padding.
ly_status ly_predict_pixels(const ly_model* model, const uint8_t* pixels, int32_t width,
                            int32_t height, int32_t format, ptrdiff_t row_bytes,
                            const ly_predict_options* options, ly_results** results);
// Predicts on the content of an image file.
ly_status ly_predict_bytes(const ly_model* model, const void* bytes, size_t count,
                           const ly_predict_options* options, ly_results** results);
// Fills `results` with a handle for each image, or with NULL for all if one fails. It is faster
// than a call for each, because each thread takes an image.
ly_status ly_predict_batch(const ly_model* model, const ly_image* images, size_t count,
                           const ly_predict_options* options, ly_results** results);
// Embeds a text. The results hold only an embedding.
ly_status ly_embed_text(const ly_model* model, const char* text, ly_results** results);
// Runs the image encoder once, for any number of ly_predict_encoded calls. The encoded image may
// outlive its model and its pixels.
ly_status ly_encode_pixels(const ly_model* model, const uint8_t* pixels, int32_t width,
                           int32_t height, int32_t format, ptrdiff_t row_bytes,
                           ly_encoded_image** image);
ly_status ly_predict_encoded(const ly_encoded_image* image, const ly_predict_options* options,
                             ly_results** results);
void ly_encoded_image_free(ly_encoded_image* image);
void ly_results_free(ly_results* results);

// Once any thread has called ly_cancel, the predictions that have this canceller in their options,
// running or later, fail with LY_CANCELLED.
ly_status ly_canceller_create(ly_canceller** canceller);
void ly_cancel(ly_canceller* canceller);
void ly_canceller_free(ly_canceller* canceller);

// Results may outlive their model. Detections are one array, most confident first; past the last is
// NULL.
size_t ly_results_count(const ly_results* results);
const ly_detection* ly_results_detection(const ly_results* results, size_t index);
const char* ly_results_name(const ly_results* results, size_t index);
int32_t ly_results_image_width(const ly_results* results);
int32_t ly_results_image_height(const ly_results* results);
const ly_speed* ly_results_speed(const ly_results* results);

// What other tasks add. Each gives NULL, and a count of 0, where there is none.
// These describe the detection at `index`. A mask is run-length encoded: it is the lengths of
// alternating runs outside and inside, column by column.
const uint32_t* ly_results_mask(const ly_results* results, size_t index, size_t* count);
const ly_keypoint* ly_results_keypoints(const ly_results* results, size_t index, size_t* count);
const ly_rotated_box* ly_results_rotated_box(const ly_results* results, size_t index);
const ly_gaze* ly_results_gaze(const ly_results* results, size_t index);
// These describe the whole image. Probabilities are indexed by class id.
const float* ly_results_probabilities(const ly_results* results, size_t* count);
const ly_point* ly_results_points(const ly_results* results, size_t* count);
const ly_text_line* ly_results_text_lines(const ly_results* results, size_t* count);
const ly_segment* ly_results_segments(const ly_results* results, size_t* count);
const float* ly_results_embedding(const ly_results* results, size_t* count);
const ly_map* ly_results_map(const ly_results* results);

// Tracking and counting, which libreyolo/tracker.h and counter.h describe. Use a tracker and a
// counter for each stream, from one thread at a time.

// A number or a flag of TrackerOptions, such as {"track_buffer", 60} or {"step_seconds", 0.1}.
typedef struct ly_setting {
  const char* name;
  double value;
} ly_setting;

typedef struct ly_track {
  int64_t id;
  ly_detection detection;
  int32_t index;        // That detection's index in its frame.
  int32_t track_class;  // By a vote over its life.
  int64_t age, sightings;
  double first_seconds, last_seconds;
} ly_track;

// `algorithm` is "bytetrack" if NULL, "botsort" or "ocsort".
ly_status ly_tracker_create(const char* algorithm, const ly_setting* settings, size_t count,
                            ly_tracker** tracker);
// Takes each frame, even if it has no detections. `seconds` is NAN if one step has passed. `frame`
// may be NULL, and then BoT-SORT takes the camera to stand still.
ly_status ly_tracker_update(ly_tracker* tracker, const ly_detection* detections, size_t count,
                            double seconds, const ly_image* frame, ly_tracks** tracks);
ly_status ly_tracker_end_all(ly_tracker* tracker, ly_tracks** tracks);
void ly_tracker_free(ly_tracker* tracker);
const ly_track* ly_tracks_visible(const ly_tracks* tracks, size_t* count);
const ly_track* ly_tracks_ended(const ly_tracks* tracks, size_t* count);
void ly_tracks_free(ly_tracks* tracks);

// A line of two points or a zone of more: pairs of x and y, in pixels or all as fractions.
typedef struct ly_region {
  const double* points;
  size_t point_count;
} ly_region;

enum { LY_FORWARD, LY_BACKWARD, LY_ENTER, LY_LEAVE };
typedef struct ly_event {
  int32_t kind, region;
  int64_t track_id;
  int32_t class_id;
  double dwell_seconds;  // For LY_LEAVE.
} ly_event;

typedef struct ly_tally {
  int64_t forward, backward, entered, occupancy;
  double dwell_seconds, longest_dwell_seconds;
} ly_tally;

ly_status ly_counter_create(const ly_region* regions, size_t count, ly_counter** counter);
// Takes each of the tracker's updates, with the size of its frame.
ly_status ly_counter_update(ly_counter* counter, const ly_tracks* tracks, int32_t width,
                            int32_t height);
// The events of the latest update, which are valid until the next.
const ly_event* ly_counter_events(const ly_counter* counter, size_t* count);
// The totals of a region for one class, or for all if `class_id` is -1.
ly_tally ly_counter_tally(const ly_counter* counter, size_t region, int32_t class_id);
void ly_counter_free(ly_counter* counter);

// A dense row-major array.
typedef struct ly_tensor {
  const char* name;  // Ignored in an input, since those go by their order.
  const char* type;  // As NumPy names it: "float32", "int64" and so on.
  const int64_t* shape;
  size_t rank;
  const void* data;
} ly_tensor;

// Opens any ONNX file, to run it on tensors. Any number of threads may share it.
ly_status ly_network_load(const char* path, const ly_load_options* options, ly_network** network);
// What the file declares. They have no data, and a free axis is -1.
const ly_tensor* ly_network_inputs(const ly_network* network, size_t* count);
// "cpu", or "onnxruntime" if that was asked for or had to stand in.
const char* ly_network_backend(const ly_network* network);
ly_status ly_network_run(const ly_network* network, const ly_tensor* inputs, size_t count,
                         ly_tensors** outputs);
void ly_network_free(ly_network* network);
const ly_tensor* ly_tensors_list(const ly_tensors* tensors, size_t* count);
void ly_tensors_free(ly_tensors* tensors);

#ifdef __cplusplus
}
#endif

#endif  // LIBREYOLO_C_API_H_
