#include "libreyolo/doctor/doctor.h"

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <set>

#include "absl/strings/ascii.h"
#include "libreyolo/base/cpu.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/progress/progress_bar.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/thread_pool.h"
#include "libreyolo/data/class_names.h"
#include "libreyolo/data/formats.h"
#include "libreyolo/doctor/copies.h"
#include "libreyolo/train/training_set.h"

namespace libreyolo::doctor {
namespace {

namespace fs = std::filesystem;

// All that is kept of one image.
struct Seen {
  absl::Status unreadable;
  ImageSize size;
  Thumbnail thumbnail;
  Comparison comparison;
};

// The text files in the folders of the split's labels that belong to none of its images.
std::vector<std::string> StrayLabels(const Dataset& dataset, const std::set<fs::path>& used) {
  std::set<fs::path> folders;
  for (const Sample& sample : dataset.samples)
    folders.insert(data::LabelFileOf(sample.path).parent_path());
  std::vector<std::string> strays;
  for (const fs::path& folder : folders) {
    for (const fs::path& file : data::FilesIn(folder)) {
      if (absl::AsciiStrToLower(file.extension().native()) == ".txt" && file.stem() != "classes" &&
          !used.contains(file))
        strays.push_back(file);
    }
  }
  return strays;
}

class Examiner {
 public:
  Examiner(const std::string& data, const Examination& how)
      : data_(data), how_(how), pool_(how.threads > 0 ? how.threads : DefaultThreadCount()) {}

  absl::StatusOr<Report> Run() && {
    for (const char* split : {"train", "val", "test"}) {
      if (train::TrainingSet::Exists(data_, split, how_.task)) LY_RETURN_IF_ERROR(AddSplit(split));
    }
    // A bare COCO file or an export may have no splits by name, and a broken YAML has none.
    if (report_.splits.empty() && report_.faults.empty()) LY_RETURN_IF_ERROR(AddSplit("train"));
    if (how_.stop && *how_.stop) return absl::CancelledError("Interrupted.");
    for (size_t i = 0; i < yolo_splits_.size(); ++i)
      report_.splits[i].labels_without_images = StrayLabels(yolo_splits_[i], label_files_);
    AddCopies();
    AddSuspects();
    return std::move(report_);
  }

 private:
  absl::Status AddSplit(const std::string& split) {
    const absl::StatusOr<train::TrainingSet> set =
        train::TrainingSet::Load(data_, split, report_.names, how_.task);
    if (absl::IsNotFound(set.status()) && report_.splits.empty()) return set.status();
    Dataset dataset;
    if (set.ok()) {
      dataset = set->dataset();
      report_.names = dataset.names;
    } else {  // Its images can still be copies.
      report_.faults.emplace_back(set.status().message());
      const SplitImages listed = ListSplit(data_, split, how_.task).value_or(SplitImages());
      for (const std::string& image : listed.images) dataset.samples.push_back({image});
    }
    LY_ASSIGN_OR_RETURN(std::vector<Seen> all,
                        LookAt(split, dataset, set.ok() ? how_.model : nullptr));

    SplitReport& summary = report_.splits.emplace_back(
        SplitReport{.name = split,
                    .images = std::ssize(all),
                    .classes = std::vector<ClassCount>(dataset.names.size())});
    for (size_t i = 0; i < all.size(); ++i) {
      const Sample& sample = dataset.samples[i];
      if (set.ok() && FindsBoxes(how_.task) && sample.labels.empty())
        summary.images_without_labels.push_back(sample.path);
      if (!all[i].unreadable.ok()) {
        report_.faults.emplace_back(all[i].unreadable.message());
        continue;
      }
      Count(all[i], summary);
      images_.push_back({split, sample.path});
      thumbnails_.push_back(all[i].thumbnail);
      if (how_.model) comparisons_.push_back(std::move(all[i].comparison));
    }
    NoteLabelFiles(dataset.normalized && FindsBoxes(how_.task) ? std::move(dataset) : Dataset());
    return absl::OkStatus();
  }

  // Splits may share a folder of labels, so strays can be told only after the last one.
  void NoteLabelFiles(Dataset dataset) {
    std::vector<std::string> images;
    for (Sample& sample : dataset.samples) {
      images.push_back(sample.path);
      sample.labels = {};
    }
    for (const fs::path& file : data::FindLabelFiles(images)) {
      if (!file.empty()) label_files_.insert(fs::absolute(file).lexically_normal());
    }
    yolo_splits_.push_back(std::move(dataset));
  }

