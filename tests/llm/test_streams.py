"""What is read from a model's answers as they arrive."""


async def test_a_model_is_asked_not_to_compress_what_is_judged(chat, system):
    await chat.roll_out()

    await chat.say(stream=True, headers={"Accept-Encoding": "gzip"})
    await system.counted(1)

    calls = [*chat.candidate.live_calls, *chat.baseline.shadow_calls]
    assert [call.headers.get("Accept-Encoding") for call in calls] == ["identity"] * 2
