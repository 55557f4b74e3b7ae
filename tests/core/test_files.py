import pytest
from lastgood.core.errors import BadInput
from lastgood.core.files.loader import load
from lastgood.core.model.manifest import digest

POLICY = """\
kind: policy
service: guard
routes: [POST /v1/check]
verdicts: {allowing: [allow], enforcing: [warn, block]}
slices:
  language: {from: "body:$.lang", values: [en, no, on, 1.10, null], critical: [no]}
stages:
  - {shadow: 100, for: 10m}
  - {canary: 5%, for: 1h30m, approval: true}
"""
MANIFEST = """\
kind: manifest
service: guard
release: 1.10
upstream: http://127.0.0.1:9043/
request:
  set: {model: 2026-11-02, temperature: 0, stream: false, stop: [no], user: null, seed: "7"}
  system_prompt: prompt.md
pins: {application: 1.10, commit: 0123e45}
"""


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "prompt.md").write_text("Be careful.")

    def read(text, encoding="utf-8"):
        (tmp_path / "a.yaml").write_bytes(text.encode(encoding))
        return load([tmp_path.relative_to(tmp_path)])

    return read


def test_text_stays_text_and_request_values_keep_their_types(read):
    bundle = read(f"{POLICY}---\n{MANIFEST}")

    [policy], [release] = bundle.policies, bundle.releases
    assert policy.slices["language"].values == ("en", "no", "on", "1.10", "null")
    assert (policy.stages[1].canary, policy.stages[1].duration) == (5, 5400)
    assert release.name == "1.10"
    assert release.manifest.pins == {"application": "1.10", "commit": "0123e45"}
    assert release.manifest.request.set == {
        "model": "2026-11-02",
        "temperature": 0,
        "stream": False,
        "stop": ["no"],
        "user": None,
        "seed": "7",
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_like_a_clean_one(read, encoding):
    assert read(POLICY.replace("\n", "\r\n"), encoding) == read(POLICY)


def test_the_digest_follows_content_and_files_but_not_layout(read, tmp_path):
    def digest_of(text):
        return digest(read(text).releases[0])

    first = digest_of(MANIFEST)
    assert digest_of("# a comment\npins" + "".join(reversed(MANIFEST.split("pins")))) == first
    assert digest_of(MANIFEST.replace("temperature: 0", "temperature: 1")) != first
    (tmp_path / "prompt.md").write_text("Be bold.")
    assert digest_of(MANIFEST) != first


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        (POLICY, "routes", "rutes", "a.yaml:3: rutes: unknown key; did you mean 'routes'?"),
        (POLICY, "critical", "critcal", ":6: slices.language.critcal: unknown key; did you mean"),
        (POLICY, "for: 10m", "for: 10", "a.yaml:8: stages[0].for: '10' is not a duration"),
        (POLICY, "5%", "500", "a.yaml:9: stages[1].canary: should be less than or equal to 100"),
        (POLICY, "shadow: 100", "canary: 50", "canary 5% follows canary 50%"),
        (POLICY, "[no]}", "[ja]}", "a.yaml:6: slices.language: critical value 'ja' is not among"),
        (POLICY, "$.lang", "lang", "a.yaml:6: slices.language.from: 'lang' is not a JSONPath"),
        (POLICY, "body:$.lang", "header:Cookie", "Cookie looks like a credential"),
        (POLICY, "[warn, block]", "[Allow]", "a.yaml:4: verdicts: 'Allow' is listed twice"),
        (POLICY, "service: guard", "service: a\nservice: b", "a.yaml:3: service is given twice"),
        (POLICY, "kind: policy", "kind: polcy", "a.yaml:1: kind: must be 'manifest' or 'policy'"),
        (POLICY, "stages:", "version: 2\nstages:", "a.yaml:7: version: should be 1, not '2'"),
        (POLICY, "stages:", "checks: {errors: 5}\nstages:", "checks.errors: should be less than 1"),
        (POLICY, "stages:", "checks: {errors: }\nstages:", "checks.errors: give a limit"),
        (POLICY, "  - {shadow", "\t- {shadow", "indent with spaces"),
        (POLICY, "service: ", "service:\xa0", "no-break space"),
        (POLICY, "check]", "check", "a.yaml:4: "),
        (POLICY, "stages:", "a: &a [*a]\nstages:", "more than 50 levels"),
        (POLICY, "for: 10m", "for: 10m, approval: true", "the first stage cannot need approval"),
        (POLICY, "kind:", "%YAML 1.3\n---\nkind:", "not YAML 1.2"),
        (POLICY, "$.lang", "$[?@.a==1e999]", "is not a JSONPath"),
        (POLICY, "stages:", "a: &a {<<: {<<: *a}}\nstages:", "nested deeper than"),
        (MANIFEST, "temperature: 0", "temperature: 0x_", "not YAML 1.2"),
        (MANIFEST, "prompt.md", '"x\\0"', "a.yaml:7: request.system_prompt"),
        (MANIFEST, "prompt.md", "../prompt.md", ":7: request.system_prompt: ../prompt.md lies out"),
        (MANIFEST, "prompt.md", "gone.md", ":7: request.system_prompt: there is no file 'gone.md'"),
        (MANIFEST, "http://", "http://me:pw@", "a.yaml:4: upstream: a URL must not hold a user"),
        (MANIFEST, "pins", "verdict: {patterns: {a: '(?=x)'}}\npins", "is not an RE2 pattern"),
        (MANIFEST, "temperature: 0", "temperature: .inf", "a.yaml:6: request.set.temperature"),
    ],
)
def test_a_bad_file_gets_one_line_with_its_path_line_and_field(read, text, old, new, message):
    with pytest.raises(BadInput) as error:
        read(text.replace(old, new))

    [line] = str(error.value).splitlines()
    assert message in line


def test_a_list_of_mappings_can_be_merged(read):
    merged = "set: {<<: [{model: a}, {model: b, seed: 1}], seed: 2} #"

    [release] = read(MANIFEST.replace("set: ", merged)).releases

    assert release.manifest.request.set == {"model": "a", "seed": 2}


def test_an_empty_file_is_not_a_success(read):
    with pytest.raises(BadInput, match="holds no manifest or policy"):
        read("# nothing yet\n")


def test_a_smoke_request_keeps_its_json_types(tmp_path):
    policy = "{kind: policy, service: s, routes: [POST /], stages: [{shadow: 1, for: 1s}], "
    (tmp_path / "policy.yaml").write_text(policy + "smoke: [{body: {n: 1, on: true}}]}")

    assert load([tmp_path]).policies[0].smoke[0].body == {"n": 1, "on": True}
