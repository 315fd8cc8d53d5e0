# A repository's own rules. Save it as .tagpin.yaml at the top of that repository.
version: 1
exclude: ["examples/**"]
policies:
  - name: apps
    paths: ["apps/**"]
  - name: vendored
    paths: ["apps/vendor/**"]
    ignore: true
