# Builds the paper edition on the papers' own data. The book workflow then publishes it.
name: paper

on:
  schedule:
    - cron: "17 3 * * 1"
    - cron: "17 3 * * 4"  # only touches the downloads, since a cache that is unused for a week is dropped
  workflow_dispatch:

permissions:
  contents: read

concurrency: paper

jobs:
  touch-downloads:
    if: github.event.schedule == '17 3 * * 4'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/cache/restore@v6
        with:
          path: ~/.cache/musicrepro/data
          key: downloads-paper-newest
          restore-keys: downloads-paper-

  build:
    if: github.event.schedule != '17 3 * * 4'
    runs-on: ubuntu-latest
    timeout-minutes: 360
    outputs:
      site: ${{ steps.site.outcome }}
    env:
      MUSICREPRO_REPOSITORY: ${{ github.server_url }}/${{ github.repository }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
          cache: pip
          cache-dependency-path: constraints.txt
      - run: make .venv/installed-dev
      - name: List the editions that link to each other
        shell: bash
        run: |
          stored=$(.github/sites list)
          sites=$(echo "paper $stored" | xargs -n 1 | sort -u | xargs)
          echo "MUSICREPRO_SITES=$sites" >>"$GITHUB_ENV"

      - uses: actions/cache/restore@v6
        with:
          path: ~/.cache/musicrepro/data
          key: downloads-paper-newest
          restore-keys: downloads-paper-
      - name: Download, which can take two hours
        timeout-minutes: 240
        run: |
          for delay in 0 600 1800; do
            sleep "$delay"
            .venv/bin/musicrepro fetch --edition paper && exit
          done
          exit 1
      - name: Compute the cache key from the downloads, partial files included
        id: downloads
        if: always()
        run: |
          listing=$(find ~/.cache/musicrepro/data -type f -printf '%P %s\n' | sort | sha256sum)
          echo "key=downloads-paper-${listing::16}" >>"$GITHUB_OUTPUT"
      - if: always()
        uses: actions/cache/save@v6
        with:
          path: ~/.cache/musicrepro/data
          key: ${{ steps.downloads.outputs.key }}

      - run: make book EDITION=paper
      - id: site
        uses: actions/upload-artifact@v7
        with:
          name: paper-site
          path: _build/*/html
          overwrite: true  # on a rerun
      - name: Offer the record
        run: |
          .venv/bin/musicrepro check --edition paper --accept --recorded _build/paper.json
          echo "To accept this run, commit paper.json from the artifact paper-record as book/recorded/paper.json." \
            >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        with:
          name: paper-record
          path: _build/paper.json
          overwrite: true

      # These come last, so that a number that differs fails the run and hides nothing.
      - run: make test ARGS=tests/datasets/test_magnatagatune.py
      - if: "!cancelled() && steps.site.outcome == 'success'"
        run: make check EDITION=paper

  store:
    needs: build
    if: "!cancelled() && needs.build.outputs.site == 'success' && github.ref == 'refs/heads/main'"
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with:
          name: paper-site
          path: _build
      - run: .github/sites store _build
