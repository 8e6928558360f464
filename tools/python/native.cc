// libreyolo_cpp._native: the library's calls, without the interpreter lock. The Python files beside
// it give them Python LibreYOLO's form.
#include <future>

#include "libreyolo/base/version.h"
#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/export.h"
#include "libreyolo/image/eight_bits.h"
#include "libreyolo/image/encode.h"
#include "libreyolo/image/yuv.h"
#include "libreyolo/options/predict_keys.h"
#include "libreyolo/pipeline/predictor.h"
#include "libreyolo/pipeline/read_frames.h"
#include "libreyolo/pipeline/run_folder.h"
#include "libreyolo/quantize.h"
#include "libreyolo/tasks/detect/draw.h"
#include "libreyolo/tasks/segment/outlines.h"
#include "libreyolo/tasks/tasks.h"
#include "libreyolo/validate.h"
#include "libreyolo/video/reader.h"
#include "libreyolo/video/writer.h"
#include "tools/python/conversions.h"
#include "tools/python/networks.h"
#include "tools/python/tracking.h"

namespace libreyolo {
namespace {

nb::object ArrayOfTensor(const Tensor& tensor) {
  const nb::dlpack::dtype dtype = tensor.dtype() == DType::kBool      ? nb::dtype<bool>()
                                  : tensor.dtype() == DType::kUInt8   ? nb::dtype<uint8_t>()
                                  : tensor.dtype() == DType::kInt32   ? nb::dtype<int32_t>()
                                  : tensor.dtype() == DType::kFloat64 ? nb::dtype<double>()
                                                                      : nb::dtype<float>();
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  const nb::capsule keeper(new Tensor(tensor),
                           [](void* kept) noexcept { delete static_cast<Tensor*>(kept); });
  return nb::cast(nb::ndarray<nb::numpy>(tensor.bytes().data(), shape.size(), shape.data(), keeper,
                                         nullptr, dtype));
}

nb::dict FieldsOf(const Results& results) {
  nb::dict fields;
  for (const auto& [name, values, texts, is_text] : TaskOf(results).fields(results)) {
    nb::list strings;
    for (const std::string& text : texts) strings.append(Text(text));
    fields[Text(name)] = is_text ? strings : ArrayOfTensor(values);
  }
  return fields;
}

nb::object Picture(const Results& results, const Pixels& pixels, bool bgr,
                   const std::vector<int64_t>& track_ids) {
  Image image = Image::CopyOf(ViewOf(pixels, bgr));
  if (!track_ids.empty() && track_ids.size() != results.detections.size())
    throw nb::value_error("these ids are of other results");
  if (image.size() != results.original_size)
    throw nb::value_error("these results are of another image");
  DrawResults(results, image, track_ids);
  return ArrayOf(std::move(image));
}

Results Selected(Results results, const std::vector<int>& indices) {
  for (const int index : indices) {
    if (index < 0 || index >= std::ssize(results.detections)) throw nb::index_error();
  }
  KeepDetections(indices, results);
  return results;
}

// OpenCV's form: the planes below each other, in one and a half times the frame's rows.
nb::object FromYuv(const Pixels& planes, bool is_nv12) {
  if (planes.shape(2) != 1 || planes.shape(0) % 3 != 0 || planes.shape(1) % 2 != 0 ||
      std::max(planes.shape(0), planes.shape(1)) > kMaxImageSide)
    throw nb::value_error(
        "an NV12 or I420 frame is an array of (height * 3 / 2, width), with even sides");
  const int height = static_cast<int>(planes.shape(0) / 3 * 2),
            width = static_cast<int>(planes.shape(1));
  return ArrayOf(Unlocked([&] {
    return ToRgb((is_nv12 ? YuvView::Nv12 : YuvView::I420)(planes.data(), width, height, 0));
  }));
}

nb::tuple TupleOf(Results results) {
  const nb::object rows = ArrayOf(results.detections);
  const auto [preprocess, forward, postprocess] = results.speed;
  const nb::object whole =
      TaskIdOf(results.task) == TaskId::kDetect ? nb::none() : nb::cast(std::move(results));
  return nb::make_tuple(rows, whole, preprocess, forward, postprocess);
}

// Each image comes with whether it is BGR.
nb::list Predict(const Model& model, const std::vector<std::tuple<Pixels, bool>>& images,
                 const PredictOptions& options, std::optional<double> tile_overlap) {
  std::vector<ImageView> views;
  views.reserve(images.size());
  for (const auto& [pixels, bgr] : images) views.push_back(ViewOf(pixels, bgr));
  nb::list all;
  for (Results& results :
       Unlocked([&] { return Predictor{model, options, tile_overlap}.Predict(views); })) {
    all.append(TupleOf(std::move(results)));
  }
  return all;
}

// Decodes the images and videos of a source, a little ahead of their use.
class Frames {
 public:
  Frames(const std::vector<fs::path>& items, int vid_stride, bool stream_buffer, bool natural_order)
      : sources_(Unlocked([&] {
          return FindSources(std::vector<std::string>(items.begin(), items.end()),
                             natural_order ? Order::kNatural : Order::kByName);
        })) {
    if (vid_stride < 1) throw nb::value_error("vid_stride must be 1 or more");
    reading_ = std::async(std::launch::async, [=, this] {
      const std::shared_ptr<FrameQueue> close_at_the_end(&queue_, std::mem_fn(&FrameQueue::Close));
      ReadFrames(sources_, {vid_stride, stream_buffer}, 1, [&] { return queue_.closed(); }, queue_);
    });
  }
  ~Frames() { queue_.Close(); }

