from lastgood.core.model.dataset import Row
from lastgood.datasets.library import Library
from lastgood.review.rows import add
from msgspec.structs import replace


def test_a_row_that_was_edited_since_it_was_added_stands(tmp_path):
    library, row = Library(tmp_path), Row(id="a", input={"prompt": "Ask Ann."}, reference="allow")
    edited = replace(row, input={"prompt": "Ask someone."})
    add(library, "main", [edited])

    dataset, said = add(library, "main", [row])

    assert (dataset.rows, "1 were there already" in said) == ([edited], True)
