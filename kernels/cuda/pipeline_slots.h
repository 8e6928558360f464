// The slots of the kernels around and inside a whole model on a GPU. Their probes compare the GPU
// with the same code on the host, which tests compare with the CPU's references.
#ifndef KERNELS_CUDA_PIPELINE_SLOTS_H_
#define KERNELS_CUDA_PIPELINE_SLOTS_H_

#include "kernels/cuda/device.h"
#include "kernels/decode/cuda/decode.h"
#include "kernels/deform/cuda/launch.h"
#include "kernels/elementwise/cuda/epilogue.h"
#include "kernels/resize/cuda/resize.h"

namespace libreyolo::kernels {

// For cuda::Resize, Epilogue, NarrowDeform, Propose and Suppress.
template <class Job>
CudaSlot<Job>& PipelineSlot();

// Registers every built-in CUDA kernel. Thread-safe, and only the first call counts.
void RegisterCudaKernels();

// Compares each CUDA kernel that can run here with its reference on `cases` cases. Returns what
// went wrong by slot, which is empty for those that passed.
std::map<std::string, std::string> TryCudaKernels(int cases);

}  // namespace libreyolo::kernels

#endif  // KERNELS_CUDA_PIPELINE_SLOTS_H_
