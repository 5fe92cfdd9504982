"""safetensors-loader, on models written from the format's description."""

import json
import random
import re
import struct
import unittest

import numpy as np

from sample import ON_CPU, SETTINGS, SampleTest, checksum, rows

BITS = {
    "BOOL": 8,
    "U8": 8,
    "I8": 8,
    "F8_E4M3": 8,
    "F8_E5M2": 8,
    "F8_E8M0": 8,
    "F4": 4,
    "F6_E2M3": 6,
    "F16": 16,
    "BF16": 16,
    "I16": 16,
    "U16": 16,
    "F32": 32,
    "I32": 32,
    "U32": 32,
    "F64": 64,
    "I64": 64,
    "U64": 64,
    "C64": 64,
}
INDEX = "model.safetensors.index.json"
LAYERS = 12


def tensor(dtype, shape):
    size = int(np.prod(shape)) * BITS[dtype] // 8
    return dtype, list(shape), random.Random(f"{dtype}{shape}").randbytes(size)


def encode(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def entry(dtype="U8", shape=(4,), offsets=(0, 4)):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


def shard(tensors):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, (dtype, shape, content) in tensors.items():
        header[name] = entry(dtype, shape, [len(data), len(data) + len(content)])
        data += content
    return encode(dict(sorted(header.items())), data)


def small_model():
    """Each name maps to its layer and its tensor."""
    model = {"model.embed_tokens.weight": (0, tensor("BF16", (1001, 777)))}
    for i in range(LAYERS):
        model[f"model.layers.{i}.mlp.experts.3.weight"] = i + 1, tensor("F16", (33 + i, 129))
        model[f"model.layers.{i}.norm.bias"] = i + 1, tensor("U8", (2 * i + 1,))
    for dtype in BITS:
        model[f"head.{dtype}"] = LAYERS + 1, tensor(dtype, (3, 4))
    for name, shape in [("scalar", ()), ("empty", (0, 5)), ("a\tb\n\\ é温", (1,))]:
        model[name] = LAYERS + 1, tensor("F32", shape)
    return model


class Safetensors(SampleTest):
    def write_model(self, index):
        """Deals the tensors over three shards, so that layers span shards."""
        self.model = small_model()
        self.homes = {
            name: f"model-{i % 3 + 1:05}-of-00003.safetensors" for i, name in enumerate(self.model)
        }
        for file in set(self.homes.values()):
            mine = {name: self.model[name][1] for name in self.model if self.homes[name] == file}
            (self.root / file).write_bytes(shard(mine))
        (self.root / "config.json").write_text("{}")
        if index:
            self.write_index(self.homes)

    def write_index(self, homes):
        (self.root / INDEX).write_text(json.dumps({"metadata": {}, "weight_map": homes}, indent=2))

    def assert_loads(self, *arguments, alignment=256, **options):
        result = self.run_program(*arguments, "--list", **options)
        listing = rows(result.stdout)
        self.assertCountEqual([row[-1] for row in listing], self.model)
        end = 0
        for layer, digest, dtype, shape, size, address, name in listing:
            expected_layer, (expected_dtype, expected_shape, data) = self.model[name]
            self.assertEqual(
                (int(layer), digest, dtype, json.loads(shape), int(size)),
                (expected_layer, checksum(data), expected_dtype, expected_shape, len(data)),
                name,
            )
            self.assertEqual(int(address, 16) % alignment, 0)
            self.assertGreaterEqual(int(address, 16), end)
            end = int(address, 16) + len(data)
        return result

    def assert_refused(self, path, named, cause):
        self.assertRegex(
            self.run_program(path, status=1).stderr, f"{re.escape(str(named))}.*{re.escape(cause)}"
        )

    def test_shards_without_an_index_load_however_the_library_is_set(self):
        self.write_model(index=False)
        for settings in [{}, *SETTINGS]:
            with self.subTest(settings):
                self.assert_loads(self.root, env=settings)
        self.assert_loads(
            self.root, "--align", 65536, "--streams", 5, "--buffered", alignment=65536
        )

    def test_an_index_chooses_the_shards_and_the_home_of_each_tensor(self):
        self.write_model(index=True)
        (self.root / "consolidated.safetensors").write_bytes(b"not part of the model")
        name, stale = "model.layers.0.norm.bias", tensor("I8", (9,))
        self.model["extra"] = LAYERS + 1, tensor("I8", (5,))
        (self.root / "more.safetensors").write_bytes(
            shard({name: stale, "extra": self.model["extra"][1]})
        )
        self.write_index({**self.homes, "extra": "more.safetensors"})
        self.assert_loads(self.root)

        index = self.root / INDEX
        index.write_bytes(b"\xef\xbb\xbf" + index.read_bytes().replace(b"\n", b"\r\n"))
        self.assert_loads(INDEX, cwd=self.root)

    def test_one_file_with_a_layer_larger_than_a_batch_loads(self):
        count = 66000
        data = random.Random(1).randbytes(count)
        header = {f"t{i}": entry("U8", [1], [i, i + 1]) for i in range(count)}
        (self.root / "one").write_bytes(encode(header, data))
        listing = rows(
            self.run_program(self.root / "one", "--list", "--buffered", "--no-check").stdout
        )
        sums = [checksum(bytes([value])) for value in range(256)]
        self.assertEqual(
            {row[-1]: row[1] for row in listing}, {f"t{i}": sums[data[i]] for i in range(count)}
        )

    @unittest.skipUnless(ON_CPU, "needs libhipcpu's single hardware queue")
    def test_compute_starts_before_the_load_ends(self):
        # One hardware queue runs commands in the order of their calls, so no timing is involved.
        self.write_model(index=True)
        result = self.assert_loads(self.root, env={"HIPCPU_QUEUES": "1"})
        self.assertIn(f"{LAYERS + 1} of {LAYERS + 2} layers before the load ended", result.stderr)

    def test_a_model_that_is_not_whole_is_refused(self):
        self.assert_refused(self.root, self.root, "found no .safetensors file")
        self.write_model(index=False)
        first, second = (self.root / f"model-0000{i}-of-00003.safetensors" for i in (1, 2))
        copy = self.root / "copy.safetensors"
        copy.write_bytes(first.read_bytes())
        self.assert_refused(self.root, "tensor ", f"is in both {copy} and {first}")
        copy.unlink()

        self.write_index({**self.homes, "lost": first.name})
        self.assert_refused(self.root, first, "has no tensor 'lost'")
        for home in ["../elsewhere.safetensors", str(first), 7]:
            self.write_index({**self.homes, "scalar": home})
            self.assert_refused(self.root, INDEX, "inside the model's directory")
        self.write_index([])
        self.assert_refused(self.root, INDEX, "no weight_map")

        self.write_index(self.homes)
        (self.root / f"other.{INDEX}").write_text("{}")
        self.assert_refused(self.root, self.root, "more than one index")
        (self.root / f"other.{INDEX}").unlink()
        second.unlink()
        self.assert_refused(self.root, second, "No such file")
        (self.root / INDEX).unlink()
        self.assert_refused(self.root, second, "this shard is missing")

    def test_a_save_in_one_file_beside_an_index_is_refused_with_both(self):
        self.write_model(index=True)
        index = self.root / INDEX
        for name, single in [
            (INDEX, "model.safetensors"),
            ("model.safetensors.index.fp16.json", "MODEL.fp16.safetensors"),
        ]:
            index, single = index.rename(self.root / name), self.root / single
            single.write_bytes(shard({"new": tensor("U8", (1,))}))
            self.assert_refused(self.root, f"{single} and {index}", "open one of them")
            self.assert_loads(index)
            single.rename(self.root / "unrelated.safetensors")
            self.assert_loads(self.root)

        self.model = {"only": (0, tensor("U8", (1,)))}
        single.write_bytes(shard({"only": self.model["only"][1]}))
        index.write_text(json.dumps({"weight_map": {"only": single.name}}))
        self.assert_loads(self.root)

    def test_a_missing_shard_is_named_however_the_series_is(self):
        for i, (pattern, numbers) in enumerate(
            [
                ("net-{:05}-of-00002.fp16.safetensors", [1, 2]),
                ("net.fp16-{:05}-of-000003.SAFETENSORS", [1, 2, 3]),
                ("out-of-1-{}-of-11-ema.safetensors", range(1, 12)),
                ("{:02}-of-03.safetensors", [0, 1, 2]),
            ]
        ):
            directory = self.root / str(i)
            directory.mkdir()
            paths = [directory / pattern.format(number) for number in numbers]
            for path in paths:
                path.write_bytes(shard({path.name: tensor("U8", (1,))}))
            self.run_program(directory)
            for path in paths[1], paths[-1]:
                path.rename(self.root / "away")
                self.assert_refused(directory, path, "this shard is missing")
                (self.root / "away").rename(path)

    def test_a_tensor_in_two_shards_that_the_index_does_not_list_is_left_out(self):
        self.model = {name: (0, tensor("U8", (i + 1,))) for i, name in enumerate("ab")}
        for name, (_, content) in self.model.items():
            (self.root / f"{name}.safetensors").write_bytes(shard({name: content, "step": content}))
        self.write_index({name: f"{name}.safetensors" for name in self.model})
        self.assert_loads(self.root)

    def test_a_bad_header_is_refused_with_the_file_and_the_cause(self):
        four, path = bytes(4), self.root / "bad.safetensors"
        for content, cause in [
            (b"", "truncated"),
            (encode({"a": entry()})[:20], "truncated: the file ends inside the header"),
            (encode({"a": entry()}, bytes(3)), "truncated: tensor 'a' ends 1 bytes past"),
            (struct.pack("<Q", 2**64 - 1) + b"{}", "oversized"),
            (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
            (encode(b"{,}"), "not valid JSON"),
            (encode(b"[" * 5000), "not valid JSON"),
            (encode(b"[]"), "not a JSON object"),
            (encode({}), "holds no tensor"),
            (encode({"a": 1}), "'a' has no dtype"),
            (encode({"a": entry("U7")}, four), "unknown dtype 'U7'"),
            (encode({"a": entry(shape=[-4])}, four), "needs a shape"),
            (encode({"a": entry(shape=[4.0])}, four), "needs a shape"),
            (
                encode({"a": entry(shape=[2**32, 2**32], offsets=[0, 0])}),
                "larger than any file",
            ),
            (encode({"a": entry("F4", [9])}, four), "whole number of bytes"),
            (encode({"a": entry(offsets=[4, 0])}, four), "needs data_offsets"),
            (encode({"a": entry(offsets=[0])}, four), "needs data_offsets"),
            (encode({"a": entry("F32")}, four), "has 4 bytes, but its dtype and shape need 16"),
            (encode({"a": entry(), "b": entry(offsets=[2, 6])}, bytes(6)), "'b' overlaps 'a'"),
            (encode({"a": entry(offsets=[2, 6])}, bytes(6)), "2 bytes before tensor 'a'"),
            (encode({"a": entry()}, bytes(6)), "last 2 bytes belong to no tensor"),
        ]:
            with self.subTest(cause):
                path.write_bytes(content)
                self.assert_refused(path, path, cause)

    def test_mistakes_on_the_command_line_are_explained(self):
        self.check_command_line(
            [
                ([], "give one model"),
                (["m", "--align", "48"], "power of two"),
                (["m", "--streams", "0"], "from 1 to 64"),
                (["m", "--nope"], "unknown option --nope"),
            ]
        )


if __name__ == "__main__":
    unittest.main()
