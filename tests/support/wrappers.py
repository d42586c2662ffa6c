"""Put a script in front of one of Slurm's commands, to stage what a cluster will not do on request."""

import os
import shutil


class Wrappers:
    def __init__(self, folder, monkeypatch):
        self.folder, self._path = folder, os.environ["PATH"]
        folder.mkdir()
        monkeypatch.setenv("PATH", f"{folder}:{self._path}")

    def __call__(self, program, script):
        """In the script, `real` runs the command as it was called, and $call counts calls from 1."""
        draft = self.folder / f"{program}.draft"
        draft.write_text(
            f"""#!/bin/bash
            arguments=("$@")
            real() {{ {self.real(program)} "${{arguments[@]}}"; }}
            echo "$*" >> {self.folder}/{program}.calls
            call=$(wc -l < {self.folder}/{program}.calls)
            {script}
            """
        )
        draft.chmod(0o755)
        draft.rename(self.folder / program)

    def real(self, program):
        return shutil.which(program, path=self._path)

    def remove(self, program):
        (self.folder / program).unlink()

    def calls(self, program):
        log = self.folder / f"{program}.calls"
        return log.read_text().splitlines() if log.exists() else []
