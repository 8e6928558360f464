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
#include "libreyolo/data/formats.h"
#include "libreyolo/tasks/shapes.h"

namespace libreyolo {
namespace data {

absl::StatusOr<std::string> ReadText(const std::filesystem::path& path, int64_t max_bytes) {
  LY_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, max_bytes));
  return About(path.string(), DecodeText(bytes));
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
  return FirstExisting({data / "data.yaml", data, data.string() + ".yaml"});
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
  std::error_code absent;
  absl::Status status;
  if (fs::is_directory(item, absent)) {
    Walk(item, [&](const std::string& path, Entry entry) {
      if (entry == Entry::kFile && HasImageExtension(path)) images.push_back(path);
      if (entry == Entry::kUnreadableFolder) status = NoImages(path, "cannot read this folder.");
    });
  } else if (HasImageExtension(item.string())) {
    images.push_back(item);
  } else {
    LY_ASSIGN_OR_RETURN(const std::string list, data::ReadText(item, kMaxCocoFileBytes));
    for (std::string_view line : absl::StrSplit(list, '\n', absl::SkipWhitespace())) {
      line = absl::StripAsciiWhitespace(line);
      if (line.starts_with('#')) continue;
      if (line.size() > 1 && line.starts_with('"') && line.ends_with('"'))
        line = line.substr(1, line.size() - 2);
      const fs::path path = data::PathOf(line);
      images.push_back(FirstExisting({item.parent_path() / path, root / path, path}));
    }
  }
  return status;
}

absl::StatusOr<Dataset> ReadYolo(const Description& description, int class_count, TaskId task) {
  std::vector<std::string> images;
  for (const fs::path& item : description.images)
    LY_RETURN_IF_ERROR(ListImages(Located(description, item), description.root, images));
  Dataset dataset = {.names = description.names, .normalized = true};
  std::set<fs::path> seen;
  Faults faults;
  int repaired = 0, label_files = 0;
  for (const std::string& image : images) {
    if (!seen.insert(fs::absolute(image).lexically_normal()).second) continue;
    Sample& sample = dataset.samples.emplace_back(Sample{image, std::ssize(dataset.samples)});
    const fs::path file = data::LabelFileOf(image);
    if (!Exists(file)) continue;
    ++label_files;
    const absl::StatusOr<std::string> text = data::ReadText(file, kMaxLabelFileBytes);
    faults.Add(text.status());
    if (text.ok())
      sample.labels = data::ParseYoloLabels(
          file, *text, class_count, repaired, faults,
          {task == TaskId::kSegment || task == TaskId::kObb,
           task == TaskId::kPose ? description.keypoints : 0, description.keypoint_numbers});
  }
  LY_RETURN_IF_ERROR(faults.ToStatus());
  if (repaired > 0)
    Warn(absl::StrCat("Left out ", repaired,
                      " label row(s) that are repeated or have no area in their image."));
  if (label_files == 0 && !images.empty())
    dataset.first_missing_labels = data::LabelFileOf(images[0]);
  return dataset;
}

// Finds the images of a COCO file in the first of `folders` that holds one.
absl::StatusOr<Dataset> ReadCocoIn(const fs::path& json, const std::vector<fs::path>& folders,
                                   const std::vector<std::string>& names, TaskId task) {
  LY_ASSIGN_OR_RETURN(Dataset dataset, data::ReadCoco(json, names, task));
  bool any = dataset.samples.empty();
  for (Sample& sample : dataset.samples) {
    std::vector<fs::path> places;
    for (const fs::path& folder : folders) places.push_back(folder / sample.path);
    sample.path = FirstExisting(places);
    any = any || Exists(sample.path);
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

absl::StatusOr<Dataset> ReadYaml(const fs::path& yaml, const std::string& split,
                                 const std::vector<std::string>& model_names, TaskId task) {
  LY_ASSIGN_OR_RETURN(Description description, data::ReadDescription(yaml, split));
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
  return ReadCocoIn(Located(description, description.annotations), folders,
                    description.names.empty() ? model_names : description.names, task);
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
  if (std::error_code absent; fs::is_directory(file, absent)) {
    const fs::path split_folder = FirstExisting(
        {data / split, data / "images" / split, data / "inputs" / split, data / "images"});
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
  return data::ReadDescription(FileOf(data), split).ok();
}

absl::StatusOr<Dataset> LoadDataset(const fs::path& data, const std::string& split,
                                    const std::vector<std::string>& model_names, TaskId task) {
  const fs::path file = FileOf(data);
  if (data.empty() || !Exists(file))
    return absl::NotFoundError(absl::StrCat(
        data.string(),
        ": there is no such dataset. Give the path of a dataset YAML or a COCO JSON file."));
  LY_ASSIGN_OR_RETURN(Dataset dataset, ExtensionOf(file.string()) == ".json"
                                           ? ReadBareCoco(file, model_names, task)
                                           : ReadYaml(file, split, model_names, task));
  if (dataset.samples.empty())
    return NoImages(file, absl::StrCat("its split '", split, "' has no images."));
  return dataset;
}

}  // namespace libreyolo
