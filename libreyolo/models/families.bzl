"""The one list of families."""

load("//tools/build:defs.bzl", "ly_library")

# Each name has the folder and the function that define it. The first family that recognizes a
# checkpoint has it, so the order matters.
# buildifier: disable=unsorted-dict-items
FAMILIES = {
    "yolo9": ("yolo9", "Yolo9"),
    "yolox": ("yolox", "Yolox"),
    "deimv2": ("deimv2", "DeimV2"),
    "dfine": ("dfine", "Dfine"),
    "deim": ("dfine", "Deim"),
    "rtdetrv4": ("dfine", "RtDetrV4"),
    "rtdetr": ("rtdetr", "RtDetr"),
    "rtdetrv2": ("rtdetr", "RtDetrV2"),
    "detr": ("detr", "Detr"),
    "rfdetr": ("rfdetr", "RfDetr"),
    "yolo9_e2e": ("yolo9", "Yolo9EndToEnd"),
    "yolo9_p2": ("yolo9", "Yolo9P2"),
    "yolonas": ("yolonas", "YoloNas"),
    "ec": ("ec", "EdgeCrafter"),
    "lwdetr": ("lwdetr", "LwDetr"),
    "deformable_detr": ("deformable_detr", "DeformableDetr"),
    "dinodetr": ("dinodetr", "DinoDetr"),
    "hrnet": ("hrnet", "HrNet"),
    "resnet": ("resnet", "ResNetClassifier"),
    "vit": ("vit", "Vit"),
    "deit": ("vit", "Deit"),
    "swin": ("swin", "Swin"),
    "segformer": ("segformer", "SegFormer"),
    "depth_anything": ("depth_anything", "DepthAnything"),
    "zipdepth": ("zipdepth", "ZipDepth"),
    "moge2": ("moge2", "MoGe2"),
    "nafnet": ("nafnet", "NafNet"),
    "realesrgan": ("realesrgan", "RealEsrgan"),
    "swinir": ("swinir", "SwinIr"),
    "birefnet": ("birefnet", "BiRefNet"),
    "feynobg": ("birefnet", "FeyNobg"),
    "teed": ("teed", "Teed"),
    "fomo": ("fomo", "Fomo"),
    "l2cs": ("l2cs", "L2cs"),
    "ppocr": ("ppocr", "PpOcr"),
    "owlv2": ("owlv2", "OwlV2"),
    "siglip2": ("siglip2", "SigLip2"),
    "dinov2": ("dinov2", "DinoV2Embedder"),
    "ov_deim": ("ov_deim", "OvDeim"),
    "grounding_dino": ("grounding_dino", "GroundingDino"),
    "mobilesam": ("mobilesam", "MobileSam"),
    "eomt": ("eomt", "Eomt"),
}

_SOURCE = """#include "libreyolo/models/families.h"
namespace libreyolo::models {{
{declarations}
const std::vector<Family>& Families() {{
  static const auto* const families = new std::vector<Family>{{{calls}}};
  return *families;
}}
}}  // namespace libreyolo::models
"""

def family_list(name, families, deps = [], **kwargs):
    """A library that defines Families(). A program has exactly one.

    Args:
      name: The library's name.
      families: Keys of FAMILIES.
      deps: Further dependencies.
      **kwargs: For the library.
    """
    for family in families:
        if family not in FAMILIES:
            fail("There is no family '%s'. The families are: %s." % (family, ", ".join(FAMILIES)))
    chosen = [place for family, place in FAMILIES.items() if family in families]
    source = _SOURCE.format(
        declarations = "\n".join(["namespace %s { Family %s(); }" % place for place in chosen]),
        calls = ", ".join(["%s::%s()" % place for place in chosen]),
    )
    native.genrule(name = name + "_source", outs = [name + "_list.cc"], cmd = "cat >$@ <<'END'\n%sEND" % source)
    ly_library(
        name = name,
        srcs = [name + "_list.cc"],
        cold = True,
        alwayslink = True,  # Its callers come after it on the linker's command line.
        deps = deps + [Label("//libreyolo/models:definitions")],
        **kwargs
    )
