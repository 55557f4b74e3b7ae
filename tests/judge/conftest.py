import pytest
from lastgood.core.model.judges import JudgeSpec
from lastgood.core.upstream.client import Session

from ..support.model import MockModel, graded

RUBRIC = JudgeSpec(
    model="judge-1", rubric={1: "Wrong.", 2: "Partly right.", 3: "Right."}, pass_mark=3
)
PAIRWISE = JudgeSpec(model="judge-1", pairwise="The more accurate answer is better.")


@pytest.fixture
async def session():
    async with Session() as opened:
        yield opened


@pytest.fixture
async def mock():
    async with MockModel(lambda question: graded(3)) as model:
        yield model
