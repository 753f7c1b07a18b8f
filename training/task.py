"""What the training loop needs to know of a network."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

from .corpus import Corpus
from .loss import Measures


class Task(ABC):
    """A network, with its own way from the mixer's scenes to the loss."""

    network: Any  # an nn.Module with `exported` and `load`
    rate: ClassVar[int]  # of its scenes, in hertz
    batch: ClassVar[int]  # these three are the defaults of the options of `train`
    steps: ClassVar[int]
    peak_rate: ClassVar[float]

    @abstractmethod
    def batches(self, corpus: Corpus, count: int, uses: int) -> Iterator[Any]:
        """Endless batches of `count` scenes. Each sound is mixed `uses` times."""

    @abstractmethod
    def measure(self, batch: Any) -> Measures:
        """Run the network on a batch."""

    def provenance(self) -> dict[str, Any]:
        """What the product must know to use the weights."""
        return {}
