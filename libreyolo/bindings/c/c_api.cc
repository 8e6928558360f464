#include "libreyolo/c_api.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>
#include <span>
#include <vector>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/version.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/bindings/c/calls.h"
#include "libreyolo/model.h"

struct ly_model {
  libreyolo::Model model;
};

struct ly_encoded_image {
  libreyolo::EncodedImage image;
};

struct ly_canceller {
  std::unique_ptr<std::atomic<bool>> cancelled = std::make_unique<std::atomic<bool>>();
};

struct ly_results {
  libreyolo::Results results;
  std::vector<ly_detection> detections;
  std::vector<ly_text_line> text_lines;
  std::vector<ly_segment> segments;
  ly_map map = {};
};

namespace libreyolo {
namespace {

template <class Load>
ly_status LoadWith(bool given, const ly_load_options* options, ly_model** model, Load load) {
  return Produce<ly_model>(given, model, [&]() -> absl::StatusOr<ly_model> {
    LY_ASSIGN_OR_RETURN(const LoadOptions read, LoadOptionsOf(options));
    LY_ASSIGN_OR_RETURN(Model loaded, load(read));
    return ly_model{std::move(loaded)};
  });
}

absl::StatusOr<Prompt> PromptOf(const ly_prompt& given) {
  if ((given.inside_count > 0 && !given.inside) || (given.outside_count > 0 && !given.outside))
    return Invalid("a prompt's points are NULL, but their count is not 0.");
  Prompt prompt;
  for (size_t i = 0; i < given.inside_count; ++i)
    prompt.inside.push_back({given.inside[2 * i], given.inside[2 * i + 1]});
  for (size_t i = 0; i < given.outside_count; ++i)
    prompt.outside.push_back({given.outside[2 * i], given.outside[2 * i + 1]});
  if (given.box) prompt.box = {given.box[0], given.box[1], given.box[2], given.box[3]};
  return prompt;
}

absl::StatusOr<PredictOptions> OptionsOf(const ly_predict_options* options) {
  LY_ASSIGN_OR_RETURN(const ly_predict_options read, Read(options, LY_PREDICT_OPTIONS_INIT));
  if (read.class_count > 0 && !read.classes)
    return Invalid("classes is NULL, but class_count is not 0.");
  PredictOptions all = {read.conf,    read.iou,
                        {},           {read.classes, read.classes + read.class_count},
                        read.max_det, read.agnostic_nms != 0};
  if (read.height != 0 || read.width != 0) all.imgsz = {read.height, read.width};
  all.crop_pct = read.crop_pct;
  all.tile = read.tile;
  if (read.regions) all.regions.emplace();
  for (const ly_detection& one : std::span(read.regions, read.regions ? read.region_count : 0))
    all.regions->push_back({{one.x1, one.y1, one.x2, one.y2}, one.confidence});
  if (read.prompt_count > 0 && !read.prompts)
    return Invalid("prompts is NULL, but prompt_count is not 0.");
  for (const ly_prompt& one : std::span(read.prompts, read.prompt_count)) {
    LY_ASSIGN_OR_RETURN(all.prompts.emplace_back(), PromptOf(one));
  }
  all.text_threshold = read.text_threshold;
  all.multimask = read.multimask != 0;
  all.multi_label = read.multi_label != 0;
  if (read.canceller) all.cancel = read.canceller->cancelled.get();
  return all;
}

ly_results HandleOf(Results results) {
  ly_results made = {std::move(results)};
  for (const Segment& one : made.results.segments)
    made.segments.push_back({one.id, one.class_id, one.confidence, one.is_thing});
  for (const auto& [box, confidence, id] : made.results.detections)
    made.detections.push_back({box.x1, box.y1, box.x2, box.y2, confidence, id});
  for (const TextLine& line : made.results.text_lines) {
    ly_text_line& copy = made.text_lines.emplace_back(
        ly_text_line{{}, line.text.c_str(), line.confidence, line.region_confidence});
    std::memcpy(copy.corners, line.corners.data(), sizeof copy.corners);
  }
  const auto offer = [&](const auto& map, auto& pointer) {
    if (map.empty()) return;
    made.map = {map.size.height, map.size.width, map.channels};
    pointer = map.values.data();
  };
  offer(made.results.map, made.map.values);
  offer(made.results.class_map, made.map.classes);
  offer(made.results.segment_map, made.map.classes);
  offer(made.results.restored, made.map.rgb);
  return made;
}

ly_status PredictWith(bool given, const ly_predict_options* options, ly_results** results,
                      absl::FunctionRef<absl::StatusOr<Results>(const PredictOptions&)> predict) {
  return Produce<ly_results>(given, results, [&]() -> absl::StatusOr<ly_results> {
    LY_ASSIGN_OR_RETURN(const PredictOptions all, OptionsOf(options));
    LY_ASSIGN_OR_RETURN(Results found, predict(all));
    return HandleOf(std::move(found));
  });
}

ly_status PredictOnImage(const ly_model* model, const ly_image& image,
                         const ly_predict_options* options, ly_results** results) {
  return PredictWith(model && image.data, options, results,
                     [&](const PredictOptions& all) -> absl::StatusOr<Results> {
                       Image storage;
                       LY_ASSIGN_OR_RETURN(const ImageView view, ViewOf(image, storage));
                       return model->model.Predict(view, all);
                     });
}

template <class Item>
const Item* ItemOf(const ly_results* results, std::vector<Item> Results::* list, size_t index) {
  return results && index < (results->results.*list).size() ? &(results->results.*list)[index]
                                                            : nullptr;
}

}  // namespace
}  // namespace libreyolo

