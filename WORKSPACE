workspace(name = "libreyolo")

load("//third_party/stand_ins:repositories.bzl", "rule_stand_ins")

rule_stand_ins()

load("//third_party:repositories.bzl", "libreyolo_deps")

libreyolo_deps()
