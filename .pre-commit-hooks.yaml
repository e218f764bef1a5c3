- id: bump-reload
  name: bump-reload
  description: Stamps what is staged. It builds the program, which needs Rust.
  entry: bump-reload bump --staged
  language: rust
  pass_filenames: false
  always_run: true
  stages: [pre-commit]

- id: bump-reload-system
  name: bump-reload
  description: Stamps what is staged, with the program that is on PATH.
  entry: bump-reload bump --staged
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
