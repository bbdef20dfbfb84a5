# Three zones, each with a node of Apus, PostgreSQL under Patroni, and etcd. Any one zone may stop, and no
# acknowledged write is lost. docs/containers.md walks through it.
name: apus-cluster

x-apus: &apus
  image: ${APUS_IMAGE:-apus}
  pull_policy: missing
  restart: unless-stopped
  stop_grace_period: 330s
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  # Compose stops services in the reverse order, and running requests need the catalog to finish.
  depends_on: [db-a, db-b, db-c]

x-apus-settings: &apus-settings
  APUS_CATALOG: postgres://apus:${CATALOG_PASSWORD:?put it in the file .env}@db-a,db-b,db-c/apus
  APUS_CLUSTER_SECRET: ${APUS_CLUSTER_SECRET:?put it in the file .env}
  APUS_ACCESS_KEY: ${APUS_ACCESS_KEY:-admin}
  APUS_SECRET_KEY: ${APUS_SECRET_KEY:?put it in the file .env}
  APUS_BUCKETS: ${APUS_BUCKETS:-}

x-catalog: &catalog
  image: ${CATALOG_IMAGE:-apus-catalog}
  pull_policy: missing
  restart: unless-stopped
  init: true

x-db: &db
  <<: *catalog
  command: [patroni, /etc/patroni]
  shm_size: 256m
  stop_grace_period: 60s
  # Patroni writes to etcd as it stops, so etcd must stop after it.
  depends_on: [etcd-a, etcd-b, etcd-c]

x-db-settings: &db-settings
  PATRONI_ETCD3_HOSTS: etcd-a:2379,etcd-b:2379,etcd-c:2379
  PATRONI_RESTAPI_USERNAME: patroni
  PATRONI_RESTAPI_PASSWORD: ${POSTGRES_PASSWORD:?put it in the file .env}
  PATRONI_SUPERUSER_PASSWORD: ${POSTGRES_PASSWORD}
  PATRONI_REPLICATION_PASSWORD: ${POSTGRES_PASSWORD}
  CATALOG_PASSWORD: ${CATALOG_PASSWORD}

x-etcd: &etcd
  <<: *catalog
  command: [etcd]

x-etcd-settings: &etcd-settings
  ETCD_DATA_DIR: /catalog/etcd
  ETCD_INITIAL_CLUSTER: a=http://etcd-a:2380,b=http://etcd-b:2380,c=http://etcd-c:2380
  ETCD_LISTEN_PEER_URLS: http://0.0.0.0:2380
  ETCD_LISTEN_CLIENT_URLS: http://0.0.0.0:2379
  ETCD_AUTO_COMPACTION_RETENTION: "1"

services:
  apus-a:
    <<: *apus
    environment: { <<: *apus-settings, APUS_ZONE: a, APUS_ADVERTISE: "apus-a:6200" }
    ports: ["127.0.0.1:8081:8080"]
    volumes: [data-a:/data]
  db-a:
    <<: *db
    environment:
      <<: *db-settings
      PATRONI_NAME: db-a
      PATRONI_RESTAPI_CONNECT_ADDRESS: db-a:8008
      PATRONI_POSTGRESQL_CONNECT_ADDRESS: db-a:5432
    volumes: [db-a:/catalog]
  etcd-a:
    <<: *etcd
    environment:
      <<: *etcd-settings
      ETCD_NAME: a
      ETCD_INITIAL_ADVERTISE_PEER_URLS: http://etcd-a:2380
      ETCD_ADVERTISE_CLIENT_URLS: http://etcd-a:2379
    volumes: [etcd-a:/catalog]

  apus-b:
    <<: *apus
    environment: { <<: *apus-settings, APUS_ZONE: b, APUS_ADVERTISE: "apus-b:6200" }
    ports: ["127.0.0.1:8082:8080"]
    volumes: [data-b:/data]
  db-b:
    <<: *db
    environment:
      <<: *db-settings
      PATRONI_NAME: db-b
      PATRONI_RESTAPI_CONNECT_ADDRESS: db-b:8008
      PATRONI_POSTGRESQL_CONNECT_ADDRESS: db-b:5432
    volumes: [db-b:/catalog]
  etcd-b:
    <<: *etcd
    environment:
      <<: *etcd-settings
      ETCD_NAME: b
      ETCD_INITIAL_ADVERTISE_PEER_URLS: http://etcd-b:2380
      ETCD_ADVERTISE_CLIENT_URLS: http://etcd-b:2379
    volumes: [etcd-b:/catalog]

  apus-c:
    <<: *apus
    environment: { <<: *apus-settings, APUS_ZONE: c, APUS_ADVERTISE: "apus-c:6200" }
    ports: ["127.0.0.1:8083:8080"]
    volumes: [data-c:/data]
  db-c:
    <<: *db
    environment:
      <<: *db-settings
      PATRONI_NAME: db-c
      PATRONI_RESTAPI_CONNECT_ADDRESS: db-c:8008
      PATRONI_POSTGRESQL_CONNECT_ADDRESS: db-c:5432
    volumes: [db-c:/catalog]
  etcd-c:
    <<: *etcd
    environment:
      <<: *etcd-settings
      ETCD_NAME: c
      ETCD_INITIAL_ADVERTISE_PEER_URLS: http://etcd-c:2380
      ETCD_ADVERTISE_CLIENT_URLS: http://etcd-c:2379
    volumes: [etcd-c:/catalog]

volumes: { data-a, data-b, data-c, db-a, db-b, db-c, etcd-a, etcd-b, etcd-c }
