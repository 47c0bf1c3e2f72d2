"""The peers that are inference engines. They need NumPy, and not PyTorch.

Importing this turns the engines' telemetry off. That must come first, since each of them reports
its own import.
"""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# This makes importing it fail, and OpenVINO then takes a stub that sends nothing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
