// The loop of a Training.
#include <cmath>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/progress/progress_bar.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/stopwatch.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/eval/headline.h"
#include "libreyolo/graph/parameters.h"
#include "libreyolo/image/encode.h"
#include "libreyolo/loader/loader.h"
#include "libreyolo/train/loader.h"
#include "libreyolo/train/run_log.h"
#include "libreyolo/train/schedule.h"
#include "libreyolo/train/show_batch.h"
#include "libreyolo/train/start.h"
#include "libreyolo/validate.h"

namespace libreyolo {

class Training::Job {
 public:
  Job(const Start& start, TrainSettings settings, const TrainOptions& options)
      : start_(start),
        settings_(std::move(settings)),
        options_(options),
        stop_(options.stop ? *options.stop : never_),
        progress_(start.resumed.value_or(train::Progress::Before(start.task()))),
        run_log_(options.folder, progress_.epochs) {}

  absl::StatusOr<TrainResult> Run() {
    LY_RETURN_IF_ERROR(Prepare());
    const int first = progress_.epochs;
    const absl::Status status = Learn();
    if (leads()) {
      const char* state = !status.ok() ? "failed" : interrupted_ ? "interrupted" : "complete";
      run_log_.SetState(state, progress_, settings_.epochs).IgnoreError();  // The weights are safe.
    }
    std::error_code absent;
    const auto existing = [&](const char* name) {
      return exists(Weights(name), absent) ? Weights(name) : "";
    };
    if (!status.ok()) {
      return WithMessage(status,
                         absl::StrCat("in epoch ", progress_.epochs + 1, ", ", status.message(),
                                      absl::IsAborted(status) ? " Lower lr0." : "",
                                      existing("last.pt").empty() || !leads()
                                          ? ""
                                          : absl::StrCat(" The last good checkpoint is ",
                                                         Weights("last.pt").string(), ".")));
    }
    return TrainResult{progress_.epochs - first,
                       progress_.best_epoch,
                       progress_.best_map50,
                       FindsBoxes(start_.task()) ? progress_.best_score : 0,
                       progress_.best_epoch > 0 ? existing("best.pt") : "",
                       Weights("last.pt"),
                       interrupted_,
                       std::string(HeadlineMetric(start_.task())),
                       progress_.best_score};
  }

 private:
  const std::vector<std::string>& names() const { return sets_.train.dataset().names; }
  bool leads() const { return world_.rank == 0; }
  std::filesystem::path Weights(std::string_view name) const {
    return options_.folder / "weights" / name;
  }
  int64_t step() const { return progress_.epochs * loader_->epoch_steps() + progress_.next_step; }

  // So that no error of a file of ours is taken for one of the dataset.
  static absl::Status Written(const absl::Status& status) {
    return status.ok() ? status : absl::InternalError(status.message());
  }

  absl::Status Prepare() {
    LY_ASSIGN_OR_RETURN(world_, train::World::FromEnvironment());
    LY_ASSIGN_OR_RETURN(sets_, start_.ReadDatasets(settings_));
    if (leads() && settings_.eval_interval > 0 && sets_.val.size() == 0)
      Warn(absl::StrCat(settings_.data, " has no val split, so there will be no best.pt."));
    if (leads() && !sets_.train.flip_order() && settings_.flip_prob + settings_.flipud > 0)
      Warn(absl::StrCat(
          settings_.data,
          " has no flip_idx to swap left and right keypoints by, so no image is flipped."));
    if (const int images = static_cast<int>(sets_.train.size()); images < settings_.batch) {
      if (images < world_.size)
        return Invalid(settings_.data, " has fewer images than there are processes.");
      settings_.batch = images / world_.size * world_.size;
    }
    LY_ASSIGN_OR_RETURN(
        trainable_, train::TrainableModel::Make(start_.checkpoint, start_.quantized, names(),
                                                start_.recipe, settings_, sets_.train.keypoints()));
    loader_.emplace(sets_.train, start_.recipe, settings_, trainable_.preprocessing(), world_,
                    trainable_.definition().stride);
    progress_.next_step = std::min(progress_.next_step, loader_->epoch_steps() - 1);
    schedule_ = train::Schedule::Of(start_.recipe, settings_, loader_->epoch_steps());

    LY_ASSIGN_OR_RETURN(const Device device, ParseDevice(settings_.device));
    StateDict average = settings_.ema ? trainable_.first_weights() : StateDict();
    if (const auto saved = LoadParameters(trainable_.declarations(), start_.average);
        settings_.ema && saved.ok())
      average = trainable_.ForTrainer(*saved);
    LY_ASSIGN_OR_RETURN(trainer_, train::TheTrainerFactory()(
                                      {std::bind_front(&train::TrainableModel::Build, &trainable_),
                                       trainable_.first_weights(), std::move(average),
                                       trainable_.groups().trained, start_.recipe.loss, settings_,
                                       device, settings_.amp, world_, false, trainable_.Sigmas(),
                                       settings_.class_weights ? sets_.train.ClassWeights()
                                                               : std::vector<float>()}));
    if (start_.resumed)
      LY_RETURN_IF_ERROR(RestoreOptimizer(start_.checkpoint.extras["optimizer"], trainable_,
                                          settings_, *trainer_));
    trainable_.CountStepsFrom(trainer_->steps());

    const TrainSettings uncached = {.workers = settings_.workers};
    Faults faults;
    faults.Add(loader_->Inspect(stop_));
    faults.Add(train::Loader(sets_.val, start_.recipe, uncached, {}, world_).Inspect(stop_));
    return faults.ToStatus();
  }

