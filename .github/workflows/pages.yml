name: Pages

# Once, in the repository's settings, set Pages > Source to GitHub Actions.
on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency: pages

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - uses: actions/cache@v6
        with:
          path: ~/.cache/td-lambda-course
          key: site-${{ github.sha }}
          restore-keys: site-
      - run: python run.py html "$RUNNER_TEMP/site" --repository "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - uses: actions/upload-pages-artifact@v5
        with:
          path: ${{ runner.temp }}/site

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5

  # Colab opens notebooks from a branch, not from a site. The site does not depend on these jobs.
  build-colab:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - run: python run.py colab "$RUNNER_TEMP/colab"
      - uses: actions/upload-artifact@v7
        with:
          name: colab
          path: ${{ runner.temp }}/colab

  # This job owns the branch `colab`. It can push, so it installs no packages.
  publish-colab:
    needs: build-colab
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
      - run: |
          if git fetch --depth 1 origin colab; then
            git switch -c colab FETCH_HEAD
            git rm -rq .
          else
            git switch --orphan colab
          fi
      - uses: actions/download-artifact@v8
        with:
          name: colab
      - run: |
          git add --all
          git -c user.name="$GITHUB_WORKFLOW" -c user.email= commit --allow-empty -m "Write the Colab edition of $GITHUB_SHA"
          git push origin colab
