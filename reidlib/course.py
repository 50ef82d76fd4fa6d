"""Exercises and their self-checks. The shipped notebooks hold the solutions; student copies are derived.

A notebook's last section, after `out.finish` and the takeaways, is `## Exercises`. Each of its two to four
exercises is

1. a text cell that starts `### Exercise N: title` and sets the task,
2. a code cell with a function whose body is the solution (even a number or a word is returned by one),
3. a code cell with one `check`,
4. optionally, cells tagged `solution`: the worked answer, which students do not get.

For example:

    def rank_1(ranks):
        # BEGIN SOLUTION
        return np.mean(ranks == 1)
        # END SOLUTION

    with check("Exercise 1"):
        assert rank_1(np.array([1, 1, 1])) == 1, "the best rank is 1, not 0"
        assert fingerprint(rank_1(np.array([1, 4, 2]))) == "9b7483", "give a share, not a count"

In a student's copy each solution becomes `raise NotImplementedError`, so call such functions only inside a
`check`. A check tests properties, compares with the library, or compares a `fingerprint`; its messages are
hints, never the answer. The section may use what the notebook imports, but no other name from above it: it
makes its own small data, so it holds for any parameters and changes no result.

The tests require that every stored check says "passed", and nbval requires that a rerun says the same.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike


@contextmanager
def check(label: str) -> Iterator[None]:
    """Run the assertions in the block, and print passed, open or wrong. The notebook goes on in any case."""
    try:
        yield
    except NotImplementedError:
        print(f"{label}: open")
    except AssertionError as error:
        print(f"{label}: wrong: {str(error) or 'an assertion failed'}")
    except Exception as error:
        print(f"{label}: wrong: {type(error).__name__}: {error}")
    else:
        print(f"{label}: passed")


def fingerprint(answer: ArrayLike) -> str:
    """Six characters that identify a word, or numbers to three decimals, without showing them."""
    if not isinstance(answer, str):
        answer = str((np.asarray(answer, dtype=float).round(3) + 0.0).tolist())  # adding 0 turns -0 into 0
    return hashlib.sha256(answer.strip().lower().encode()).hexdigest()[:6]
