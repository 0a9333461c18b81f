"""The GPU back end. Nothing below this module is imported until a GPU is asked for."""

from svrtune._utils.errors import InputError
from svrtune._utils.resources import Device


def open_device(name: object, memory: int) -> Device | None:
    """None for "cpu"."""
    if name not in ("cpu", "cuda"):
        raise InputError(f"device must be 'cpu' or 'cuda'; got {name!r}")
    if name == "cpu":
        return None
    from svrtune.backends.cuda.card import Card

    return Card(memory)


def device_if_present(name: object, memory: int) -> Device | None:
    """For predictions, which must also work where the model's GPU is not."""
    try:
        return open_device(name, memory)
    except InputError:
        return None
