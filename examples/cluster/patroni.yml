# PostgreSQL for Apus's catalog: three machines, each with etcd and Patroni. `tools/cluster history`
# runs this very file, with Patroni 4.1. Don't use 3.0.2: see docs/cluster.md.
# What differs from one machine to the next comes from variables:
#
#   PATRONI_NAME=db1
#   PATRONI_ETCD3_HOSTS=db1:2379,db2:2379,db3:2379
#   PATRONI_RESTAPI_CONNECT_ADDRESS=db1:8008
#   PATRONI_RESTAPI_USERNAME=patroni   PATRONI_RESTAPI_PASSWORD=...
#   PATRONI_POSTGRESQL_CONNECT_ADDRESS=db1:5432
#   PATRONI_POSTGRESQL_BIN_DIR=/usr/lib/postgresql/15/bin
#   PATRONI_POSTGRESQL_DATA_DIR=/srv/ssd/postgresql
#   PATRONI_SUPERUSER_PASSWORD=...     PATRONI_REPLICATION_PASSWORD=...

scope: apus

restapi:
  listen: 0.0.0.0:8008

bootstrap:
  dcs:
    # A primary that can't renew its lease steps down before another may take over, as long as
    # loop_wait + 2 * retry_timeout <= ttl.
    ttl: 20
    loop_wait: 2
    retry_timeout: 8
    # A commit is acknowledged once a standby has it, and only that standby can be promoted.
    synchronous_mode: true
    # With no standby left, writes stop. Without this they would go on unreplicated.
    synchronous_mode_strict: true
    postgresql:
      use_pg_rewind: true
      parameters:
        # Six for each process of Apus.
        max_connections: 300
        # How long commits wait for a standby that has vanished, before Patroni picks the other.
        wal_sender_timeout: 5s
        max_wal_size: 8GB
  initdb:
    - encoding: UTF8
    - data-checksums

postgresql:
  listen: 0.0.0.0:5432
  authentication:
    superuser:
      username: postgres
    replication:
      username: replicator
  # Replace `samenet` if Apus or the standbys are on other networks.
  pg_hba:
    - host all all samenet scram-sha-256
    - host replication replicator samenet scram-sha-256

# Resets the machine if Patroni hangs while it is the primary. Make it `required` where there is one.
watchdog:
  mode: automatic
