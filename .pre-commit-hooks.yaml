- id: tagpin-check
  name: tagpin check
  description: Fails on container images that are unpinned or malformed. Builds tagpin with cargo.
  entry: tagpin check
  args: [--offline]
  language: rust
  types: [text]
  require_serial: true

- id: tagpin-check-system
  name: tagpin check
  description: Fails on container images that are unpinned or malformed. Uses the tagpin on PATH.
  entry: tagpin check
  args: [--offline]
  language: system
  types: [text]
  require_serial: true
