# Staging gets each signed image at once. Production gets, by pull request, what staging has held for a day.
version: 1

repositories:
  - name: fleet
    url: https://github.com/acme/fleet.git
    auth: {token: {file: /secrets/github-token}}
    forge: {kind: github}

policies:
  - name: ours # the later policies add to this one
    images: ["ghcr.io/acme/**"]
    paths: ["clusters/**"]
    signedBy: [{key: {file: /etc/tagpin/cosign.pub}}]

  - name: staging
    images: ["ghcr.io/acme/**"]
    paths: ["clusters/staging/**"]
    tags: {bump: minor}

  - name: production
    images: ["ghcr.io/acme/**"]
    paths: ["clusters/prod/**"]
    promote: {from: ["clusters/staging/**"], after: 24h}
    allowSuperseded: true # on a busy day staging changes more often than that
    window: "CRON_TZ=Europe/Berlin * 9-15 * * 1-4" # never on a Friday
    publish: pullRequest
    pullRequest: {labels: [promotion], autoMerge: true}