  absl::Status Learn() {
    if (leads()) LY_RETURN_IF_ERROR(Written(run_log_.Begin(settings_, start_.task())));
    for (bool done = false; !done && progress_.epochs < settings_.epochs;) {
      if (leads())
        LY_RETURN_IF_ERROR(Written(run_log_.SetState("running", progress_, settings_.epochs)));
      Stopwatch watch;
      EpochReport report = {.epoch = progress_.epochs + 1,
                            .epochs = settings_.epochs,
                            .metric = std::string(HeadlineMetric(start_.task()))};
      LY_RETURN_IF_ERROR(Steps(report));
      LY_RETURN_IF_ERROR(SettleStatistics());
      if (interrupted_) return leads() ? Save(progress_, "last.pt") : absl::OkStatus();
      train::Progress after = progress_;
      after.epochs = report.epoch;
      after.next_step = 0;
      after.loss = report.loss;
      if (leads()) LY_RETURN_IF_ERROR(Record(report, after, watch));
      progress_ = after;
      const bool stale = report.score && settings_.patience > 0 &&
                         after.epochs - after.best_epoch >= settings_.patience;
      LY_ASSIGN_OR_RETURN(done, trainer_->Any(stale));
    }
    return absl::OkStatus();
  }

  absl::Status Steps(EpochReport& report) {
    const int64_t count = loader_->epoch_steps() - progress_.next_step;
    std::optional<ProgressBar> bar;
    if (leads()) bar.emplace(absl::StrCat("Epoch ", report.epoch, "/", report.epochs), count);
    for (; progress_.next_step < loader_->epoch_steps(); ++progress_.next_step) {
      LY_ASSIGN_OR_RETURN(interrupted_, trainer_->Any(stop_));
      if (interrupted_) break;
      LY_ASSIGN_OR_RETURN(const train::Batch batch, loader_->Take(step()));
      if (leads() && step() == 0)
        LY_RETURN_IF_ERROR(Written(
            WriteImage(options_.folder / "train_batch.jpg",
                       ShowBatch(batch, trainable_.preprocessing(), names(), start_.task()))));
      LY_ASSIGN_OR_RETURN(const train::Losses losses, Step(batch));
      report.terms.resize(losses.size());
      for (size_t i = 0; i < losses.size(); ++i) {
        const double share = losses[i].second / static_cast<double>(count);
        report.terms[i] = {losses[i].first, report.terms[i].second + share};
        report.loss += share;
      }
      report.lr = schedule_.At(step());
      if (bar) bar->Advance();
    }
    return absl::OkStatus();
  }

  absl::StatusOr<train::Losses> Step(const train::Batch& batch) {
    const train::Recipe& recipe = start_.recipe;
    train::Random random(settings_.seed, train::Random::Use::kStep, progress_.epochs,
                         progress_.next_step * world_.size + world_.rank);
    std::optional<train::Denoising> denoising;
    if (recipe.loss.kind == train::Loss::Kind::kQueries)
      denoising.emplace(batch, names().size(), [&] { return random.Unit(); });
    const auto draw = [&](Shape shape) {
      const Tensor numbers = Tensor::Uninitialized(DType::kFloat32, std::move(shape));
      for (float& number : numbers.floats()) number = random.Unit();
      return numbers;
    };
    LY_ASSIGN_OR_RETURN(
        train::Losses losses,
        trainer_->Differentiate({batch, denoising ? &*denoising : nullptr, progress_.epochs,
                                 train::Augmentation{recipe, settings_, progress_.epochs}.late(),
                                 draw}));
    const double momentum =
        recipe.warmup_momentum > 0 && step() < schedule_.warmup_end
            ? std::lerp(recipe.warmup_momentum, settings_.momentum,
                        static_cast<double>(step()) / static_cast<double>(schedule_.warmup_end))
            : settings_.momentum;
    ++progress_.ema_updates;
    const double decay =
        settings_.ema_decay *
        -std::expm1(static_cast<double>(progress_.ema_updates) / -recipe.ema_steps);
    LY_RETURN_IF_ERROR(trainer_->Update(schedule_.At(step()), momentum, decay));
    return losses;
  }

