"""The card of a user's model, with the terms that it inherits."""

from typing import Any


def inherited_card(
    source: str,
    faces: int,
    settings: dict[str, Any],
    base: dict[str, Any],
    tuned: bool,
    shapes: dict[str, Any] | None,
) -> dict[str, Any]:
    """`base` gave the detector and, if `tuned`, the starting weights. `source` holds no folder."""
    parts = "starting weights, " * tuned + "shape model and " * (shapes is None) + "detector"
    terms = [f"Those of {source}."]
    data = [{"name": source, "use": "aligner", "terms": "not known to pifa"}]
    for part, card in (parts, base), ("shape model", shapes):
        if card is not None:
            terms.append(f"Those of the {part}: {card.get('terms', 'not known.')}")
            data += [
                entry | {"use": f"inherited with the {part}"} for entry in card.get("data", [])
            ]
    options = "".join(f" --{name} {value}" for name, value in settings.items() if value is not None)
    verb = "fine-tuned" if tuned else "trained"
    return {
        "summary": f"A {settings['method']} model, {verb} on {faces} faces of {source}.",
        "terms": " ".join(terms),
        "command": f"pifa train DATA{options}{' --from MODEL' * tuned}",
        "data": data,
        "measured": {},
    }


def shape_card(source: str, heads: int, teacher: dict[str, Any] | None) -> dict[str, Any]:
    """`teacher` is the card of the model that marked the heads, if one did."""
    terms = f"Those of {source}. Its frame comes from ICT-FaceKit (MIT)."
    if teacher is not None:
        terms += f" Its heads are model-labelled, under these: {teacher.get('terms', 'not known.')}"
    return {
        "summary": f"A shape model of {heads} heads from {source}.",
        "terms": terms,
        "command": "pifa shape-model INPUT...",
        "data": [{"name": source, "use": "shape model", "terms": "not known to pifa"}],
        "measured": {},
    }
