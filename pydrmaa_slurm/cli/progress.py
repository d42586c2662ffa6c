"""The progress bar of `run --each`."""

from typing import BinaryIO

from ..client.track.job import Job
from ..executor import JobFuture
from .job_output import JobOutput
from .stop_signals import defer_signals


class OutputWithProgress(JobOutput):
    """Shows a bar on a terminal. A command's output then comes in one piece, when the command has ended."""

    def __init__(self, total: int, *, keep_stdout_clear: bool) -> None:
        from tqdm import tqdm

        super().__init__(keep_stdout_clear=keep_stdout_clear)
        self._bar = tqdm(total=total, unit="job", disable=None, leave=False, dynamic_ncols=True, smoothing=0)
        self._ended = 0
        self._failed = 0
        self._is_mid_output = False

    def count(self, futures: list[JobFuture]) -> None:
        """Have the bar count these futures' ends."""
        self._bar.total = len(futures)
        with defer_signals():
            for future in futures:
                future.add_done_callback(self._on_end)

    def tick(self, future: JobFuture, task: Job) -> None:
        if self._bar.disable:
            self.copy(future, task)
            return
        self._bar.n = self._ended
        self._bar.set_postfix_str(f"{self._failed} failed" if self._failed else "")

    def say(self, text: str) -> None:
        self._bar.clear()
        super().say(text)

    def write(self, block: bytes, sink: BinaryIO, *, last: bool) -> None:
        if not self._is_mid_output:
            self._bar.clear()
        self._is_mid_output = not last
        if last and not self._bar.disable and not block.endswith(b"\n") and sink.isatty():
            block += b"\n"  # or the bar would be drawn over the last line
        super().write(block, sink, last=last)

    def close(self) -> None:
        """Remove the bar."""
        self._bar.close()

    def _on_end(self, future: JobFuture) -> None:
        self._ended += 1
        if not future.job.status.succeeded:
            self._failed += 1
