"""What every alignment method gives."""

from dataclasses import dataclass

from pifa.arrays import Floats, Rows
from pifa.geometry.state import FaceState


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
