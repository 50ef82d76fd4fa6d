"""DINOv2 (Oquab et al., TMLR 2024), a vision transformer trained without labels, pooled into stripes.

It needs the `deep` extra. PyTorch is imported when the first picture is described, and never otherwise.
"""

import hashlib
import json
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from reidlib.errors import ReidError, choose
from reidlib.features.base import Descriptor

DEPTHS = (1 / 3, 1 / 2, 3 / 4, 1)  # layers 4, 6, 9 and 12 of 12
ROWS, PATCH, STRIPES = 16, 14, 8
COLUMNS = np.array([0.2, 0.7, 1, 1, 0.7, 0.2], np.float32)  # the weight of each column of patches
MEAN, DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)  # of ImageNet
REVISIONS = {"facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056"}
_TORCH_LOCK = threading.Lock()  # PyTorch uses every core, so its callers take turns


@dataclass(frozen=True)
class DINOv2(Descriptor):
    """Patch tokens of four layers, each in 8 stripes. A block is the upper or lower half of one layer.

    Parameters
    ----------
    model : str
        NAME or NAME@REVISION on Hugging Face, or a folder with config.json and safetensors weights.
    device : str
        "cpu", or a PyTorch device such as "cuda".
    precision : str
        "float32", or "auto" for bfloat16 on a CPU that has instructions for it.
    weights : str
        The SHA-256 of the model's files. It is filled in, and keys the cache; if given, it must match.
    """

    model: str = "facebook/dinov2-small"
    device: str = "cpu"
    precision: str = "auto"
    weights: str = ""

    size = (ROWS * PATCH, len(COLUMNS) * PATCH)

    def __post_init__(self) -> None:
        if not (find_spec("torch") and find_spec("transformers")):
            raise ReidError(
                "dinov2 needs the deep extra; in the reidlib checkout, run: pip install '.[deep]'"
            )
        choose("precision", self.precision, dict.fromkeys(("auto", "float32")))
        if Path(self.model).is_dir():
            object.__setattr__(self, "model", str(Path(self.model).resolve()))
        digest = _digest(_folder(self.model))
        if self.weights not in ("", digest):
            raise ReidError(f"the weights of {self.model} have changed; restore them, or fit again")
        object.__setattr__(self, "weights", digest)

    @property
    def blocks(self) -> tuple[int, ...]:
        return (_config(_folder(self.model))["hidden_size"] * STRIPES // 2,) * 2 * len(DEPTHS)

    def _describe(self, images: np.ndarray) -> np.ndarray:
        with _TORCH_LOCK:
            import torch

            network = _network(self)
            pixels = torch.from_numpy((images / np.float32(255) - MEAN) / DEVIATION).permute(0, 3, 1, 2)
            with torch.inference_mode():
                states = network(
                    pixels.to(self.device, network.dtype), output_hidden_states=True
                ).hidden_states
            layers = [states[round(depth * (len(states) - 1))][:, -ROWS * len(COLUMNS) :] for depth in DEPTHS]
            tokens = torch.stack(layers, dim=1).float().cpu().numpy()
        return pool_stripes(tokens.reshape(len(images), len(DEPTHS), ROWS, len(COLUMNS), -1))


def pool_stripes(tokens: np.ndarray) -> np.ndarray:
    """From (images, layers, rows, columns, width) tokens to rows of stripes, each of length 1.

    A patch counts more if it is central, and if in the third layer it resembles the middle of the picture
    more than the sides. That keeps most of the background out.
    """
    tokens = _unit(tokens - tokens.mean(axis=-1, keepdims=True))
    guide = tokens[:, 2]
    person = guide[:, 2:-2, 2:-2].mean(axis=(1, 2)) - guide[:, :, [0, -1]].mean(axis=(1, 2))
    scores = np.einsum("nrcw,nw->nrc", guide, person)
    scores -= scores.mean(axis=(1, 2), keepdims=True)
    weights = COLUMNS * expit(4 * scores / (scores.std(axis=(1, 2), keepdims=True) + 1e-12))
    rows = np.einsum("nrc,nlrcw->nlrw", weights / weights.sum(axis=2, keepdims=True), tokens)
    stripes = rows.reshape(*rows.shape[:2], STRIPES, ROWS // STRIPES, -1).sum(axis=3)
    return _unit(stripes).reshape(len(tokens), -1)


def _unit(X: np.ndarray) -> np.ndarray:
    return X / (np.linalg.norm(X, axis=-1, keepdims=True) + 1e-12)


@cache
def _folder(model: str) -> Path:
    """The model's files. The Hub is asked only if they are not on this machine."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    if Path(model).is_dir():
        return Path(model)
    name, _, revision = model.partition("@")
    files = ["config.json", "model*.safetensors*"]
    snapshot = partial(
        snapshot_download, name, revision=revision or REVISIONS.get(name), allow_patterns=files
    )
    with suppress(OSError, ValueError):
        if _is_whole(folder := Path(snapshot(local_files_only=True))):
            return folder
    if not sys.stderr.isatty():
        disable_progress_bars()
    try:
        return Path(snapshot())
    except Exception as error:  # the client and its transport raise many kinds
        raise ReidError(
            f"{model} is not a folder, and Hugging Face did not supply it ({type(error).__name__}); "
            "check the name and the connection"
        ) from error


def _is_whole(folder: Path) -> bool:
    """Whether a download ran to its end. Weights in several files come with an index of them."""
    index = folder / "model.safetensors.index.json"
    weights = (
        json.loads(index.read_bytes())["weight_map"].values() if index.exists() else ["model.safetensors"]
    )
    return all((folder / name).is_file() for name in ("config.json", *weights))


def _config(folder: Path) -> dict[str, Any]:
    try:
        config = json.loads((folder / "config.json").read_bytes())
        if config["model_type"] in ("dinov2", "dinov2_with_registers") and config["patch_size"] == PATCH:
            return config
    except (OSError, ValueError, KeyError, TypeError):
        pass
    raise ReidError(f"{folder} has no config.json of a DINOv2 model; name one such as {DINOv2.model}")


def _digest(folder: Path) -> str:
    digest = hashlib.sha256(json.dumps(_config(folder), sort_keys=True).encode())
    if not (paths := sorted(folder.glob("model*.safetensors"))):
        raise ReidError(f"{folder} has no model.safetensors; convert the weights, since pickles are not read")
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


@cache
def _network(settings: DINOv2) -> Any:
    import torch
    from transformers import AutoModel
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    native = settings.device == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
    try:
        network, report = AutoModel.from_pretrained(
            _folder(settings.model),
            dtype=torch.bfloat16 if native and settings.precision == "auto" else torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
        network.to(settings.device)
    except Exception as error:  # a damaged file or an absent device, each of several kinds
        reason = str(error).partition("\n")[0]
        raise ReidError(
            f"cannot load {settings.model} on {settings.device} ({reason}); check the files and the device"
        ) from error
    if report["missing_keys"]:  # they would be drawn at random
        raise ReidError(f"{settings.model} lacks the weights {min(report['missing_keys'])}; fetch it again")
    return network
