"""Foreign ONNX files through the command, with ONNX Runtime as the oracle."""

import json
import os
import random
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx
from graphs import ROOT, build, command, model_of, ours, relative_error, theirs
from PIL import Image

SHARED = Path(os.environ["LIBREYOLO_SHARED"]) / "data" if os.environ.get("LIBREYOLO_SHARED") else None
SLOW = os.environ.get("LIBREYOLO_TEST_SLOW")
NOISE = np.random.default_rng(0)


def noise(*shape):
    return NOISE.standard_normal(shape).astype("f4")


def ints(*values):
    return np.array(values, "i8")


def setUpModule():
    build("//tools/peers:seeded_checkpoint")


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def saved(self, model, name="model.onnx"):
        onnx.save(model, self.folder / name)
        return self.folder / name

    def check(self, model, inputs, tolerance=1e-4):
        answer, outputs = ours(model, inputs)
        self.assertEqual(answer.get("backend"), "cpu", answer)
        for got, want in zip(outputs, theirs(model, inputs), strict=True):
            self.assertLess(relative_error(got, want), tolerance, (got.shape, want.shape))

    def kernels(self, model):
        answer = command("bench", f"model={self.saved(model)}", "seconds=0", "profile=true")
        return [layer["kernel"] for layer in answer["layers"] if layer["kernel"] != "copy"]


