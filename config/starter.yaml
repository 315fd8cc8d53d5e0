# A starter config for tagpin. Try it with: tagpin run --once --dry-run --config tagpin.yaml
version: 1

repositories:
  - name: fleet
    url: https://github.com/acme/fleet.git # or ssh, or a local path
    auth: {token: {env: GIT_TOKEN}} # a secret is {env: NAME} or {file: PATH}, never a literal
    maxChanges: 20 # images per pass, so that the first run does not restart everything at once

# tagpin writes only what a policy selects. This one selects every image: each keeps its tag and follows
# that tag's digest. Narrow it with `images: ["ghcr.io/acme/**"]` or `paths: ["clusters/staging/**"]`.
policies:
  - name: all
