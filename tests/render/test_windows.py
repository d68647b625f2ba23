"""What Windows does differently, imitated on this system."""

import ctypes
import os
import pickle
import re
import subprocess
import sys
import unicodedata
from pathlib import Path

import numpy as np
import pytest

import pixlm
from pixlm.render._kernels.constants import LAYOUTS
from pixlm.render.harfbuzz import HARFBUZZ
from pixlm.render.harfbuzz.c_functions import C_TYPES, CFunctions
from pixlm.render.harfbuzz.python_classes import PythonClasses
from pixlm.text.samples import sample_texts

LANGUAGES = "en_Latn vi_Latn ar_Arab ur_Arab he_Hebr hi_Deva ta_Taml si_Sinh bo_Tibt km_Khmr my_Mymr th_Thai"
AS_ON_WINDOWS = """
import ctypes, os, pickle, sys
import numba, uharfbuzz

ctypes.PyDLL = type("NoExports", (), {"__init__": lambda self, path: None})
del os.sysconf, os.register_at_fork, os.sched_getaffinity
from pixlm.render.harfbuzz import HARFBUZZ

renderers, inputs = pickle.load(sys.stdin.buffer)
batches = [renderer.batch(inputs) for renderer in renderers]
found = [(batch.patches, batch.truncated, batch.missing, batch.broken, batch[3].offsets) for batch in batches]
pickle.dump((type(HARFBUZZ).__name__, found), sys.stdout.buffer)
"""


def test_the_python_classes_of_harfbuzz_give_the_same_pixels(renderer):
    texts = [" ".join(sample_texts(name))[:400] for name in [*LANGUAGES.split(), "ko_Kore", "mn_Cyrl"]]
    rng, letters = np.random.default_rng(0), list("".join(texts) + "\u200c\u200d\u0301\ud800😀◌" * 40)
    jumbles = [letters[at : at + 30] + list(rng.choice(letters, 3)) for at in range(0, len(letters), 90)]
    inputs = [
        *texts,
        *("".join(rng.permutation(each)) for each in jumbles),
        ("a", "ب [a (b] c) ت"),
        ["ﬁ", "कि"],
        "",
    ]
    inputs += [unicodedata.normalize("NFD", text) for text in texts]
    renderers = [renderer.replace(layout=layout, max_patches=60) for layout in LAYOUTS]
    done = subprocess.run(
        [sys.executable, "-c", AS_ON_WINDOWS], input=pickle.dumps((renderers, inputs)), capture_output=True
    )
    assert not done.returncode, done.stderr.decode()
    used, found = pickle.loads(done.stdout)
    assert used == "PythonClasses"
    for each, theirs in zip(renderers, found, strict=True):
        batch = each.batch(inputs)
        ours = (batch.patches, batch.truncated, batch.missing, batch.broken, batch[3].offsets)
        assert [*map(np.array_equal, ours, theirs)] == [True] * 5, each.layout


@pytest.mark.skipif(not isinstance(HARFBUZZ, CFunctions), reason="needs the C functions to compare with")
def test_python_decomposes_and_composes_as_harfbuzz_does():
    def function(source, name, signature):
        prototype = ctypes.CFUNCTYPE(*(C_TYPES[letter] for letter in signature))
        return prototype(source.address(name, signature))

    out, codes = np.zeros(2, np.int32), [*range(0x3400), *range(0xAC00, 0xAC80), *range(0xF900, 0xFB50)]
    known = [code for code in codes if unicodedata.category(chr(code)) != "Cn"]
    for source in (HARFBUZZ, python := PythonClasses()):
        split, tables = function(source, "hb_unicode_decompose", "ipipp"), source.unicode_functions()

        def parts(code, split=split, tables=tables):
            if not split(tables, code, out.ctypes.data, out.ctypes.data + 4):
                return chr(code)
            first, second = out.tolist()
            return parts(first) + (parts(second) if second else "")

        assert [parts(code) for code in known] == [unicodedata.normalize("NFD", chr(code)) for code in known]
    assert python.hb_unicode_compose(None, ord("e"), 0x301, out.ctypes.data) and out[0] == ord("é")
    assert not python.hb_unicode_compose(None, 0x915, 0x93C, out.ctypes.data)  # Unicode excludes this one


def test_an_error_in_a_callback_is_raised():
    python = PythonClasses()
    length = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)(python.address("hb_buffer_get_length", "ip"))
    with pytest.raises(KeyError):
        python.run(length, 12345)


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's list of open files")
def test_no_open_or_mapped_file_is_moved_or_deleted(toy, tmp_path, monkeypatch):
    def in_use():
        mapped = re.findall(f"{re.escape(str(tmp_path))}.*", Path("/proc/self/maps").read_text())
        opened = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
        return [
            Path(name) for name in mapped + opened if name.startswith(str(tmp_path)) and Path(name).is_file()
        ]

    def refusing(function):
        def checked(*paths, dir_fd=None):
            base = Path(os.path.realpath(f"/proc/self/fd/{dir_fd}")) if dir_fd else Path.cwd()
            if moved := [base / path for path in paths if (base / path).is_relative_to(tmp_path)]:
                blocked.extend(file for file in in_use() if any(map(file.is_relative_to, moved)))
            return function(*paths, **({"dir_fd": dir_fd} if dir_fd else {}))

        return checked

    blocked = []
    for name in ("rename", "replace", "unlink"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    monkeypatch.setattr(CFunctions, "read", PythonClasses.read)
    pixlm.prepare(toy.corpus, tmp_path / "corpus")
    pixlm.adapt(tmp_path / "corpus", tmp_path / "run", start=toy.units, steps=1)
    loaded = pixlm.load(tmp_path / "run")
    pixlm.adapt(["rain and river " * 40], tmp_path / "run", start=toy.pixel, steps=1, overwrite=True)
    assert loaded.embed("rain").any()
    # The lock's own file is deleted by the library that holds it, which on Windows closes it first.
    assert [file for file in blocked if file.name != "lock"] == []
