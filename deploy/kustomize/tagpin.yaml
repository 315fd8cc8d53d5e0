# Replace this file in your overlay, and keep `stateDir` and `listen`.
version: 1
stateDir: /var/cache/tagpin
listen: 0.0.0.0:8080
repositories:
  - name: fleet
    url: https://git.example/acme/fleet.git
    auth: {token: {file: /secrets/git-token}}
policies:
  - name: all