  // A running average lags behind weights that change fast, as they do in a short run. It also
  // describes augmented images and other weights than the averaged ones.
  absl::Status SettleStatistics() {
    const int64_t batches = std::min<int64_t>(
        (settings_.precise_bn + settings_.batch - 1) / settings_.batch, loader_->epoch_steps());
    for (int i = 0; i < batches; ++i) {
      LY_ASSIGN_OR_RETURN(const train::Batch batch, loader_->TakePlain(progress_.epochs, i));
      LY_RETURN_IF_ERROR(trainer_->MeasureStatistics(batch, i));
    }
    return trainer_->ShareStatistics();
  }

  absl::Status Score(EpochReport& report, train::Progress& after) {
    LY_ASSIGN_OR_RETURN(const StateDict weights,
                        PublishedWeights(trainable_, *trainer_, settings_));
    const Checkpoint lean = trainable_.CheckpointOf(weights, false);
    LY_ASSIGN_OR_RETURN(
        const Model model,
        ModelFromCheckpoint(lean, {}, {.threads = settings_.threads, .device = settings_.device}));
    ValidateOptions options = {.eval_max_det = settings_.eval_max_det,
                               .single_cls = settings_.single_cls};
    options.predict.max_det = settings_.max_det;
    options.predict.classes = settings_.classes;
    const absl::StatusOr<Validation> validation = Validate(model, settings_.data, options);
    if (absl::IsDataLoss(validation.status()))
      return absl::AbortedError("the network's output is not finite.");
    LY_RETURN_IF_ERROR(validation.status());

    if (FindsBoxes(start_.task())) report.metrics = validation->metrics;
    report.named = validation->named;
    report.score = validation->metrics.map50_95;
    for (const auto& [name, value] : report.named) {
      if (name == report.metric) report.score = value;
    }
    report.is_best = after.best_epoch == 0 || *report.score > after.best_score;
    if (!report.is_best) return absl::OkStatus();
    after.best_epoch = report.epoch;
    after.best_map50 = report.metrics ? validation->shapes.value_or(*report.metrics).map50 : 0;
    after.best_score = *report.score;
    return Written(WriteCheckpoint(Weights("best.pt"), lean));
  }

  // last.pt comes last: a run that is killed before it repeats the epoch, and writes all again.
  absl::Status Record(EpochReport& report, train::Progress& after, Stopwatch& watch) {
    if (sets_.val.size() > 0 &&
        (report.epoch % settings_.eval_interval == 0 || report.epoch == report.epochs))
      LY_RETURN_IF_ERROR(Score(report, after));
    report.seconds = watch.LapMs() / 1000;
    LY_RETURN_IF_ERROR(Written(run_log_.Add(report)));
    if (settings_.save_period > 0 && report.epoch % settings_.save_period == 0)
      LY_RETURN_IF_ERROR(Save(after, absl::StrCat("epoch_", report.epoch, ".pt")));
    LY_RETURN_IF_ERROR(Save(after, "last.pt"));
    if (options_.on_epoch) options_.on_epoch(report);
    return absl::OkStatus();
  }

  absl::Status Save(const train::Progress& progress, std::string_view name) const {
    LY_ASSIGN_OR_RETURN(const Checkpoint checkpoint,
                        SaveRun(trainable_, *trainer_, settings_, progress, schedule_.At(step())));
    return Written(WriteCheckpoint(Weights(name), checkpoint));
  }

  const Start& start_;
  TrainSettings settings_;
  const TrainOptions& options_;
  const std::atomic<bool> never_ = false;
  const std::atomic<bool>& stop_;
  train::Progress progress_;
  train::RunLog run_log_;
  train::World world_;
  Start::Datasets sets_;
  train::TrainableModel trainable_;
  std::optional<train::Loader> loader_;
  train::Schedule schedule_ = {};
  std::unique_ptr<train::Trainer> trainer_;
  bool interrupted_ = false;
};

absl::StatusOr<TrainResult> Training::Run(const TrainOptions& options) const {
  LY_ASSIGN_OR_RETURN(TrainSettings used, Resolved());
  return Job(*start_, std::move(used), options).Run();
}

}  // namespace libreyolo
