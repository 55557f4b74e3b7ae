# An example for GitHub Actions: copy it to .github/workflows/ and set the names under `env`.
#
# Repository variable LASTGOOD_SOURCE: what pip installs, such as the URL of a wheel or
#   git+https://HOST/PATH.git@COMMIT. lastgood is not on a public index, so never give its bare name.
# Secret LASTGOOD_SECRET_GUARD: one for each `credential` that the manifests name. A pull request
#   can edit the manifests, so give it a key that reaches only the shadow upstreams. Forks get none.
# Secret LASTGOOD_GATE_KEY: signs reports, and must be the one that the console has. Keep it in an
#   environment named `gate` that only the default branch may use, so no pull request can sign.
name: gate

on:
  pull_request:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: gate-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  SERVICE: guard
  CANDIDATE: guard-43
  BASELINE: guard-42 # The stable release: a rollout refuses a report made against another.
  DATASET: datasets/golden.jsonl
  FILES: releases # The folder with the policy and both manifests.
  SOURCE: ${{ vars.LASTGOOD_SOURCE }}

jobs:
  smoke:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - name: Install lastgood
        run: pip install "${SOURCE:?set the repository variable LASTGOOD_SOURCE}"
      - name: Gate # Exits 1 on hold, which fails the job.
        env:
          LASTGOOD_SECRET_GUARD: ${{ secrets.LASTGOOD_SECRET_GUARD }}
        # The terminal form quotes prompts, so it stays out of the log. Errors still reach it.
        run: >-
          lastgood gate run "$SERVICE" "$CANDIDATE" --baseline "$BASELINE"
          --dataset "$DATASET" --files "$FILES" --smoke
          --junit gate.xml --markdown gate.md > /dev/null
      - name: Summarise
        if: ${{ !cancelled() && hashFiles('gate.md') != '' }}
        run: tee -a "$GITHUB_STEP_SUMMARY" < gate.md
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: {name: gate-smoke, path: gate.xml}

  full:
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-latest
    environment: gate
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - name: Install lastgood
        run: pip install "${SOURCE:?set the repository variable LASTGOOD_SOURCE}"
      - name: Gate
        env:
          LASTGOOD_SECRET_GUARD: ${{ secrets.LASTGOOD_SECRET_GUARD }}
          LASTGOOD_GATE_KEY: ${{ secrets.LASTGOOD_GATE_KEY }}
        run: >-
          lastgood gate run "$SERVICE" "$CANDIDATE" --baseline "$BASELINE"
          --dataset "$DATASET" --files "$FILES"
          --junit gate.xml --markdown gate.md --report report.json > /dev/null
      - name: Summarise
        if: ${{ !cancelled() && hashFiles('gate.md') != '' }}
        run: tee -a "$GITHUB_STEP_SUMMARY" < gate.md
      # Then: lastgood rollout start guard guard-43 --report report.json
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: gate-full
          path: |
            gate.xml
            report.json
