// Real-ESRGAN, which enlarges images two or four times.
#ifndef LIBREYOLO_MODELS_REALESRGAN_REALESRGAN_H_
#define LIBREYOLO_MODELS_REALESRGAN_REALESRGAN_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::realesrgan {

Family RealEsrgan();

}  // namespace libreyolo::models::realesrgan

#endif  // LIBREYOLO_MODELS_REALESRGAN_REALESRGAN_H_
