"""PHDL (Zhu et al., AAAI 2017) as printed: one function for each equation, in full feature space.

Samples are columns. X is (p, n), and person i has the image X[:, i] and the video Y[i], which is (q, n_i).
So S holds the pairs (i, i) and Q all others. `W=None` leaves the projection out, which is the paper's PHDL-W.
Nothing is shared with the fast solver, and only what the paper precomputes is computed once.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from reidlib.methods import PHDL, Samples

Matrix = np.ndarray
Videos = list[np.ndarray]


class Weights(NamedTuple):
    """The weights of Eq. 1. The defaults are the paper's for iLIDS-VID."""

    alpha: float = 10.0
    beta: float = 0.8
    lam: float = 0.012
    eta: float = 0.12


class Model(NamedTuple):
    """What Algorithm 1 starts from and returns: D_I (p, m), D_V (q1, m) and W (q, q1)."""

    D_I: Matrix
    D_V: Matrix
    W: Matrix | None


class State(NamedTuple):
    """Every variable of Eq. 1: a model, the image codes A (m, n), and each video's codes B[i] (m, n_i)."""

    D_I: Matrix
    D_V: Matrix
    W: Matrix | None
    A: Matrix
    B: Videos


def square(M: Matrix) -> float:
    """The squared Frobenius norm."""
    return float(np.sum(M**2))


def project(W: Matrix | None, Y: Videos) -> Videos:
    """W^T Y_i for each video."""
    if W is None:
        return Y
    return np.split(W.T @ np.hstack(Y), np.cumsum([Y_i.shape[1] for Y_i in Y])[:-1], axis=1)


def centred(Y_i: Matrix) -> Matrix:
    """The columns y_ij - m_i."""
    return Y_i - Y_i.mean(axis=1, keepdims=True)


def g(W: Matrix, Y: Videos) -> float:
    """The video congregating term."""
    return sum(square(W.T @ centred(Y_i)) / Y_i.shape[1] for Y_i in Y)


def dis(a_i: Matrix, B_j: Matrix) -> float:
    """The mean squared distance from an image's code to a video's codes."""
    return square(B_j - a_i[:, None]) / B_j.shape[1]


def d(A: Matrix, B: Videos, eta: float) -> float:
    """The point-to-set coefficient discriminant term."""
    n = len(B)
    S = [dis(A[:, i], B[i]) for i in range(n)]
    Q = [dis(A[:, i], B[j]) for i in range(n) for j in range(n) if i != j]
    return sum(S) / len(S) - eta * sum(Q) / len(Q)


def eq1_terms(X: Matrix, Y: Videos, state: State, w: Weights) -> tuple[float, ...]:
    """The five weighted terms of Eq. 1: f_I, f_V, alpha g, beta d and lambda r."""
    D_I, D_V, W, A, B = state
    return (
        square(X - D_I @ A),
        square(np.hstack(project(W, Y)) - D_V @ np.hstack(B)),
        0.0 if W is None else w.alpha * g(W, Y),
        w.beta * d(A, B, w.eta),
        w.lam * ((0.0 if W is None else square(W)) + square(A) + square(np.hstack(B))),
    )


def descended_terms(X: Matrix, Y: Videos, state: State, w: Weights) -> tuple[float, ...]:
    """The terms of the function that Eqs. 5 and 6 descend, which is Eq. 1 with n beta for beta."""
    return eq1_terms(X, Y, state, w._replace(beta=len(Y) * w.beta))


def scatter(Y: Videos, weighted: bool) -> Matrix:
    """The (q, q) matrix P. Eq. 12 prints it unweighted; Eqs. 1, 2 and 11 weigh each video by 1 / n_i."""
    deviations = np.hstack([centred(Y_i) / np.sqrt(Y_i.shape[1] if weighted else 1) for Y_i in Y])
    return deviations @ deviations.T


def eq2(Y: Videos, q1: int) -> Matrix:
    """The first W: the q1 orthonormal directions along which videos vary least."""
    return np.linalg.eigh(scatter(Y, weighted=True))[1][:, :q1]


def any_eq2(Y: Videos, q1: int, rng: np.random.Generator) -> Matrix:
    """A random one of Eq. 2's many solutions. Which of them `eq2` returns is decided by rounding."""
    values, V = np.linalg.eigh(scatter(Y, weighted=True))
    V = V[:, values <= values[q1 - 1] + 1e-12 * square(np.hstack(Y))]
    W, R = np.linalg.qr(V @ V.T @ rng.normal(size=(len(V), q1)))
    return W * np.sign(R.diagonal())


def eq3(D_I: Matrix, X: Matrix, lam: float) -> Matrix:
    """The ridge codes of images."""
    return np.linalg.inv(D_I.T @ D_I + lam * np.eye(D_I.shape[1])) @ D_I.T @ X


def eq4(D_V: Matrix, W: Matrix | None, Y: Videos, lam: float) -> Videos:
    """The ridge codes of videos."""
    coder = np.linalg.inv(D_V.T @ D_V + lam * np.eye(D_V.shape[1])) @ D_V.T
    return [coder @ Z_i for Z_i in project(W, Y)]


def eq5(X: Matrix, D_I: Matrix, B: Videos, w: Weights) -> Matrix:
    """The solution of Eq. 5 for each image."""
    n, m = len(B), D_I.shape[1]
    inverse = np.linalg.inv(D_I.T @ D_I + (w.beta - w.beta * w.eta + w.lam) * np.eye(m))
    means = [B_j.mean(axis=1) for B_j in B]
    A = np.empty((m, n))
    for i in range(n):
        wrong = sum(means[j] for j in range(n) if j != i) / (n - 1)
        A[:, i] = inverse @ (D_I.T @ X[:, i] + w.beta * (means[i] - w.eta * wrong))
    return A


