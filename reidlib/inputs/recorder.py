"""Note what running code opens, lists, imports and starts, from Python's audit events."""

import os
import site
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

from reidlib.files import cache_root
from reidlib.inputs.state import Input, named

LIBRARY = Path(__file__).parents[1]
PACKAGES = tuple(
    {str(Path(folder)) + os.sep for folder in (*site.getsitepackages(), site.getusersitepackages())}
)
PYTHON = (str(Path(sysconfig.get_path("stdlib"))) + os.sep, "<frozen ")
SYSTEM = ("/dev/", "/proc/", "/sys/")
COMPILED = (".pyc", ".nbi", ".nbc")  # by Python and Numba, from source that is recorded itself
OTHER_PROCESS, NETWORK = "it starts another process", "it uses the network"
UNSEEN = dict.fromkeys(("os.system", "os.fork", "os.forkpty", "os.spawn", "os.exec"), OTHER_PROCESS)
UNSEEN["socket.getaddrinfo"] = NETWORK
EVENTS = {"open", "exec", "import", "os.listdir", "os.scandir", "subprocess.Popen", *UNSEEN}
EVENTS |= {"ctypes.dlopen", "sqlite3.connect", "tempfile.mkdtemp", "tempfile.mkstemp"}


@cache
def origin(file: str) -> str:
    """Whose a source file is: "reidlib", an installed "package", "python" or the user's "own"."""
    if file.startswith(str(LIBRARY) + os.sep):
        return "reidlib"
    return "package" if file.startswith(PACKAGES) else "python" if file.startswith(PYTHON) else "own"


def constants(code: CodeType) -> Iterator[Any]:
    """The literals in some code, and in the functions and classes that it defines."""
    waiting = list(code.co_consts)
    while waiting:
        item = waiting.pop()
        if isinstance(item, CodeType | tuple | frozenset):
            waiting += item.co_consts if isinstance(item, CodeType) else item
        yield item


def named_in(code: CodeType) -> set[Input]:
    """The files and folders that the text in some code names, from the current folder or from its own."""
    beside = [Path(code.co_filename).parent] if os.path.isfile(code.co_filename) else []
    return named((text for text in constants(code) if isinstance(text, str)), [Path.cwd(), *beside])


def callers() -> list[str]:
    """The source files on the call stack, from the caller of this package to the first outside Python."""
    files: list[str] = []
    frame: Any = sys._getframe(1)
    while frame and not (files and origin(files[-1]) != "python"):
        if not frame.f_code.co_filename.startswith(str(LIBRARY / "inputs")):
            files.append(frame.f_code.co_filename)
        frame = frame.f_back
    return files or ["<frozen runpy>"]


class Recorder:
    """Calls `report(kind, name)` once for each input, before it is read. Give `event` to an audit hook.

    The kind "doubt" comes with a reason why some input cannot be seen.
    """

    def __init__(self, report: Callable[[str, str], None], ignored: tuple[str | Path, ...] = ()) -> None:
        self.report, self.seen = report, set[Input]()
        self.created = {os.path.abspath(place) for place in (*ignored, cache_root())}  # so no input
        self.written = set[str]()
        self._thread = threading.local()

    def event(self, name: str, arguments: tuple[Any, ...]) -> None:
        if name in EVENTS:
            self.quietly(self._handle, name, arguments)

    def quietly(self, function: Callable[..., None], *arguments: Any) -> None:
        """Run the recorder's own code, which must neither be recorded nor stop the user's."""
        if not getattr(self._thread, "busy", False):
            self._thread.busy = True
            try:
                function(*arguments)
            except Exception as error:
                self.note("doubt", f"its inputs could not be recorded ({error!r})")
            finally:
                self._thread.busy = False

    def note(self, kind: str, name: str) -> None:
        if (kind, name) not in self.seen:
            self.seen.add((kind, name))
            self.report(kind, name)

    def note_path(self, kind: str, given: Any) -> None:
        """Note a path, or the installed package that holds it."""
        if not (path := _absolute(given)) or (path + "/").startswith(SYSTEM) or self._is_created(path):
            return
        if root := next((root for root in PACKAGES if path.startswith(root)), None):
            if not (top := path.removeprefix(root).partition(os.sep)[0]).endswith(("-info", "__pycache__")):
                self.note("package", root + top)
        elif origin(path + os.sep) != "python" and not (path.endswith(COMPILED) or "__pycache__" in path):
            self.note(kind, path)

    def _is_created(self, path: str) -> bool:
        while path not in self.created and (parent := os.path.dirname(path)) != path:
            path = parent
        return path in self.created

    def _handle(self, name: str, arguments: tuple[Any, ...]) -> None:
        match name, *arguments:
            case "open", given, _, int(flags):
                if flags & (os.O_WRONLY | os.O_RDWR):
                    self.written.add(_absolute(given))
                if flags & (os.O_TRUNC | os.O_EXCL) and not os.path.isdir(_absolute(given)):
                    self.created.add(_absolute(given))
                elif not flags & os.O_WRONLY:
                    self.note_path("file", given)
            case "tempfile.mkdtemp" | "tempfile.mkstemp", given:
                self.created.add(_absolute(given))
            case "exec", CodeType() as code if origin(code.co_filename) == "own":
                for kind, path in named_in(code):
                    self.note_path(kind, path)
            case "os.listdir" | "os.scandir", given:
                if not any("importlib" in file for file in callers()):
                    self.note_path("listing", "." if given is None else given)
            case "import", str(module), *_ if ".popen_" in module:  # a pool's workers start unaudited
                self.note("doubt", OTHER_PROCESS)
            case ("import", _, given, *_) | ("ctypes.dlopen" | "sqlite3.connect", given):
                self.note_path("file", given)
            case "subprocess.Popen", _, words, *_:
                if origin(caller := callers()[-1]) == "own" or "IPython" in caller:
                    self.note("doubt", OTHER_PROCESS)
                for kind, path in named(map(str, words) if isinstance(words, list) else [], [Path.cwd()]):
                    self.note_path(kind, path)  # such as the video that a package hands to FFmpeg
            case _ if name in UNSEEN:
                self.note("doubt", UNSEEN[name])


def _absolute(given: Any) -> str:
    """A path as text, or "" for anything else, such as a file descriptor."""
    return os.path.abspath(os.fsdecode(given)) if isinstance(given, str | bytes | os.PathLike) else ""
