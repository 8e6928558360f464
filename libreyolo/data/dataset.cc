#include "libreyolo/data/dataset.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/io/file_names.h"
#include "libreyolo/base/io/walk.h"
#include "libreyolo/base/net/http.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/text_file.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/data/class_names.h"
#include "libreyolo/data/formats.h"
#include "libreyolo/tasks/shapes.h"

namespace libreyolo {
namespace data {

absl::StatusOr<std::string> ReadText(const std::filesystem::path& path, int64_t max_bytes) {
  const absl::StatusOr<std::string> bytes = ReadFile(path, max_bytes);
  // A file over its limit is bad data, which callers tell from a full disk by the code.
  if (absl::IsResourceExhausted(bytes.status())) return Invalid(bytes.status().message());
  LY_RETURN_IF_ERROR(bytes.status());
  return About(path.string(), DecodeText(*bytes));
}

std::filesystem::path PathOf(std::string_view text) {
  return absl::StrReplaceAll(text, {{"\\", "/"}});
}

}  // namespace data
namespace {

namespace fs = std::filesystem;
using data::Description;

bool Exists(const fs::path& path) {
  std::error_code absent;
  return fs::exists(path, absent);
}

// The first if none exists, so that errors name it.
fs::path FirstExisting(const std::vector<fs::path>& paths) {
  const auto found = std::ranges::find_if(paths, Exists);
  return found == paths.end() ? paths[0] : *found;
}

fs::path FileOf(const fs::path& data) {
  return FirstExisting({data / "data.yaml", data / "data.yml", data / "dataset.yaml", data,
                        data.string() + ".yaml"});
}

bool IsFolder(const fs::path& path) {
  std::error_code absent;
  return fs::is_directory(path, absent);
}

// A dataset has no videos, so a GIF is a picture.
bool IsPicture(std::string_view path) {
  return HasImageExtension(path) || ExtensionOf(path) == ".gif";
}

absl::Status NoImages(const fs::path& where, std::string_view cause) {
  return absl::FailedPreconditionError(absl::StrCat(where.string(), ": ", cause));
}

// Roboflow writes "../valid/images" for a folder beside the YAML.
fs::path Located(const Description& description, const fs::path& item) {
  return FirstExisting(
      {description.root / item,
       description.root / (*item.begin() == ".." ? item.lexically_relative("..") : item)});
}

absl::Status ListImages(const fs::path& item, const fs::path& root,
                        std::vector<std::string>& images) {
  absl::Status status;
  if (IsFolder(item)) {
    std::vector<std::string> unsupported;
    Walk(item, [&](const std::string& path, Entry entry) {
      if (entry == Entry::kUnreadableFolder) status = NoImages(path, "cannot read this folder.");
      if (entry != Entry::kFile) return;
      if (IsPicture(path)) images.push_back(path);
      if (HasUnsupportedImageExtension(path)) unsupported.push_back(path);
    });
    if (!unsupported.empty()) {
      WarnOnce("", absl::StrCat(unsupported.size(), " image(s) of other formats, such as ",
                                unsupported[0], ", are left out. Convert them to JPEG or PNG."));
    }
  } else if (IsPicture(item.native())) {
    images.push_back(item);
  } else {
    LY_ASSIGN_OR_RETURN(const std::string list, data::ReadText(item, kMaxCocoFileBytes));
    std::vector<fs::path> listed;
    for (std::string_view line : absl::StrSplit(list, '\n', absl::SkipWhitespace())) {
      line = absl::StripAsciiWhitespace(line);
      if (line.starts_with('#')) continue;
      if (line.size() > 1 && line.starts_with('"') && line.ends_with('"'))
        line = line.substr(1, line.size() - 2);
      listed.push_back(data::PathOf(line));
    }
    const fs::path folders[] = {item.parent_path(), root, ""};
    std::ranges::move(data::LocateListed(listed, folders), std::back_inserter(images));
  }
  return status;
}

absl::StatusOr<Dataset> ReadYolo(const Description& description, int class_count, TaskId task) {
  std::vector<std::string> images;
  for (const fs::path& item : description.images)
    LY_RETURN_IF_ERROR(ListImages(Located(description, item), description.root, images));
  Dataset dataset = {
      .names = description.names, .normalized = true, .flip_order = description.flip_order};
  std::set<fs::path> seen;
  std::erase_if(images, [&](const std::string& image) {
    return !seen.insert(fs::absolute(image).lexically_normal()).second;
  });
  const data::RowForm form = {task == TaskId::kSegment || task == TaskId::kObb,
                              task == TaskId::kPose, description.keypoints,
                              description.keypoint_numbers};
  const std::vector<fs::path> files = data::FindLabelFiles(images);
  Faults faults;
  int repaired = 0, label_files = 0;
  std::string first_repaired;
  for (int64_t i = 0; i < std::ssize(images); ++i) {
    Sample& sample = dataset.samples.emplace_back(Sample{images[i], i});
    if (files[i].empty()) continue;
    ++label_files;
    const absl::StatusOr<std::string> text = data::ReadText(files[i], kMaxLabelFileBytes);
    faults.Add(text.status());
    if (text.ok())
      sample.labels = data::ParseYoloLabels(files[i], *text, class_count, repaired, faults, form);
    if (repaired > 0 && first_repaired.empty()) first_repaired = files[i];
  }
  LY_RETURN_IF_ERROR(faults.ToStatus());
  if (repaired > 0)
    Warn(absl::StrCat(
        "Left out ", repaired,
        " label row(s) that are repeated or have no area in their image. The first is in ",
        first_repaired, "."));
  if (label_files == 0 && !images.empty())
    dataset.first_missing_labels = data::LabelFileOf(images[0]);
  return dataset;
}

// Finds the images of a COCO file in the first of `folders` that holds one.
absl::StatusOr<Dataset> ReadCocoIn(const fs::path& json, const std::vector<fs::path>& folders,
                                   const std::vector<std::string>& names, TaskId task) {
  LY_ASSIGN_OR_RETURN(Dataset dataset, data::ReadCoco(json, names, task));
  bool any = dataset.samples.empty();
  std::vector<fs::path> listed;
  for (const Sample& sample : dataset.samples) listed.emplace_back(sample.path);
  const std::vector<std::string> paths = data::LocateListed(listed, folders);
  for (size_t i = 0; i < paths.size(); ++i) {
    dataset.samples[i].path = paths[i];
    any = any || Exists(paths[i]);
  }
  if (!any)
    return NoImages(json, absl::StrCat("its images, such as ", dataset.samples[0].path,
                                       ", are missing. Name their folder in a dataset YAML."));
  return dataset;
}

absl::StatusOr<Dataset> ReadBareCoco(const fs::path& json, const std::vector<std::string>& names,
                                     TaskId task) {
  // COCO keeps the images of annotations/instances_val2017.json in val2017.
  const std::string stem = json.stem(), part = stem.substr(stem.rfind('_') + 1);
  const fs::path here = json.parent_path(), above = (here / "..").lexically_normal();
  return ReadCocoIn(json,
                    {here, here / part, above / part, here / "images", here / "data",
                     above / "images" / part, above / "images", above},
                    names, task);
}

absl::Status Obtain(const Description& description, const fs::path& yaml) {
  if (IsHttpUrl(description.download) &&
      !Exists(description.root.empty() ? "." : description.root)) {
    LY_RETURN_IF_ERROR(data::FetchDataset(description.download, description.root));
  }
  for (const fs::path& item : description.images) {
    if (Exists(Located(description, item))) continue;
    const char* hint =
        description.download.empty() ? "Correct its path, or set LIBREYOLO_DATASETS_DIR."
        : IsHttpUrl(description.download)
            ? "Its download is fetched only into a 'path:' that does not exist yet."
            : "Its download is a script, which is never run; obtain the images yourself.";
    return NoImages(yaml, absl::StrCat("the images at ", Located(description, item).string(),
                                       " are missing. ", hint));
  }
  return absl::OkStatus();
}

absl::StatusOr<Description> Describe(const fs::path& file, const std::string& split, TaskId task) {
  if (ExtensionOf(file.native()) == ".json") return Description{.annotations = file};
  if (!IsFolder(file)) return data::ReadDescription(file, split, task);
  LY_ASSIGN_OR_RETURN(data::ExportedSplit exported, data::DescribeExport(file, split));
  return std::move(exported.description);
}

absl::StatusOr<Dataset> ReadSplit(const fs::path& yaml, const std::string& split,
                                  const std::vector<std::string>& model_names, TaskId task) {
  LY_ASSIGN_OR_RETURN(Description description, Describe(yaml, split, task));
  if (description.images.empty()) return ReadBareCoco(description.annotations, model_names, task);
  LY_RETURN_IF_ERROR(Obtain(description, yaml));
  if (description.annotations.empty()) {
    if (task == TaskId::kPose && description.keypoints == 0)
      return Invalid(yaml.string(), ": it needs 'kpt_shape: [keypoints, 2 or 3]' for poses.");
    if (description.class_count == 0 && model_names.empty())
      return Invalid(yaml.string(), ": it needs 'names' or 'nc'.");
    while (model_names.empty() && std::ssize(description.names) < description.class_count)
      description.names.push_back(absl::StrCat("class_", description.names.size()));
    return ReadYolo(
        description,
        description.class_count ? description.class_count : static_cast<int>(model_names.size()),
        task);
  }
  std::vector<fs::path> folders;
  for (const fs::path& item : description.images) folders.push_back(Located(description, item));
  LY_ASSIGN_OR_RETURN(
      Dataset dataset,
      ReadCocoIn(Located(description, description.annotations), folders,
                 description.names.empty() ? model_names : description.names, task));
  dataset.flip_order = description.flip_order;
  return dataset;
}

}  // namespace

std::vector<Label> Dataset::LabelsOf(const Sample& sample, ImageSize size) const {
  std::vector<Label> labels = sample.labels;
  if (!normalized) return labels;
  for (Label& label : labels) {
    label.x *= size.width;
    label.y *= size.height;
    label.width *= size.width;
    label.height *= size.height;
    label.area = label.width * label.height;
    if (!label.detail) continue;
    const auto detail = std::make_shared<LabelDetail>(*label.detail);
    for (std::vector<Point>& polygon : detail->polygons) {
      for (Point& corner : polygon) corner = {corner.x * size.width, corner.y * size.height};
      label.area = AreaOf(polygon);
    }
    for (Keypoint& point : detail->keypoints)
      point = {point.x * static_cast<float>(size.width), point.y * static_cast<float>(size.height),
               point.confidence};
    label.detail = detail;
  }
  return labels;
}

std::vector<Detection> Dataset::ObjectsOf(const Sample& sample, ImageSize size) const {
  std::vector<Detection> objects;
  for (const Label& label : LabelsOf(sample, size)) {
    if (label.crowd) continue;
    objects.push_back(
        {{static_cast<float>(label.x), static_cast<float>(label.y),
          static_cast<float>(label.x + label.width), static_cast<float>(label.y + label.height)},
         1});
  }
  return objects;
}

void Faults::Add(const absl::Status& fault) {
  if (fault.ok() || ++count_ > kListed) return;
  listed_ = listed_.ok() ? fault
                         : absl::Status(listed_.code(),
                                        absl::StrCat(listed_.message(), " Also ", fault.message()));
}

absl::Status Faults::ToStatus() const {
  if (count_ <= kListed) return listed_;
  return absl::Status(listed_.code(), absl::StrCat(listed_.message(), " There are ",
                                                   count_ - kListed, " more faults."));
}

absl::StatusOr<Image> ReadSample(const Sample& sample) {
  if (std::error_code absent; fs::is_other(sample.path, absent))
    return Invalid(sample.path, ": it is a pipe or a device, not an image file.");
  LY_ASSIGN_OR_RETURN(Image image, ReadImage(sample.path));
  const ImageSize size = image.size(), stated = sample.stated_size;
  if (stated.height <= 0 || stated.width <= 0 || stated == size) return image;
  return Invalid(sample.path, ": upright, it is ", size.width, "x", size.height,
                 ", but its labels are for ", stated.width, "x", stated.height,
                 ". Was it resized, or labelled without its EXIF rotation?");
}

absl::StatusOr<SplitImages> ListSplit(const fs::path& data, const std::string& split, TaskId task) {
  const fs::path file = FileOf(data);
  if (data.empty() || !Exists(file))
    return absl::NotFoundError(
        absl::StrCat(data.string(),
                     ": there is no such dataset. Give the path of a dataset YAML or its folder."));
  Description description = {.root = data};
  if (IsFolder(file)) {
    const fs::path split_folder =
        FirstExisting({data / split, data / "images" / split, data / "inputs" / split,
                       data / (split == "val" ? "valid" : split), data / "images"});
    description.images = {split_folder.lexically_relative(data)};
  } else {
    LY_ASSIGN_OR_RETURN(description, data::ReadDescription(file, split, task));
  }
  LY_RETURN_IF_ERROR(Obtain(description, file));
  SplitImages listed = {
      {}, description.root, description.keys, description.label_mapping, description.names};
  for (const fs::path& item : description.images)
    LY_RETURN_IF_ERROR(ListImages(Located(description, item), description.root, listed.images));
  if (listed.images.empty())
    return NoImages(file, absl::StrCat("its split '", split, "' has no images."));
  return listed;
}

bool HasSplit(const fs::path& data, const std::string& split) {
  const fs::path file = FileOf(data);
  if (!IsFolder(file)) return data::ReadDescription(file, split).ok();
  return data::DescribeExport(file, split).value_or(data::ExportedSplit()).is_named;
}

void UseModelsClassIds(const std::vector<std::string>& model_names, Dataset& dataset) {
  const std::vector<int> ids = MatchClassNames(dataset.names, model_names);
  const int moved = FirstMovedClass(ids);
  if (moved < 0) {
    if (!dataset.names.empty() && dataset.names.size() != model_names.size()) {
      Warn(absl::StrCat("The dataset has ", dataset.names.size(), " classes and the model ",
                        model_names.size(), ". Classes are compared by id."));
    }
    return;
  }
  for (const Sample& sample : dataset.samples) {
    for (const Label& label : sample.labels) {
      if (ids[label.class_id] >= 0) continue;
      return Warn(absl::StrCat("'", dataset.names[moved], "' is class ", moved,
                               " in the dataset but ", ids[moved], " in the model, which lacks '",
                               dataset.names[label.class_id], "'. Classes are compared by id."));
    }
  }
  for (Sample& sample : dataset.samples) {
    for (Label& label : sample.labels) label.class_id = ids[label.class_id];
  }
  if (!dataset.category_ids.empty()) {
    std::vector<int64_t> categories(model_names.size(), -1);
    for (size_t id = 0; id < ids.size(); ++id) {
      if (ids[id] >= 0) categories[ids[id]] = dataset.category_ids[id];
    }
    dataset.category_ids = std::move(categories);
  }
  dataset.names = model_names;
}

absl::StatusOr<Dataset> LoadDataset(const fs::path& data, const std::string& split,
                                    const std::vector<std::string>& model_names, TaskId task) {
  const fs::path file = FileOf(data);
  if (data.empty() || !Exists(file))
    return absl::NotFoundError(absl::StrCat(
        data.string(),
        ": there is no such dataset. Give the path of a dataset YAML or a COCO JSON file."));
  LY_ASSIGN_OR_RETURN(Dataset dataset, ReadSplit(file, split, model_names, task));
  if (dataset.samples.empty())
    return NoImages(file, absl::StrCat("its split '", split, "' has no images."));
  return dataset;
}

}  // namespace libreyolo
