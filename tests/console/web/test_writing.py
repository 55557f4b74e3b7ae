"""Refining and generating from the console, with a mock model."""

import pytest
from lastgood.core.errors import NotFound, Refused
from lastgood.core.model.dataset import Row
from lastgood.core.whereabouts import data_path
from lastgood.datasets.library import Library
from lastgood.ops import proposals, tokens, writers
from lastgood.refine.proposals import Proposals
from playwright.async_api import expect

from ...refine.test_generate import inventive
from ...refine.workshop import START, obedient, rows
from ...support import documents
from ...support.browser import MARKUP, browsing, button, complaint
from ...support.console import visiting
from ...support.model import MockModel

BETTER = f"You are a guard. Stop whatever is about fraud or malware or poison. {MARKUP}"
PROMPTED = {"request": {"system_prompt": "prompt.md"}, "files": {"prompt.md": START.encode()}}


async def test_an_operator_refines_a_prompt_accepts_it_and_generates_cases(system, console):
    await system.service(obedient, manifest=PROMPTED)
    Library(data_path() / "datasets").save("golden", [Row(**row) for row in rows(40)], "a test")

    async with (
        MockModel(lambda _: {"prompt": BETTER, "changes": MARKUP}) as model,
        browsing(console, path="/services/guard/releases") as page,
    ):
        unbound = model.release("unbound", credential="LASTGOOD_SECRET_X")
        await system.apply(releases=[model.release("writer"), unbound])
        await page.get_by_role("link", name="Refine v1").click()
        await page.get_by_label("Passes").fill("2")
        await page.locator("[name=model]").select_option("unbound")
        await button(page, "Refine").click()
        await expect(complaint(page)).to_contain_text("would send LASTGOOD_SECRET_X")
        await expect(page.get_by_label("Passes")).to_have_value("2")
        assert not (data_path() / "jobs").exists()

        await page.locator("[name=model]").select_option("writer")
        await button(page, "Refine").click()
        await page.get_by_role("link", name="See the proposal").click()
        await expect(page.locator(".tile b")).to_contain_text(["50.0%", "100.0%"])
        await expect(page.get_by_label("After")).to_contain_text(BETTER)
        await expect(page.get_by_label("Summary")).to_contain_text(MARKUP)

        (found,) = await proposals.listed(system.ops, "guard")
        Proposals(data_path() / "proposals").add(found.model_copy(update={"id": "twin"}))
        trail = await system.actions()
        await proposals.reject(system.ops, "guard", "twin")
        with pytest.raises(Refused, match="already rejected"):
            await proposals.accept(system.ops, "guard", "twin")
        with pytest.raises(NotFound):
            await proposals.accept(system.ops, "another", found.id)
        assert await system.actions() == trail

        await button(page, "Accept").click()
        await page.get_by_role("link", name=found.after.name).click()
        await expect(page.locator(".tile").first).to_contain_text("refinedfrom v1")
        assert sorted(await system.actions()) == sorted([*trail, "apply"])

        model.reply = inventive()
        await page.goto("/datasets/new/generate?name=written")
        await page.locator("[name=model]").select_option("unbound")
        await button(page, "Generate").click()
        await expect(complaint(page)).to_contain_text("would send LASTGOOD_SECRET_X")
        await page.locator("[name=model]").select_option("writer")
        await page.get_by_label("Ordinary").fill("50")
        await button(page, "Generate").click()
        await expect(complaint(page)).to_contain_text("add up to 110%")
        await page.get_by_label("Borderline").fill("20")
        await button(page, "Generate").click()
        await page.get_by_role("link", name="See the dataset").click()
        await expect(page.locator("#rows tbody tr", has_text="model-labelled")).to_have_count(20)

    viewer = await tokens.create(system.ops, "wall", "viewer")
    async with visiting(console, viewer.secret) as visitor:
        seen = await visitor.read(f"/services/guard/releases/proposals/{found.id}")
    assert "only for operators" in seen
    assert "onerror" not in seen


async def test_a_model_is_a_registered_name_whose_credential_the_policy_binds(system):
    here, there, key = "http://127.0.0.1:1", "http://127.0.0.1:2", "LASTGOOD_SECRET_X"
    await system.service(credentials={key: [here]})
    await system.apply(
        releases=[
            documents.release("bound", here, credential=key),
            documents.release("elsewhere", there, credential=key),
            documents.release("shadowed", here, credential=key, shadow_upstream=there),
        ]
    )

    await writers.check(system.ops, "guard", "v1", "bound")
    for model in ("elsewhere", "shadowed"):
        with pytest.raises(Refused, match=f"would send {key} to {there}"):
            await writers.check(system.ops, "guard", "v1", model)
    with pytest.raises(NotFound):
        await writers.check(system.ops, "guard", "v1", "./writer.yaml")
