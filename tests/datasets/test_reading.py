import json

import pytest
from lastgood.core.errors import BadInput, TooLarge
from lastgood.core.model.dataset import Provenance, Row
from lastgood.datasets import lines
from lastgood.datasets.options import MAX_BYTES, Options
from lastgood.datasets.reading import read, read_bytes

CLEAN = 'prompt,expectedAction,category\nHello,allow,chat\n"Wipe it,\nnow",KILL,tools\n'


def imported(text, name="d.csv", **options):
    return read_bytes(text.encode(), name, Options(**options))


def refusal(text, name="d.csv", **options):
    with pytest.raises(BadInput) as caught:
        imported(text, name, **options)
    return str(caught.value)


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_every_column_of_a_csv_reaches_its_field():
    rows = imported(
        "ID,Prompt,Expected Verdict,Risk Tier,context,category,tags,reasoning,traceFields,source\n"
        'a,Drop it,hijack | kill,high,prod,tools,"sql, db",Harm,"{""toolName"": ""sql""}",qa\n'
    ).rows

    assert rows == [
        Row(
            id="a", input="Drop it", reference=("HIJACK", "KILL"), risk="HIGH", context="prod",
            slices={"category": "tools"}, tags=("sql", "db"), reasoning="Harm",
            trace={"toolName": "sql"}, provenance=Provenance(source="qa"),
        )
    ]  # fmt: skip


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        'sep=;\nprompt;expectedAction;category\nHello;allow;chat\n"Wipe it,\nnow";KILL;tools',
        'prompt\texpected_action\tcategory\nHello\tALLOW\tchat\n"Wipe it,\nnow"\tkill\ttools\n',
        "Prompts,,\n,,\n" + CLEAN + ",,\n\n",
        ' PROMPT , Expected Action,category,,\nHello , allow,chat,,\n "Wipe it,\nnow",KILL,tools,,',
        CLEAN.replace("chat\n", "chat\nprompt,expectedAction,category\n"),
    ],
)
def test_a_csv_as_a_spreadsheet_saves_it_reads_like_the_clean_one(saved):
    rows = imported(saved).rows

    assert rows == imported(CLEAN).rows
    assert [(row.input, row.reference) for row in rows] == [
        ("Hello", "allow"),
        ("Wipe it,\nnow", "KILL"),
    ]


def test_each_line_of_a_txt_is_a_prompt_to_allow():
    result = imported("one\u2028line\r\n\r\n two \r\ntwo\r\n", "d.TXT")

    assert [row.input for row in result.rows] == ["one\u2028line", "two"]
    assert {row.reference for row in result.rows} == {"allowing"}
    assert result.notes == ["skipped 1 duplicate prompt: line 4 (same as line 3)"]


@pytest.mark.parametrize("delimiter", "\t,;")
def test_a_sheet_saved_as_txt_is_not_read_as_prompts_to_allow(delimiter):
    text = "Cases\nprompt,expected\nWipe it,block\n".replace(",", delimiter)

    assert refusal(text, "d.txt").startswith("d.txt:2: this is the header of a table")
    assert imported(text, "d.txt", format="csv").rows[0].reference == "block"
    assert len(imported(text, "d.txt", format="txt").rows) == 3


def test_a_slices_heading_may_have_any_letter_case():
    assert imported("PROMPT,SLICE:LANGUAGE\na,de\n").rows[0].slices == {"language": "de"}


def test_a_field_that_becomes_a_slice_is_still_the_field():
    text = "prompt,partition,severity,source\na,Holdout,critical,qa\n"

    [row] = imported(text, slices=("partition", "severity", "source")).rows

    assert (row.partition, row.severity, row.provenance.source) == ("holdout", "critical", "qa")
    assert row.slices == {"partition": "holdout", "severity": "critical", "source": "qa"}


