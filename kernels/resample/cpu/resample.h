#ifndef KERNELS_RESAMPLE_CPU_RESAMPLE_H_
#define KERNELS_RESAMPLE_CPU_RESAMPLE_H_

#include "kernels/resample/resample.h"

namespace libreyolo::kernels {

void VectorResample(const ResampleArgs& args, ThreadPool& pool);

}  // namespace libreyolo::kernels

#endif  // KERNELS_RESAMPLE_CPU_RESAMPLE_H_
