"""Newton's method on many points at once, for fewer equations than unknowns."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ibverify.numerics.arrays import Array
from ibverify.numerics.device import tensor


def newton_step(residuals: Callable[[Tensor], Tensor], points: Array, is_held: NDArray[np.bool_]) -> Array:
    """Return each point after the shortest step that makes the linear part of its residuals 0.

    `residuals` gives one row for each point. No step is longer than half the point, plus a little, since the linear
    part says nothing further out.
    """
    with torch.enable_grad():
        batch = tensor(points).clone().requires_grad_()
        values = residuals(batch)
        if not values.requires_grad:
            return points
        rows = [torch.autograd.grad(column.sum(), batch, retain_graph=True)[0] for column in values.unbind(1)]
    slopes = torch.stack(rows, 1).cpu().numpy() * ~is_held
    lengths = np.linalg.norm(slopes, axis=2) + 1e-300
    slopes, wanted = (
        np.nan_to_num(each, nan=0, posinf=0, neginf=0)
        for each in (slopes / lengths[:, :, None], values.detach().cpu().numpy() / lengths)
    )
    steps = np.einsum("pwk,pk->pw", np.linalg.pinv(slopes, rcond=1e-9), wanted * slopes.any(axis=2))
    room = (np.linalg.norm(points, axis=1) + 1) / 2
    return np.asarray(points - steps * np.minimum(1, room / (np.linalg.norm(steps, axis=1) + 1e-300))[:, None])
