# Two repositories and a private registry. docs/keys.md describes every key.
version: 1
stateDir: /var/cache/tagpin
listen: 0.0.0.0:8080

repositories:
  - name: fleet
    url: https://github.com/acme/fleet.git
    branch: main
    schedule: "CRON_TZ=Europe/Berlin */10 8-18 * * 1-5" # office hours
    include: ["clusters/**"]
    exclude: ["**/testdata/**"]
    auth: {token: {file: /secrets/github-token}}
    commit:
      author: "tagpin <tagpin@acme.example>"
      message: "chore(images): {{ subject }}\n\n{{ body }}"
  - name: edge
    url: git@git.acme.example:platform/edge.git
    schedule: 2m
    auth: {sshKey: {file: /secrets/id_ed25519}, knownHosts: /secrets/known_hosts}

registries:
  - host: ghcr.io/acme
    username: acme-bot
    password: {file: /secrets/ghcr}
  - host: docker.io # asked through a mirror, and still written as docker.io
    endpoint: https://mirror.acme.example

policies:
  - name: ours
    images: ["ghcr.io/acme/**"]
  - name: docker-hub
    images: ["docker.io/**"]
    verify: digest # HEAD requests alone, which spend no pulls
  - name: databases-by-hand # a later policy has the last word
    images: [postgres]
    repositories: [fleet]
    pause: true
