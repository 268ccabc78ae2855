"""The card of a user's model, with the terms that it inherits."""

from typing import Any

Card = dict[str, Any]


def model_card(source: str, faces: int, options: dict[str, Any], parts: dict[str, Card]) -> Card:
    """The card of a trained model.

    Args:
        source: The labels' file name, without its folder.
        faces: How many faces were learned.
        options: The options of `pifa train`, by name.
        parts: What the model took from other models, each with that model's card.
    """
    fine_tuned = "starting weights" in parts
    given = "".join(f" --{name} {value}" for name, value in options.items() if value is not None)
    verb = "fine-tuned" if fine_tuned else "trained"
    terms, data = _inherited(parts)
    return {
        "summary": f"A {options['method']} model, {verb} on {faces} faces of {source}.",
        "terms": f"Those of {source}. {terms}",
        "command": f"pifa train DATA{given}{' --from MODEL' if fine_tuned else ''}",
        "data": [{"name": source, "use": "aligner", "terms": "not known to pifa"}, *data],
        "measured": {},
    }


def shape_card(source: str, heads: int, parts: dict[str, Card]) -> Card:
    """The card of a shape model. The arguments are like those of `model_card`."""
    terms, data = _inherited(parts)
    return {
        "summary": f"A shape model of {heads} heads from {source}.",
        "terms": f"Those of {source}. {terms}",
        "command": "pifa shape-model INPUT...",
        "data": [{"name": source, "use": "shape model", "terms": "not known to pifa"}, *data],
        "measured": {},
    }


def _inherited(parts: dict[str, Card]) -> tuple[str, list[dict[str, Any]]]:
    """The terms and the data of the parts. A model that gave several parts is listed once."""
    terms, data, listed = [], [], []
    for card in parts.values():
        if card in listed:
            continue
        listed.append(card)
        taken = " and ".join(part for part in parts if parts[part] == card)
        terms.append(f"Those of the {taken}: {card.get('terms', 'not known.')}")
        data += [entry | {"use": f"inherited with the {taken}"} for entry in card.get("data", [])]
    return " ".join(terms), data
