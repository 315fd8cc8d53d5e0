# A starter config for tagpin. Save it as tagpin.yaml, then try it: tagpin doctor && tagpin run --once --dry-run
version: 1

repositories:
  - name: fleet
    url: https://github.com/acme/fleet.git # or ssh, or a local path
    auth: {token: {env: GIT_TOKEN}} # a secret is {env: NAME} or {file: PATH}, never the text itself
    # forge: {kind: github} # for pull requests; or gitlab, gitea, bitbucketCloud, bitbucketDataCenter, azureDevOps
    maxChanges: 20 # images at a time, so that the first run does not restart everything at once

# tagpin writes only what a policy selects. This one selects every image: each keeps its tag and follows
# that tag's digest. Narrow it with `images: ["ghcr.io/acme/**"]` or `paths: [clusters/staging]`.
policies:
  - name: all
    publish: push # or pullRequest, which needs the `forge` above
    # tags: {bump: minor} # also move to newer tags
