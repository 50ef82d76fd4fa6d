import subprocess
import sys
from dataclasses import asdict
from importlib.util import find_spec

import numpy as np
import pytest

from reidlib.data import load
from reidlib.data.simulator import SimulatedFrames
from reidlib.errors import ReidError
from reidlib.features import DINOv2, Footage, dinov2, feature_names, make_descriptors
from reidlib.features.footage import SAMPLE, unlabelled

deep = pytest.mark.skipif(
    not (find_spec("torch") and find_spec("transformers")), reason="needs the deep extra; run make deep"
)
PICTURES = np.random.default_rng(0).integers(256, size=(2, 64, 32, 3), dtype=np.uint8)


def save_tiny_model(folder, seed=0):
    import torch
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(seed)
    config = Dinov2Config(hidden_size=16, num_hidden_layers=4, num_attention_heads=2, patch_size=14)
    Dinov2Model(config).save_pretrained(folder)
    return str(folder)


def test_the_core_never_imports_torch():
    code = "import sys, reidlib.cli, reidlib.evaluation, reidlib.features; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_without_the_extra_the_error_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert feature_names("dinov2:a/b+whos") == ["whos", "dinov2"]
    with pytest.raises(ReidError, match=r"pip install '\.\[deep\]'"):
        make_descriptors("whos+dinov2")


@pytest.mark.parametrize("length", [1, 2, 7, 8, 9, 23, 10_000])
def test_a_sample_of_frames_is_bounded_and_evenly_spaced(length):
    frames = [
        frame for span in unlabelled(SimulatedFrames(0, 1, 1, length)).spans("sample") for frame in span
    ]
    assert len(set(frames)) == len(frames) == min(length, SAMPLE)
    assert frames == sorted(frames) and frames[-1] < length
    assert np.diff([-1, *frames, length]).max() <= length / SAMPLE + 1


def test_pooling_keeps_the_person_and_drops_the_background():
    person, background = np.array([[1, -1, 0, 0], [0, 0, 1, -1]], np.float32) / 2**0.5
    tokens = np.tile(background, (1, 4, 16, 6, 1))
    tokens[:, :, :, 2:4] = person
    stripes = dinov2.pool_stripes(tokens).reshape(32, 4)
    np.testing.assert_allclose(np.linalg.norm(stripes, axis=1), 1, atol=1e-5)
    assert (stripes @ person > 0.99).all()  # the column weights alone would give 0.74


@deep
def test_the_real_model_finds_people_again_in_either_precision():
    tracklets = load("synthetic").view("1")[:6]
    pictures = np.concatenate([t.read(DINOv2.size, [0, len(t) // 2]) for t in tracklets])
    rows, exact = DINOv2()(pictures), DINOv2(precision="float32")(pictures)
    assert rows.dtype == np.float32 and rows.shape == (12, 12288) == (12, sum(DINOv2().blocks))
    centred = exact - exact.mean(axis=0)
    assert (np.linalg.norm(rows - exact, axis=1) < 0.1 * np.linalg.norm(centred, axis=1)).all()
    assert (centred[::2] @ centred[1::2].T).argmax(axis=1).tolist() == list(range(6))
    np.testing.assert_allclose(DINOv2(precision="float32")(pictures[3:4]), exact[3:4], atol=1e-4)


@deep
def test_new_weights_in_the_same_folder_miss_the_cache_and_refuse_old_settings(tmp_path):
    footage, features = Footage(load("synthetic").tracklets[0]), f"dinov2:{save_tiny_model(tmp_path)}"
    (old,) = make_descriptors(features)
    before = footage.describe(old, [range(1)])
    assert before.shape == (1, 4 * 8 * 16) and DINOv2(**asdict(old)) == old
    save_tiny_model(tmp_path, seed=1)
    assert abs(footage.describe(*make_descriptors(features), [range(1)]) - before).max() > 0.1
    with pytest.raises(ReidError, match="have changed"):
        DINOv2(**asdict(old))


@deep
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / "model.safetensors").rename(f / "pytorch_model.bin"), "pickles are not read"),
        (lambda f: (f / "model.safetensors").write_bytes(b"junk"), "cannot load"),
        (lambda f: (f / "model.safetensors").write_bytes(b"\2" + b"\0" * 7 + b"{}"), "lacks the weights"),
        (lambda f: (f / "config.json").write_text('{"model_type": "bert"}'), "of a DINOv2 model"),
        (lambda f: (f / "config.json").unlink(), "of a DINOv2 model"),
    ],
)
def test_a_bad_folder_is_refused(tmp_path, damage, message):
    save_tiny_model(tmp_path)
    damage(tmp_path)
    with pytest.raises(ReidError, match=message):
        DINOv2(str(tmp_path))(PICTURES)


@deep
def test_a_missing_folder_or_device_is_refused(tmp_path):
    with pytest.raises(ReidError, match="is not a folder"):
        DINOv2(str(tmp_path / "absent"))
    with pytest.raises(ReidError, match="on cuda:99"):
        DINOv2(save_tiny_model(tmp_path), device="cuda:99")(PICTURES)


@deep
def test_the_default_model_is_pinned_and_the_hub_is_asked_only_once(monkeypatch):
    import huggingface_hub

    def offline_only(name, **options):
        assert options["local_files_only"]
        return download(name, **options)

    download, weights = huggingface_hub.snapshot_download, DINOv2().weights
    monkeypatch.setattr(huggingface_hub, "snapshot_download", offline_only)
    assert dinov2._folder.__wrapped__(DINOv2.model).name == dinov2.REVISIONS[DINOv2.model]
    assert weights == "5df2323c9cdf7a65790d647a4f5f1a91eeccf2342d32825d680b6983d892ced2"  # in saved models
