"""A trainer's state as an .npz file of plain arrays, with a JSON header that says which training it is."""

import io
import json
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ibverify.errors import InputError
from ibverify.numerics.arrays import Array, sha256_of
from ibverify.numerics.cnn.ensemble import Parameters
from ibverify.numerics.cnn.trainer import State, Trainer
from ibverify.output.folders import reserve_folder, write_files
from ibverify.output.result import document, require_format

NAME = "checkpoint.npz"

_PAIRS = ("parameters", "velocity", "anchor")
_TENSORS = ("anchor_predictor", "step_sizes", "epochs", "stops", "turn")


class Checkpoint:
    """The file in `folder` that this trainer is saved to and restored from."""

    def __init__(self, folder: str | Path, trainer: Trainer, z: Array) -> None:
        reserve_folder(folder, (NAME, "results.json"))
        self._path, self._trainer = Path(folder) / NAME, trainer
        self._identity: dict[str, Any] = {
            "data": [*z.shape, sha256_of(z)],
            "kernels": [list(shape.kernel_sizes) for shape in trainer.ensemble.shapes],
            "seeds": list(trainer.seeds),
            **asdict(trainer.protocol),
        }

    def save(self) -> None:
        state, buffer = self._trainer.state, io.BytesIO()
        header = json.dumps(document("checkpoint", training=self._identity, epoch=state.epoch))
        arrays: dict[str, Any] = {name: value.cpu().numpy() for name, value in _tensors(state).items()}
        np.savez(buffer, header=np.array(header), **arrays)
        write_files(self._path.parent, {NAME: buffer.getvalue()})

    def restore(self) -> None:
        """Continue from the file, if there is one. Another training's file is refused and left alone."""
        if not self._path.exists():
            return
        fresh = _tensors(self._trainer.state)
        try:
            with self._path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
                epoch = self._epoch_in(json.loads(str(archive["header"])))
                stored = {name: torch.from_numpy(archive[name]).to(like.device) for name, like in fresh.items()}
            if any((stored[k].shape, stored[k].dtype) != (like.shape, like.dtype) for k, like in fresh.items()):
                raise ValueError("an array has the wrong shape")
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{self._path} is damaged ({error}). Delete it to train from the start.") from None
        pairs = {name: Parameters(stored[f"{name}_output"], stored[f"{name}_kernels"]) for name in _PAIRS}
        vars(self._trainer.state).update(pairs, epoch=epoch, **{name: stored[name] for name in _TENSORS})

    def _epoch_in(self, header: dict[str, Any]) -> int:
        """Return the stored epoch, after checking that the header is of this very training."""
        require_format(self._path, header["format_version"])
        other = [key for key, value in self._identity.items() if header["training"][key] != value]
        if other:
            raise InputError(
                f"{self._path} belongs to a training with other {', '.join(other)}. Repeat that command to "
                "resume it, or choose another folder."
            )
        return int(header["epoch"])


def _tensors(state: State) -> dict[str, torch.Tensor]:
    parts = {f"{name}_{part}": getattr(getattr(state, name), part) for name in _PAIRS for part in ("output", "kernels")}
    return parts | {name: getattr(state, name) for name in _TENSORS}
