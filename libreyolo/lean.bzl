"""For a program that only predicts."""

load("//libreyolo/models:families.bzl", "family_list")

def lean_model(name, families, **kwargs):
    """Takes the place of //libreyolo:model, without downloads, ONNX, video or dlopen.

    Its Model::Load takes the path of a checkpoint in LibreYOLO's schema.

    Args:
      name: The library's name.
      families: The only ones that the program links, such as ["yolox", "deimv2"].
      **kwargs: For the library.
    """
    family_list(name = name, families = families, deps = [Label("//libreyolo:lean")], **kwargs)