  absl::StatusOr<std::vector<Seen>> LookAt(const std::string& split, const Dataset& dataset,
                                           const Model* model) {
    const std::vector<int> ids =
        model ? MatchClassNames(model->info().names, dataset.names) : std::vector<int>();
    if (model && std::ranges::max(ids) < 0)
      return Invalid(
          data_,
          ": the model knows none of its classes by name. Give one that was trained on them.");
    std::vector<Seen> all(dataset.samples.size());
    ProgressBar bar("Examining " + split, std::ssize(all));
    std::mutex mutex;
    absl::Status failure;
    pool_.ParallelFor(std::ssize(all), [&](int64_t i) {
      if (how_.stop && *how_.stop) return;
      const absl::Status status = LookAt(dataset, dataset.samples[i], model, ids, all[i]);
      const std::lock_guard lock(mutex);
      failure.Update(status);
      bar.Advance();
    });
    LY_RETURN_IF_ERROR(failure);
    return all;
  }

  // `ids` are the dataset's for the model's classes.
  static absl::Status LookAt(const Dataset& dataset, const Sample& sample, const Model* model,
                             const std::vector<int>& ids, Seen& seen) {
    const absl::StatusOr<Image> image = ReadSample(sample);
    seen.unreadable = image.status();
    if (!image.ok()) return absl::OkStatus();
    seen.size = image->size();
    seen.thumbnail = ThumbnailOf(*image);
    for (const Label& label : dataset.LabelsOf(sample, seen.size)) {
      const Box box = {static_cast<float>(label.x), static_cast<float>(label.y),
                       static_cast<float>(label.x + label.width),
                       static_cast<float>(label.y + label.height)};
      if (label.crowd) {
        seen.comparison.crowds.push_back(box);
      } else {
        // A confidence of 0 marks a class that the model cannot judge.
        seen.comparison.labels.push_back(
            {box, static_cast<float>(std::ranges::count(ids, label.class_id) > 0), label.class_id});
      }
    }
    if (!model) return absl::OkStatus();
    LY_ASSIGN_OR_RETURN(const Results results,
                        About(sample.path, model->Predict(*image, {.conf = 0.02, .iou = 0.6})));
    for (const auto& [box, confidence, id] : results.detections) {
      if (ids[id] >= 0) seen.comparison.found.push_back({box, confidence, ids[id]});
    }
    return absl::OkStatus();
  }

  static void Count(const Seen& seen, SplitReport& summary) {
    const auto area = [](ImageSize size) { return int64_t{size.height} * size.width; };
    if (area(summary.smallest) == 0 || area(seen.size) < area(summary.smallest))
      summary.smallest = seen.size;
    if (area(seen.size) > area(summary.largest)) summary.largest = seen.size;
    std::set<int> present;
    for (const auto& [box, unused, id] : seen.comparison.labels) {
      ClassCount& count = summary.classes[id];
      const float pixels = box.width() * box.height();
      ++count.objects;
      ++count.by_size[(pixels >= 32 * 32) + (pixels >= 96 * 96)];
      count.images += present.insert(id).second;
    }
  }

  void AddCopies() {
    for (const std::vector<int>& group : GroupCopies(thumbnails_)) {
      std::vector<ImageOfSplit> copies;
      for (const int index : group) copies.push_back(images_[index]);
      (copies.front().split == copies.back().split ? report_.duplicates : report_.leaks)
          .push_back(std::move(copies));
    }
  }

  void AddSuspects() {
    for (Comparison& image : comparisons_)
      std::erase_if(image.labels, [](const Detection& label) { return label.confidence == 0; });
    for (const auto& [image, kind, score, label, found] : RankMistakes(comparisons_)) {
      Suspect& suspect = report_.suspects.emplace_back(Suspect{images_[image], kind, score});
      if (label >= 0) suspect.label = comparisons_[image].labels[label];
      if (found >= 0) suspect.found = comparisons_[image].found[found];
    }
  }

  const std::string& data_;
  const Examination& how_;
  ThreadPool pool_;
  Report report_;
  std::vector<Dataset>
      yolo_splits_;  // One for each split. It is empty if its labels are of another kind.
  std::set<fs::path> label_files_;
  // These three have an item for each image that can be read.
  std::vector<ImageOfSplit> images_;
  std::vector<Thumbnail> thumbnails_;
  std::vector<Comparison> comparisons_;
};

}  // namespace

absl::StatusOr<Report> Examine(const std::string& data, const Examination& how) {
  return Examiner(data, how).Run();
}

}  // namespace libreyolo::doctor
