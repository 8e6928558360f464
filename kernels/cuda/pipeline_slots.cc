#include "kernels/cuda/pipeline_slots.h"

#include <algorithm>
#include <mutex>

#include "kernels/common/test_data.h"
#include "kernels/cuda/each.h"
#include "kernels/deform/cuda/deform.h"
#include "kernels/gate/trial.h"
#include "kernels/quant/execute/cuda/execute.h"
#include "kernels/quant/simulate/cuda/simulate.h"
#include "kernels/resize/taps.h"

namespace libreyolo::kernels {
namespace {

using namespace cuda;

template <class Job>
using Kernel = typename CudaSlot<Job>::Function;

// `upload` points a copy of the job at the GPU. `finish` puts its results into `output`, and
// restores what it changed in place.
template <class Job>
void Compare(
    Trial& trial, const Job& job, const Kernel<Job>& kernel, double tolerance, const Tensor& output,
    absl::FunctionRef<void(Mirror&, Job&)> upload, const std::function<void()>& finish = [] {}) {
  trial.Compare(
      "a drawn case", tolerance, output,
      [&](ThreadPool&) {
        Launch(job, OnHost());
        finish();
      },
      [&](ThreadPool&) {
        Mirror mirror;
        Job on_gpu = job;
        upload(mirror, on_gpu);
        Require(kernel(on_gpu, nullptr));
        mirror.Download();
        finish();
      });
}

void UploadFloats(Mirror& mirror, auto*& data, FloatType type, int64_t count) {
  auto* bytes = static_cast<char*>(const_cast<void*>(data));
  mirror.Upload(bytes, count * BytesOf(type));
  data = bytes;
}

Tensor InType(const Tensor& floats, FloatType type) {
  if (type == FloatType::k32) return Tensor::FromFloats(floats.shape(), floats.floats());
  return floats.Narrowed(type == FloatType::k16 ? DType::kFloat16 : DType::kBFloat16);
}

// One step of the type: the GPU fuses products with sums, which may tip a rounding.
double ToleranceOf(FloatType type) { return std::array{2e-6, 1e-3, 8e-3}[static_cast<int>(type)]; }

void Parity(Trial& trial, const Kernel<Resize>& kernel) {
  const int width = trial.Pick({1, 17, 90}), height = trial.Pick({2, 33, 70}),
            bytes = trial.Pick({1, 3, 4});
  std::vector<unsigned char> pixels(int64_t{width} * height * bytes);
  std::ranges::generate(pixels, std::ref(trial.random()));
  const auto filter = static_cast<Resize::Filter>(trial.round() % 3);
  ResizePlan plan;
  PlanResize(filter == Resize::Filter::kPillow ? ResizeFilter::kPillowBilinear
                                               : ResizeFilter::kOpenCvBilinear,
             {nullptr, width, height}, {nullptr, 29, 20}, plan);
  const auto taps = [](const Taps& all) {
    return Resize::Taps{all.count, all.first.data(), all.weights.data()};
  };
  const Tensor output = RandomTensor(trial.random(), {24, 32, 3});
  const Resize job = {pixels.data(),
                      width,
                      height,
                      bytes,
                      {bytes - 1, 0, bytes / 2},
                      filter,
                      taps(plan.horizontal),
                      taps(plan.vertical),
                      plan.vertical_first,
                      2,
                      1,
                      29,
                      20,
                      114,
                      255,
                      {0.4f, 0.5f, 0},
                      {0.2f, 0.3f, 1},
                      32,
                      24,
                      output.floats().data()};
  Compare<Resize>(trial, job, kernel, 0, output, [&](Mirror& mirror, Resize& copy) {
    mirror.Upload(copy.pixels, std::ssize(pixels));
    for (const auto& [axis, outputs] : {std::pair(&copy.across, 29), {&copy.down, 20}}) {
      mirror.Upload(axis->first, outputs);
      mirror.Upload(axis->weights, int64_t{outputs} * axis->count);
    }
    mirror.Upload(copy.output, output.size());
  });
}

void Parity(Trial& trial, const Kernel<Epilogue>& kernel) {
  const auto type = static_cast<FloatType>(trial.round() % 3);
  const int rows = trial.Pick({1, 70}), channels = trial.Pick({1, 24, 67});
  const Tensor start = InType(RandomTensor(trial.random(), {rows, channels}, 4), type),
               values = InType(start.ToFloat32(), type),
               residual = InType(RandomTensor(trial.random(), {rows, channels + 3}), type),
               bias = RandomTensor(trial.random(), {channels}),
               output = RandomTensor(trial.random(), {rows, channels});
  const Epilogue job = {rows,
                        channels,
                        type,
                        values.bytes().data(),
                        bias.floats().data(),
                        static_cast<Activation>(trial.round() % kActivationCount),
                        0.7f,
                        0.1f,
                        trial.Pick({true, false}) ? residual.bytes().data() : nullptr,
                        channels + 3};
  Compare<Epilogue>(
      trial, job, kernel, ToleranceOf(type), output,
      [&](Mirror& mirror, Epilogue& copy) {
        UploadFloats(mirror, copy.values, type, values.size());
        UploadFloats(mirror, copy.residual, type, residual.size());
        mirror.Upload(copy.bias, channels);
      },
      [&] {
        const Tensor wide = values.ToFloat32();
        std::ranges::copy(wide.floats(), output.floats().begin());
        std::ranges::copy(start.bytes(), values.bytes().begin());
      });
}

void Parity(Trial& trial, const Kernel<NarrowDeform>& kernel) {
  const auto type = static_cast<FloatType>(trial.round() % 3);
  const int queries = trial.Pick({1, 19}), depth = trial.Pick({1, 8, 33});
  const Tensor value = InType(RandomTensor(trial.random(), {2, 26, 3, depth}), type),
               locations = RandomTensor(trial.random(), {2, queries, 3, 5, 2}, 1.2f),
               weights = RandomTensor(trial.random(), {2, queries, 3, 5}),
               output = RandomTensor(trial.random(), {2, queries, 3, depth}),
               narrow = InType(output, type);
  const NarrowDeform job = {{.batch = 2,
                             .tokens = 26,
                             .queries = queries,
                             .heads = 3,
                             .depth = depth,
                             .points = 5,
                             .levels = {{4, 5, 0, 3}, {2, 3, 20, 2}},
                             .locations = locations.floats().data(),
                             .weights = weights.floats().data()},
                            type,
                            value.bytes().data(),
                            narrow.bytes().data()};
  Compare<NarrowDeform>(
      trial, job, kernel, ToleranceOf(type), output,
      [&](Mirror& mirror, NarrowDeform& copy) {
        UploadFloats(mirror, copy.value, type, value.size());
        UploadFloats(mirror, copy.output, type, output.size());
        mirror.Upload(copy.problem.locations, locations.size());
        mirror.Upload(copy.problem.weights, weights.size());
      },
      [&] {
        const Tensor wide = narrow.ToFloat32();
        std::ranges::copy(wide.floats(), output.floats().begin());
        std::ranges::fill(narrow.bytes(), std::byte{0});
      });
}

// A detector's output, and room for what is made of it.
struct DrawnRows {
  explicit DrawnRows(Trial& trial)
      : values(RandomTensor(trial.random(), {trial.Pick({3, 1500}), 9})) {
    for (float& value : values.floats()) value = std::abs(value);
    const float* data = values.floats().data();
    rows = {static_cast<Rows::Kind>(trial.round() % 4),
            static_cast<int>(values.shape()[0]),
            4,
            {data, 9, 1},
            {data + 5, 9, 1},
            classes};
    keys.resize(rows.proposals());
  }

