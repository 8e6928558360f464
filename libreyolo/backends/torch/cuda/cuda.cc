#include "libreyolo/backends/torch/cuda/cuda.h"

#include <ATen/cuda/CUDAGraph.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/version.h>

#include <cstdlib>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "kernels/deform/cuda/deform.h"
#include "kernels/quant/simulate/cuda/simulate.h"
#include "libreyolo/backends/torch/cuda/executable.h"
#include "libreyolo/backends/torch/cuda/hub.h"
#include "libreyolo/backends/torch/functions.h"
#include "libreyolo/backends/torch/interpreter.h"

namespace libreyolo::gpu {
namespace {

// Not from ATen's pool, where two sessions could get the same one, and one capture the other's
// work. They are reused and never destroyed, since ATen's allocator keeps memory by stream.
class StreamQueue : public Queue {
 public:
  explicit StreamQueue(at::Device device) : stream_(Acquire(device)) {}
  ~StreamQueue() override {
    const std::lock_guard lock(Spare().mutex);
    if (usable_) Spare().streams.emplace(stream_.device_index(), stream_);
  }

  void Run(absl::FunctionRef<void()> work) override {
    const c10::cuda::CUDAStreamGuard current(stream_);
    work();
    stream_.synchronize();
  }

  std::function<void()> Capture(std::function<void()> work) override {
    if (kernels::ReferencesOnly()) return work;  // Some references run on the CPU.
    if (const char* graphs = std::getenv("LIBREYOLO_CUDA_GRAPHS"); graphs && *graphs == '0')
      return work;
    const std::lock_guard one_at_a_time(Spare().mutex);
    stream_.synchronize();
    const auto graph = std::make_shared<at::cuda::CUDAGraph>();
    graph->capture_begin({0, 0}, cudaStreamCaptureModeThreadLocal);
    std::exception_ptr failure;
    for (const std::function<void()>& step :
         {work, std::function<void()>([&] { graph->capture_end(); })}) {
      try {
        step();
      } catch (const c10::Error&) {
        if (!failure) failure = std::current_exception();
      }
    }
    try {
      if (failure) std::rethrow_exception(failure);
    } catch (const c10::OutOfMemoryError&) {
      throw;
    } catch (const c10::Error& error) {
      // The allocator and the stream may be left as during the capture, so neither can be trusted.
      cudaGetLastError();
      usable_ = false;
      TORCH_CHECK(false, "capturing the model as a CUDA graph failed. Start again with ",
                  "LIBREYOLO_CUDA_GRAPHS=0. The cause: ", error.what_without_backtrace());
    }
    return [graph] { graph->replay(); };
  }

 private:
  struct Streams {
    std::mutex mutex;
    std::multimap<int, c10::cuda::CUDAStream> streams;
  };
  static Streams& Spare() {
    static auto* const spare = new Streams;
    return *spare;
  }

  static c10::cuda::CUDAStream Acquire(at::Device device) {
    const std::lock_guard lock(Spare().mutex);
    if (auto spare = Spare().streams.extract(device.index())) return spare.mapped();
    const c10::cuda::CUDAGuard current(device);
    cudaStream_t stream = nullptr;
    C10_CUDA_CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return c10::cuda::getStreamFromExternal(stream, device.index());
  }

  const c10::cuda::CUDAStream stream_;
  bool usable_ = true;
};

template <class Job>
void RunOnCurrentStream(const typename kernels::CudaSlot<Job>::Choice& choice, const Job& job) {
  const absl::Status status = choice->run(job, c10::cuda::getCurrentCUDAStream());
  TORCH_CHECK_WITH(OutOfMemoryError, !absl::IsResourceExhausted(status), status.message());
  TORCH_CHECK(status.ok(), status.message());
}

template <class Job>
bool TryToRun(kernels::CudaSlot<Job>& slot, const Job& job) {
  const auto choice = slot.Resolve(job);
  if (choice) RunOnCurrentStream(choice, job);
  return choice != nullptr;
}

template <class Job>
void Bind(Accelerator::Kernel<Job>& kernel,
          kernels::CudaSlot<Job>& slot = kernels::PipelineSlot<Job>()) {
  if (const auto eligible = slot.Eligible(); !eligible.empty())
    kernel = std::bind_front(RunOnCurrentStream<Job>, eligible[0]);
}

Accelerator AcceleratorFor(at::Device device) {
  const c10::cuda::CUDAGuard for_the_probes(device);
  C10_CUDA_CHECK(cudaSetDevice(device.index()));
  Accelerator gpu = {device, [device] { return std::make_unique<StreamQueue>(device); }};
  Bind(gpu.resize);
  Bind(gpu.epilogue);
  Bind(gpu.deform);
  Bind(gpu.propose);
  Bind(gpu.suppress);
  Bind(gpu.fp8_gemm, kernels::Fp8GemmSlot());
  return gpu;
}

// The version of the CUDA runtime that LibTorch was built with, such as 13000 for 13.0.
int CudaVersion() { return static_cast<int>(at::detail::getCUDAHooks().versionCUDART()); }

Accelerators Survey() {
  const auto& hooks = at::detail::getCUDAHooks();
  Accelerators found = {TORCH_VERSION,
                        absl::StrCat(CudaVersion() / 1000, ".", CudaVersion() % 1000 / 10),
                        hooks.compiledWithCuDNN() ? absl::StrCat(hooks.versionCuDNN()) : ""};
  int count = 0, driver = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  cudaDriverGetVersion(&driver);
  found.why_none = driver == 0 ? "there is no NVIDIA driver."
                               : absl::StrCat("CUDA says: ", cudaGetErrorString(error), ".");
  for (int i = 0; error == cudaSuccess && i < count; ++i) {
    cudaDeviceProp gpu = {};
    cudaGetDeviceProperties(&gpu, i);
    found.gpus.push_back(
        {gpu.name, static_cast<int64_t>(gpu.totalGlobalMem), 10 * gpu.major + gpu.minor});
  }
  return found;
}

}  // namespace

void EnableCuda() {
  kernels::RegisterCudaKernels();
  RegisterAccelerators(Survey);
  RegisterHubDeform(
      absl::StrFormat("torch%d%d-cxx11-cu%d%d-x86_64-linux", TORCH_VERSION_MAJOR,
                      TORCH_VERSION_MINOR, CudaVersion() / 1000, CudaVersion() % 1000 / 10),
      at::kCUDA);
  aten::RegisterGpuFunctions(
      {[](const kernels::DeformArgs& args) { return TryToRun(kernels::CudaDeformSlot(), args); },
       [](const kernels::DeformBackwardArgs& args) {
         return TryToRun(kernels::CudaDeformBackwardSlot(), args);
       },
       [](const quant::Simulation& job) { return TryToRun(kernels::CudaSimulateSlot(), job); },
       HubDeform});
  RegisterBackend("cuda", [](NetworkSource source) {
    const at::Device device = aten::ToAten(source.device);
    return MakeExecutable(std::move(source), [device] { return AcceleratorFor(device); });
  });
}

}  // namespace libreyolo::gpu
