"""The registry of methods. A new method is one file and one line here."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING

from ..errors import UsageError, unknown

if TYPE_CHECKING:
    from ..dictionary.file import Dictionary
    from .base import Method

# name: (module.Class, summary). Modules are imported on use, so that --help does not wait for numba.
METHODS = {
    "nmf-net": ("nmf_net.NmfNet", "Online NMF with a small learned gain stage: the best quality"),
    "nmf-online": ("nmf_online.NmfOnline", "Local-sparsity online NMF: the fastest that learns the noise"),
    "mt-bcs": ("mt_bcs.MtBcs", "Multi-task Bayesian compressive sensing over a K-SVD dictionary"),
    "nmf-sparse": ("nmf_baselines.NmfSparse", "Baseline: sparse NMF with fixed dictionaries"),
    "nmf-exemplar": ("nmf_baselines.NmfExemplar", "Baseline: NMF over sampled frames; needs --dict"),
    "nmf-semi": ("nmf_baselines.NmfSemi", "Baseline: semi-supervised NMF"),
    "omlsa": ("omlsa.Omlsa", "Baseline: IMCRA with the OM-LSA gain"),
    "mmse": ("mmse.Mmse", "Baseline: MMSE amplitude estimation"),
    "specsub": ("specsub.Specsub", "Baseline: multi-band spectral subtraction"),
}
DEFAULT = "nmf-net"


def method_class(name: str) -> "type[Method]":
    if name not in METHODS:
        raise unknown("method", name, METHODS)
    module, member = METHODS[name][0].split(".")
    found: type[Method] = getattr(import_module(f"{__name__}.{module}"), member)
    return found


def build(
    name: str,
    rate: int,
    preset: str,
    settings: Mapping[str, float | str],
    dictionaries: "Sequence[Dictionary | PathLike[str] | str]",
    taught: bool,
) -> "Method":
    """The method, once all that the user asked of it is checked."""
    from ..dictionary.file import Dictionary, load

    kind = method_class(name)
    if taught and not kind.teachable:
        raise UsageError(f"{name} has no noise atoms for a noise sample to teach; use an nmf- method")
    return kind(rate, preset, settings, [each if isinstance(each, Dictionary) else load(each) for each in dictionaries])