using namespace libreyolo;

const char* ly_version() { return kVersion.data(); }

void ly_set_warning_handler(void (*handler)(const char*, void*), void* context) {
  const auto forward = [=](std::string_view message) {
    handler(std::string(message).c_str(), context);
  };
  SetWarningHandler(handler ? WarningHandler(forward) : nullptr);
}

ly_status ly_model_load(const char* path_or_name, const ly_load_options* options,
                        ly_model** model) {
  return LoadWith(path_or_name, options, model,
                  [&](const LoadOptions& read) { return Model::Load(path_or_name, read); });
}

ly_status ly_model_load_from_memory(const void* bytes, size_t count, const ly_load_options* options,
                                    ly_model** model) {
  return LoadWith(bytes, options, model, [&](const LoadOptions& read) {
    return Model::LoadFromMemory({static_cast<const std::byte*>(bytes), count}, read);
  });
}

void ly_model_free(ly_model* model) { delete model; }

const char* ly_model_family(const ly_model* model) {
  return model ? model->model.info().family.c_str() : nullptr;
}

const char* ly_model_size(const ly_model* model) {
  return model ? model->model.info().size.c_str() : nullptr;
}

const char* ly_model_task(const ly_model* model) {
  return model ? model->model.info().task.c_str() : nullptr;
}

const char* ly_model_device(const ly_model* model) {
  return model ? model->model.info().device.c_str() : nullptr;
}

int32_t ly_model_class_count(const ly_model* model) {
  return model ? static_cast<int32_t>(model->model.info().names.size()) : 0;
}

const char* ly_model_class_name(const ly_model* model, int32_t class_id) {
  return class_id >= 0 && class_id < ly_model_class_count(model)
             ? model->model.info().names[class_id].c_str()
             : nullptr;
}

ly_status ly_predict_file(const ly_model* model, const char* path,
                          const ly_predict_options* options, ly_results** results) {
  return PredictWith(path && model, options, results,
                     [&](const PredictOptions& all) { return model->model.Predict(path, all); });
}

ly_status ly_predict_pixels(const ly_model* model, const uint8_t* pixels, int32_t width,
                            int32_t height, int32_t format, ptrdiff_t row_bytes,
                            const ly_predict_options* options, ly_results** results) {
  return PredictOnImage(model, {pixels, width, height, format, row_bytes}, options, results);
}

ly_status ly_predict_bytes(const ly_model* model, const void* bytes, size_t count,
                           const ly_predict_options* options, ly_results** results) {
  return PredictOnImage(
      model,
      {static_cast<const uint8_t*>(bytes), 0, 0, LY_FILE_BYTES, static_cast<ptrdiff_t>(count)},
      options, results);
}

ly_status ly_predict_batch(const ly_model* model, const ly_image* images, size_t count,
                           const ly_predict_options* options, ly_results** results) {
  if (results) std::fill_n(results, count, nullptr);
  return Attempt(model && (count == 0 || (images && results)), [&]() -> absl::Status {
    LY_ASSIGN_OR_RETURN(const PredictOptions all, OptionsOf(options));
    std::vector<Image> storage(count);
    std::vector<ImageView> views(count);
    for (size_t i = 0; i < count; ++i) {
      LY_ASSIGN_OR_RETURN(views[i],
                          About(absl::StrCat("image ", i), ViewOf(images[i], storage[i])));
    }
    LY_ASSIGN_OR_RETURN(std::vector<Results> found, model->model.PredictBatch(views, all));
    std::vector<std::unique_ptr<ly_results>> handles(count);
    for (size_t i = 0; i < count; ++i)
      handles[i] = std::make_unique<ly_results>(HandleOf(std::move(found[i])));
    for (size_t i = 0; i < count; ++i) results[i] = handles[i].release();
    return absl::OkStatus();
  });
}