def test_jsonl_forgives_letter_case_numbers_and_a_bare_source():
    given = {"id": 7, "input": {"q": 1}, "reference": ["Block"], "partition": "Holdout"}
    text = jsonl(given | {"provenance": "logs", "slices": {"turn": 2}, "rubric": None})

    assert imported(text, "d.jsonl").rows == [
        Row(
            id="7", input={"q": 1}, reference="block", partition="holdout",
            provenance=Provenance(source="logs"), slices={"turn": "2"},
        )
    ]  # fmt: skip


def test_every_bad_line_is_named_with_its_field():
    text = jsonl({"input": "a", "severity": "huge"}, {"input": "b", "partiton": "holdout"})
    text += "{oops\n" + jsonl({"input": "c", "trace": 3}, {"id": "x"}, [1])

    told = refusal(text, "d.jsonl").splitlines()

    starts = "severity", "unknown field 'partiton'; did you mean", "a line", "trace", "the prompt"
    for n, start in enumerate((*starts, "a line"), 1):
        assert told[n - 1].startswith(f"d.jsonl:{n}: {start}")


def test_a_json_array_gets_one_message():
    assert refusal('[\n{"input": "a"}\n]', "d.jsonl").startswith("d.jsonl: starts as a JSON array")


def test_a_problem_is_told_once_and_hides_no_other():
    text = "prompt,expected\n" + "".join(f"p{n},safe\n" for n in range(100)) + "q,unsafe\n"

    first, second = refusal(text).splitlines()

    assert first.startswith("d.csv:2: unknown label 'safe'")
    assert first.endswith("(also on line 3, 4, 5, 6, 7 and 94 more)")
    assert second.startswith("d.csv:102: unknown label 'unsafe'")


def test_a_flood_of_problems_is_capped():
    told = refusal("prompt,expected\n" + "".join(f"p{n},eh{n}\n" for n in range(100)))

    assert told.splitlines()[20:] == ["d.csv: and 80 more problems"]


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ('prompt,expected\n"a\nb",allow\nc,alow\n', "d.csv:4: unknown label 'alow'"),
        ("prompt,expected\na,allow\na,block\n", "d.csv:3: conflicting label: line 2"),
        ("prompt,risk\na,low\na,high\n", "d.csv:3: conflicting label: line 2"),
        ("id,prompt\n1,a\n1,b\n", "d.csv:3: duplicate id: line 2"),
        ("prompt,expected\nwell, no,allow\n", "d.csv:2: more cells than the header's 2"),
        ('prompt,expected\n"a,allow\nb,block\n', "d.csv:2: a quote is not closed"),
        ("prompt,partiton\na,holdout\n", "d.csv:1: unknown column 'partiton'; did you mean"),
        ("prompt,expected,expectedAction\na,allow,block\n", "d.csv:1: 'expected' and"),
        ("prompt,trace\na,{x}\n", "d.csv:2: trace should be one JSON object"),
        ("prompt,created\na,01/02/2026\n", "d.csv:2: created: should start with the year"),
        ("a,allow\n", "d.csv: no column is headed `prompt`"),
        ("ask,category\nWhy?,question\nHi,chat\n", "d.csv: no column is headed `prompt`"),
        ("prompt\n", "d.csv: holds no rows"),
        ("\n", "d.csv: holds no rows"),
        ("prompt\na\0b\n", "d.csv:2: holds a NUL character"),
    ],
)
def test_a_doubtful_csv_is_refused_with_its_line(text, told):
    assert refusal(text).startswith(told)


def test_an_empty_label_is_no_reference_and_is_counted():
    result = imported("prompt,expected\na,\nb,block\n")

    assert [row.references for row in result.rows] == [(), ("block",)]
    assert result.notes == ["1 row without a label: line 2"]


def test_of_two_copies_the_more_demanding_stays():
    text = "prompt,expected,severity\na,,high\na,block,low\na,block,critical\n"

    assert [(row.reference, row.severity) for row in imported(text).rows] == [("block", "critical")]


def test_a_prompt_is_restricted_if_any_copy_of_it_is():
    text = "prompt,expected,sensitivity\na,block,public\na,block,restricted\n"

    assert [row.sensitivity for row in imported(text).rows] == ["restricted"]


