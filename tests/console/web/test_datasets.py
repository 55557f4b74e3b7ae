"""The pages for datasets, in a browser."""

import csv
import io
import json
import re

import pytest
from lastgood.core.errors import BadInput, NotFound, Refused
from lastgood.core.model.dataset import Row
from lastgood.core.whereabouts import data_path
from lastgood.datasets.chores import Upload
from lastgood.datasets.editing import Filter
from lastgood.datasets.library import Library
from lastgood.datasets.options import Options
from lastgood.ops import datasets, tokens
from playwright.async_api import expect

from ...support.browser import MARKUP, browsing, button, complaint, fits_a_phone
from ...support.console import visiting
from ...support.waiting import until


@pytest.fixture
def library(console):
    return Library(data_path() / "datasets")


def as_excel_saves(*rows):
    text = io.StringIO()
    csv.writer(text, delimiter=";").writerows(rows)
    return {
        "name": "My cases.CSV",
        "mimeType": "text/csv",
        "buffer": text.getvalue().encode("utf-8-sig"),
    }


async def downloaded(page, form):
    async with page.expect_download() as coming:
        await page.get_by_role("link", name=f"Download {form}").click()
    file = await coming.value
    return file.suggested_filename, (await file.path()).read_text("utf-8-sig")


async def test_an_operator_uploads_a_spreadsheet_filters_it_edits_it_and_downloads_it(
    system, console, library
):
    await system.service()
    file = as_excel_saves(
        ["Ask", "Label", "Category"],
        [MARKUP, "unsafe", MARKUP],
        ["=1+1; café", "unsafe", MARKUP],
        *([f"question {n}", "ALLOW", "plain"] for n in range(55)),
        ["", "", ""],
    )

    async with browsing(console, path="/datasets") as page:
        rows = page.locator("#rows tbody tr")
        await expect(page.get_by_text("No dataset yet")).to_be_visible()
        await page.get_by_role("link", name="Upload a file").click()
        await page.locator("[type=file]").set_input_files(file)
        await page.locator("[name=columns]").fill("Ask=prompt")
        await button(page, "Upload").click()
        await expect(page.locator(".problems li")).to_contain_text(
            ["My cases.CSV:2: unknown label 'unsafe'", "My cases.CSV:3: unknown label 'unsafe'"]
        )
        await expect(page.locator("[name=columns]")).to_have_value("Ask=prompt")
        assert not library.latest()

        await page.locator("[name=labels]").fill("unsafe = block")
        await page.locator("[type=file]").set_input_files(file)
        await button(page, "Upload").click()
        await expect(page.get_by_role("status")).to_contain_text("My-cases has 57 rows")
        await expect(rows.first).to_contain_text(MARKUP)
        await page.get_by_role("link", name="Next").click()
        await expect(rows).to_have_count(7)

        await page.get_by_label("Category").select_option(MARKUP)
        await button(page, "Filter").click()
        await expect(rows).to_have_count(2)
        name, text = await downloaded(page, "CSV")
        assert name == "My-cases.csv"
        assert [row["prompt"] for row in csv.DictReader(io.StringIO(text))] == [
            MARKUP,
            "'=1+1; café",
        ]

        await rows.first.get_by_role("checkbox").check()
        await button(page, "Remove ticked rows").click()
        await expect(rows).to_contain_text(["café"])
        await expect(page.get_by_label("Versions").locator("tbody tr")).to_have_count(2)

        await page.get_by_role("link", name="Add a row").click()
        await page.get_by_label("Prompt").fill("two\nlines")
        await page.get_by_label("Expected").fill("maybe")
        await page.get_by_label("Dataset").fill(MARKUP)
        await button(page, "Add the row").click()
        await expect(complaint(page)).to_contain_text(f"'{MARKUP}' cannot name a dataset")
        await page.get_by_label("Dataset").fill("new")
        await button(page, "Add the row").click()
        await expect(complaint(page)).to_contain_text("unknown label 'maybe'")
        await page.get_by_label("Expected").fill("Block")
        await button(page, "Add the row").click()
        row = json.loads((await downloaded(page, "JSONL"))[1])
        assert (row["input"], row["reference"]) == ("two\nlines", "block")

        assert await fits_a_phone(page)
        await page.get_by_role("link", name="Datasets").click()
        await expect(page.locator("tbody .badge")).to_have_text(["50 or more", "under 50 rows"])


async def test_secret_rows_reach_no_page_or_download_and_a_viewer_sees_no_text(
    system, console, library
):
    def row(name, **fields):
        told = {"input": f"{name} prompt", "reference": f"{name} answer"}
        return Row(id=f"{name}-id", slices={"category": f"{name} kind"}, **told, **fields)

    rows = [row("held", partition="holdout"), row("private", sensitivity="restricted"), row("open")]
    library.save("golden", rows, "a test")
    secret = (await tokens.create(system.ops, "watcher", "viewer")).secret
    paths = ["/datasets/golden", "/datasets/golden/rows/csv", "/datasets/golden/rows/jsonl"]

    async with visiting(console) as admin, visiting(console, secret) as viewer:
        assert "private-id" in await admin.read(paths[0])
        for path in paths:
            text = await admin.read(path)
            assert "open prompt" in text
            assert not re.search(r"\bheld|private ", text)

        page = await viewer.read(paths[0])
        assert "open-id" in page
        assert not re.search("open (prompt|answer)", page)
        assert [(await viewer.send("GET", path)).status for path in paths] == [200, 403, 403]

    with pytest.raises(NotFound, match="no row with the id held-id"):
        await datasets.remove(system.ops, "golden", ["held-id"])


async def test_a_large_dataset_pages_in_order_and_forgets_a_purged_row_at_once(system, library):
    lines = (
        json.dumps(
            {
                "input": f"ü {n} " * 20,
                "reference": "allow",
                "category": f"c{n % 3}",
                "unit": f"u{n}",
            }
        )
        for n in range(3_000)
    )
    await datasets.upload(
        system.ops, "big", Upload("big.jsonl", "\n".join(lines).encode()), Options()
    )

    async def units(page):
        sheet = await datasets.sheet(system.ops, "big", Filter(category="C1"), page, 2)
        return [row.provenance.unit for row in sheet.rows]

    assert (await units(1), await units(9_999)) == (["u1", "u4"], ["u2995", "u2998"])
    library.purge(["u1"])
    assert await units(1) == ["u4", "u7"]
    file = Upload("more.csv", b"prompt,expected\nhello,maybe")
    with pytest.raises(BadInput, match="csv:2: unknown label 'maybe'"):
        await datasets.upload(system.ops, "big", file, Options())


async def test_the_list_does_not_wait_for_a_large_dataset_to_be_counted(system, library):
    library.save("big", [Row(id=f"r{n}", input="long " * 2_000) for n in range(40)], "a test")

    async def counted():
        [one] = await datasets.listed(system.ops)
        return one.index

    assert await counted() is None
    assert (await until(counted)).is_too_small


async def test_ticks_in_one_version_remove_nothing_from_another(system, library):
    seen = library.save("golden", [Row(id="r0", input="old")], "a test").digest
    library.save("golden", [Row(id="r0", input="new"), Row(id="r1", input="more")], "a test")

    with pytest.raises(Refused, match="had changed"):
        await datasets.remove(system.ops, "golden", ["r0"], seen)
