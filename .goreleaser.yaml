# Run by `make snapshot` and `make release`, which supply the version.
version: 2
project_name: terraform-provider-kafka

snapshot:
  # No suffix: Terraform passes over a pre-release unless a configuration names it exactly.
  version_template: "{{ .Env.VERSION }}"

builds:
  - &build
    id: provider
    binary: "{{ .ProjectName }}_v{{ .Version }}"
    # `make snapshot PLATFORMS=...` replaces this list, so keep it on one line.
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64]
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *build
    id: engine
    main: ./engine/cmd/kafka-mirror
    binary: kafka-mirror

# A provider registry dictates the names of the zips, the manifest, the checksums and their signature.
archives:
  - id: provider
    ids: [provider]
    formats: [zip]
    name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
  - id: engine
    ids: [engine]
    formats: [tar.gz]
    name_template: "kafka-mirror_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files: [README.md, docs, examples/deploy, examples/monitoring]

checksum:
  name_template: "{{ .ProjectName }}_{{ .Version }}_SHA256SUMS"
  extra_files: &manifest
    - glob: terraform-registry-manifest.json
      name_template: "{{ .ProjectName }}_{{ .Version }}_manifest.json"

signs:
  - artifacts: checksum
    args: [--batch, --local-user, "{{ .Env.GPG_FINGERPRINT }}", --output, "${signature}", --detach-sign, "${artifact}"]

release:
  draft: true
  extra_files: *manifest