ly_status ly_canceller_create(ly_canceller** canceller) {
  return Produce<ly_canceller>(true, canceller,
                               [] { return absl::StatusOr<ly_canceller>(ly_canceller()); });
}

void ly_cancel(ly_canceller* canceller) {
  if (canceller) *canceller->cancelled = true;
}

void ly_canceller_free(ly_canceller* canceller) { delete canceller; }

ly_status ly_model_with_classes(const ly_model* model, const char* const* names, size_t count,
                                ly_model** prompted_model) {
  const bool given = model && names && std::count(names, names + count, nullptr) == 0;
  return Produce<ly_model>(given, prompted_model, [&]() -> absl::StatusOr<ly_model> {
    LY_ASSIGN_OR_RETURN(Model made, model->model.WithClasses({names, names + count}));
    return ly_model{std::move(made)};
  });
}

ly_status ly_embed_text(const ly_model* model, const char* text, ly_results** results) {
  return PredictWith(model && text, nullptr, results,
                     [&](const PredictOptions&) -> absl::StatusOr<Results> {
                       LY_ASSIGN_OR_RETURN(const auto vectors, model->model.EmbedText({text}));
                       return Results{.task = "embed", .embedding = vectors[0]};
                     });
}

ly_status ly_encode_pixels(const ly_model* model, const uint8_t* pixels, int32_t width,
                           int32_t height, int32_t format, ptrdiff_t row_bytes,
                           ly_encoded_image** image) {
  return Produce<ly_encoded_image>(
      model && pixels, image, [&]() -> absl::StatusOr<ly_encoded_image> {
        Image storage;
        LY_ASSIGN_OR_RETURN(const ImageView view,
                            ViewOf({pixels, width, height, format, row_bytes}, storage));
        LY_ASSIGN_OR_RETURN(EncodedImage made, model->model.Encode(view));
        return ly_encoded_image{std::move(made)};
      });
}

ly_status ly_predict_encoded(const ly_encoded_image* image, const ly_predict_options* options,
                             ly_results** results) {
  return PredictWith(image, options, results,
                     [&](const PredictOptions& all) { return image->image.Predict(all); });
}

void ly_encoded_image_free(ly_encoded_image* image) { delete image; }

void ly_results_free(ly_results* results) { delete results; }

size_t ly_results_count(const ly_results* results) {
  return results ? results->detections.size() : 0;
}

const ly_detection* ly_results_detection(const ly_results* results, size_t index) {
  return index < ly_results_count(results) ? &results->detections[index] : nullptr;
}

const char* ly_results_name(const ly_results* results, size_t index) {
  return index < ly_results_count(results)
             ? results->results.name(results->results.detections[index]).c_str()
             : nullptr;
}

const uint32_t* ly_results_mask(const ly_results* results, size_t index, size_t* count) {
  const Mask* mask = ItemOf(results, &Results::masks, index);
  return ListAsC<uint32_t>(mask ? &mask->runs : nullptr, count);
}

const ly_keypoint* ly_results_keypoints(const ly_results* results, size_t index, size_t* count) {
  return ListAsC<ly_keypoint>(ItemOf(results, &Results::keypoints, index), count);
}

const ly_rotated_box* ly_results_rotated_box(const ly_results* results, size_t index) {
  return AsC<ly_rotated_box>(ItemOf(results, &Results::rotated_boxes, index));
}

const ly_gaze* ly_results_gaze(const ly_results* results, size_t index) {
  return AsC<ly_gaze>(ItemOf(results, &Results::gazes, index));
}

const float* ly_results_probabilities(const ly_results* results, size_t* count) {
  return ListAsC<float>(results ? &results->results.probabilities : nullptr, count);
}

const ly_point* ly_results_points(const ly_results* results, size_t* count) {
  return ListAsC<ly_point>(results ? &results->results.points : nullptr, count);
}

const ly_text_line* ly_results_text_lines(const ly_results* results, size_t* count) {
  return ListAsC<ly_text_line>(results ? &results->text_lines : nullptr, count);
}

const ly_segment* ly_results_segments(const ly_results* results, size_t* count) {
  return ListAsC<ly_segment>(results ? &results->segments : nullptr, count);
}

const float* ly_results_embedding(const ly_results* results, size_t* count) {
  return ListAsC<float>(results ? &results->results.embedding : nullptr, count);
}

const ly_map* ly_results_map(const ly_results* results) {
  return results && results->map.channels > 0 ? &results->map : nullptr;
}

int32_t ly_results_image_width(const ly_results* results) {
  return results ? results->results.original_size.width : 0;
}

int32_t ly_results_image_height(const ly_results* results) {
  return results ? results->results.original_size.height : 0;
}

const ly_speed* ly_results_speed(const ly_results* results) {
  return results ? AsC<ly_speed>(&results->results.speed) : nullptr;
}
