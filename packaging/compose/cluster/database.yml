# What this image adds to patroni.yml. Patroni appends the new database's address to the command.
bootstrap:
  post_bootstrap: psql --no-psqlrc --set=ON_ERROR_STOP=1 --file=/etc/patroni/database.sql

# A container has no watchdog device.
watchdog:
  mode: "off"
