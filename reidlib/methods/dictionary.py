"""Two solvers for min |X - D A|^2 over dictionaries D whose atoms have length at most 1 (PHDL, Eqs. 7 to 10).

Both start from the current D (dimensions, atoms), and see the data only through X A^T and A A^T.
"""

import numpy as np

from reidlib.jit import compiled


def admm(
    D: np.ndarray, XAt: np.ndarray, AAt: np.ndarray, *, entries: int | None = None
) -> tuple[np.ndarray, int]:
    """ADMM with the schedule that Gu et al. (NIPS 2014) released, which PHDL cites. Returns D and the passes.

    It stops a little short of the optimum, and returns D rather than the feasible S. Its stopping test is a
    mean over the entries of D, so a caller in reduced coordinates passes the full count as `entries`.
    """
    values, V = np.linalg.eigh(AAt)
    S, T, rho = D, np.zeros_like(D), 1.0
    for passes in range(1, 100):  # noqa: B007
        previous = D
        D = ((XAt + rho * (S - T)) @ V / (values + rho)) @ V.T
        T += D
        S = T / np.sqrt(np.maximum(np.einsum("ij,ij->j", T, T), 1))
        T -= S
        rho *= 1.2
        if np.linalg.norm(D - previous) ** 2 <= 1e-8 * (entries or D.size):
            break
    return D, passes


def coordinate_descent(
    D: np.ndarray, XAt: np.ndarray, AAt: np.ndarray, *, tol: float = 1e-12, max_sweeps: int = 100_000
) -> np.ndarray:
    """Minimise over one atom at a time (Mairal et al., JMLR 2010), until no atom moves by `tol` squared.

    Each move is exact and feasible, so the error never rises, and the sweeps converge to the optimum.
    """
    atoms = np.array(D.T, order="C")
    _sweep(atoms, np.ascontiguousarray(XAt.T), np.ascontiguousarray(AAt), tol, max_sweeps)
    return atoms.T


@compiled(fastmath=True)
def _sweep(atoms: np.ndarray, targets: np.ndarray, AAt: np.ndarray, tol: float, max_sweeps: int) -> None:
    for _ in range(max_sweeps):
        largest = 0.0
        for k in range(len(atoms)):
            if AAt[k, k] > 0:  # an atom that no code uses stays where it is
                atom = atoms[k] + (targets[k] - AAt[k] @ atoms) / AAt[k, k]
                atom /= max(1.0, np.sqrt(atom @ atom))
                largest = max(largest, np.sum((atom - atoms[k]) ** 2))
                atoms[k] = atom
        if largest <= tol:
            break
