"""A live kernel, for tests that run cells in an order of their own, as people do in Jupyter."""

import hashlib
import re
from contextlib import contextmanager

from jupyter_client.manager import start_new_kernel


@contextmanager
def kernel(folder):
    """Yield a function that runs a cell and returns its outputs as text. A picture stands as its hash."""
    manager, client = start_new_kernel(kernel_name="python3", cwd=str(folder))

    def run(source):
        outputs = []

        def collect(message):
            content, kind = message["content"], message["msg_type"]
            if kind == "stream":
                outputs.append(content["text"])
            elif kind == "error":
                outputs.append(f"{content['ename']}: {content['evalue']}\n")
            elif kind in ("display_data", "execute_result"):
                picture = hashlib.sha256(content["data"].get("image/png", "").encode()).hexdigest()
                outputs.append(f"{content['data']['text/plain']} picture {picture[:8]}\n")

        client.execute_interactive(source, output_hook=collect, stop_on_error=False, timeout=600)
        return re.sub(r" at 0x[0-9a-fA-F]+", "", "".join(outputs))

    try:
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel()
