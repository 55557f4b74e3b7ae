"""The JSON Schema of a row, made from the model so that the two cannot differ."""

from typing import Any

import msgspec

from ..core.model.dataset import Row

_DESCRIPTIONS = {
    "id": "Unique in the dataset.",
    "task": "The kind of case, for a service that has several.",
    "input": "A prompt, or a whole request body.",
    "context": "Text that goes with the prompt.",
    "trace": "Fields of the call that is judged, such as toolName.",
    "reference": "The acceptable verdicts or answers. It never enters a request.",
    "risk": "The expected risk tier.",
    "rubric": "What a good answer does, for a grader.",
    "reasoning": "Why the reference is right.",
    "partition": "Holdout rows are run, but never shown.",
    "slices": "The groups in which results are reported, such as category or language.",
    "tags": "Free labels.",
    "severity": "How much a failure of this row matters.",
    "provenance": "Where the row came from.",
    "sensitivity": "Who may see the row's text.",
    "status": "Only active rows are run.",
}


def row_schema() -> dict[str, Any]:
    definitions = msgspec.json.schema(Row)["$defs"]
    row = definitions.pop("Row")
    for name, field in row["properties"].items():
        field["description"] = _DESCRIPTIONS[name]
    row["properties"]["provenance"].pop("default", None)
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **row,
        "title": "A row of a lastgood dataset",
        "$defs": definitions,
    }
