# The .deb and the .rpm. nfpm runs in an unpacked archive, and takes its dates from SOURCE_DATE_EPOCH.
name: hangdump
arch: "@CPU@"
version: "@VERSION@"
version_schema: none
release: "1"
section: devel
priority: optional
maintainer: The hangdump developers
license: Apache-2.0
description: "@SUMMARY@"
rpm:
  buildhost: localhost
contents:
  - {src: bin/hangdump, dst: /usr/bin/hangdump}
  - {src: share/man/man1/*, dst: /usr/share/man/man1/}
  - {src: share/doc/hangdump, dst: /usr/share/doc/hangdump, type: tree}
  - {src: share/doc/hangdump/LICENSE, dst: /usr/share/doc/hangdump/copyright, packager: deb}
  - {src: share/bash-completion/completions/hangdump, dst: /usr/share/bash-completion/completions/hangdump}
  - {src: share/fish/vendor_completions.d/hangdump.fish, dst: /usr/share/fish/vendor_completions.d/hangdump.fish}
  - {src: share/zsh/site-functions/_hangdump, dst: /usr/share/zsh/vendor-completions/_hangdump, packager: deb}
  - {src: share/zsh/site-functions/_hangdump, dst: /usr/share/zsh/site-functions/_hangdump, packager: rpm}
