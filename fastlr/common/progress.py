"""A progress bar for work that reports shares of itself, from any thread."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any


@contextlib.contextmanager
def progress_bar(label: str, is_wanted: bool, **options: Any) -> Iterator[Callable[[float], None]]:
    """Yield the function to tell each share that is done. `options` are tqdm's."""
    if not is_wanted:
        yield lambda share: None
        return
    from tqdm.auto import tqdm

    lock, layout = threading.Lock(), "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(desc=label, total=1.0, bar_format=layout, **options) as bar:

        def advance(share: float) -> None:
            with lock:
                bar.update(min(share, 1 - bar.n))

        yield advance
