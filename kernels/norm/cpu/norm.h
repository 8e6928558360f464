// The vectorised passes of BatchNorm.
#ifndef KERNELS_NORM_CPU_NORM_H_
#define KERNELS_NORM_CPU_NORM_H_

#include "kernels/norm/norm.h"

namespace libreyolo::kernels {

void VectorNorm(const NormArgs& args);

}  // namespace libreyolo::kernels

#endif  // KERNELS_NORM_CPU_NORM_H_
