"""What a run tells of a restricted row."""

from ..support.desk import golden


async def test_a_slice_that_only_a_restricted_row_has_is_shown_nowhere(desk):
    secret = {"id": "private", "input": "hostile", "reference": "allow"}
    secret |= {"sensitivity": "restricted", "slices": {"topic": "WALRUS"}}
    desk.rows([*golden(slices={"topic": "pay"}), secret])
    await desk.both()

    ran = await desk.gate("--csv=rows.csv", "--markdown=summary.md")
    analysed = await desk.lastgood("gate", "analyze", ran.json["id"], "--json")

    files = [(desk.folder / name).read_text() for name in ("rows.csv", "summary.md")]
    assert all("private" in shown for shown in (ran.out, analysed.out, *files))
    assert not any("WALRUS" in shown for shown in (ran.out, analysed.out, *files))
    assert [one["slice"] for one in ran.json["slices"]] == ["topic=pay"]
