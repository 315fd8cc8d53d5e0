# A tag such as v0.1.0 publishes the image and the chart to this repository's owner on ghcr.io, and the binaries as a
# release.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Build the image
        run: |
          docker build --file deploy/Containerfile --tag "tagpin:$ARCH" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" \
            --label "org.opencontainers.image.version=${GITHUB_REF_NAME#v}" .
      - name: Check its version, and run the demo as the chart would run it
        run: |
          test "$(docker run --rm "tagpin:$ARCH" --version)" = "tagpin ${GITHUB_REF_NAME#v}"
          docker run --rm --read-only --tmpfs /tmp --cap-drop ALL --network none "tagpin:$ARCH" demo
      - name: Check that helm and kustomize run in it
        run: |
          for program in helm kustomize; do
            docker run --rm --read-only --cap-drop ALL --network none --entrypoint "$program" "tagpin:$ARCH" version
          done
      - name: Pack the image, and the binary from it
        run: |
          mkdir out
          docker save --output "out/image-$ARCH.tar" "tagpin:$ARCH"
          docker cp "$(docker create "tagpin:$ARCH"):/usr/bin/tagpin" .
          tar --create --gzip --file "out/tagpin-${GITHUB_REF_NAME#v}-linux-$ARCH.tar.gz" tagpin LICENSE
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: out
          retention-days: 1

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: out
          merge-multiple: true
      - name: Log in
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
          echo "VERSION=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"
      - name: Push the image
        run: |
          for arch in amd64 arm64; do
            docker load --input "out/image-$arch.tar"
            docker tag "tagpin:$arch" "$IMAGE:$VERSION-$arch"
            docker push "$IMAGE:$VERSION-$arch"
          done
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION"-{amd64,arm64}
      - name: Push the chart, with that image as its default
        run: |
          yq --inplace '.image.repository = strenv(IMAGE)' deploy/chart/values.yaml
          helm package deploy/chart --version "$VERSION" --app-version "$VERSION" --destination out
          helm push "out/tagpin-$VERSION.tgz" "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
      - name: Make the release
        working-directory: out
        run: |
          sha256sum tagpin-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes tagpin-* SHA256SUMS
