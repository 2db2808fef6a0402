# Untried: only actionlint has checked this. It needs the variables REGISTRY and IMAGE, and the
# secrets REGISTRY_USER and REGISTRY_TOKEN.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
jobs:
  release:
    runs-on: ubuntu-latest
    env:
      IMAGE: ${{ vars.REGISTRY }}/${{ vars.IMAGE }}
    steps:
    - uses: actions/checkout@v4
    - uses: actions/setup-python@v5
      with:
        python-version: "3.12"
    - name: Check the source, and that the tag is its version
      run: |
        make lint unit
        test "$(.venv/bin/kueue-appwrapper --version)" = "kueue-appwrapper ${GITHUB_REF_NAME#v}"
        echo "VERSION=${GITHUB_REF_NAME#v}" >> "$GITHUB_ENV"
    - name: Build the wheel and the manifests
      run: |
        .venv/bin/pip wheel --no-deps --wheel-dir dist .
        .venv/bin/kueue-appwrapper manifests --image "$IMAGE:$VERSION" > dist/install.yaml
    - uses: azure/setup-helm@v4
    - name: Build the chart
      run: |
        yq --inplace '.image.repository = strenv(IMAGE)' charts/kueue-appwrapper/values.yaml
        helm package charts/kueue-appwrapper --destination dist
    - uses: docker/setup-qemu-action@v3
    - uses: docker/setup-buildx-action@v3
    - uses: docker/login-action@v3
      with:
        registry: ${{ vars.REGISTRY }}
        username: ${{ secrets.REGISTRY_USER }}
        password: ${{ secrets.REGISTRY_TOKEN }}
    - uses: docker/build-push-action@v6
      with:
        context: .
        platforms: linux/amd64,linux/arm64
        push: true
        tags: ${{ env.IMAGE }}:${{ env.VERSION }}
    - name: Publish the release
      env:
        GH_TOKEN: ${{ github.token }}
      run: gh release create "$GITHUB_REF_NAME" --generate-notes dist/*
