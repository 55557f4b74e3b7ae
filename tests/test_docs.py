import re
from pathlib import Path

import pytest
from lastgood.core.files.loader import load

PAGES = sorted((Path(__file__).parents[1] / "docs").glob("*.md"))
EXAMPLES = [
    block
    for page in PAGES
    for block in re.findall(r"```yaml\n(kind: .*?)```", page.read_text(), re.S)
]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda text: text.split()[1])
def test_each_file_shown_in_the_docs_is_valid(example, tmp_path):
    (tmp_path / "example.yaml").write_text(example)

    bundle = load([tmp_path])

    assert bundle.policies or bundle.releases
