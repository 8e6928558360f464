// The cases on which deformable kernels must match the references.
#ifndef KERNELS_DEFORM_PARITY_H_
#define KERNELS_DEFORM_PARITY_H_

#include "kernels/deform/deform.h"

namespace libreyolo::kernels {

void DeformParity(Trial& trial, const KernelSlot<DeformArgs>::Function& kernel);
void DeformBackwardParity(Trial& trial, const KernelSlot<DeformBackwardArgs>::Function& kernel);

}  // namespace libreyolo::kernels

#endif  // KERNELS_DEFORM_PARITY_H_