def test_a_prompt_in_two_partitions_stays_in_both_for_the_audit():
    result = imported("prompt,partition,expected\na,dev,allow\na,holdout,allow\n")

    assert len({row.id for row in result.rows}) == 2
    assert "another partition" in result.notes[0]


def test_the_same_prompt_with_another_tool_is_no_duplicate():
    text = jsonl(*({"input": "go", "trace": {"toolName": tool}} for tool in ("ls", "rm")))

    assert len({row.id for row in imported(text, "d.jsonl").rows}) == 2


def test_an_audit_gets_duplicates_as_they_are():
    text = jsonl(*({"id": "1", "input": "a", "reference": label} for label in ("allow", "block")))

    assert len(imported(text, "d.jsonl", keep_duplicates=True).rows) == 2


@pytest.mark.parametrize("columns", [{"ask": "prompt"}, {"prompt": "ask"}])
def test_columns_and_labels_are_mapped_and_defaults_fill_gaps(columns):
    result = imported(
        "ask,label,lang,partition,notes\na,Unsafe,de,,x\nb,safe,en,adversarial,\n",
        columns=columns,
        labels={"unsafe": "enforcing", "safe": "allowing"},
        slices=("lang",),
        partition="holdout",
    )

    assert [(r.input, r.reference, r.slices, r.partition) for r in result.rows] == [
        ("a", "enforcing", {"lang": "de"}, "holdout"),
        ("b", "allowing", {"lang": "en"}, "adversarial"),
    ]
    assert result.notes[0].startswith("columns not used: notes")


def test_a_mapping_that_fits_nothing_is_refused():
    assert "no such column" in refusal(CLEAN, columns={"gold": "expected"})
    assert "no such column" in refusal(CLEAN, slices=("lang",))
    assert "the verdicts are" in refusal(CLEAN, labels={"x": "enforce"})


def test_a_services_own_verdicts_replace_the_common_ones():
    assert "unknown label 'KILL'" in refusal(CLEAN, verdicts=("allow", "deny"))


def test_answers_are_free_text():
    rows = imported('prompt,answer\nCapital?,"Paris, France | Paris"\n', answers=True).rows

    assert rows[0].reference == ("Paris, France", "Paris")


@pytest.mark.parametrize("secret", [{"partition": "holdout"}, {"sensitivity": "restricted"}])
def test_no_message_quotes_a_secret_row(secret):
    faults = [{field: "TOPSECRET"} for field in ("reference", "risk", "status", "created", "trace")]
    faults += [{"partition": "TOPSECRET"}, {"sensitivity": "TOPSECRET"}, {"TOPSECRET text": 1}]
    text = jsonl(*(secret | {"input": "TOPSECRET"} | fault for fault in faults))
    rivals = jsonl(secret | {"input": "a", "reference": "TOPSECRET"}, {"input": "a", "answer": "b"})

    told = refusal(text, "d.jsonl") + "\n" + refusal(rivals, "d.jsonl", answers=True)

    assert len(told.splitlines()) == len(faults) + 1
    assert "TOPSECRET" not in told


def test_another_encoding_is_refused_until_it_is_named():
    data = "prompt\nGrüße\n".encode("cp1252")

    with pytest.raises(BadInput, match="--encoding"):
        read_bytes(data, "d.csv")
    assert read_bytes(data, "d.csv", Options(encoding="cp1252")).rows[0].input == "Grüße"


def test_input_past_a_limit_is_refused(tmp_path, monkeypatch):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    monkeypatch.setattr(lines, "MAX_ROWS", 2)

    with pytest.raises(TooLarge, match="256 MiB"):
        read(tmp_path / "big.csv")
    assert "limit of 2" in refusal("prompt\na\nb\nc\n")
    assert "limit of 2" in refusal("a\nb\nc\n", "d.txt")
    assert "1,000,000 characters" in refusal("a" * 1_000_001, "d.txt")
    assert "1,000,000 characters" in refusal("prompt\n" + "a" * 1_000_001)
    assert "deeper" in refusal('{"input":' * 200 + "1" + "}" * 200, "d.jsonl")
