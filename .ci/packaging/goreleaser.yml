# Run this through .ci/release, which works out the version and fills the folder build.
version: 2
project_name: mcpcage
snapshot:
  version_template: "{{ .Env.VERSION }}"
checksum:
  disable: true # .ci/release adds the images and the formula to it

builds:
  - &build
    id: linux
    targets: [linux_amd64_v1, linux_arm64_v8.0]
    main: ./cmd/mcpcage
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w -buildid=]
    mod_timestamp: "{{ .CommitTimestamp }}"
    hooks:
      post: cp "{{ .Path }}" build/mcpcage-linux-{{ .Arch }}
  - <<: *build
    id: others
    targets: [darwin_amd64_v1, darwin_arm64_v8.0, windows_amd64_v1, windows_arm64_v8.0]
    hooks: {}

archives:
  - &archive
    id: linux
    ids: [linux]
    name_template: mcpcage_v{{ .Version }}_{{ .Os }}_{{ .Arch }}
    wrap_in_directory: true
    builds_info: &program { owner: root, group: root, mode: 0755, mtime: "{{ .CommitDate }}" }
    files:
      - &license { src: LICENSE, info: &text { owner: root, group: root, mode: 0644, mtime: "{{ .CommitDate }}" } }
      - &readme { src: README.md, info: *text }
  # Off Linux, Docker runs the Linux build as each cage's process 1.
  - <<: *archive
    id: others
    ids: [others]
    format_overrides: [{ goos: windows, formats: [zip] }]
    files:
      - *license
      - *readme
      - &init { src: "build/mcpcage-linux-{{ .Arch }}", strip_parent: true, info: *program }

  # An npm package is an archive of a folder named package. npm has its own names for Windows and amd64.
  - &npm
    id: npm-linux
    ids: [linux]
    name_template: mcpcage-{{ replace .Os "windows" "win32" }}-{{ replace .Arch "amd64" "x64" }}-{{ .Version }}
    formats: [tgz]
    wrap_in_directory: package
    builds_info: *program
    files:
      - *license
      - &manifest
        src: build/{{ replace .Os "windows" "win32" }}-{{ replace .Arch "amd64" "x64" }}.json
        dst: package.json
        info: *text
  - <<: *npm
    id: npm-others
    ids: [others]
    files: [*license, *manifest, *init]
  - id: npm-launcher
    meta: true
    name_template: mcpcage-{{ .Version }}
    formats: [tgz]
    wrap_in_directory: package
    files:
      - *license
      - *readme
      - { src: build/launcher.json, dst: package.json, info: *text }
      - { src: .ci/packaging/launcher.js, dst: bin/mcpcage.js, info: *program }

nfpms:
  - ids: [linux]
    formats: [deb, rpm]
    file_name_template: mcpcage_v{{ .Version }}_{{ .Os }}_{{ .Arch }}
    description: &description Lock an MCP server's definitions and code, and run it in a cage
    maintainer: The mcpcage authors <mcpcage@example.invalid>
    license: Apache-2.0
    section: devel
    mtime: "{{ .CommitDate }}"
    recommends: [ca-certificates]
    rpm: { buildhost: localhost }
    scripts:
      postinstall: .ci/packaging/postinstall
      postremove: .ci/packaging/postremove
    contents:
      - { src: LICENSE, dst: /usr/share/doc/mcpcage/copyright, packager: deb }
      - { src: LICENSE, dst: /usr/share/licenses/mcpcage/LICENSE, packager: rpm }
      - { src: build/completion.bash, dst: /usr/share/bash-completion/completions/mcpcage }
      - { src: build/completion.fish, dst: /usr/share/fish/vendor_completions.d/mcpcage.fish }
      - { src: build/completion.zsh, dst: /usr/share/zsh/vendor-completions/_mcpcage, packager: deb }
      - { src: build/completion.zsh, dst: /usr/share/zsh/site-functions/_mcpcage, packager: rpm }
      - { src: sandbox/oci/mcpcage.apparmor, dst: /usr/share/mcpcage/apparmor }

brews:
  - ids: [linux, others]
    repository: { name: unused }
    skip_upload: true
    description: *description
    homepage: "{{ .Env.MCPCAGE_REPOSITORY_URL }}"
    url_template: "{{ .Env.MCPCAGE_REPOSITORY_URL }}/releases/download/v{{ .Version }}/{{ .ArtifactName }}"
    license: Apache-2.0
    # The Linux build must lie beside the program, and doesn't belong on PATH.
    install: |
      libexec.install Dir["mcpcage*"]
      bin.install_symlink libexec/"mcpcage"
      generate_completions_from_executable(libexec/"mcpcage", "completion")
    test: assert_match "mcpcage v#{version} ", shell_output("#{bin}/mcpcage --version")
