"""A notebook's parameters in a running kernel, where any cell may be run at any time."""

import sys
from collections.abc import Collection, Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any, NamedTuple

from IPython import get_ipython
from nbformat import NotebookNode

from reidlib.errors import ReidError
from reidlib.workflow.names import Names, assigns_only_literals, names_in
from reidlib.workflow.parameters import check, declared

FOLDER = "output_dir"


class Use(NamedTuple):
    """A cell, given by its first line, read a parameter when it had this value."""

    parameter: str
    value: str
    cell: str


class LiveParameters:
    """The present values of a notebook's parameters, and whether its variables were computed from those."""

    def __init__(self, notebook: NotebookNode, name: str, values: Mapping[str, Any]) -> None:
        self.kinds, self._name, self._values = declared(notebook, name), name, values
        self.kinds.pop(FOLDER, None)
        cells = (c for c in notebook.cells if c.cell_type == "code" and "parameters" not in c.metadata.tags)
        reused = {n for c in cells if not assigns_only_literals(c.source) for n in names_in(c.source).sets}
        # After `dataset = load(dataset)` the name no longer holds the parameter.
        self.held = {
            name: deepcopy(values[name]) for name in reused & {*self.kinds, FOLDER} if name in values
        }
        shell = get_ipython()
        self._history: History | None = None
        if shell and values is shell.user_ns:
            self._history = History.of(shell, self)

    def folder(self) -> Any:
        return self.held.get(FOLDER, self._values[FOLDER])

    def read(self, used: Collection[str] = ()) -> dict[str, Any]:
        """Every parameter but the folder. Those named in `used` count as inputs of the running cell."""
        if self._history:
            self._history.direct.update(self.kinds.keys() & used)
        given = {name: self.held.get(name, self._values[name]) for name in self.kinds}
        return check(given, self.kinds, self._name)

    def after_cell(self, source: str) -> None:
        if assigns_only_literals(source):
            self.held |= {
                name: deepcopy(self._values[name]) for name in names_in(source).sets & self.held.keys()
            }

    def require_fresh(self) -> None:
        """Refuse to go on if the running cell uses anything that came from a parameter's earlier value."""
        if self._history and (stale := self._history.stale()):
            raise ReidError(f"nothing was written: {stale}")


class History:
    """For each variable in a kernel, the parameters' values from which it was computed."""

    def __init__(self, shell: Any, parameters: LiveParameters) -> None:
        self.parameters = parameters
        self.origins: dict[str, dict[Use, None]] = {}  # in the order of use
        self.later: dict[str, set[str]] = {}
        *earlier, running = shell.history_manager.input_hist_parsed
        for source in earlier:
            self._begin(source)
            self._end(succeeded=True)
        self._begin(running)

    @classmethod
    def of(cls, shell: Any, parameters: LiveParameters) -> "History":
        """The kernel's one history. It outlives an `Output`, as the variables do."""
        if not (history := getattr(shell, "reidlib_history", None)):
            shell.reidlib_history = history = cls(shell, parameters)
            shell.events.register("pre_run_cell", history._before_cell)
            shell.events.register("post_run_cell", history._after_cell)
        parameters.held |= history.parameters.held
        history.parameters = parameters
        return history

    def stale(self) -> str:
        """What the running cell takes from a parameter's earlier value and how to mend that, or ""."""
        now = self.parameters.read()
        for name in sorted(self._inputs()):
            for use in self.origins.get(name, ()):
                if use.parameter in now and use.value != repr(now[use.parameter]):
                    return (
                        f"`{name}` was computed with {use.parameter}={use.value}, which is now "
                        f"{now[use.parameter]!r}; run the cells again from `{use.cell}` down"
                    )
        return ""

    def _before_cell(self, info: Any) -> None:
        self._begin(info.raw_cell)
        with suppress(ReidError, KeyError):  # a parameter is missing or mistyped, which `Output` reports
            if stale := self.stale():
                print(f"reidlib: {stale}", file=sys.stderr)

    def _after_cell(self, result: Any) -> None:
        self.parameters.after_cell(self.source)
        with suppress(ReidError, KeyError):
            self._end(bool(result and result.success))

    def _begin(self, source: str) -> None:
        self.source, self.direct = source, set[str]()
        self.names: Names = names_in(source)

    def _end(self, succeeded: bool) -> None:
        """A cell that failed may have left any of its variables as they were."""
        now, first_line = self.parameters.read(), self.source.strip().partition("\n")[0][:50]

        def uses(inputs: set[str]) -> dict[Use, None]:
            earlier = {use: None for name in sorted(inputs) for use in self.origins.get(name, ())}
            return earlier | {
                Use(name, repr(now[name]), first_line): None for name in sorted(now.keys() & inputs)
            }

        changed = set() if assigns_only_literals(self.source) else self.names.sets & now.keys()
        computed, defined = uses(self._inputs() | self.direct | changed), uses(self.names.reads)
        for name in self.names.sets - now.keys():
            self.later[name] = self.names.later.get(name, set())
            found = defined if name in self.names.later else computed  # a function reads when it is called
            self.origins[name] = found if succeeded else self.origins.get(name, {}) | found

    def _inputs(self) -> set[str]:
        """The variables of other cells that the running cell reads, itself or through their functions."""
        found, waiting = (
            set[str](),
            [*self.names.reads, *(n for read in self.names.later.values() for n in read)],
        )
        while waiting:
            name = waiting.pop()
            if name not in found and (name in self.names.reads or name not in self.names.sets):
                found.add(name)
                waiting += self.later.get(name, ())
        return found
