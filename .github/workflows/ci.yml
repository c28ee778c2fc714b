name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          check-latest: true
          cache-dependency-path: "**/go.sum"
      - run: sudo apt-get update && sudo apt-get install --yes libxml2-dev pkg-config
      - run: make lint
      - name: govulncheck
        run: |
          go install golang.org/x/vuln/cmd/govulncheck@latest
          go list -m -f '{{.Dir}}' | xargs -I {} govulncheck -C {} ./...

  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        rabbitmq: ["3.13", "4.3"]
    env:
      BROKER_RUNTIME: docker
      RABBITMQ_VERSION: ${{ matrix.rabbitmq }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          cache-dependency-path: "**/go.sum"
      - run: sudo apt-get update && sudo apt-get install --yes libxml2-dev pkg-config postgresql python3-pika
      - run: make test TESTFLAGS=-race TAGS=libxml2
      - run: make demo
      - run: make test-install
