# Builds the wheels, the command and the C library for a tag such as v0.2.0, and attaches them to
# its release. Nothing goes to a registry.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUST_VERSION: "1.100"

defaults:
  run:
    shell: bash

jobs:
  version:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - name: Check that the tag is the workspace's version
        run: grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml

  build:
    needs: version
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - name: Keep line endings, since templates are compiled in
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install the tools
        run: |
          rustup toolchain install "$RUST_VERSION" --profile minimal --no-self-update
          rustup default "$RUST_VERSION"
          python -m pip install "maturin>=1.9.4,<2"
          if [ "$RUNNER_OS" = Linux ]; then python -m pip install cargo-zigbuild ziglang; fi

      # On Linux, zig links against an older glibc than the runner's.
      - name: Build the wheel
        run: |
          options=(--locked --release --target "$TARGET" --out dist)
          if [ "$RUNNER_OS" = Linux ]; then options+=(--zig --compatibility manylinux_2_28); fi
          maturin build "${options[@]}" --manifest-path crates/treeshap-py/Cargo.toml
      - name: Build the command and the C library
        run: |
          build=(cargo build --target "$TARGET")
          if [ "$RUNNER_OS" = Linux ]; then build=(cargo zigbuild --target "$TARGET.2.28"); fi
          # One at a time, or the library would get the command's features.
          "${build[@]}" --locked --release --package treeshap-cli
          "${build[@]}" --locked --release --package treeshap-c

      - name: Try the wheel and the command
        run: |
          python -m pip install dist/*.whl
          python -c "import treeshap_rs"
          "target/$TARGET/release/treeshap" verify fixtures/credit/model.json fixtures/credit/applicants.csv

      - name: Pack the command and the C library
        run: |
          built=target/$TARGET/release
          name=treeshap-$GITHUB_REF_NAME-$TARGET
          mkdir -p "$name"/{bin,include,lib}
          cp README.md LICENSE-APACHE LICENSE-MIT "$name"
          cp crates/treeshap-c/include/treeshap.h "$name/include"
          case $RUNNER_OS in
            Linux)
              cp "$built/treeshap" "$name/bin"
              cp "$built/libtreeshap_c.so" "$name/lib"
              tar -czf "dist/$name.tar.gz" "$name"
              ;;
            macOS)
              cp "$built/treeshap" "$name/bin"
              cp "$built/libtreeshap_c.dylib" "$name/lib"
              # Otherwise programs would look for it in the runner's build folder.
              install_name_tool -id @rpath/libtreeshap_c.dylib "$name/lib/libtreeshap_c.dylib"
              codesign --force --sign - "$name/lib/libtreeshap_c.dylib"
              tar -czf "dist/$name.tar.gz" "$name"
              ;;
            Windows)
              cp "$built/treeshap.exe" "$built/treeshap_c.dll" "$name/bin"
              cp "$built/treeshap_c.dll.lib" "$name/lib"
              7z a "dist/$name.zip" "$name"
              ;;
          esac
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  attach:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - name: Attach the files and their checksums to the release
        working-directory: dist
        run: |
          sha256sum -- * > ../SHA256SUMS
          gh release view "$GITHUB_REF_NAME" > /dev/null ||
            gh release create "$GITHUB_REF_NAME" --verify-tag --notes "See CHANGELOG.md."
          gh release upload "$GITHUB_REF_NAME" --clobber ./* ../SHA256SUMS
