"""Running a packed submission as the organisers would."""

import os
import subprocess
import sys
from pathlib import Path

from pictures import contents

from feint.submission.archive import open_submission

ONLY_THE_BASICS = """
import sys
sys.modules.update(dict.fromkeys(["torch", "onnx", "rich", "pydantic", "timm"]))
"""


def run_packed(archive, *arguments):
    """With no home folder, and with every library but numpy, pillow and onnxruntime out of reach."""
    (archive.parent / "sitecustomize.py").write_text(ONLY_THE_BASICS)
    environment = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "PYTHONPATH": str(archive.parent)}
    with open_submission(archive) as packed:
        before = contents(packed.code)
        result = subprocess.run([packed.code / "run.sh", *arguments], env=environment, capture_output=True, text=True)
        assert contents(packed.code) == before
    return result
