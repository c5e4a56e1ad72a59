# Checks every change, and publishes the real editions. It never asks MagnaTagATune's server for anything.
name: book

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
  workflow_run:  # to publish a new paper edition, and to link the others to it
    workflows: [paper]
    types: [completed]
    branches: [main]

permissions:
  contents: read

concurrency:
  group: book-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    env:
      MUSICREPRO_REPOSITORY: ${{ github.server_url }}/${{ github.repository }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
          cache: pip
          cache-dependency-path: constraints.txt
      - uses: mamba-org/setup-micromamba@v3  # for actionlint
      - uses: actions/cache@v6
        with:
          path: ~/.cache/musicrepro/data
          key: downloads-book-${{ hashFiles('src/musicrepro/datasets/**') }}
          restore-keys: downloads-book-
      - name: List the editions that link to each other
        shell: bash
        run: |
          stored=$(.github/sites list)
          sites=$(echo "$(cat .ci/editions) $stored" | xargs -n 1 | sort -u | xargs)
          echo "MUSICREPRO_SITES=$sites" >>"$GITHUB_ENV"
      - run: bash .ci/run
      - uses: actions/upload-artifact@v7
        with:
          name: sites
          path: |
            _build/*/html
            !_build/demo/html
          overwrite: true  # on a rerun

  publish:
    needs: check
    # A paper edition is published even while the check fails, beside the last sites that passed it.
    if: >-
      !cancelled() && github.ref == 'refs/heads/main'
      && (needs.check.result == 'success' || github.event_name == 'workflow_run')
    runs-on: ubuntu-latest
    permissions:
      contents: write
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - uses: actions/checkout@v7
      - if: needs.check.result == 'success'
        uses: actions/download-artifact@v8
        with:
          name: sites
          path: _build
      - run: .github/sites store _build
      - run: .github/sites gather _site
      - id: artifact
        uses: actions/upload-pages-artifact@v5
        with:
          name: github-pages-${{ github.run_attempt }}  # the artifacts of earlier attempts remain
          path: _site
      # actions/deploy-pages identifies a deployment by the source commit, and Pages ignores a repeated one:
      # https://github.com/actions/deploy-pages/issues/383
      - id: deployment
        run: .github/sites deploy _site "${{ steps.artifact.outputs.artifact_id }}"
        env:
          GITHUB_TOKEN: ${{ github.token }}
