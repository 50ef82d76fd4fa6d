"""KVASL as printed (Zhou et al., BMVC 2015): slow, and plain enough to check against the paper.

There are N people with one image in each view. K_A and K_B are the N x N kernel matrices, and column i of
Q_A K_A is the embedding of person i in view A. One `mu` stands for both mu_A and mu_B.
"""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

Pair = tuple[np.ndarray, np.ndarray]  # one matrix for view A, and one for view B


def pairwise_loss(Q: Pair, K: Pair, lam: float, mu: float) -> float:
    """Matched pairs close, mismatched pairs far, and small projections."""
    (Q_A, Q_B), (K_A, K_B), N = Q, K, len(K[0])
    a, b = (Q_A @ K_A).T, (Q_B @ K_B).T
    matched = [np.sum((a[i] - b[i]) ** 2) for i in range(N)]
    mismatched = [np.sum((a[i] - b[j]) ** 2) for i, j in product(range(N), repeat=2) if i != j]
    return float(np.mean(matched) - lam * np.mean(mismatched) + mu * _size(Q, K))


def eq1(Q: Pair, K: Pair, lam: float, mu: float) -> float:
    """The same loss in traces, with the signs and the order of factors that make Eq. 2 its gradient."""
    (Q_A, Q_B), (K_A, K_B) = Q, K
    S, D, X = _pairs(len(K_A))
    own = np.trace(K_A @ K_A @ Q_A.T @ Q_A) + np.trace(K_B @ K_B @ Q_B.T @ Q_B)
    matched = own - 2 * np.trace(K_B @ K_A @ Q_A.T @ Q_B)
    mismatched = (S - 1) * own - 2 * np.trace(K_A @ X @ K_B @ Q_B.T @ Q_A)
    return float(matched / S - lam * mismatched / D + mu * _size(Q, K))


def eq2(Q: Pair, K: Pair, lam: float, mu: float) -> np.ndarray:
    """The gradient in Q_A. For that in Q_B, reverse both pairs."""
    (Q_A, Q_B), (K_A, K_B) = Q, K
    S, D, X = _pairs(len(K_A))
    QK_A, QK_B = Q_A @ K_A, Q_B @ K_B
    own = QK_A @ K_A
    return 2 / S * (own - QK_B @ K_A) - 2 * lam / D * ((S - 1) * own - QK_B @ X @ K_A) + 2 * mu * QK_A


def eq3(K: Pair, lam: float, mu: float) -> Iterator[Pair]:
    """The start, Q_A = Q_B = I, and Q after each step. Each rate is 1 / (the largest curvature)."""
    (K_A, K_B), N = K, len(K[0])
    eta_A, eta_B = (1 / np.linalg.norm(2 * (1 - lam) / N * k @ k + 2 * mu * k, 2) for k in K)
    Q_A = Q_B = np.eye(N)
    while True:
        yield Q_A, Q_B
        Q_A = Q_A - eta_A * eq2((Q_A, Q_B), (K_A, K_B), lam, mu)
        Q_B = Q_B - eta_B * eq2((Q_B, Q_A), (K_B, K_A), lam, mu)


def eq4(Q: Pair, K_test: Pair) -> np.ndarray:
    """Squared distances. A row of a test kernel compares one image with its view's training images."""
    (Q_A, Q_B), (K_A, K_B) = Q, K_test
    AA, BA, BB = Q_A.T @ Q_A, Q_B.T @ Q_A, Q_B.T @ Q_B
    return np.array([[x @ AA @ x - 2 * y @ BA @ x + y @ BB @ y for y in K_B] for x in K_A])


def centred(K_test: np.ndarray, K: np.ndarray) -> np.ndarray:
    """A kernel once the training mean is the origin and the training rows have a mean square of 1.

    The paper does not state its normalisation; this is the library's. Pass K twice for the training kernel.
    """
    shifted = K_test - K.mean(axis=0)
    return (shifted - shifted.mean(axis=1, keepdims=True)) / (K.diagonal().mean() - K.mean())


def _pairs(N: int) -> tuple[int, int, np.ndarray]:
    """|S|, |D| and X."""
    return N, N * (N - 1), 1 - np.eye(N)


def _size(Q: Pair, K: Pair) -> float:
    """|L_A|^2 + |L_B|^2."""
    return sum(np.trace(q @ k @ q.T) for q, k in zip(Q, K, strict=True))


def linear_descent(X: Pair, lam: float, mu: float, shared: bool = False) -> Iterator[Pair]:
    """The linear model: L_A = L_B = I, and L after each step. Column i of X_A and of X_B shows person i."""
    S, D, others = _pairs(X[0].shape[1])

    def gradient(L: Pair, X: Pair) -> np.ndarray:
        a, b = L[0] @ X[0], L[1] @ X[1]
        return (2 / S * (a - b) - 2 * lam / D * ((S - 1) * a - b @ others)) @ X[0].T

    def step(L: np.ndarray, slope: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        curvature = slope(np.eye(len(L))) - slope(0 * L) + 2 * mu * np.eye(len(L))
        return L - (slope(L) + 2 * mu * L) / np.linalg.norm(curvature, 2)

    L_A = L_B = np.eye(len(X[0]))
    while True:
        yield L_A, L_B
        if shared:
            L_A = L_B = step(L_A, lambda L: gradient((L, L), X) + gradient((L, L), X[::-1]))
        else:
            L_A = step(L_A, lambda L, L_B=L_B: gradient((L, L_B), X))  # type: ignore[misc]
            L_B = step(L_B, lambda L, L_A=L_A: gradient((L, L_A), X[::-1]))  # type: ignore[misc]