def eq6(Y: Videos, D_V: Matrix, W: Matrix | None, A: Matrix, w: Weights) -> Videos:
    """The solution of Eq. 6 for each video. Broadcasting repeats a_j, as the paper's C_ji does."""
    (m, n), gram, B = A.shape, D_V.T @ D_V, []
    for i, Z_i in enumerate(project(W, Y)):
        n_i = Z_i.shape[1]
        wrong = sum(A[:, j] for j in range(n) if j != i) / (n - 1)
        rhs = D_V.T @ Z_i + w.beta / n_i * (A[:, i] - w.eta * wrong)[:, None]
        B.append(np.linalg.solve(gram + (w.beta / n_i * (1 - w.eta) + w.lam) * np.eye(m), rhs))
    return B


def admm(X: Matrix, A: Matrix, D: Matrix) -> Matrix:
    """Eqs. 7 and 8 in the split form of Eqs. 9 and 10, with the schedule of Gu et al. (NIPS 2014)."""
    XAt, AAt = X @ A.T, A @ A.T
    S, T, rho = D, np.zeros_like(D), 1.0
    for _ in range(99):
        previous = D
        D = (XAt + rho * (S - T)) @ np.linalg.inv(AAt + rho * np.eye(len(A)))
        S = (D + T) / np.maximum(1, np.linalg.norm(D + T, axis=0))
        T = T + D - S
        rho *= 1.2
        if np.mean((D - previous) ** 2) <= 1e-8:
            break
    return D


def atom_by_atom(X: Matrix, A: Matrix, D: Matrix) -> Matrix:
    """Eqs. 7 and 8 solved exactly, which the paper does not do: refit each atom in turn until none moves."""
    D, moved = D.copy(), np.inf
    while moved > 1e-12:
        previous = D.copy()
        for k in np.flatnonzero(A.any(axis=1)):
            unexplained = X - D @ A + np.outer(D[:, k], A[k])
            atom = unexplained @ A[k] / (A[k] @ A[k])
            D[:, k] = atom / max(1.0, float(np.linalg.norm(atom)))
        moved = np.sum((D - previous) ** 2, axis=0).max()
    return D


def eq11(Y: Videos, D_V: Matrix, W: Matrix, B: Videos, w: Weights) -> float:
    """The part of Eq. 1 that depends on W."""
    return square(W.T @ np.hstack(Y) - D_V @ np.hstack(B)) + w.lam * square(W) + w.alpha * g(W, Y)


def eq12_factor(Y: Videos, w: Weights, weighted_scatter: bool) -> Matrix:
    """(Y Y^T + alpha P + lambda I)^-1 Y, which no iteration changes."""
    cycles, P = np.hstack(Y), scatter(Y, weighted_scatter)
    return np.linalg.solve(cycles @ cycles.T + w.alpha * P + w.lam * np.eye(len(P)), cycles)


def eq12(factor: Matrix, D_V: Matrix, B: Videos) -> Matrix:
    """The new W."""
    return factor @ np.hstack(B).T @ D_V.T


def initialise(X: Matrix, Y: Videos, m: int, q1: int | None, rng: np.random.Generator) -> Model:
    """The paper's start: Eq. 2, and random atoms of length 1. `q1=None` leaves W out."""
    D_I, D_V = rng.normal(size=(len(X), m)), rng.normal(size=(q1 or len(Y[0]), m))
    W = None if q1 is None else any_eq2(Y, q1, rng)
    return Model(D_I / np.linalg.norm(D_I, axis=0), D_V / np.linalg.norm(D_V, axis=0), W)


def iterates(
    X: Matrix,
    Y: Videos,
    start: Model,
    w: Weights,
    *,
    weighted_scatter: bool = False,
    dictionary_step: Callable[[Matrix, Matrix, Matrix], Matrix] = admm,
) -> Iterator[State]:
    """Algorithm 1 without an end: the state at the start, and then after each iteration."""
    D_I, D_V, W = start
    factor = None if W is None else eq12_factor(Y, w, weighted_scatter)
    A, B = eq3(D_I, X, w.lam), eq4(D_V, W, Y, w.lam)
    while True:
        yield State(D_I, D_V, W, A, B)
        A = eq5(X, D_I, B, w)
        B = eq6(Y, D_V, W, A, w)
        D_I = dictionary_step(X, A, D_I)
        D_V = dictionary_step(np.hstack(project(W, Y)), np.hstack(B), D_V)
        W = None if factor is None else eq12(factor, D_V, B)


def fit(X: Matrix, Y: Videos, start: Model, w: Weights, n_iter: int = 20) -> Model:
    """Algorithm 1 as printed, for a fixed number of iterations."""
    state = next(islice(iterates(X, Y, start, w), n_iter, None))
    return Model(state.D_I, state.D_V, state.W)


def distances(model: Model | State, X: Matrix, Z: Videos, lam: float) -> Matrix:
    """Re-identification: from each probe image to each gallery video, summed over the video's cycles."""
    A, G = eq3(model.D_I, X, lam), eq4(model.D_V, model.W, Z, lam)
    return np.array([[square(a[:, None] - G_i) for G_i in G] for a in A.T])


def as_columns(probe: Samples, gallery: Samples) -> tuple[Matrix, Videos]:
    """The library's samples as X and Y. For training, both sides must list the same people in one order."""
    return probe.features.T, [gallery.features[gallery.items == i].T for i in range(len(gallery))]


def model_of(fitted: PHDL) -> Model:
    """The library's matrices. After a fit with `max_iter=0` they are its start."""
    W = fitted.projection_ if fitted.project else None
    return Model(fitted.image_dictionary_, fitted.video_dictionary_, W)