class Operators(Case):
    def test_windows_with_a_stride_padding_and_dilation_for_each_axis(self):
        rng = random.Random(1)
        for round_ in range(240):
            kind = ("Conv", "ConvTranspose", "MaxPool", "AveragePool")[round_ % 4]
            axes, groups = rng.choice([1, 2, 2, 2]), rng.choice([1, 1, 2, 8])
            window, strides = ([rng.randint(1, most) for _ in range(axes)] for most in (5, 3))
            if rng.random() < 0.4:
                window, strides = window[:1] * axes, strides[:1] * axes
            dilations = [rng.choice([1, 1, 2]) for _ in range(axes)]
            pads = [rng.randrange(side) for side in window * 2]
            keys = f"kernel_shape={window}, strides={strides}, dilations={dilations}, pads={pads}"
            x, per_group = noise(rng.choice([1, 2]), 8, *(rng.randint(9, 14) for _ in range(axes))), rng.choice([1, 3])
            if kind == "Conv":
                constants = {"w": noise(groups * per_group, 8 // groups, *window), "b": noise(groups * per_group)}
            elif kind == "ConvTranspose":
                constants = {"w": noise(8, per_group, *window), "b": noise(groups * per_group)}
                keys += f", output_padding={[rng.randrange(stride) for stride in strides]}"
            else:
                constants = {}
                keys += f", ceil_mode={rng.randint(0, 1)}" + f", count_include_pad={round_ // 4 % 2}" * (kind[0] == "A")
            text = f"y = {kind} <{keys}{f', group={groups}' * bool(constants)}> ({', '.join(['x', *constants])})"
            with self.subTest(text, shape=x.shape):
                self.check(model_of(text, {"x": x}, constants, opset=19), [x])

    def test_chains_of_views_and_arithmetic(self):
        rng = random.Random(2)
        for _ in range(150):
            x = noise(*(rng.choice([1, 2, 3, 4, 6]) for _ in range(rng.randint(1, 5))))
            lines, constants, shapes = ["t0 = Identity (x)"], {}, [x.shape]
            for step in range(1, 7):
                shape, a = shapes[-1], f"t{step - 1}"
                axis, order = rng.randrange(len(shape)), rng.sample(range(len(shape)), len(shape))
                twin = f"t{rng.choice([i for i, other in enumerate(shapes) if other == shape])}"
                constants |= {f"a{step}": ints(axis), f"s{step}": ints(*(shape[i] for i in order))}
                constants |= {f"b{step}": ints(rng.randrange(shape[axis])), f"d{step}": ints(rng.randint(1, 3))}
                constants |= {f"c{step}": noise(*(rng.choice([1, side]) for side in shape[axis:])), "end": ints(99)}
                constants[f"w{step}"] = noise(shape[-1], rng.choice([1, 5, 16]))
                choices = [
                    f"Transpose <perm={order}> ({a})",
                    f"Reshape ({a}, s{step})",
                    f"Slice ({a}, b{step}, end, a{step}, d{step})",
                    f"Concat <axis={axis}> ({a}, {twin})",
                    f"Softmax <axis={axis}> ({a})",
                    f"ReduceSum ({a}, a{step})",
                    f"ReduceMax <axes=[{axis}]> ({a})",
                    f"MatMul ({a}, w{step})",
                    f"{rng.choice(['Add', 'Mul', 'Sub'])} ({a}, {rng.choice([twin, f'c{step}'])})",
                    f"{rng.choice(['Relu', 'Sigmoid'])} ({a})",
                ]
                lines.append(f"t{step} = {rng.choice(choices)}")
                shapes.append(theirs(model_of("\n".join(lines), {"x": x}, constants, f"t{step}"), [x])[0].shape)
            with self.subTest(lines, shape=x.shape):
                self.check(model_of("\n".join(lines), {"x": x}, constants, f"t6 t{rng.randint(1, 5)}"), [x])

    def test_what_exporters_take_apart_runs_as_one_step(self):
        numbers = {"root2": 2**0.5, "one": 1, "half": 0.5, "two": 2, "eps": 1e-5, "zero": 0, "three": 3, "six": 6}
        constants = {name: np.float32(value) for name, value in numbers.items()}
        constants |= {"w": noise(16, 16), "g": noise(16), "b": noise(16), "mask": noise(1, 1, 10, 10)}
        layer = "p = MatMul (x, w)  h = Add (b, p)  "
        for text, steps in {
            layer + "s = Sigmoid (h)  y = Mul (s, h)": 1,
            layer + "d = Div (h, root2)  e = Erf (d)  f = Add (e, one)  m = Mul (h, f)  y = Mul (m, half)": 1,
            layer + "d = Div (h, root2)  e = Erf (d)  f = Add (e, one)  m = Mul (h, half)  y = Mul (m, f)": 1,
            "a = Add (x, three)  c = Clip (a, zero, six)  m = Mul (x, c)  y = Div (m, six)": 1,
            "s = HardSigmoid <alpha=0.16666667> (x)  y = Mul (x, s)": 1,
            "s = HardSigmoid <alpha=0.2> (x)  y = Mul (x, s)": 5,
            "m = ReduceMean <axes=[-1]> (x)  d = Sub (x, m)  p = Pow (d, two)  v = ReduceMean <axes=[-1]> (p)"
            "e = Add (v, eps)  r = Sqrt (e)  n = Div (d, r)  s = Mul (n, g)  y = Add (s, b)": 1,
            "k = Transpose <perm=[0,1,3,2]> (x)  s = MatMul (x, k)  h = Mul (s, half)  d = Mul (h, half)"
            "t = Add (d, mask)  p = Softmax (t)  y = MatMul (p, x)": 1,
        }.items():
            with self.subTest(text):
                x = noise(2, 3, 10, 16)
                model = model_of(text, {"x": x}, constants)
                self.check(model, [x])
                self.assertEqual(len(self.kernels(model)), steps)

    def test_rows_by_repeated_indices_and_a_norm_after_uneven_strides(self):
        x = noise(2, 6, 5)
        for axis, shape, tiles in ((1, (2, 7, 1), ints(1, 1, 5)), (2, (2, 1, 7), ints(1, 6, 1))):
            indices = NOISE.integers(-5, 5, shape)
            for repeat in ("Tile", "Expand"):
                text = f"r = {repeat} (i, tiles)  y = GatherElements <axis={axis}> (x, r)"
                self.check(model_of(text, {"x": x, "i": indices}, {"tiles": tiles}), [x, indices])
        x, constants = noise(1, 4, 8, 8), {"w": noise(6, 4, 3, 3), "a": noise(6), "b": noise(6) ** 2}
        text = "c = Conv <strides=[2,1]> (x, w)  n = BatchNormalization (c, a, a, a, b)  y = Relu (n)"
        self.check(model_of(text, {"x": x}, constants), [x])
        self.assertEqual(len(self.kernels(model_of(text, {"x": x}, constants))), 1)

    def test_quantized_pairs_run_in_integers(self):
        x = noise(1, 16, 12, 12)
        levels = NOISE.integers(-60, 60, (24, 16, 3, 3)).astype("i1")
        constants = {"s": np.float32(1 / 32), "z": np.uint8(120), "w": levels, "ws": np.float32(0.01)}
        text = (
            "q = QuantizeLinear (x, s, z)  d = DequantizeLinear (q, s, z)  f = DequantizeLinear (w, ws)"
            "y = Conv <strides=[2,2]> (d, f)"
        )
        model = model_of(text, {"x": x}, constants)
        self.check(model, [x])
        self.assertRegex(" ".join(self.kernels(model)), "^[^ ]*int8[^ ]*$")

    def test_deformable_attention_runs_as_one_step(self):
        inputs = {"a": noise(4, 12, 7, 9), "b": noise(4, 12, 3, 5), "w": noise(4, 1, 10, 6)}
        inputs |= {"g": noise(4, 10, 3, 2), "h": noise(4, 10, 3, 2)}
        constants = {"three": ints(3), "flat": ints(4, 12, 10, 6)}
        stacked = (
            "u = Unsqueeze (s, three)  v = Unsqueeze (t, three)  j = Concat <axis=3> (u, v)  c = Reshape (j, flat)"
        )
        for join in ("c = Concat <axis=3> (s, t)", stacked):
            for keys, fused in (
                ("align_corners=0", True),
                ("align_corners=1", False),
                ('padding_mode="border"', False),
            ):
                text = f"s = GridSample (a, g)  t = GridSample <{keys}> (b, h)  {join}  p = Mul (c, w)"
                model = model_of(text + "  y = ReduceSum <keepdims=0> (p, three)", inputs, constants, opset=16)
                self.check(model, list(inputs.values()))
                self.assertEqual("deform" in self.kernels(model), fused)

    def test_windows_read_a_padded_map_in_place(self):
        x = noise(2, 4, 9, 8)
        for value, copies in ((0, False), (1, True)):
            constants = {"pads": ints(0, 0, 0, 0, 0, 0, 1, 1), "value": np.float32(value), "w": noise(8, 4, 2, 2)}
            text = "p = Pad (x, pads, value)  y = Conv (p, w)  z = MaxPool <kernel_shape=[2,2]> (p)"
            model = model_of(text, {"x": x}, constants, "y z")
            self.check(model, [x])
            layers = command("bench", f"model={self.saved(model)}", "seconds=0", "profile=true")["layers"]
            self.assertEqual(len(layers) > 2, copies)
        for activation in ("Relu", "Neg"):
            text = f"r = {activation} (x)  y = MaxPool <kernel_shape=[2,2], pads=[0,0,1,1]> (r)"
            self.check(model_of(text, {"x": x}), [x])

    def test_fused_convolutions_and_fp16(self):
        x, constants = noise(1, 4, 6, 6), {"w": noise(8, 4, 3, 3), "b": noise(8)}
        for keys in ('activation="Relu"', 'activation="Clip", activation_params=[0.0, 2.0]', 'activation="Tanh"'):
            self.check(model_of(f"y = com.microsoft.FusedConv <{keys}> (x, w, b)", {"x": x}, constants), [x])
        halves = {name: array.astype("f2") for name, array in constants.items()}
        self.check(model_of("y = Conv (x, w, b)", {"x": x.astype("f2")}, halves), [x.astype("f2")], 2e-3)

    def test_what_follows_suppression_has_its_true_shape(self):
        text = (
            "p = Sigmoid (s)  k = NonMaxSuppression (b, p, most, iou, least)  i = Gather <axis=1> (k, two)"
            "g = Gather <axis=1> (b, i)  y = MatMul (g, w)"
        )
        boxes, scores = noise(1, 50, 4), noise(1, 3, 50)
        for least in (0.5, 1):
            constants = {"most": ints(20), "iou": np.float32([0.3]), "least": np.float32([least])}
            constants |= {"two": np.int64(2), "w": noise(4, 5)}
            self.check(model_of(text, {"b": boxes, "s": scores}, constants, "y k"), [boxes, scores])

    def test_a_branch_on_a_shape_is_chosen(self):
        text = (
            "n = Size (x)  c = Equal (n, six)  y = If (c) <then_branch = a () => (float[N] t) { t = Neg (x) },"
            "else_branch = b () => (float[N] t) { t = Abs (x) }>"
        )
        for x in (noise(6), noise(7)):
            self.check(model_of(text, {"x": x}, {"six": np.int64(6)}), [x])


class Faults(Case):
    def refused(self, model, inputs, words):
        answer, _ = ours(model, inputs)
        self.assertNotEqual(answer["code"], 0)
        self.assertRegex(answer["message"], r"model\.onnx: .*" + words)

    def test_what_the_engine_lacks_is_named_once_and_runs_on_onnx_runtime(self):
        big = ints(2**24 + 1, 3)
        for text, x, words in (
            ("y = Cosh (x)", noise(3), r'node "y" \(Cosh\)'),
            ("y, i = MaxPool <kernel_shape=[2]> (x)", noise(1, 2, 4), r"\(MaxPool\): its second output"),
            ("y = Add (x, x)", big, "2\\^24"),
            ("y = Mul (x, x)", ints(5001), "2\\^24"),
        ):
            model = model_of(text, {"x": x})
            answer, outputs = ours(model, [x])
            self.assertEqual(answer["backend"], "onnxruntime")
            self.assertEqual(len(re.findall(words + ".*ONNX Runtime", answer["log"])), 1, answer["log"])
            np.testing.assert_array_equal(outputs[0], theirs(model, [x])[0])

    def test_bad_inputs_and_graphs_are_refused(self):
        x = noise(2, 3)
        relu = model_of("y = Relu (x)", {"x": x})
        self.refused(relu, [noise(3, 3)], r'"x" is \[2, 3\]')
        self.refused(relu, [x.astype("f8")], "float64")
        self.refused(relu, [x, x], "takes 1 input")
        self.refused(model_of("y = Add (x, y)", {"x": x}), [x], 'nothing before it gives the tensor "y"')
        self.refused(model_of("y = Gather (x, i)", {"x": x, "i": ints(7)}), [x, ints(7)], "index 7")
        self.refused(model_of("y = Expand (x, s)", {"x": x}, {"s": ints(2**40, 2, 3)}), [x], "over 2\\^30")
        chain = "t0 = Abs (x) " + " ".join(f"t{i + 1} = Abs (t{i})" for i in range(5000))
        self.refused(model_of(chain, {"x": x}, outputs="t5000"), [x], "in a row")

    def test_damaged_files_never_crash(self):
        x, rng = noise(1, 2, 6, 6), random.Random(3)
        text = (
            'c = Conv <pads=[1,0,1,2], strides=[2,1]> (x, w)  r = Resize <mode="linear"> (c, , s)'
            "p = MaxPool <kernel_shape=[2,3]> (r)  f = Reshape (p, shape)  y, i = TopK (f, k)"
        )
        constants = {"w": noise(2, 2, 1, 1), "s": np.float32([1, 1, 2, 2]), "shape": ints(2, -1), "k": ints(3)}
        whole, codes = model_of(text, {"x": x}, constants).SerializeToString(), set()
        for _ in range(300):
            damaged = bytearray(whole)
            damaged[rng.randrange(len(whole))] = rng.choice([0, 1, 2, 3, 127, 255])
            (self.folder / "model.onnx").write_bytes(damaged)
            codes.add(ours(self.folder / "model.onnx", [x])[0]["code"])
        self.assertEqual(codes, {0, 3, 4})

    def test_an_output_without_a_name_is_refused(self):
        x = noise(2, 3)
        model = model_of("y = Relu (x)", {"x": x}, {})
        model.graph.output[0].name = ""
        (self.folder / "model.onnx").write_bytes(model.SerializeToString())
        self.assertIn("has no name", ours(self.folder / "model.onnx", [x])[0]["message"])

    def test_external_data_stays_in_the_folder(self):
        x, w = noise(2, 3), noise(2, 3)
        (self.folder / "inner").mkdir()
        for place in ("inner/w.bin", "w.bin"):
            (self.folder / place).write_bytes(b"1234" + w.tobytes())
        (self.folder / "inner/link.bin").symlink_to(self.folder / "w.bin")
        for location in ("w.bin", "../w.bin", str(self.folder / "w.bin"), "link.bin", "gone.bin"):
            model = model_of("y = Add (x, w)", {"x": x}, {"w": w})
            onnx.external_data_helper.set_external_data(model.graph.initializer[0], location, offset=4)
            model.graph.initializer[0].ClearField("raw_data")
            path = self.folder / "inner/model.onnx"
            path.write_bytes(model.SerializeToString())
            if location == "w.bin":
                np.testing.assert_array_equal(ours(path, [x])[1][0], x + w)
            else:
                self.refused(path, [x], "missing" if location == "gone.bin" else "outside the model's folder")

    def test_arrays_and_names_as_users_have_them(self):
        x = np.asfortranarray(noise(2, 3, 4))
        model = model_of("y = Neg (x)", {"x": x})
        model.graph.node[0].output[0] = model.graph.output[0].name = "../head/out"
        answer, outputs = ours(model, [x])
        self.assertEqual(answer["outputs"][0]["path"], "out/.._head_out.npy")
        np.testing.assert_array_equal(outputs[0], -x)
        np.save(self.folder / "y.npy", x)
        keys = [f"model={self.saved(model_of('y = Neg (x)', {'x': x}))}", "input=y.npy", "out=."]
        self.assertIn("would replace the input", command("run", *keys, cwd=self.folder)["message"])


class Layouts(Case):
    """Each file gives constants. The image is 128x64 and the input 64x64, so a letterbox has 16 rows above it."""

    def predict(self, outputs, *keys, **metadata):
        Image.new("RGB", (128, 64), (255, 0, 51)).save(self.folder / "image.png")
        text = " ".join(f"{name} = Identity (c_{name})" for name in outputs)
        constants = {f"c_{name}": array for name, array in outputs.items()}
        model = model_of(text, {"images": noise(1, 3, 64, 64)}, constants, " ".join(outputs), **metadata)
        return command("predict", f"model={self.saved(model)}", "source=image.png", *keys, cwd=self.folder)

    def only(self, answer, name, confidence, box):
        self.assertEqual(answer["code"], 0, answer)
        (found,) = answer["results"][0]["detections"]
        self.assertEqual(found["class"], name)
        np.testing.assert_allclose([found["confidence"], *found["bbox_xyxy"]], [confidence, *box], atol=0.06)
        return found

    @staticmethod
    def table(*row, count=100, at=7):
        rows = np.zeros((1, count, len(row)), "f4")
        rows[0, at] = row
        return rows

    def test_rows_columns_and_final_boxes(self):
        names, box = "{0: 'cat', 1: \"men's hat\"}", [20, 8, 60, 48]
        rows = self.table(20, 30, 20, 20, 0.9, 0.1, 0.8)
        rows[0, 8] = [21, 30, 20, 20, 0.8, 0.1, 0.8]
        self.only(self.predict({"y": rows}, names=names), "men's hat", 0.72, box)
        columns = self.table(20, 30, 20, 20, 0.7, 0.1).transpose(0, 2, 1)
        self.only(self.predict({"y": columns}, names=names), "cat", 0.7, box)
        final = self.table(10, 20, 30, 40, 0.6, 1)
        self.only(self.predict({"y": final}, names=names, end2end="True"), "men's hat", 0.6, box)
        parts = {"labels": final[..., 5].astype("i8"), "boxes": final[..., :4], "scores": final[..., 4]}
        self.only(self.predict(parts, "class_names=a,b"), "b", 0.6, [20, 20, 60, 40])

    def test_an_ambiguous_file_lists_its_candidates(self):
        grid = self.table(0.5, 0.5, 0, np.log(2), 1, 0.5, 0.9, count=64 + 16 + 4, at=64 + 5)
        self.assertIn("layout=rows or layout=yolox", self.predict({"y": grid})["message"])
        self.only(self.predict({"y": grid}, "layout=yolox"), "class_1", 0.9, [32, 16, 64, 64])
        self.assertIn("with 3 classes", self.predict({"y": grid}, "class_names=a,b,c")["message"])

    def test_queries(self):
        outputs = {"logits": self.table(0, 12, 0) - 10, "boxes": self.table(0.5, 0.5, 0.25, 0.5)}
        self.assertIn("layout=detr or layout=detr_softmax", self.predict(outputs)["message"])
        self.only(self.predict(outputs, "layout=detr"), "class_1", 0.881, [48, 16, 80, 48])
        self.only(self.predict(outputs, "class_names=a,b", "conf=0.5"), "b", 1, [48, 16, 80, 48])

    def test_keypoints_angles_and_masks(self):
        def columns(*extras):
            return self.table(20, 30, 20, 20, 0.7, *extras).transpose(0, 2, 1)

        box = [20, 8, 60, 48]
        found = self.only(self.predict({"y": columns(15, 26, 0.4, 1, 17, 1)}, task="pose"), "class_0", 0.7, box)
        np.testing.assert_allclose(
            [[*one["xy"], one["confidence"]] for one in found["keypoints"]], [[30, 20, 0.4], [2, 2, 1]], atol=0.01
        )
        reach = 20 * 2**0.5
        turned = [40 - reach, 0, 40 + reach, 28 + reach]
        self.only(self.predict({"y": columns(np.pi / 4)}, task="obb"), "class_0", 0.7, turned)
        left = np.where(np.arange(16) < 5, 1, -1) * np.ones((16, 1))
        prototypes = np.float32([[np.ones((16, 16)), left]])
        found = self.only(self.predict({"y": columns(0, 3), "p": prototypes}), "class_0", 0.7, box)
        self.assertEqual(found["mask"]["area"], 20 * 40)

    def test_a_classifier_gets_the_preprocessing_that_is_asked_for(self):
        Image.new("RGB", (128, 64), (255, 0, 51)).save(self.folder / "image.png")
        path = self.saved(model_of("m = GlobalAveragePool (x)  y = Flatten (m)", {"x": noise(1, 3, 8, 8)}))
        (self.folder / "names.txt").write_text("a\r\nb\r\nc\r\n", "utf-16")
        usual = (np.array([1, 0, 0.2]) - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        for keys, logits in {(): usual, ("channels=bgr", "normalize=around_zero"): [-0.6, -1, 1]}.items():
            keys = (f"model={path}", "source=image.png", "class_names=names.txt", *keys)
            top = command("predict", *keys, cwd=self.folder)["results"][0]["top5"]
            shares = dict(zip("abc", np.exp(logits) / np.exp(logits).sum(), strict=True))
            np.testing.assert_allclose(
                [one["confidence"] for one in top], [shares[one["name"]] for one in top], atol=1e-3
            )


def seeded(folder, family, size, task="detect"):
    subprocess.run(
        [ROOT / "bazel-bin/tools/peers/seeded_checkpoint", family, size, folder / "model.pt", task], check=True
    )
    return f"model={folder / 'model.pt'}"


class Exports(Case):
    def found(self, model, *keys):
        answer = command("predict", model, "conf=0", "max_det=5", *keys, cwd=self.folder)
        self.assertEqual(answer["code"], 0, answer)
        return np.array([[*one["bbox_xyxy"], 100 * one["confidence"]] for one in answer["results"][0]["detections"]])

    def test_the_options_for_other_programs_keep_the_results(self):
        for family, size in (("yolox", "n"), ("yolo9", "t"), ("dfine", "n")):
            model = seeded(self.folder, family, size)
            want = self.found(model, "imgsz=320")
            for key in ("preprocess", "frigate"):
                with self.subTest(family=family, key=key):
                    out = self.folder / f"{family}-{key}.onnx"
                    self.assertEqual(command("export", model, "imgsz=320", key, f"out={out}")["code"], 0)
                    self.assertNotIn("model_family", [entry.key for entry in onnx.load(out).metadata_props])
                    for backend in ("cpu", "onnxruntime"):
                        np.testing.assert_allclose(
                            self.found(f"model={out}", f"backend={backend}")[0], want[0], atol=0.5
                        )

    def test_a_classifiers_metadata_is_enough_to_prepare_its_input(self):
        model, photo = seeded(self.folder, "resnet", "18", "classify"), ROOT / "docs/sample.jpg"
        want = command("predict", model, f"source={photo}")["results"][0]["top5"][0]
        found = []
        for in_graph in ("false", "true"):
            out = self.folder / f"{in_graph}.onnx"
            self.assertEqual(command("export", model, f"preprocess={in_graph}", f"out={out}")["code"], 0)
            steps = json.loads({entry.key: entry.value for entry in onnx.load(out).metadata_props}["preprocessing"])
            self.assertEqual((steps["fit"], steps["filter"]), ("crop", "pillow_bicubic"))
            image = Image.open(photo)
            shorter = int(224 / steps["crop_pct"] + 0.5 * (steps["fitted_sides"] == "rounded"))
            image = image.resize([shorter * side // min(image.size) for side in image.size], Image.BICUBIC)
            left, top = (round((side - 224) / 2) for side in image.size)
            pixels = np.asarray(image, "f4")[top : top + 224, left : left + 224] / steps["divisor"]
            (logits,) = theirs(out, [((pixels - steps["mean"]) / steps["std"]).astype("f4").transpose(2, 0, 1)[None]])
            self.assertAlmostEqual(1 / np.exp(logits - logits.max()).sum(), want["confidence"], delta=2e-3)
            found.append(command("predict", f"model={out}", f"source={photo}")["results"][0]["top5"][0]["confidence"])
        self.assertAlmostEqual(*found, delta=2e-4)

    @unittest.skipUnless(SLOW, "LIBREYOLO_TEST_SLOW is not set")
    def test_the_export_of_every_family_equals_onnx_runtime(self):
        rows = re.findall(r"^\| `(\w+)` \| ([a-z]+) \| (\w+)", (ROOT / "docs/models.md").read_text(), re.M)
        self.assertGreater(len(rows), 40)
        for family, task, size in rows:
            with self.subTest(family=family, task=task), tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                model = seeded(folder, family, size, task)
                smaller = command("export", model, "imgsz=256", f"out={folder / 'net.onnx'}")
                if smaller["code"] != 0:
                    self.assertEqual(command("export", model, f"out={folder / 'net.onnx'}")["code"], 0)
                for path in folder.glob("*.onnx"):
                    check_file(self, path, 256)


def error_of_sets(outputs, wanted):
    """Near ties may be in another order, so each of ONNX Runtime's rows is matched with our nearest."""
    count = wanted[0].shape[1]
    scales = [max(np.abs(want).max(), 1e-30) for want in wanted]
    got, want = (
        np.hstack([part.reshape(count, -1)[:, :512] / scale for part, scale in zip(side, scales, strict=True)])
        for side in (outputs, wanted)
    )
    return max(np.abs(got - row).max(1).min() for row in want)


def check_file(case, path, side, white=1):
    """On a photo, since on noise some outputs are all near 0, and ONNX Runtime then differs from itself."""
    graph = onnx.load(path).graph
    inputs = []
    for port in graph.input:
        if port.name not in {tensor.name for tensor in graph.initializer}:
            dims = port.type.tensor_type.shape.dim
            shape = [dim.dim_value if dim.dim_value > 0 else side if i else 1 for i, dim in enumerate(dims)]
            if path.name.endswith(".decoder.onnx"):
                shape[1] = 4096 + 3  # MobileSAM's tokens of an image, and those of a prompt.
            if len(shape) == 4:
                photo = np.asarray(Image.open(ROOT / "docs/sample.jpg").resize(shape[:1:-1]), "f4") * (white / 255)
                inputs.append(np.ascontiguousarray(photo.transpose(2, 0, 1)[None]))
            else:
                inputs.append(NOISE.random(shape, "f4") if len(shape) > 2 else np.full(shape, side, "i8"))
    answer, outputs = ours(path, inputs)
    case.assertEqual(answer.get("backend"), "cpu", answer)
    wanted = theirs(path, inputs)
    errors = [relative_error(got, want) for got, want in zip(outputs, wanted, strict=True)]
    if max(errors) >= 1e-4 and any(node.op_type == "TopK" for node in graph.node):
        # Each of Grounding DINO's captions has a TopK of its own, and two outputs.
        step = 2 if graph.output[0].name == "logits.0" else len(wanted)
        errors = [error_of_sets(outputs[i : i + step], wanted[i : i + step]) for i in range(0, len(wanted), step)]
    case.assertLess(max(errors), 1e-4, path.name)


@unittest.skipUnless(SHARED, "LIBREYOLO_SHARED is not set")
class PublishedFiles(Case):
    def test_every_file_equals_onnx_runtime(self):
        paths = [*SHARED.glob("onnx/*.onnx"), *SHARED.glob("weights/*/*.onnx")]
        self.assertGreaterEqual(len(paths), 8)
        for path in paths:
            with self.subTest(path.name):
                check_file(self, path, 192, 255 if path.stem.startswith(("yolox", "yunet")) else 1)

    def score(self, *keys):
        answer = command("val", *keys, f"data={SHARED / 'coco_val'}", cwd=self.folder)
        self.assertEqual(answer["code"], 0, answer)
        return answer["metrics"]["mAP50_95"]

    def test_files_score_as_the_checkpoints_that_were_rebuilt_from_them(self):
        weights = SHARED / "weights"
        for checkpoint, file, *keys in (
            ("LibreYOLOXn.pt", "yolox_nano/yolox_nano.onnx", "layout=yolox"),
            ("LibreDEIMv2atto.pt", "deimv2/deimv2_hgnetv2_atto_coco.onnx"),
            ("LibreDEIMv2femto.pt", "deimv2/deimv2_hgnetv2_femto_coco.onnx"),
        ):
            want = self.score(f"model={weights / checkpoint}")
            self.assertAlmostEqual(self.score(f"model={weights / file}", *keys), want, delta=1e-3, msg=file)

    def test_a_quantized_file_opens_again_without_keys(self):
        keys = [f"model={SHARED / 'weights/yolox_nano/yolox_nano.onnx'}", "layout=yolox"]
        out = self.folder / "small.onnx"
        answer = command("quantize", *keys, f"calib={SHARED / 'coco_val'}", "samples=32", f"out={out}")
        self.assertEqual(answer["code"], 0, answer)
        self.assertTrue(any("int8" in kernel for kernel in answer["kernels"]), answer)
        want = self.score(*keys)
        for more in ([f"model={out}"], [f"model={out}", "backend=onnxruntime"], [*keys, "half=true"]):
            self.assertAlmostEqual(self.score(*more), want, delta=0.01, msg=more)


if __name__ == "__main__":
    unittest.main()