  bool OneImage() const {
    return sources_.items.size() == 1 && sources_.items[0].kind == Source::Kind::kImage;
  }

  std::vector<fs::path> Files() const {
    std::vector<fs::path> files;
    for (const Source& source : sources_.items) {
      if (source.is_file()) files.emplace_back(source.location);
    }
    return files;
  }

  nb::tuple Next() {
    std::vector<Frame> frames;
    do {
      frames = Unlocked([&] { return absl::StatusOr<std::vector<Frame>>(queue_.Pop(1)); });
    } while (!frames.empty() && frames[0].ends_clip);
    if (frames.empty()) {
      if (reading_.valid()) reading_.get();
      throw nb::stop_iteration();
    }
    Frame& frame = frames[0];
    Check(frame.status);
    return nb::make_tuple(ArrayOf(std::move(frame.image)),
                          Text(DisplayName(frame.source->location)), Text(frame.source->stem),
                          frame.clip.empty() ? std::nullopt : std::optional(frame.index),
                          frame.seconds, frame.fps, /*bgr=*/false,
                          frame.live ? std::optional(frame.timestamp) : std::nullopt);
  }

 private:
  const Sources sources_;
  FrameQueue queue_{2};
  std::future<void> reading_;  // Last, as its thread uses the rest.
};

nb::dict Info(const Model& model) {
  const ModelInfo& info = model.info();
  nb::list names;
  for (const std::string& name : info.names) names.append(Text(name));
  nb::dict all;
  all["model_path"] = Text(info.path.string());
  all["model_family"] = info.family;
  all["size"] = info.size;
  all["task"] = info.task;
  all["input_size"] = nb::make_tuple(info.input_size.height, info.input_size.width);
  all["class_names"] = names;
  all["parameters"] = info.parameters;
  all["layers"] = info.layers;
  all["device"] = info.device;
  all["conf"] = info.conf;
  return all;
}

std::map<std::string, double> Val(const Model& model, const fs::path& data,
                                  const std::string& split, const PredictOptions& predict,
                                  bool single_cls, const fs::path& predictions,
                                  const fs::path& plots) {
  const Validation done = Unlocked(
      [&] { return Validate(model, data, {split, predict, 100, single_cls, predictions, plots}); });
  for (const absl::Status& skipped : done.skipped) Check(skipped);
  std::map<std::string, double> figures(done.named.begin(), done.named.end());
  if (!FindsBoxes(TaskIdOf(model.info().task))) return figures;
  const DetectionMetrics& m = done.metrics;
  figures.insert({{"mAP50-95", m.map50_95},
                  {"mAP50", m.map50},
                  {"mAP75", m.map75},
                  {"mAP_small", m.map_small},
                  {"mAP_medium", m.map_medium},
                  {"mAP_large", m.map_large},
                  {"AR1", m.ar1},
                  {"AR10", m.ar10},
                  {"AR100", m.ar100},
                  {"AR_small", m.ar_small},
                  {"AR_medium", m.ar_medium},
                  {"AR_large", m.ar_large},
                  {"precision", m.best.precision},
                  {"recall", m.best.recall},
                  {"best_conf", m.best.confidence},
                  {"best_conf_f1", m.best.f1}});
  return figures;
}

nb::object Draw(const Pixels& pixels, bool bgr, const Rows& rows,
                const std::vector<std::string>& labels, const std::vector<int64_t>& colours) {
  Image image = Image::CopyOf(ViewOf(pixels, bgr));
  std::vector<LabelledBox> boxes;
  for (const Detection& one : DetectionsOf(rows))
    boxes.push_back({one.box, labels.at(boxes.size()), PaletteColour(colours.at(boxes.size()))});
  DrawBoxes(boxes, image);
  return ArrayOf(std::move(image));
}

void SetOption(PredictOptions& options, const std::string& name, nb::handle value) {
  const std::span<const PredictKey> keys = PredictKeys();
  const auto key = std::ranges::find(keys, name, &PredictKey::name);
  if (key == keys.end())
    throw nb::type_error(("predict() got an unexpected keyword argument '" + name + "'").c_str());
  if (!std::visit([&](auto member) { return nb::try_cast(value, options.*member); }, key->member)) {
    throw nb::type_error((name + " has the wrong type. " + std::string(key->help)).c_str());
  }
}

void BindModel(nb::module_& module) {
  nb::class_<PredictOptions>(module, "Options")
      .def(
          "__init__",
          [](PredictOptions* self, double conf, double iou, std::optional<Sides> imgsz,
             std::vector<int> classes, int max_det, bool agnostic) {
            new (self) PredictOptions{conf, iou, {}, std::move(classes), max_det, agnostic};
            if (imgsz) self->imgsz = {(*imgsz)[0], (*imgsz)[1]};
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg())
      .def("set", SetOption)
      .def("add_prompt",
           [](PredictOptions& self, const std::vector<std::array<float, 3>>& points,
              const std::vector<std::array<float, 4>>& box) {
             Prompt& prompt = self.prompts.emplace_back();
             for (const auto& [x, y, label] : points)
               (label > 0 ? prompt.inside : prompt.outside).push_back({x, y});
             for (const auto& [x1, y1, x2, y2] : box) prompt.box = {x1, y1, x2, y2};
           })
      .def("look_at",
           [](PredictOptions& self, const Rows& rows) { self.regions = DetectionsOf(rows); });
  nb::class_<Results>(module, "Found")
      .def("fields", FieldsOf)
      .def("picture", Picture)
      .def("selected", Selected);
  nb::class_<EncodedImage>(module, "EncodedImage")
      .def("predict", [](const EncodedImage& image, const PredictOptions& options) {
        return TupleOf(Unlocked([&] { return image.Predict(options); }));
      });
  nb::class_<Model>(module, "Model")
      .def_static(
          "load",
          [](const fs::path& name, int threads, bool half, const std::string& device,
             const std::string& task, const std::string& backend,
             const std::array<std::string, 4>& keys, std::optional<int> pad,
             const std::vector<std::string>& names) {
            return Unlocked([&] {
              return Model::Load(name,
                                 {.threads = threads,
                                  .backend = backend,
                                  .half = half,
                                  .device = device,
                                  .task = task,
                                  .foreign = {keys[0], keys[1], keys[2], keys[3], pad, names}});
            });
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
          nb::arg().none(), nb::arg())
      .def("info", Info)
      .def("predict", Predict, nb::arg(), nb::arg(), nb::arg().none())
      .def("with_classes",
           [](const Model& model, const std::vector<std::string>& names,
              const std::vector<std::string>& templates) {
             return Unlocked([&] { return model.WithClasses(names, templates); });
           })
      .def("embed_text",
           [](const Model& model, const std::vector<std::string>& texts) {
             return Unlocked([&] { return model.EmbedText(texts); });
           })
      .def("encode",
           [](const Model& model, const Pixels& pixels, bool bgr) {
             return Unlocked([&, view = ViewOf(pixels, bgr)] { return model.Encode(view); });
           })
      .def("val", Val)
      .def("save", [](const Model& model,
                      const fs::path& path) { Unlocked([&] { return model.Save(path); }); })
      .def(
          "quantize",
          [](const Model& model, const std::string& recipe, const fs::path& calib, int samples,
             const std::string& algorithm, const std::optional<std::vector<std::string>>& keep) {
            return Unlocked(
                       [&] { return Quantize(model, {recipe, calib, samples, algorithm, keep}); })
                .model;
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("finalize",
           [](const Model& model, const std::string& remainder) {
             return Unlocked([&] { return Finalize(model, remainder); });
           })
      .def(
          "export",
          [](const Model& model, const std::string& format, const fs::path& out, int batch,
             std::optional<bool> dynamic, bool half, int opset, bool nms,
             const PredictOptions& predict) {
            return Unlocked([&] {
                     return Export(model, {format, out, batch, dynamic, half, opset, nms, predict});
                   })
                .path;
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(),
          nb::arg());
}

void BindMedia(nb::module_& module) {
  module.def("read_image", [](const fs::path& path) {
    return ArrayOf(Unlocked([&] { return ReadImage(path); }));
  });
  module.def("decode_image", [](const nb::bytes& bytes) {
    const std::string_view content(bytes.c_str(), bytes.size());
    return ArrayOf(Unlocked([&] { return DecodeImage(content); }));
  });
  module.def("write_image", [](const fs::path& path, const Pixels& rgb) {
    Unlocked([&, view = ViewOf(rgb, false)] { return WriteImage(path, view); });
  });
  module.def("to_eight_bits", [](const PixelsOf<uint16_t>& pixels) {
    const ImageSize size = {static_cast<int>(pixels.shape(0)), static_cast<int>(pixels.shape(1))};
    if (pixels.shape(2) != 1 && pixels.shape(2) != 3)
      throw nb::value_error("it needs one channel or three");
    return ArrayOf(ToEightBits<uint16_t>({pixels.data(), pixels.size()}, size).image);
  });
  module.def("largest_outline", [](const Pixels& mask) {
    const ImageSize size = {static_cast<int>(mask.shape(0)), static_cast<int>(mask.shape(1))};
    const std::vector<Outline> outlines =
        OutlinesOf(PixelMap<uint8_t>{size, 1, {mask.data(), mask.data() + mask.size()}});
    std::vector<std::array<double, 2>> corners;
    if (outlines.empty()) return corners;
    for (const auto [x, y] : outlines[0]) corners.push_back({x, y});
    return corners;
  });
  module.def("from_yuv", FromYuv);
  module.def("draw", Draw);
  module.def("new_run_folder", [](const fs::path& first, bool exist_ok) {
    const absl::StatusOr<fs::path> folder = CreateRunFolder(first, exist_ok);
    if (folder.ok()) return *folder;
    PyErr_SetObject(
        absl::IsPermissionDenied(folder.status()) ? PyExc_PermissionError : PyExc_OSError,
        Text(folder.status().message()).ptr());
    throw nb::python_error();
  });
  nb::class_<Frames>(module, "Frames")
      .def(nb::init<const std::vector<fs::path>&, int, bool, bool>())
      .def("files", &Frames::Files)
      .def("one_image", &Frames::OneImage)
      .def("__iter__", [](nb::handle self) { return self; })
      .def("__next__", &Frames::Next);
  nb::class_<VideoWriter>(module, "VideoWriter")
      .def_static("create",
                  [](const fs::path& path, Sides size, double fps, bool in_fragments) {
                    return Unlocked([&] {
                      return VideoWriter::Create(path, {size[0], size[1]}, fps, in_fragments);
                    });
                  })
      .def("add",
           [](VideoWriter& writer, const Pixels& rgb, double seconds) {
             Unlocked([&, view = ViewOf(rgb, false)] {
               return writer.Add(Image::CopyOf(view), seconds);
             });
           })
      .def("finish", [](VideoWriter& writer) { Unlocked([&] { return writer.Finish(); }); });
}

}  // namespace
}  // namespace libreyolo

NB_MODULE(_native, module) {
  nanobind::set_leak_warnings(false);  // A model in a global outlives the module.
  module.attr("VERSION") = libreyolo::kVersion;
  libreyolo::EnableVideoCodecsForImages();
  libreyolo::BindModel(module);
  libreyolo::BindMedia(module);
  libreyolo::BindNetworks(module);
  libreyolo::BindTracking(module);
}
