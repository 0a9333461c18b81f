"""Running an exported model."""

import pytest


def onnx_session(path):
    """onnxruntime comes late to each new Python."""
    return pytest.importorskip("onnxruntime").InferenceSession(path)