  void Upload(Mirror& mirror, Rows& copy) const {
    mirror.Upload(copy.boxes.data, values.size());
    copy.scores.data = copy.boxes.data + 5;
    mirror.Upload(copy.classes, 4);
  }

  static constexpr int classes[] = {0, Rows::kUnwanted, 1, Rows::kNoClass};
  Tensor values;
  Rows rows;
  std::vector<long> keys;
  Counters counters = {};
};

void Parity(Trial& trial, const Kernel<Propose>& kernel) {
  DrawnRows drawn(trial);
  const Tensor output = Tensor::Zeros(DType::kFloat32, {std::ssize(drawn.keys), 2});
  Compare<Propose>(
      trial, {drawn.rows, 0.1f, drawn.keys.data(), &drawn.counters}, kernel, 1e-6, output,
      [&](Mirror& mirror, Propose& copy) {
        drawn.Upload(mirror, copy.rows);
        mirror.Upload(copy.keys, std::ssize(drawn.keys));
        mirror.Upload(copy.counters, 1);
      },
      [&] {
        float* next = output.floats().data();
        for (long& key : drawn.keys) {
          *next++ = std::bit_cast<float>(static_cast<int>(key >> 32));
          *next++ = static_cast<float>(std::exchange(key, 0) & 0xFFFF);
        }
      });
}

void Parity(Trial& trial, const Kernel<Suppress>& kernel) {
  DrawnRows drawn(trial);
  Launch(Propose{drawn.rows, 0.1f, drawn.keys.data(), &drawn.counters}, OnHost());
  std::ranges::sort(drawn.keys, std::greater());
  const int count = static_cast<int>(drawn.keys.size()), most = trial.Pick({2, 100});
  std::vector<Found> candidates(count), found(most);
  const Tensor output = Tensor::Zeros(DType::kFloat32, {most, 6});
  Compare<Suppress>(
      trial,
      {drawn.rows, drawn.keys.data(), count, 0.01f, 0.02f, 0.1f, 0, 80, 40, 0.3,
       trial.Pick({true, false}), most, candidates.data(), found.data(), &drawn.counters},
      kernel, 0, output,
      [&](Mirror& mirror, Suppress& copy) {
        drawn.Upload(mirror, copy.rows);
        mirror.Upload(copy.keys, count);
        mirror.Upload(copy.candidates, count);
        mirror.Upload(copy.found, most);
        mirror.Upload(copy.counters, 1);
      },
      [&] {
        float* next = output.floats().data();
        for (const auto& [x1, y1, x2, y2, confidence, id] :
             std::span(found).first(std::exchange(drawn.counters.found, 0)))
          next = std::ranges::copy(std::array{x1, y1, x2, y2, confidence, static_cast<float>(id)},
                                   next)
                     .out;
      });
}

template <class Job>
constexpr const char* kName = nullptr;
template <>
constexpr const char* kName<Resize> = "resize_cuda";
template <>
constexpr const char* kName<Epilogue> = "epilogue_cuda";
template <>
constexpr const char* kName<NarrowDeform> = "ms_deform_attn_half_cuda";
template <>
constexpr const char* kName<Propose> = "propose_cuda";
template <>
constexpr const char* kName<Suppress> = "suppress_cuda";

template <class... Jobs>
void RegisterPipeline() {
  const auto run = [](const auto& job, cudaStream_t stream) {
    return ToStatus(Launch(job, stream));
  };
  (PipelineSlot<Jobs>().Register({"cuda", run, HasGpu}, Origin::kBuiltin), ...);
}

}  // namespace

template <class Job>
CudaSlot<Job>& PipelineSlot() {
  static auto* const slot = new CudaSlot<Job>(kName<Job>, nullptr, Parity);
  return *slot;
}

template CudaSlot<Resize>& PipelineSlot();
template CudaSlot<Epilogue>& PipelineSlot();
template CudaSlot<NarrowDeform>& PipelineSlot();
template CudaSlot<Propose>& PipelineSlot();
template CudaSlot<Suppress>& PipelineSlot();

void RegisterCudaKernels() {
  static std::once_flag once;
  std::call_once(once, [] {
    RegisterCudaDeform();
    RegisterCudaSimulate();
    RegisterCudaExecute();
    RegisterPipeline<Resize, Epilogue, NarrowDeform, Propose, Suppress>();
  });
}

std::map<std::string, std::string> TryCudaKernels(int cases) {
  RegisterCudaKernels();
  std::map<std::string, std::string> faults;
  const auto try_slot = [&](auto& slot) {
    if (!(slot.name().starts_with("fp8_gemm") ? HasFp8Gpu() : HasGpu())) return;
    const auto eligible = slot.Eligible();
    faults[slot.name()] = eligible.empty() ? slot.Explain().at(0).reason
                                           : FindFault({cases, false}, [&](Trial& trial) {
                                               slot.TryOneCase(*eligible[0], trial);
                                             });
  };
  [&](auto&... slots) {
    (try_slot(slots), ...);
  }(CudaDeformSlot(), CudaDeformBackwardSlot(), CudaSimulateSlot(), CudaUnpackSlot(), Fp8CastSlot(),
    Fp8EpilogueSlot(), Fp8GemmSlot(), Fp8GemmTensorwiseSlot(), PipelineSlot<Resize>(),
    PipelineSlot<Epilogue>(), PipelineSlot<NarrowDeform>(), PipelineSlot<Propose>(),
    PipelineSlot<Suppress>());
  return faults;
}

}  // namespace libreyolo::kernels
