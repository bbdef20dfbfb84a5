# One node. docs/containers.md walks through it.
name: apus

services:
  apus:
    image: ${APUS_IMAGE:-apus}
    pull_policy: missing
    restart: unless-stopped
    # Longer than shutdown_timeout, so that running requests finish.
    stop_grace_period: 330s
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    # Remove the address to let other machines connect.
    ports: ["127.0.0.1:8080:8080"]
    environment:
      APUS_ACCESS_KEY: ${APUS_ACCESS_KEY:-admin}
      APUS_SECRET_KEY: ${APUS_SECRET_KEY:?put it in the file .env, as docs/containers.md shows}
      APUS_BUCKETS: ${APUS_BUCKETS:-}
    # For three copies, mount a folder from each of three disks, and list them in APUS_DATA.
    volumes: [data:/data]

volumes:
  data:
