import os
import subprocess
import sys

WATCHED_RUN = """
import os, sys
events = []
sys.addaudithook(lambda event, _: event.startswith("socket.") and events.append(event))
import pifa
assert not {"numba", "numpy", "onnxruntime"} & set(sys.modules), "`import pifa` must be lazy"
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"

assert len(pifa.Aligner()(sys.argv[1])) == 1
assert not events, events
assert not {"torch", "onnx", "cv2", "pifa.training"} & set(sys.modules)
if os.path.isdir("/proc/self/fd"):  # native code raises no audit events
    paths = [os.path.realpath(f"/proc/self/fd/{name}") for name in os.listdir("/proc/self/fd")]
    assert not [path for path in paths if "socket:" in path], paths
"""


def test_aligning_opens_no_connection_and_loads_no_trainer(portrait_path):
    environment = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    command = [sys.executable, "-c", WATCHED_RUN, portrait_path]
    run = subprocess.run(command, env=environment, input="", capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
