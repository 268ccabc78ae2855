"""What every alignment method gives, and what it must be able to do."""

from dataclasses import dataclass
from typing import Protocol

from pifa.arrays import Floats, Rows
from pifa.detection.detector import Candidates
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.state import FaceState
from pifa.imaging.picture import Picture


@dataclass(eq=False, slots=True)
class Alignment:
    """A method's answer for n faces. Indexing picks faces."""

    state: FaceState
    scores: Floats
    """(n,): the confidence, from 0 to 1, that this is a face and that it is well aligned."""
    details: dict[str, Floats]
    """The further outputs of `outputs.LAYER_OUTPUTS` that the method gives, as (n,...) arrays."""

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, faces: Rows) -> "Alignment":
        details = {name: values[faces] for name, values in self.details.items()}
        return Alignment(self.state[faces], self.scores[faces], details)


class Method(Protocol):
    """The cascade, or the ASM."""

    @property
    def shape_model(self) -> ShapeModel: ...

    def align(self, picture: Picture, boxes: Floats) -> Alignment:
        """One face for each of (n,4) boxes."""

    def align_candidates(
        self, picture: Picture, candidates: Candidates
    ) -> tuple[Alignment, list[int]]:
        """The faces of a detector's candidates, and which those are: some may be given up."""

    def follow(self, picture: Picture, state: FaceState) -> Alignment:
        """The faces that an earlier frame of a video left in this state."""
